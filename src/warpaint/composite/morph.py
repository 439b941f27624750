"""Bring two keyframes' versions of one mark to one place, so that their mix shows it once."""

from collections.abc import Iterator
from typing import NamedTuple

import cv2
import numpy as np

from warpaint.composite.layers import Layer
from warpaint.images import Field, Image, resize
from warpaint.tracking.camera import Motion, pulled, shifted
from warpaint.tracking.fields import grey, grow, paste, scaled, slopes
from warpaint.tracking.flow import pixel_grid, sample, warp
from warpaint.tracking.planes.mesh import CELL, Mesh, Springs, evidence
from warpaint.tracking.planes.pieces import Box, extent, pieces, placed, widened

REACH = 0.07  # of the picture's mean side: how far apart the two may lie
LEAST_REACH = 16  # pixels
LARGEST = 0.3  # of the picture: more paint than this is no mark
RESOLUTION = 176  # a piece and its surroundings are matched on at most this many pixels squared
SAME = 0.03  # the share of two layers' paint that may differ, if they are aligned already
BAND = (1.5, 6.0)  # pixels: the blurs between which the two are compared, to find their shift
BLURS = (4.0, 4.0, 4.0, 2.5, 2.5, 1.5, 1.5, 1.0, 1.0)  # pixels, for each step of the alignment
TURNS = range(-36, 37, 6)  # degrees
MOST_STRETCH = 2.0  # a factor
SPRINGS = Springs(bend=0.03, shear=0.006, zoom=0.006, shift=1e-5)
UNLIKE = 0.4  # the difference in opacity that halves a pixel's say
ALONE = 0.08  # the opacity of unmatched paint nearby that does so too
HOPELESS = 0.2  # a correlation, after shifting alone
ALIKE = (0.7, 0.8)  # correlations of outlines: from not moved at all to moved all the way
OTHER_COLOUR = 70  # levels
FRINGE = 7  # pixels: the window in which one version's paint answers to the other's
ANSWERED = 0.5  # of a stroke's opacity: what the other version has beside it, if it has that stroke
HANDOVER = 0.08  # of the time between two keyframes
FIXED_POINT_STEPS = 3


class Match(NamedTuple):
    box: Box
    own: Image  # the paint of both versions
    to_late: Field  # for each pixel of the box, at any size, in pixels of the layers


def aligned(early: Layer, late: Layer, time: float) -> tuple[Layer, Layer]:
    """Both, with the marks that they share moved to their place at a `time` from 0 to 1."""
    return _aligned(early, late, time, _matches(early, late))


def morphed(early: Layer, late: Layer, time: float) -> tuple[Layer, Layer, list[Box]]:
    """As `aligned`, for a mix of the two, and with the boxes in which marks were matched.

    Strokes that only one version has would be a double exposure, so they change hands quickly.
    """
    matches = _matches(early, late)
    layers = _aligned(early, late, time, matches)  # copies, if anything matched
    late_share = np.clip(0.5 + (time - 0.5) / HANDOVER, 0, 1)
    for box, _, _ in matches:
        parts = [(x.colour[box], x.opacity[box]) for x in layers if x.opacity is not None]
        paints = [_premultiplied(*part) for part in parts]
        lone = _lone(*paints), _lone(*paints[::-1])
        shown = cv2.addWeighted(lone[0], 1 - late_share, lone[1], late_share, 0)
        for (colour, opacity), paint, own in zip(parts, paints, lone, strict=True):
            colour[:], opacity[:] = straight(paint - own + shown)
    return *layers, [match.box for match in matches]


def _lone(paint: Field, other: Field) -> Field:
    """The part of some paint that has nothing of the other beside it."""
    own, beside = grow(paint[..., 3], 3), grow(other[..., 3], 3)
    return scaled(paint, (1 - beside / (ANSWERED * own + np.float32(1e-6))).clip(0))


def _aligned(early: Layer, late: Layer, time: float, matches: list[Match]) -> tuple[Layer, Layer]:
    if not matches:
        return early, late
    to_early, to_late = zip(*(_flows(match, time) for match in matches), strict=True)
    return (
        _moved(early, [(m.box, m.own, f) for m, f in zip(matches, to_early, strict=True)]),
        _moved(late, [(m.box, m.own, f) for m, f in zip(matches, to_late, strict=True)]),
    )


def _matches(early: Layer, late: Layer) -> list[Match]:
    if early.opacity is None or late.opacity is None:
        return []
    areas = [cv2.countNonZero(opacity) for opacity in (early.opacity, late.opacity)]
    if not min(areas) or max(areas) > LARGEST * early.opacity.size:
        return []
    reach = max(round(REACH * early.opacity.size**0.5), LEAST_REACH)
    matches = []
    for tight, paint in pieces(early.opacity | late.opacity, reach):
        box = widened(tight, reach // 2, early.opacity.shape)
        own = placed(cv2.compare(paint, 0, cv2.CMP_GT), tight, box)
        first = early.colour[box], early.opacity[box] & own
        second = late.colour[box], late.opacity[box] & own
        if (to_late := _to_late(first, second, reach)) is not None:
            matches.append(Match(box, own, to_late))
    return matches


def _to_late(early: tuple[Image, Image], late: tuple[Image, Image], reach: int) -> Field | None:
    """The flow between two versions, each a colour and an opacity, if they are of one mark."""
    differing = cv2.norm(early[1], late[1], cv2.NORM_L1)
    least = min(cv2.norm(version[1], cv2.NORM_L1) for version in (early, late))
    if not least or differing < SAME * least:
        return None
    height, width = early[1].shape
    scale = min(RESOLUTION / (height * width) ** 0.5, 1)
    shape = max(round(scale * height / CELL), 2) * CELL, max(round(scale * width / CELL), 2) * CELL
    first, second = (resize(_premultiplied(*version), shape) for version in (early, late))
    figures, likeness = (_figure(first), _figure(second)), 0.0
    for start in _starts(*figures, round(reach * scale)):
        bent = _bent(*figures, start)
        if (own := _likeness(first, warp(second, bent))) > likeness:
            flow, likeness = bent, own
        if likeness > ALIKE[1]:
            break
    share = np.interp(likeness, ALIKE, (0, 1))
    if not share:
        return None
    return flow * np.array([share * width / shape[1], share * height / shape[0]], np.float32)


def _premultiplied(colour: Image, opacity: Image) -> Field:
    alpha = opacity * np.float32(1 / 255)
    return cv2.merge([scaled(colour.astype(np.float32), alpha), alpha])


def _figure(paint: Field) -> Field:
    """The paint's outline and what is drawn within it, as one plane."""
    return 0.6 * paint[..., 3] + grey(paint) * np.float32(0.6 / 255)


def _blurred(field: Field, sigma: float) -> Field:
    return cv2.GaussianBlur(field, (0, 0), sigma)


def _starts(first: Field, second: Field, reach: int) -> Iterator[Motion]:
    """Guesses at the motion between two figures: a shift, and then any change of shape."""
    fine, other = (_blurred(x, BAND[0]) - _blurred(x, BAND[1]) for x in (first, second))
    around = cv2.copyMakeBorder(other, *[reach] * 4, cv2.BORDER_CONSTANT)
    _, best, _, at = cv2.minMaxLoc(cv2.matchTemplate(around, fine, cv2.TM_CCORR))
    if best > HOPELESS * min(np.square(fine).sum(), np.square(other).sum()):
        yield shifted(*np.subtract(at, reach))
    # Their centres and spreads settle all but a turn.
    here, there = _spread(first), _spread(second)
    turns = (np.vstack([cv2.getRotationMatrix2D((0, 0), a, 1), [0, 0, 1]]) for a in TURNS)
    motions = [there @ turn @ np.linalg.inv(here) for turn in turns]
    fine, other = (_blurred(x, 2 * BAND[0]) - _blurred(x, 2 * BAND[1]) for x in (first, second))
    motion = max(motions, key=lambda motion: np.vdot(fine, pulled(other, motion, fine.shape)))
    if np.abs(np.log(np.linalg.svdvals(motion[:2, :2]))).max() < np.log(MOST_STRETCH):
        yield motion


def _spread(figure: Field) -> Motion:
    """From a unit circle to the ellipse that has a figure's centre and second moments."""
    points, weights = pixel_grid(*figure.shape).reshape(-1, 2), figure.ravel() + 1e-9
    variances, axes = np.linalg.eigh(np.cov(points.T, aweights=weights, bias=True))
    motion = shifted(*np.average(points, 0, weights))
    motion[:2, :2] = axes * np.sqrt(variances + 1) @ axes.T
    return motion


def _bent(first: Field, second: Field, start: Motion) -> Field:
    """The smooth flow from one figure to the other."""
    mesh = Mesh((first.shape[0], first.shape[1]))
    nodes = mesh.rest @ start[:2, :2].T + start[:2, 2]
    prior = mesh.stiffness(SPRINGS), nodes
    for sigma in BLURS:
        wanted, seen = (_blurred(x, sigma) for x in (first, sample(second, mesh.places(nodes))))
        # What only one of them shows is hidden in the other, and must not pull.
        near = [grow(x, 2 * int(sigma) + 3) for x in (wanted, seen)]
        both = np.square(np.minimum(*near) / (np.maximum(*near) + 1e-3))
        alone = _blurred(np.maximum(*near) * (1 - both), 2 * sigma)
        both /= 1 + np.square(np.square(alone / ALONE))
        weight = both * sigma**2 / (1 + np.square((wanted - seen) / UNLIKE))
        sums = evidence(wanted - seen, (wanted + seen) / 2, weight, mesh.cells)
        nodes = mesh.improved(nodes, sums, prior)
    return mesh.places(nodes) - pixel_grid(*mesh.shape)


def _likeness(first: Field, second: Field) -> float:
    """The correlation of two paints' edges where both show, if that is much of either."""
    shown = [grow((x[..., 3] > 0.1).view(np.uint8), FRINGE) for x in (first, second)]
    both = shown[0] & shown[1]
    if both.sum() <= HOPELESS * min(mask.sum() for mask in shown):
        return 0
    colours = [np.array(cv2.mean(x, both)) for x in (first, second)]
    if np.abs(np.subtract(*(c[:3] / (c[3] + 1e-6) for c in colours))).max() > OTHER_COLOUR:
        return 0
    a, b = (np.stack(slopes(_blurred(_figure(x), BLURS[-1]))) * both for x in (first, second))
    return float((a * b).sum() / (np.sqrt((a * a).sum() * (b * b).sum()) + 1e-6))


def _part_way(to_late: Field, time: float, shape: tuple[int, ...]) -> Field:
    """From the place at a `time` back to the early one, at full size."""
    scale = np.float32(np.divide(to_late.shape[1::-1], shape[1::-1]))
    back = -time * to_late
    for _ in range(FIXED_POINT_STEPS):
        back = -time * warp(to_late, back * scale)
    return resize(back, shape)


def _flows(match: Match, time: float) -> tuple[Field, Field]:
    shape = extent(match.box)
    to_early = _part_way(match.to_late, time, shape)
    return to_early, to_early + warp(resize(match.to_late, shape), to_early)


def _moved(layer: Layer, moves: list[tuple[Box, Image, Field]]) -> Layer:
    assert layer.opacity is not None
    colour, opacity = layer.colour.copy(), layer.opacity.copy()
    for box, own, _ in moves:
        opacity[box] &= ~own
    for box, own, flow in moves:
        paint = _premultiplied(layer.colour[box], layer.opacity[box] & own)
        moved, moved_opacity = straight(resampled(paint, pixel_grid(*own.shape) + flow))
        paste(colour[box], moved, moved_opacity > opacity[box])
        np.maximum(opacity[box], moved_opacity, out=opacity[box])
    return layer._replace(colour=colour, opacity=opacity)


def resampled(paint: Field, at: Field) -> Field:
    """Premultiplied paint, sharply, but without the halo that cubic interpolation rings with."""
    sharp, soft = (sample(paint, at, kind) for kind in (cv2.INTER_CUBIC, cv2.INTER_LINEAR))
    return sharp.clip(0, 2 * soft)


def straight(paint: Field) -> tuple[Image, Image]:
    """The colour and opacity of premultiplied paint."""
    alpha = paint[..., 3]
    colour = scaled(paint[..., :3], np.reciprocal(alpha.clip(1e-4)))
    return cv2.convertScaleAbs(colour), cv2.convertScaleAbs(alpha, alpha=255)
