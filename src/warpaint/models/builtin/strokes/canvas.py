"""Keep, for every pixel, the place in the painting that it shows.

Where the keyframe is tracked, that place is the track's. Elsewhere lie patches, each of which moves
as one piece with the surface under it. So only what is bare, bent or no longer fits is new work.
"""

from functools import lru_cache
from typing import NamedTuple

import cv2
import numpy as np

from warpaint.bookmarks import Stage
from warpaint.images import Field, Image
from warpaint.models.builtin.strokes.backdrop import Backdrop
from warpaint.models.builtin.strokes.guide import DIRECTION
from warpaint.models.builtin.strokes.patches import (
    BARE,
    KEPT,
    POOR,
    REFINEMENTS,
    TRIES,
    Brush,
    Labels,
    Painting,
    Points,
    Sheet,
    lay,
)
from warpaint.tracking.fields import (
    difference,
    distortion,
    doubled,
    doubled_flow,
    halved,
    inside,
    mean,
    paste,
    size,
)
from warpaint.tracking.flow import Mask, pixel_grid, sample, warp
from warpaint.tracking.track import Track


class Bar(NamedTuple):
    """What the track must reach for its paint to be taken."""

    confidence: float
    distortion: float


TO_STAY, TO_FILL, TO_RETURN = Bar(0.3, 0.6), Bar(0.4, 0.4), Bar(0.8, 0.25)
SLIVER, BESIDE = 5, 0.3  # blocks, and the share of them that the keyframe's paint has next to one
MOST_PATCHES = 2**13
# From coarse to fine, each with the share of its area that must need paint.
BRUSHES = (
    (Brush(20, toll=0.3 * POOR, slack=0.5 * POOR, tolerance=2 * POOR), 0.3),
    (Brush(10, toll=0.6 * POOR, slack=0.12 * POOR, tolerance=3 * POOR), 0.3),
    (Brush(5, toll=1.1 * POOR, slack=0.04 * POOR, tolerance=BARE), None),  # only for bare pixels
)
CHANGED = 4.0  # levels: a revealed surface that differs less from what hid it keeps that paint
NEAR = 3.0  # pixels between carried paint and the track, within which the one eases to the other
EASE = 0.3  # the share of that gap that closes in a frame
EXACT = 5.0  # levels of mismatch, below which the track is taken as it is
TEAR = 1.2  # pixels between neighbouring offsets that are not one surface
BENT = 0.5  # the distortion at which carried strokes are repainted
WIDE = 9  # blocks, over which the track's own distortion is judged
SHREDDED = 0.15  # the share of a neighbourhood that may be seams
RECALLED = 1.5 * POOR  # the most that remembered paint may cost
STIFFNESS = 150.0  # square pixels: a patch of less spread than this hardly turns
MOST_ZOOM = 1.15


class Canvas(Stage):
    """Call it with each frame, its guide and its track in turn."""

    REMEMBERS = ("previous", "labels", "patches", "offsets", "count")

    def __init__(self, source: Image, painting: Painting, seed: int) -> None:
        self.painting, self.seed, self.previous, self.count = painting, seed, source, np.array(0)
        self.labels: Labels = np.zeros(source.shape[:2], np.uint16)
        self.offsets = np.zeros((*source.shape[:2], 2), np.float32)
        # The first row is for the camera: it leads from the frame to the backdrop's memory.
        self.patches: Points = np.tile(np.array([1, 0], np.complex64), (MOST_PATCHES, 1))
        self.backdrop = Backdrop(source.shape)

    def __call__(self, frame: Image, guide: Field, track: Track) -> tuple[Sheet, Field, Field]:
        """With the flow to the previous frame, and how much the footage changed along it."""
        back = _smooth(track.to_previous)
        changed = difference(frame, warp(self.previous, back), 5)
        labels, offsets = self._carried(back)
        patches = _moved(self.patches, labels, back, changed, track.backdrop, self.painting.turns)
        bare = (track.revealed & (changed > CHANGED)) | ~inside(back)
        kept, bent = _follow(track, labels, offsets, bare)
        origins = _points(offsets + pixel_grid(*labels.shape))
        sheet = Sheet(guide, labels, patches, origins, np.empty(labels.shape, np.float32))
        _place(sheet, labels > 0)
        bare |= ~inside(_pairs(origins) - pixel_grid(*labels.shape))
        self._recall(sheet, track, bare, kept)
        seams = cv2.morphologyEx(labels, cv2.MORPH_GRADIENT, np.ones((2, 2), np.uint8)) > 0
        shredded = np.maximum(mean(halved(seams.astype(np.float32)), 7) - SHREDDED, 0)
        misfit = mean(self._misfit(guide, origins[::2, ::2]), 3)
        wear = np.minimum(np.square(np.square(bent / BENT)), 3) + 3 * shredded
        sheet.cost[:] = doubled(misfit + POOR * wear, frame.shape)
        sheet.cost[bare], sheet.cost[kept] = BARE, KEPT
        if sheet.cost.max() > POOR:
            free = self.backdrop.free_labels(labels, MOST_PATCHES)
            repaint(self.painting, sheet, free, np.random.default_rng([self.seed, int(self.count)]))
        self.backdrop.remember(labels, patches[0], track.backdrop)
        self.previous, self.labels, self.patches = frame, labels, patches
        self.offsets = _pairs(origins) - pixel_grid(*labels.shape)
        self.count = np.array(self.count + 1)
        return sheet, back, changed

    def _carried(self, back: Field) -> tuple[Labels, Field]:
        at = pixel_grid(*back.shape[:2]) + back
        offsets, nearest = sample(self.offsets, at), sample(self.offsets, at, cv2.INTER_NEAREST)
        paste(offsets, nearest, size(offsets - nearest) > TEAR)
        labels = sample(self.labels, at, cv2.INTER_NEAREST)
        tidy = cv2.medianBlur(labels, 3)  # or the seams would fray, a little with each frame
        paste(labels, tidy, tidy > 0)
        return labels, offsets + back

    def _misfit(self, guide: Field, origins: Points) -> Field:
        key = self.painting.guide
        y = (origins.imag / 2 + 0.25).clip(0, key.shape[0] - 1).astype(np.int32)
        x = (origins.real / 2 + 0.25).clip(0, key.shape[1] - 1).astype(np.int32)
        error = (guide - key.reshape(-1, key.shape[2]).take(y * key.shape[1] + x, 0))[
            ..., :DIRECTION
        ]
        return np.einsum("...c,...c->...", error, error)

    def _recall(self, sheet: Sheet, track: Track, bare: Mask, kept: Mask) -> None:
        """Give a part of the backdrop that comes back into view the paint that it had."""
        known = self.backdrop.recall(sheet.labels, sheet.patches[0], track.backdrop, bare)
        y, x = np.nonzero((known > 0) & ~kept)
        turn, shift = sheet.patches[labels := known[y, x]].T
        origins = turn * (x + 1j * y).astype(np.complex64) + shift
        rows, columns = bare.shape
        fits = (origins.real.clip(0, columns - 1) + 1j * origins.imag.clip(0, rows - 1)) == origins
        fits &= self._misfit(sheet.guide[y // 2, x // 2], origins) < RECALLED
        at = y[fits], x[fits]
        sheet.labels[at], sheet.origins[at], bare[at] = labels[fits], origins[fits], False


def repaint(painting: Painting, sheet: Sheet, free: Labels, random: np.random.Generator) -> None:
    """Lay patches wherever the sheet's cost is poor, under `free` labels."""
    dice = random.random((61, TRIES + REFINEMENTS, 3), np.float32)
    for brush, share in BRUSHES:
        needy = sheet.cost > POOR if share else sheet.cost == BARE
        if share:
            needy &= mean(needy.view(np.uint8), brush.radius + 1) > share
        step = max(brush.radius // 3, 1)
        top, left = random.integers(step, size=2)
        lattice = np.s_[top::step, left::step]
        seeds = random.permutation(_grid(*needy.shape)[lattice][needy[lattice]])
        free = free[lay(painting, sheet, brush, seeds, free, dice) :]


def _smooth(to_previous: Field) -> Field:
    """A flow of blocks without its jitter, which strokes would show as boiling."""
    flow = halved(to_previous) / 2
    calm = cv2.GaussianBlur(flow, (5, 5), 0)
    paste(flow, calm, size(calm - flow) < 0.5)
    return doubled_flow(flow, to_previous.shape)


def _follow(track: Track, labels: Labels, offsets: Field, bare: Mask) -> tuple[Mask, Field]:
    """Take the track's paint where it is trusted, and edit the arrays to that.

    Returns where it is beyond doubt, and for each block how distorted the keyframe's paint is.
    """
    shape = labels.shape
    trust = mean(halved(track.confidence.astype(np.float32)), 3)
    bent = distortion(halved(track.to_key) / 2)

    def trusted(bar: Bar, trust: Field = trust) -> Mask:
        return track.tracked & doubled((trust > bar.confidence) & (bent < bar.distortion), shape)

    # At an outline the track looks bent though it is not, so a close match needs wider distortion.
    whole = doubled(mean(np.minimum(bent, 1), WIDE) < BENT, shape)
    gap, matches = track.to_key - offsets, track.tracked & (track.mismatch < EXACT) & whole
    near = (trusted(TO_STAY) | matches) & (size(gap) < NEAR) & (labels == 0)
    # Paint that is there stays, unless the keyframe is plainly seen again, or it is a mere sliver.
    sliver = doubled(mean(near[::2, ::2].astype(np.uint8), SLIVER) > BESIDE, shape)
    found = trusted(TO_RETURN, mean(trust, 5)) | (trusted(TO_FILL) & bare) | (matches & sliver)
    sure = near | found
    exact = sure & matches
    paste(offsets, offsets + EASE * gap, near)
    paste(offsets, track.to_key, (found & ~near) | exact)
    labels[sure], bare[sure] = 0, False
    paste(bent, distortion(halved(offsets) / 2), ~sure[::2, ::2])
    return exact | (sure & doubled(trust > TO_RETURN.confidence, shape)), bent * (
        labels[::2, ::2] == 0
    )


def _moved(
    patches: Points, labels: Labels, back: Field, changed: Field, backdrop: Mask, turns: bool
) -> Points:
    """Each patch, moved as best fits its pixels' flow. Hidden ones go with the camera."""
    sparse = np.s_[::2, ::2]
    now = _grid(*labels.shape)[sparse]
    before, weight = now + _points(back)[sparse], 1 / (1 + np.square(changed[sparse] / 4))
    group = labels[sparse].astype(np.intp)
    # The backdrop's pixels count a second time, for the camera.
    chosen = np.concatenate([np.flatnonzero(group), np.flatnonzero(backdrop[sparse])[::7]])
    now, before, weight, group = (x.ravel()[chosen] for x in (now, before, weight, group))
    group[np.count_nonzero(labels[sparse]) :] = 0

    def total(values: np.ndarray) -> np.ndarray:
        parts = (np.bincount(group, weight * x, len(patches)) for x in (values.real, values.imag))
        return next(parts) + 1j * next(parts)

    mass = np.bincount(group, weight, len(patches))
    seen = mass > 0
    centre, was = (total(x) / np.where(seen, mass, 1) for x in (now, before))
    arm = now - centre[group]
    step = (total(arm.conj() * before) + STIFFNESS) / (total(arm.conj() * arm).real + STIFFNESS)
    if not turns:
        step[1:] = np.abs(step[1:])
    step[~seen], centre[~seen], was[~seen] = step[0], centre[0], was[0]
    turn = patches[:, 0] * step
    turn *= np.abs(turn).clip(1 / MOST_ZOOM, MOST_ZOOM) / np.abs(turn)
    shift = patches[:, 0] * was + patches[:, 1] - turn * centre
    return np.stack([turn, shift], 1).astype(np.complex64)


def _place(sheet: Sheet, where: Mask) -> None:
    turn, shift = sheet.patches.take(sheet.labels[where], 0).T
    sheet.origins[where] = turn * _grid(*where.shape)[where] + shift


@lru_cache(maxsize=4)
def _grid(height: int, width: int) -> Points:
    return _points(pixel_grid(height, width))


def _points(pairs: Field) -> Points:
    return pairs.view(np.complex64)[..., 0]


def _pairs(points: Points) -> Field:
    return points[..., None].view(np.float32)
