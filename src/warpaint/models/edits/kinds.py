"""Split a keyframe's edit into its kinds, by comparing the painting with its source."""

from collections.abc import Iterator
from typing import NamedTuple

import cv2
import numpy as np

from warpaint.images import resize, to_field
from warpaint.models.builtin.extent import plainly_changed, touched
from warpaint.models.edits.recolour import ColourMap
from warpaint.models.edits.thing import amount, core
from warpaint.models.options import Kind
from warpaint.models.protocol import Keyframe
from warpaint.tracking.fields import (
    grey,
    grow,
    grown,
    interior,
    reduced,
    rim_share,
    shrunk,
    soften,
    spread,
)
from warpaint.tracking.flow import Mask
from warpaint.tracking.objects.outline import FAINT, outline_of
from warpaint.tracking.outlines import LEAST_FIT, outlines

RESOLUTION = 512
WHOLE = 0.97  # of the picture: an edit of more is a look, as is one with `BROAD` of looks in it
BROAD = 0.3
LARGEST = 0.5  # of the picture, that a thing covers; a grade may leave a white sky as it was
MOST_PIECES = 64  # more are the strokes of a look
MOST_THINGS = 4  # of a kind, since each takes a tracker of its own
SMALLEST, CRUMB = 60, 6  # pixels: the least of a thing, and of an edit of its own
BACKDROP_AREA, BACKDROP_RIM = 0.04, 0.1  # the least that it covers of the picture and its border
NOISE = 56, 12  # levels, by which JPEG changes a strong colour at an edge, and its light
PLAIN, ONE_WAY = 0.1, 0.6  # of paint that is not such noise, the share that is stronger or agrees
ERASED = 0.55  # of an outline's strength, that is left when the thing has been painted out
NEAR = 31  # pixels: the window within which removed pieces are one thing
BANDS = (3, 11), (9, 31)  # pixels: the sizes of folds, and of shapes that bold strokes still show
FOLLOWS = 0.3, 0.45  # of paint's detail in each, the share that the source's explains in a look
CLEAR = 31  # pixels: the window in which the edge of the paint is a line of both pictures
PLACES = 8  # details, of which fewer may agree by chance
MAPPED = 0.15  # of a recolouring's change, the most that its map may miss


class Edit(NamedTuple):
    kind: Kind
    where: Mask  # at the size of the comparison


class Comparison:
    def __init__(self, keyframe: Keyframe) -> None:
        shape = reduced(keyframe.source.shape, RESOLUTION)
        self.source, self.painted = source, painted = [resize(x, shape) for x in keyframe]
        change = to_field(painted) - to_field(source)
        self.edited, self.changed = touched(change), plainly_changed(change)
        self.amount = amount(source, painted)

    def pieces(self) -> Iterator[Mask]:
        """The largest first, and none that is only the noise of a lossy file."""
        is_lossy = (self.amount[~self.edited] > 0).any()
        light = cv2.absdiff(grey(self.source), grey(self.painted))
        plain = (self.amount > NOISE[0]) | (light > NOISE[1]) | ~is_lossy
        _, labels, stats, _ = cv2.connectedComponentsWithStats(self.edited.view(np.uint8))
        for label in 1 + np.argsort(-stats[1:, cv2.CC_STAT_AREA]):
            paint = self.paint(piece := labels == label)
            change = self.painted[paint] - self.source[paint].astype(np.float32)
            is_tint = np.abs(change.sum(0)).sum() > ONE_WAY * np.abs(change).sum()
            if is_tint or plain[paint].sum() > PLAIN * paint.sum():
                yield piece

    def paint(self, piece: Mask) -> Mask:
        return piece & self.changed & (self.amount > 0)

    def kind(self, piece: Mask) -> Kind:
        paint = self.paint(piece)
        if paint.sum() < SMALLEST:
            return "mark"
        # A brush overshoots a thing, and a thing's colour matches the paint's here and there.
        shapes = core(self.amount * paint), _solid(paint)
        before, after = (
            [outline_of(x, shape) for shape in shapes] for x in (self.source, self.painted)
        )
        is_area, follows = any(outline.stands_out for outline in before), self.follows(paint)
        is_erased = any(
            new.step < ERASED * old.step - FAINT for old, new in zip(before, after, strict=True)
        )
        is_wide = piece.mean() > BACKDROP_AREA and rim_share(piece) > BACKDROP_RIM
        follows = follows or (is_wide and self.traces(paint))
        if is_area and is_wide and not follows and any(outline.stands_out for outline in after):
            return "backdrop"
        if is_erased and piece.mean() < LARGEST and not (follows and before[1].stands_out):
            return "removal"
        if is_area and piece.mean() < LARGEST and self.missed(paint, paint) < MAPPED:
            return "recolour"
        return "look" if follows or paint.mean() > BROAD else "mark"

    def follows(self, paint: Mask) -> bool:
        """Whether the paint's detail is largely a linear function of the source's."""
        inner = interior(paint, 9)
        if np.array_equal(inner, paint):  # too thin to have detail of its own
            return False
        pictures = [
            spread(x.astype(np.float32), interior(paint, 3)) for x in (self.source, self.painted)
        ]
        for (fine, coarse), least in zip(BANDS, FOLLOWS, strict=True):
            x, y = (
                (soften(picture, fine) - soften(picture, coarse))[inner] for picture in pictures
            )
            explained = np.square(x @ np.linalg.lstsq(x, y)[0]).mean()
            if explained > least * (np.square(y).mean() + 0.5) and inner.sum() > PLACES * coarse**2:
                return True
        return False

    def traces(self, paint: Mask) -> bool:
        """Whether the paint's lines run along the source's, as a pen drawing's do."""
        a, b = (outlines(x)[interior(paint, CLEAR)] for x in (self.source, self.painted))
        return bool(np.vdot(a, b) > LEAST_FIT * np.linalg.norm(a) * np.linalg.norm(b))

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
    paint = seen.paint(piece)
    if paint.sum() < CRUMB:
        return True
    if edit.kind == "recolour":
        return seen.missed(paint, seen.paint(edit.where)) < 3 * MAPPED
    if edit.kind == "backdrop" and kind != "backdrop":
        known = interior(seen.paint(edit.where))
        expected = (spread(x.astype(np.float32), known)[paint] for x in (seen.source, seen.painted))
        errors = (
            np.abs(x - y[paint]).mean()
            for x, y in zip(expected, (seen.source, seen.painted), strict=True)
        )
        return max(errors) < seen.amount[paint].mean()
    if edit.kind == kind == "removal":
        return bool((grown(piece, NEAR) & edit.where).any())
    return edit.kind == kind


def alone(keyframe: Keyframe, edit: Edit) -> Keyframe:
    """The keyframe with only this edit, and without the noise that saving it may have left."""
    where = resize(255 * grow(edit.where.view(np.uint8), 3), keyframe.source.shape)
    return Keyframe(keyframe.source, cv2.copyTo(keyframe.painted, where, keyframe.source.copy()))


def _solid(mask: Mask) -> Mask:
    return shrunk(grown(mask, 5), 5)
