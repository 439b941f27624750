"""Follow every pixel back to the keyframe with imperfect optical flow.

Chained flow survives large motion but drifts and tears. So each frame it is eased towards smooth
motions fitted to its neighbourhood, which hold shapes where the footage is blank. Those motions,
continued a little further, also mend outlines and find surfaces that reappear. The result is then
aligned with the keyframe itself. Only that needs pixels: the rest works on blocks, at a quarter of
the cost. Costs are in 8-bit levels.
"""

from collections.abc import Iterable, Iterator
from functools import cached_property

import cv2
import numpy as np

from warpaint.bookmarks import Stage
from warpaint.images import Field, Image
from warpaint.tracking.alignment import aligned
from warpaint.tracking.fields import (
    chain,
    cheapest,
    difference,
    doubled,
    doubled_flow,
    ease,
    grey,
    halved,
    inside,
    mean,
    mismatch,
    padded,
    paste,
    shrink,
    shrunk,
    size,
    slopes,
    stretch,
)
from warpaint.tracking.flow import Flows, Mask, magnitude, pixel_grid, sample, warp
from warpaint.tracking.guess import STRETCH_COST, Guess, judge
from warpaint.tracking.landmarks import Landmarks
from warpaint.tracking.light import followed_exposure, plain_change, relit
from warpaint.tracking.marks import Marks
from warpaint.tracking.step import Step, step_back
from warpaint.tracking.track import Track

REACH = 4  # cells: a patch this far away lies clear of the outline that a pixel is on
SEARCH_EVERY = 4  # frames; direct flow and landmarks only find what was lost, so they can wait


class DenseTracker(Stage):
    """`marks` keep their shape."""

    REMEMBERS = ("previous", "to_key", "tracked", "shown", "exposure", "count")

    def __init__(self, key: Image, marks: Mask | None, flows: Flows) -> None:
        self.flows = flows
        self.marks = Marks(np.zeros(key.shape[:2], bool) if marks is None else marks)
        self.shown = self.marks.labels
        self.key, self.key_grey = padded(key), grey(key).astype(np.float32)
        self.key_blocks, self.previous = halved(key), key
        # A block for each pixel, since interpolating between whole blocks would blur them.
        self.key_means = cv2.blur(self.key, (2, 2), anchor=(0, 0), borderType=cv2.BORDER_REPLICATE)
        self.to_key = np.zeros((*self.key_blocks.shape[:2], 2), np.float32)
        self.tracked = np.ones(self.key_blocks.shape[:2], bool)
        self.exposure, self.count = np.array(1.0), np.array(0)

    def __call__(self, frame: Image) -> Track:
        shape = frame.shape
        contrast = mean(halved(magnitude(*slopes(grey(frame)))), 3)
        step = self.step(frame, contrast)
        flow = chain(step.to_previous, self.to_key)
        followed = warp(self.tracked.view(np.uint8), step.to_previous, cv2.INTER_NEAREST).view(bool)
        followed &= inside(step.to_previous) & inside(flow)
        lit = relit(frame, self._pulled(flow), followed & ~step.revealed)
        lit_blocks = padded(halved(lit))
        g = judge(step, flow, lambda f: mismatch(lit_blocks, self._pulled(f)), followed, contrast)

        best, won = _contest(g, self._rivals(g, lit_blocks))
        flow, tracked = _smoothed(g), g.tracked | won
        paste(flow, best, won)
        flow = cv2.merge([cv2.medianBlur(plane, 3) for plane in cv2.split(flow)])
        pixels = grey(lit).astype(np.float32), self.key_grey
        where, outlier = doubled(tracked, shape), doubled(g.far, shape)
        for _ in range(2):
            flow = aligned(flow, *pixels, where, outlier)
        self.shown = self.marks.hold(flow, tracked, g, self.shown)
        self.to_key, self.tracked, self.previous = flow, tracked, frame
        exposure = followed_exposure(self.exposure.item(), frame, lit, self.key_blocks, tracked)
        self.exposure, self.count = np.array(exposure), np.array(self.count + 1)

        to_key = doubled_flow(flow, shape)
        pair = padded(lit), warp(self.key, to_key)
        error = mismatch(*pair, 5)
        to_previous = doubled(2 * step.to_previous, shape, cv2.INTER_NEAREST)
        tracked, revealed, backdrop, held = (
            doubled(mask, shape) for mask in (tracked, step.revealed, step.backdrop, self.shown > 0)
        )
        # The blocks at the edge of what is tracked lie partly on whatever covers it.
        tracked &= shrunk(tracked, 5) | (difference(*pair, 1) < outlier)
        return Track(
            to_key,
            tracked,
            error,
            to_previous,
            revealed,
            backdrop,
            held & tracked,
            lit,
            plain_change(exposure),
        )

    def step(self, frame: Image, contrast: Field) -> Step:
        return step_back(frame, self.previous, contrast, self.flows)

    @cached_property
    def landmarks(self) -> Landmarks:
        return Landmarks(self.key_blocks)

    def _pulled(self, to_key: Field) -> Image:
        return sample(self.key_means, 2 * (pixel_grid(*to_key.shape[:2]) + to_key))

    def _rivals(self, g: Guess, frame: Image) -> Iterator[tuple[Field, Field]]:
        """Other flows to the keyframe, each with a penalty for how doubtful it is."""
        for dx, dy in ((REACH, 0), (-REACH, 0), (0, REACH), (0, -REACH)):
            rival, misfit = g.patches.continued_from(dx, dy)
            yield doubled(rival, g.flow.shape), doubled(4 * misfit, g.flow.shape)
        if g.camera is not None:
            yield g.camera, 2 - np.float32(2.2) * g.step.backdrop
        if self.count % SEARCH_EVERY == 0:
            direct = self.flows.direct(frame, self.key_blocks)
            yield direct, 1 + 2 * STRETCH_COST * mean(stretch(direct), 3)
        elif self.count % SEARCH_EVERY == 2 and g.tracked.mean() < 0.99:
            found = self.landmarks.find(frame, ~g.tracked)
            if found is not None:
                yield found, np.float32(4) * g.tracked - 1


def _smoothed(g: Guess) -> Field:
    """The simplest motion that explains the frame nearly as well as the chained flow does."""
    flow, smooth = g.flow.copy(), doubled(g.patches.flow, g.flow.shape)
    even = g.tracked & (doubled(g.patches.misfit, flow.shape) < 0.75)
    ease(flow, smooth, even & (g.price(smooth) < 1.3 * g.cost + 0.1), 3)
    if g.camera is not None:
        near = g.step.backdrop & (size(g.camera - flow) < 1)
        fits = g.price(g.camera) < 1.05 * g.cost + 0.2
        ease(flow, g.camera, near & fits, 7, rate=0.2)
    return flow


def _contest(g: Guess, rivals: Iterable[tuple[Field, Field]]) -> tuple[Field, Mask]:
    """Each block's best rival to the chained flow, and where it wins."""
    # A rival needs a clear gain over a tracked place, or a close match for a lost one.
    in_hole = mean(g.tracked.view(np.uint8), 13) > 0.7
    bar = np.minimum(g.close * (1 + np.float32(0.5) * in_hole), g.cost + 2)
    paste(bar, 0.7 * g.cost - 0.3, g.tracked)
    priced = ((rival, g.price(rival) + doubt) for rival, doubt in rivals)
    best, lowest = cheapest(g.flow, bar, priced)
    won = (lowest < bar) & inside(best)
    won &= ~_shown_elsewhere(best, g.flow, g.tracked & (g.cost < g.close))
    patch = mean((g.tracked | won).view(np.uint8), 5) > 0.55  # specks match by chance
    return best, won & (g.tracked | patch)


def _shown_elsewhere(rival: Field, to_key: Field, sure: Mask) -> Mask:
    """Where a rival claims a part of the keyframe that a distant block surely shows."""
    height, width = sure.shape
    grid = pixel_grid(height, width)
    chosen = np.flatnonzero(shrink(sure.view(np.uint8), 3))
    pixels, offsets = (field.reshape(-1, 2).take(chosen, 0) for field in (grid, to_key))
    x, y = ((pixels + offsets) / 2).astype(int).T
    owners = np.full((height // 2 + 1, width // 2 + 1, 2), np.nan, np.float32)
    owners[y, x] = pixels
    owner = sample(owners, np.asarray((grid + rival) / 2 - 0.5, np.float32), cv2.INTER_NEAREST)
    return size(owner - grid) > 8
