"""Split a keyframe's edit into its kinds, by comparing the painting with its source."""

from collections.abc import Iterator
from typing import NamedTuple

import cv2
import numpy as np

from warpaint.images import Field, Image, resize, to_field
from warpaint.models.builtin.extent import plainly_changed, touched
from warpaint.models.edits.recolour import ColourMap
from warpaint.models.edits.thing import amount, core
from warpaint.models.options import Kind
from warpaint.models.protocol import Keyframe
from warpaint.tracking.fields import grow, interior, reduced, rim_share, shrink, soften, spread
from warpaint.tracking.flow import Mask

RESOLUTION = 512
WHOLE = 0.97  # of the picture: an edit of more is a look, as is one with `BROAD` of looks in it
BROAD = 0.3
MOST_PIECES = 64  # more are the strokes of a look
MOST_THINGS = 4  # of a kind, since each takes a tracker of its own
SMALLEST, CRUMB = 60, 6  # pixels: the least of a thing, and of an edit of its own
BACKDROP_AREA, BACKDROP_RIM = 0.04, 0.1  # the least that it covers of the picture and its border
OUTLINE = 1.5  # how much stronger the source's edges are along a thing's outline than beside it
FAINT = 3.0  # levels: an edge of less is noise
ERASED = 0.55  # of an outline's strength, that is left when the thing has been painted out
FOLLOWS = 0.3  # of paint's detail, the share that the source's explains in a tint or a look
MAPPED = 0.15  # of a recolouring's change, the most that its map may miss


class Edit(NamedTuple):
    kind: Kind
    where: Mask  # at the size of the comparison


class Outline(NamedTuple):
    """The strength of edges, in levels."""

    before: float  # along it, in the source
    after: float  # and in the painting
    beside: float  # a little way off, on the source's plainer side


class Comparison:
    def __init__(self, keyframe: Keyframe) -> None:
        shape = reduced(keyframe.source.shape, RESOLUTION)
        self.source, self.painted = source, painted = [resize(x, shape) for x in keyframe]
        change = to_field(painted) - to_field(source)
        self.edited, self.changed = touched(change), plainly_changed(change)

    def pieces(self) -> Iterator[Mask]:
        """The largest first."""
        _, labels, stats, _ = cv2.connectedComponentsWithStats(self.edited.view(np.uint8))
        for label in 1 + np.argsort(-stats[1:, cv2.CC_STAT_AREA]):
            yield labels == label

    def kind(self, piece: Mask) -> Kind:
        paint = piece & self.changed & (amount(self.source, self.painted) > 0)
        if paint.sum() < SMALLEST:
            return "mark"
        strong = core(amount(self.source, self.painted) * paint)
        (before, after, beside), whole = self.outline(strong), self.outline(_closed(paint))
        is_area, follows = whole.before > OUTLINE * whole.beside + FAINT, self.follows(paint)
        is_wide = piece.mean() > BACKDROP_AREA and rim_share(piece) > BACKDROP_RIM
        if after < ERASED * before - FAINT and (not follows or after < ERASED * beside):
            return "removal"
        if is_area and is_wide and not follows:
            return "backdrop"
        if is_area and self.missed(paint, paint) < MAPPED:
            return "recolour"
        return "look" if follows or paint.mean() > BROAD else "mark"

    def outline(self, region: Mask) -> Outline:
        shape = region.view(np.uint8)
        line, near, far = ((grow(shape, n) > shrink(shape, n)) for n in (3, 9, 21))
        if not line.any():
            return Outline(0, 0, 0)
        before, after = (
            amount(grow(image, 5), shrink(image, 5)) for image in (self.source, self.painted)
        )
        sides = [side for side in (far & ~near & region, far & ~near & ~region) if side.any()]
        beside = min((np.median(before[side]) for side in sides), default=0)
        return Outline(*map(float, (np.median(before[line]), np.median(after[line]), beside)))

    def follows(self, paint: Mask) -> bool:
        """Whether the paint's detail is largely a linear function of the source's."""
        inner = interior(paint, 9)
        if np.array_equal(inner, paint):  # too thin to have detail of its own
            return False
        x, y = (_detail(image, interior(paint, 3))[inner] for image in (self.source, self.painted))
        explained = np.square(x @ np.linalg.lstsq(x, y)[0]).mean()
        return bool(explained > FOLLOWS * (np.square(y).mean() + 0.5))

    def missed(self, paint: Mask, like: Mask) -> float:
        """The share of some paint that the colour map of the paint `like` it gets wrong."""
        colour_map, inner = ColourMap(self.source, self.painted, interior(like)), interior(paint)
        before, after = (x[inner][:, None].astype(np.float32) for x in (self.source, self.painted))
        error = np.abs(after - before - colour_map(before)).mean(2)
        return float(np.quantile(error, 0.9) / (np.abs(after - before).mean() + 1))


def split(keyframe: Keyframe, forced: Kind | None = None) -> list[Edit]:
    """From the bottom layer to the top. A look over the whole picture gives none."""
    if forced == "look" or np.array_equal(*keyframe):
        return []
    seen = Comparison(keyframe)
    if not forced and seen.edited.mean() > WHOLE:
        return []
    edits: list[Edit] = []
    for count, piece in enumerate(seen.pieces()):
        kind = forced or seen.kind(piece)
        if not forced and (count == MOST_PIECES or (kind == "look" and piece.mean() > BROAD)):
            return []
        home = next((edit for edit in edits if _joins(seen, edit, kind, piece)), None)
        alike = [edit for edit in edits if edit.kind == kind]
        if home or len(alike) == MOST_THINGS:
            (home or alike[-1]).where[piece] = True
        else:
            edits.append(Edit(kind, piece))
    if all(edit.kind == "look" for edit in edits):
        return []
    order = ["backdrop", "removal", "look", "recolour", "mark"]
    return sorted(edits, key=lambda edit: order.index(edit.kind))


def _joins(seen: Comparison, edit: Edit, kind: Kind, piece: Mask) -> bool:
    """Whether a smaller piece belongs to an edit: a garment's other sleeve, or a gap of sky."""
    paint = piece & seen.changed
    if paint.sum() < CRUMB:
        return True
    if edit.kind == "recolour":
        return seen.missed(paint, edit.where & seen.changed) < 3 * MAPPED
    if edit.kind == "backdrop" and kind != "backdrop":
        known = interior(edit.where & seen.changed)
        expected = (spread(x.astype(np.float32), known)[paint] for x in (seen.source, seen.painted))
        errors = (
            np.abs(x - y[paint]).mean()
            for x, y in zip(expected, (seen.source, seen.painted), strict=True)
        )
        return max(errors) < amount(seen.source, seen.painted)[paint].mean()
    if edit.kind == kind == "removal":
        return bool((grow(piece.view(np.uint8), 31).view(bool) & edit.where).any())
    return edit.kind == kind


def alone(keyframe: Keyframe, edit: Edit) -> Keyframe:
    """The keyframe with only this edit, and without the noise that saving it may have left."""
    where = resize(255 * grow(edit.where.view(np.uint8), 3), keyframe.source.shape)
    return Keyframe(keyframe.source, cv2.copyTo(keyframe.painted, where, keyframe.source.copy()))


def _closed(mask: Mask) -> Mask:
    return shrink(grow(mask.view(np.uint8), 3), 3).view(bool)


def _detail(image: Image, where: Mask) -> Field:
    """Of the size of folds and features, rather than of strokes or noise."""
    inside = spread(image.astype(np.float32), where)
    return soften(inside, 3) - soften(inside, 11)
