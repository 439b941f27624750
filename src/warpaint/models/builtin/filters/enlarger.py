"""Carry paint from the working size onto a larger frame.

A guess is made at full size, from the frame's own detail and the keyframe's own strokes. The
network's result then replaces all of it that the working size can hold.
"""

import cv2
import numpy as np
from numpy.typing import NDArray

from warpaint.composite.enlarge import enlarged_flow, with_detail
from warpaint.images import Field, Image, resize, to_field
from warpaint.models.builtin.analogy import Analogy, Fit
from warpaint.models.builtin.filters.evidence import STROKE
from warpaint.tracking.fields import mean, soften, stretch
from warpaint.tracking.flow import warp

WORTHWHILE = 0.8  # a full-size analogy is slow, so it must leave less than this share of the error
TILE, TILES = 96, 4  # it is first tried on a mosaic of squares: their side, and how many each way
TRIAL_STEPS = 120


class Enlarger:
    """For looks that depend on fine detail, such as ink, it fits an analogy at full size."""

    def __init__(self, source: Image, painted: Image, small_analogy: Field, fit: Fit) -> None:
        self.small = small_analogy.shape
        colour = to_field(source)
        change = to_field(painted) - colour
        detail, wanted = self._detail(colour), self._detail(change)
        self.gain = _local_slope(*(resize(detail * x, self.small) for x in (detail, wanted)))
        self.analogy: Analogy | None = None
        rest = change - self._guess(source, resize(source, self.small), self.gain, small_analogy)
        if fit.steps and _analogy_does_better(source, change, rest, fit):
            self.analogy = Analogy(source, change, fit)
            rest = change - self.analogy(source)
        self.strokes = rest - resize(soften(resize(rest, self.small), STROKE), rest.shape)

    def __call__(
        self, frame: Image, small: Image, change: Field, analogy: Field, to_key: Field, share: Field
    ) -> Field:
        """The change at full size. All but `frame` are small; `share` weighs the strokes."""
        guess = self._guess(frame, small, warp(self.gain, to_key), analogy)
        # Enlarged, a seam between two patches sweeps across the keyframe and would draw streaks.
        share = share * (stretch(to_key) < 1)
        strokes = warp(self.strokes, enlarged_flow(to_key, frame.shape), cv2.INTER_CUBIC)
        cv2.accumulateProduct(strokes, resize(cv2.merge([share] * 3), frame.shape), guess)
        guess += resize(change - resize(guess, self.small), frame.shape, cv2.INTER_CUBIC)
        return guess

    def _guess(self, frame: Image, small: Image, gain: Field, small_analogy: Field) -> Field:
        if self.analogy:
            return self.analogy(frame)
        return with_detail(small_analogy, to_field(small), to_field(frame), gain)

    def _detail(self, image: Field) -> Field:
        return image - resize(resize(image, self.small), image.shape, cv2.INTER_CUBIC)


def _analogy_does_better(source: Image, change: Field, missed: Field, fit: Fit) -> bool:
    tiles = np.ix_(*map(_tiled, source.shape[:2]))
    # Near a tile's edge, the analogy would see its neighbour in the mosaic.
    inner = np.ix_(*[np.arange(TILES * TILE).reshape(TILES, -1)[:, 16:-16].ravel()] * 2)

    def fine_error(rest: Field) -> float:
        return float(np.square(rest - mean(rest, 5))[inner].mean())

    source, change, error = source[tiles], change[tiles], fine_error(missed[tiles])
    if error < (1.5 / 127.5) ** 2:
        return False
    trial = Analogy(source, change, fit._replace(steps=min(fit.steps, TRIAL_STEPS)))
    return fine_error(change - trial(source)) < WORTHWHILE * error


def _tiled(side: int) -> NDArray[np.int_]:
    """The rows, or the columns, of tiles that are spread evenly along a side."""
    starts = ((np.arange(TILES) + 0.5) * (side - TILE) / TILES).astype(int)
    return (starts[:, None] + np.arange(TILE)).clip(0, side - 1).ravel()


def _local_slope(xx: Field, xy: Field) -> Field:
    """Regression in a small window, which leans on a wide one where it has little to go on."""
    slope = xy.mean((0, 1)) / (xx.mean((0, 1)) + 1e-7)
    for window in (31, 5):
        slope = (mean(xy, window) + 3e-4 * slope) / (mean(xx, window) + 3e-4)
    return soften(slope, 3)
