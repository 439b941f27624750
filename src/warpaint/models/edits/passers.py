"""Carry whatever passes behind a removed thing across the gap that it leaves."""

import cv2
import numpy as np

from warpaint.bookmarks import Stage
from warpaint.images import Field, Image, resize
from warpaint.tracking.camera import pulled, rescaled, shifted
from warpaint.tracking.fields import grow, shrink
from warpaint.tracking.flow import Mask

REACH = 20  # pixels that a passer-by may move in a frame
SMALLEST = 40  # pixels
SAMPLES = 200
HIDDEN, WORST, FITS = 22.0, 60.0, 34.0  # levels: a hidden pixel's cost, any one's most, the mean's
SEEN = 0.12  # of a passer-by: with less in view, its motion cannot be told

_steps = np.stack(np.meshgrid(*[np.arange(-REACH, REACH + 1)] * 2), 2).reshape(-1, 2)


class Passers(Stage):
    """Each moves as one piece, by the step that fits the part of it that is in view."""

    REMEMBERS = ("result", "foreign")

    def __init__(self, painted: Image, shape: tuple[int, ...]) -> None:
        self.result, self.foreign = painted, np.zeros(shape, bool)

    def __call__(self, result: Image, small: Image, hole: Mask, foreign: Mask) -> Image:
        """The `result` with them drawn into its `hole`. `foreign` is where any are seen now."""
        whole = shrink(grow(self.foreign.view(np.uint8), 5), 5)
        _, pieces, stats, _ = cv2.connectedComponentsWithStats(whole)
        near = np.unique(pieces[grow(hole.view(np.uint8), REACH + 1) > 0])
        before = resize(self.result, hole.shape)
        for number in near[(near > 0) & (stats[near, cv2.CC_STAT_AREA] > SMALLEST)]:
            piece = pieces == number
            if (step := _step(before, piece, small, hole, foreign)) is None:
                continue
            back = shifted(*-step)
            moved = pulled(piece.view(np.uint8), back, hole.shape, cv2.INTER_NEAREST) & hole
            alpha = resize(moved.astype(np.float32), result.shape)
            drawn = pulled(
                self.result, rescaled(back, hole.shape, result.shape).round(), result.shape
            )
            result, foreign = (
                cv2.blendLinear(drawn, result, alpha, 1 - alpha),
                foreign | (moved > 0),
            )
        self.result, self.foreign = result, foreign
        return result


def _step(before: Image, piece: Mask, frame: Image, hole: Mask, foreign: Mask) -> Field | None:
    points = np.argwhere(piece)[:, ::-1]
    points = points[:: len(points) // SAMPLES + 1]
    x, y = (points + _steps[:, None]).clip(0, np.subtract(hole.shape[::-1], 1)).transpose(2, 0, 1)
    error = np.abs(frame[y, x] - before[points[:, 1], points[:, 0]].astype(np.int16)).mean(2)
    cost = np.where(hole[y, x], HIDDEN, np.where(foreign[y, x], np.minimum(error, WORST), WORST))
    total = cost.mean(1) + 0.1 * np.hypot(*_steps.T)
    total[foreign[y, x].mean(1) < SEEN] = np.inf
    return _steps[total.argmin()] if total.min() < FITS else None
