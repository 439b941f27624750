"""Read a cel: its flat colours, which of them each pixel has, and where it draws ink."""

from typing import NamedTuple

import cv2
import numpy as np

from warpaint.images import Field, Image
from warpaint.models.builtin.fills.drawing import Style, draw
from warpaint.tracking.fields import grey, grow, mean, moved, shrink, soften

MOST_FILLS = 32
SAME = 4  # levels within which two colours are one fill, as after saving as JPEG
RINGING = 12  # levels by which JPEG disturbs a fill next to a line
SMALLEST = 30  # pixels of one fill in the whole picture
LARGE = 0.02  # of the picture: a cel has unlike fills of this size, and a drawing only its paper
FILLED = 0.55  # of the picture: what a cel's fills cover at least, between its lines
NEAR_A_FILL = 0.95  # and what lies within a line's width of one
LINE = 5  # pixels: the darkest colour is ink, and not a fill, where it is thinner
INKED = 0.45  # the opacity from which an edge has a line
CONTRAST = 60.0  # levels between ink and a fill, below which a line does not show
MISSED = 0.6  # of a cel's detail, the most that drawing it again by its rules may get wrong
PLAINLY_CEL = 0.2  # and the most, for a look that would also pass as a filter
PRIOR = 8  # pixels of edge that the rule for unseen pairs of fills counts for
SOFTEST = 1.5  # pixels by which fills are blurred, so that their edges can be placed finely


class Cel(NamedTuple):
    style: Style
    shares: Field  # (height, width, fills): each pixel's fill, blurred
    softness: float


def read_cel(painted: Image, most_missed: float = MISSED) -> Cel | None:
    """None, unless the picture is nearly all flat fills and lines."""
    calm = cv2.bilateralFilter(painted, 5, RINGING, 2)
    flat = cv2.morphologyEx(calm, cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8)).max(2) < SAME
    found = _flat_colours(calm[flat]) if flat.mean() > FILLED * 0.6 else []
    if len(found) < 2:
        return None
    colours, labels, filled = _labelled(calm, np.array(found, np.float32))
    near = grow(filled.view(np.uint8), LINE)
    if len(colours) < 2 or filled.mean() < FILLED or near.mean() < NEAR_A_FILL:
        return None
    large = colours[np.bincount(labels[filled], minlength=len(colours)) > LARGE * labels.size]
    if (
        not len(large)
        or np.ptp(large, axis=0).max() < CONTRAST
        or _is_a_gradient(calm, labels, colours)
    ):
        return None
    ones = np.eye(len(colours), dtype=np.float32)[labels]
    style = _style(painted, colours, labels, cv2.GaussianBlur(ones, (0, 0), SOFTEST), filled)
    softness = max(SOFTEST, style.width / 2)
    shares = cv2.GaussianBlur(ones, (0, 0), softness)
    missed = cv2.norm(*(soften(x, 3) for x in (_drawn(shares, style), painted)), cv2.NORM_L1)
    detail = cv2.norm(soften(painted, 3), soften(painted, 9), cv2.NORM_L1)
    return Cel(style, shares, softness) if missed < most_missed * detail else None


def _flat_colours(pixels: Image) -> list[Field]:
    cube = 256, 256, 256
    codes, counts = np.unique(np.ravel_multi_index(tuple(pixels.T), cube), return_counts=True)
    seen, colours = np.stack(np.unravel_index(codes, cube), 1), list[Field]()
    while len(colours) < MOST_FILLS:
        alike = np.abs(seen - (colour := seen[counts.argmax()])).max(1) <= SAME
        if counts[alike].sum() < SMALLEST / 2:
            break
        colours.append(colour)
        counts = counts * ~alike
    return colours


def _labelled(painted: Image, colours: Field) -> tuple[Field, np.ndarray, np.ndarray]:
    """The colours that are fills, the nearest fill to each pixel, and where one shows."""
    labels, darkest = np.full(painted.shape[:2], -1), colours.sum(1).argmin()
    kept = list[Field]()
    apart = np.abs(colours[:, None] - colours).max(2) + 255 * np.eye(len(colours))
    for number, colour in enumerate(colours):
        reach = np.clip(apart[number].min() / 2, SAME, RINGING)
        own = cv2.inRange(painted, *(tuple((colour + by).tolist()) for by in (-reach, reach)))
        own &= labels < 0
        own = grow(shrink(own, LINE), LINE) if number == darkest else own & (mean(own, 3) > 0.4)
        if own.sum() > SMALLEST:
            labels[own > 0] = len(kept)
            kept.append(colour)
    if not (filled := labels >= 0).any():
        return np.array(kept), labels, filled
    _, nearest = cv2.distanceTransformWithLabels(
        (~filled).view(np.uint8), cv2.DIST_L2, 5, labelType=cv2.DIST_LABEL_PIXEL
    )
    return np.array(kept), labels[filled][nearest - 1], filled


def _is_a_gradient(painted: Image, labels: np.ndarray, colours: Field) -> bool:
    """Smooth shading also falls into narrow bands of colour, but with no step between them."""
    inner = grow(labels.astype(np.uint8), 5) == shrink(labels.astype(np.uint8), 5)
    off = np.abs(painted - colours[labels]).max(2)
    return bool((off[inner & (off <= SAME)] > 1).mean() > 0.35) if inner.any() else True


def _style(
    painted: Image, colours: Field, labels: np.ndarray, shares: Field, filled: np.ndarray
) -> Style:
    count, light = len(colours), grey(painted)
    between = ~filled if not filled.all() else filled
    ink = np.median(painted[between & (light <= np.quantile(light[between], 0.03))], 0)
    style = Style(colours, np.zeros((count, count), np.float32), ink.astype(np.float32), 0.0)
    plain = _drawn(shares, style)
    way = style.ink - plain
    room = np.square(way).sum(2)

    def opacity(picture: Image) -> Field:
        return (((picture.astype(np.float32) - plain) * way).sum(2) / (room + 1)).clip(0, 1)

    found = opacity(painted) * (room > CONTRAST**2)
    style = style._replace(
        inked=_inked_pairs(labels, grow(found, 3) > INKED, grow(room, 3) > CONTRAST**2, colours)
    )
    unit = opacity(_drawn(shares, style._replace(width=1.0))) * (room > CONTRAST**2)
    on_line = unit > 0.5
    widths = mean(found, 9)[on_line] / mean(unit, 9)[on_line]
    return style._replace(width=float(np.median(widths)) if len(widths) else 0.0)


def _inked_pairs(
    labels: np.ndarray, inked: np.ndarray, visible: np.ndarray, colours: Field
) -> Field:
    """Which fills have a line between them. Those that never met go by how unlike they are."""
    lines, edges = np.zeros((2, len(colours), len(colours)))
    for step in ((1, 0), (0, 1)):
        others = moved(labels.astype(np.uint8), *step)
        edge = (others != labels) & visible
        for pair in ((labels[edge], others[edge]), (others[edge], labels[edge])):
            np.add.at(lines, pair, inked[edge])
            np.add.at(edges, pair, 1)
    unlike = np.linalg.norm(colours[:, None] - colours, axis=2)
    threshold = min(
        np.unique(unlike), key=lambda t: np.where(unlike > t, edges - lines, lines).sum()
    )
    return ((lines + PRIOR * (unlike > threshold)) / (edges + PRIOR) > 0.5).astype(np.float32)


def _drawn(shares: Field, style: Style) -> Image:
    shape = shares.shape[:2]
    return draw(shares, style, np.zeros((*shape, 3), np.uint8), np.ones(shape, np.float32))
