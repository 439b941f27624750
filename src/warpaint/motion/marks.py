"""Hold the shape of marks, such as logos and lettering, by moving each as one piece.

On plain or glossy footage every pixel's own track is doubtful, and a mark falls apart. Together,
its pixels still agree on one motion. Sizes are in blocks.
"""

from collections.abc import Callable

import cv2
import numpy as np

from warpaint.images import Field
from warpaint.motion.fields import grow, halved, mean, paste, size, soften
from warpaint.motion.flow import Mask, pixel_grid, warp

MARGIN = 5  # the window around a mark that moves with it; it also joins letters into words
LARGEST = 0.15  # of the picture
MOST_MARKS = 12
ASTRAY = 1.5  # between a track and its mark's motion
SLIVER = 2.5  # deviation across a set of points
SAMPLES = 400
BEND = 9  # the window over which a mark may bend with its surface


class Marks:
    def __init__(self, in_key: Mask) -> None:
        blocks = halved(255 * in_key.view(np.uint8))
        _, labels, stats, _ = cv2.connectedComponentsWithStats(grow(blocks, MARGIN))
        areas = stats[:, cv2.CC_STAT_AREA]
        by_area = [
            label for label in np.argsort(-areas) if label and areas[label] < LARGEST * blocks.size
        ]
        self.count = min(len(by_area), MOST_MARKS)
        numbers = np.zeros(len(areas), np.uint8)
        numbers[by_area[: self.count]] = np.arange(self.count) + 1
        self.labels = numbers[labels]

    def hold(
        self,
        flow: Field,
        tracked: Mask,
        followed: Mask,
        close: Field,
        far: Field,
        cost: Callable[[Field], Field],
    ) -> Mask:
        """Edit `flow` and `tracked`, and say where. `followed` pixels were tracked a frame ago."""
        shows = warp(self.labels, flow, cv2.INTER_NEAREST) * (tracked | followed)
        own_cost, held, covered = cost(flow), flow.copy(), np.zeros_like(tracked)
        for number in range(1, self.count + 1):
            members = shows == number
            weight = members / (1 + np.square(own_cost / close))
            if (motion := _one_motion(flow, weight)) is None:
                continue
            place = warp(self.labels, motion, cv2.INTER_NEAREST) == number
            paste(held, motion, place)
            covered |= place
            tracked &= place | ~members  # or strays would show as specks of the mark
        held_cost = cost(held)
        agrees = size(flow - held) < ASTRAY
        # What passes in front has a track of its own, which explains it at least as well.
        in_front = (
            tracked & ~agrees & (own_cost < held_cost + 0.5) & (size(flow - held) > 3 * ASTRAY)
        )
        seen = ((tracked | followed) & agrees & (held_cost < 1.5 * far)) | (
            ~in_front & (held_cost < 2 * close)
        )
        seen |= (mean((covered & seen).view(np.uint8), 5) > 0.55) & (held_cost < 1.5 * far)
        # Whatever covers a mark comes from outside it; a gap within it is only a reflection.
        _, gaps = cv2.connectedComponents((~(covered & seen)).view(np.uint8), connectivity=4)
        seen = covered & (seen | (np.bincount(gaps[~covered], minlength=gaps.max() + 1) == 0)[gaps])
        paste(flow, held, seen)
        tracked |= seen
        return seen


def _one_motion(flow: Field, weight: Field) -> Field | None:
    """An affine motion with a gentle bend, unless the pixels disagree, as on a moving limb."""
    grid = pixel_grid(*weight.shape)
    members = np.flatnonzero(weight)
    if len(members) < 10:
        return None
    members = members[:: 1 + len(members) // SAMPLES]
    points, offsets = (field.reshape(-1, 2)[members] for field in (grid, flow))
    # A sliver, all that shows of a covered mark, says nothing of how the rest is sheared.
    broad = np.linalg.eigvalsh(np.cov(points.T))[0] > SLIVER**2
    estimate = cv2.estimateAffine2D if broad else cv2.estimateAffinePartial2D
    matrix, agreeing = estimate(points, points + offsets, None, cv2.RANSAC, ASTRAY, 100)
    if matrix is None or agreeing.mean() < 0.6:
        return None
    motion = cv2.transform(grid, matrix) - grid
    x, y, width, height = cv2.boundingRect(grow((weight > 0).view(np.uint8), BEND))
    box = np.s_[y : y + height, x : x + width]
    bend = flow[box] - motion[box]
    trust = cv2.merge([weight[box] / (1 + np.square(np.square(size(bend))))] * 2)
    motion[box] += soften(trust * bend, BEND) / (soften(trust, BEND) + 0.02)
    return motion
