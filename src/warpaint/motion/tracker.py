"""Follow every pixel back to the keyframe with imperfect optical flow.

Chained flow survives large motion but drifts and tears. So each frame it is eased towards smooth
motions fitted to its neighbourhood, which hold shapes where the footage is blank. Those motions,
continued a little further, also mend outlines and find surfaces that reappear. The result is then
aligned with the keyframe itself. Costs are in 8-bit levels.
"""

from collections.abc import Iterable, Iterator
from functools import cached_property, partial
from typing import NamedTuple

import cv2
import numpy as np

from warpaint.bookmarks import Stage
from warpaint.images import Field, Image
from warpaint.motion.fields import (
    CELL,
    chain,
    coarse,
    covered,
    ease,
    grey,
    inside,
    magnification,
    mean,
    mismatch,
    paste,
    resize,
    shrink,
    size,
    slopes,
    stretch,
)
from warpaint.motion.flow import Mask, dis_flow, pixel_grid, sample, warp
from warpaint.motion.landmarks import Landmarks
from warpaint.motion.light import relit
from warpaint.motion.marks import Marks
from warpaint.motion.step import step_back
from warpaint.motion.surfaces import Patches, dominant_motion, fit_patches

PATCH_CELLS = 7
REACH = 4  # cells: a patch this far away lies clear of the outline that a pixel is on
STRETCH_COST = 8
SEARCH_EVERY = 4  # frames; direct flow and landmarks only find what was lost, so they can wait


class Track(NamedTuple):
    to_key: Field
    tracked: Mask  # elsewhere the surface is not in the keyframe, and `to_key` means nothing
    mismatch: Field  # between the frame and the keyframe at `to_key`, light aside
    to_previous: Field
    revealed: Mask  # not seen in the previous frame
    held: Mask  # part of a mark that moves as one piece
    lit: Image  # the frame in the keyframe's light


class Tracker(Stage):
    """Call it with each frame in turn, leading away from the keyframe. `marks` keep their shape."""

    REMEMBERS = ("previous", "to_key", "tracked", "count")

    def __init__(self, key: Image, marks: Mask | None = None) -> None:
        self.marks = Marks(marks) if marks is not None and marks.any() else None
        self.key, self.previous = key, key
        self.key_grey = grey(key).astype(np.float32)
        self.to_key = np.zeros((*key.shape[:2], 2), np.float32)
        self.tracked = np.ones(key.shape[:2], bool)
        self.count = np.array(0)

    def __call__(self, frame: Image) -> Track:
        contrast = mean(cv2.magnitude(*slopes(grey(frame))), 5)
        texture = np.minimum(contrast / 6, 1) ** 2 + 0.02
        step = step_back(frame, self.previous, texture)
        flow = chain(step.to_previous, self.to_key)
        followed = warp(self.tracked.view(np.uint8), step.to_previous, cv2.INTER_NEAREST).view(bool)
        followed &= inside(step.to_previous) & inside(flow)
        lit = relit(frame, warp(self.key, flow), followed & ~step.revealed)

        # Where there is contrast, a fraction of a pixel is already a large difference.
        close, far = 3 + 0.35 * contrast, 22 + 0.8 * contrast
        error = self._cost(lit, flow)
        cost = error + STRETCH_COST * mean(stretch(flow) ** 2, 5)
        tracked = followed & (cost < far) & (~step.revealed | (cost < 2 * close))
        # A revealed surface often matches a smear of the one beside it.
        tracked &= (mean(magnification(flow), 5) < 2.1) | (error < 0.3 * contrast)
        tracked &= mean(tracked.view(np.uint8), 7) > 0.4
        weight = tracked * texture / (1 + np.square(np.square(cost / close)))
        patches = fit_patches(flow, coarse(weight) * covered(tracked), PATCH_CELLS)
        camera = dominant_motion(flow, weight * step.backdrop, 1)

        # A rival needs a clear gain over a tracked place, or a close match for a lost one.
        in_hole = mean(tracked.view(np.uint8), 25) > 0.7
        bar = np.minimum(close * (1 + np.float32(0.5) * in_hole), cost + 2)
        paste(bar, 0.7 * cost - 0.3, tracked)
        best, won = self._cheapest(
            lit, self._rivals(lit, patches, camera, step.backdrop, ~tracked), bar
        )
        won &= inside(best) & ~_shown_elsewhere(best, flow, tracked & (cost < close))
        won &= tracked | (mean((tracked | won).view(np.uint8), 7) > 0.55)  # no specks of chance

        smooth = resize(patches.flow, flow.shape)
        even = tracked & (resize(patches.misfit, flow.shape) < 1.5)
        ease(flow, smooth, even & (self._cost(lit, smooth) < 1.3 * cost + 0.1), 5)
        if camera is not None:
            near = step.backdrop & (size(camera - flow) < 2)
            ease(flow, camera, near & (self._cost(lit, camera) < 1.05 * cost + 0.2), 15, 0.2)
        paste(flow, best, won)
        tracked |= won
        flow = cv2.merge([cv2.medianBlur(plane, 5) for plane in cv2.split(flow)])
        for _ in range(2):
            seen = warp(self.key_grey, flow, cv2.INTER_CUBIC)
            flow += _alignment(grey(lit).astype(np.float32), seen, tracked, far)
        held = np.zeros_like(tracked)
        if self.marks:
            held = self.marks.hold(flow, tracked, followed, close, far, partial(self._cost, lit))

        self.to_key, self.tracked, self.previous = flow, tracked, frame
        self.count = np.array(self.count + 1)
        return Track(
            flow, tracked, self._cost(lit, flow), step.to_previous, step.revealed, held, lit
        )

    @cached_property
    def landmarks(self) -> Landmarks:
        return Landmarks(self.key)

    def _cost(self, frame: Image, to_key: Field) -> Field:
        return mismatch(frame, warp(self.key, to_key))

    def _rivals(
        self, frame: Image, patches: Patches, camera: Field | None, backdrop: Mask, lost: Mask
    ) -> Iterator[tuple[Field, Field]]:
        """Other flows to the keyframe, each with a penalty for how doubtful it is."""
        for dx, dy in ((REACH, 0), (-REACH, 0), (0, REACH), (0, -REACH)):
            rival, misfit = patches.continued_from(dx, dy)
            yield resize(rival, frame.shape), resize(2 * misfit, frame.shape)
        if camera is not None:
            yield camera, 2 - np.float32(2.2) * backdrop
        if self.count % SEARCH_EVERY == 2 and lost.mean() > 0.01:
            if (found := self.landmarks.find(frame, lost)) is not None:
                yield found, np.float32(4) * ~lost - 1
        elif self.count % SEARCH_EVERY == 0:
            direct = dis_flow(frame, self.key, stride=4, refinements=0)
            yield direct, 1 + 2 * STRETCH_COST * mean(stretch(direct), 5)

    def _cheapest(
        self, frame: Image, rivals: Iterable[tuple[Field, Field]], bar: Field
    ) -> tuple[Field, Mask]:
        """Each pixel's best rival, and where that costs less than the bar."""
        best, lowest = np.zeros_like(self.to_key), bar.copy()
        for rival, penalty in rivals:
            price = self._cost(frame, rival) + penalty
            paste(best, rival, price < lowest)
            np.minimum(lowest, price, out=lowest)
        return best, lowest < bar


def _alignment(now: Field, seen: Field, tracked: Mask, far: Field) -> Field:
    """One Lucas-Kanade step, damped by the error it cannot explain: zero on blank footage."""
    error = now - seen
    error -= mean(error * tracked, 15)
    weight = tracked / (1 + np.square(3 * error / far))
    gx, gy = slopes(0.5 * (now + seen))
    wx, wy = weight * gx, weight * gy
    half = (now.shape[0] + 1) // 2, (now.shape[1] + 1) // 2
    xx, xy, yy, ex, ey, ee = (
        mean(resize(product, half, cv2.INTER_LINEAR), 5)
        for product in (wx * gx, wx * gy, wy * gy, wx * error, wy * error, weight * error * error)
    )
    damping = 0.1 + 0.4 * ee
    xx, yy = xx + damping, yy + damping
    determinant = xx * yy - xy * xy
    change = cv2.merge([(yy * ex - xy * ey) / determinant, (xx * ey - xy * ex) / determinant])
    return resize(change, now.shape)


def _shown_elsewhere(rival: Field, to_key: Field, sure: Mask) -> Mask:
    """Where a rival claims a part of the keyframe that a distant pixel surely shows."""
    height, width = sure.shape
    grid = pixel_grid(height, width)
    chosen = np.flatnonzero(shrink(sure.view(np.uint8), 5)[::2, ::2])
    pixels, offsets = (field[::2, ::2].reshape(-1, 2).take(chosen, 0) for field in (grid, to_key))
    x, y = ((pixels + offsets) / CELL).astype(int).T
    owners = np.full((height // CELL + 1, width // CELL + 1, 2), np.nan, np.float32)
    owners[y, x] = pixels
    owner = sample(owners, (grid + rival) / CELL - 0.5, cv2.INTER_NEAREST)
    return size(owner - grid) > 4 * CELL


def standing_still(key: Image) -> Track:
    """The keyframe's own track."""
    still, everywhere = np.zeros((*key.shape[:2], 2), np.float32), np.ones(key.shape[:2], bool)
    return Track(still, everywhere, still[..., 0], still, ~everywhere, everywhere, key)
