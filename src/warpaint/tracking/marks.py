"""Hold the shape of marks, such as logos and lettering, by moving each as one piece.

On plain or glossy footage every pixel's own track is doubtful, and a mark falls apart. Together,
its pixels still agree on one motion. Sizes are in blocks.
"""

import cv2
import numpy as np

from warpaint.images import Field, Image
from warpaint.tracking.fields import grow, halved, mean, paste, size, soften
from warpaint.tracking.flow import Mask, pixel_grid, warp
from warpaint.tracking.guess import Guess

MARGIN = 5  # the window around a mark that moves with it; it also joins letters into words
LARGEST = 0.3  # of the picture
MOST_MARKS = 12
ASTRAY = 1.5  # between a track and its mark's motion
SLIVER = 2.5  # deviation across a set of points
SAMPLES = 400
UNSHEAR = 0.4  # the most of its shear that a mark loses in one frame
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

    def hold(self, flow: Field, tracked: Mask, g: Guess, shown: Image) -> Image:
        """Edit `flow` and `tracked`. Which mark each block shows, given `shown` a frame ago."""
        if not self.count:
            return shown
        stayed = warp(shown, g.step.to_previous, cv2.INTER_NEAREST) * ~g.step.revealed
        found = warp(self.labels, flow, cv2.INTER_NEAREST) * (tracked | g.followed)
        own_cost, held, places = g.price(flow), flow.copy(), np.zeros_like(shown)
        gloss = np.zeros_like(own_cost)  # how much each mark's whole surface has changed
        for number in range(1, self.count + 1):
            members, tracks = found == number, flow
            # Reflections pull tracks to look-alikes, so the mark's last place overrules them.
            if (foreseen := _foreseen(g, stayed == number)) is not None:
                near = size(flow - foreseen) < 2 * ASTRAY
                members, tracks = (stayed == number) | (members & near), flow.copy()
                paste(tracks, foreseen, ~(near & tracked))
            if (motion := _one_motion(tracks, members * _match(g, g.price(tracks)))) is not None:
                place = warp(self.labels, motion, cv2.INTER_NEAREST) == number
                paste(held, motion, place)
                places[place] = number
                gloss[place] = np.median(g.cost[place]) if place.any() else 0
                tracked &= place | (found != number)  # or strays would show as specks of the mark
        cost, apart = g.price(held), size(flow - held)
        # What passes in front has a track of its own, which explains it at least as well.
        in_front = tracked & (own_cost < cost + 0.5) & (apart > 3 * ASTRAY)
        seen = (tracked | g.followed) & (apart < ASTRAY) & (cost < 1.5 * g.far)
        seen |= ~in_front & (cost < 2 * g.close)
        seen |= (
            (stayed > 0) & (size(g.flow - held) < ASTRAY) & ~in_front & (cost < g.far + 4 * gloss)
        )
        seen = _completed(seen & (places > 0), places > 0, cost, ~in_front, 1.5 * g.far)
        paste(flow, held, seen)
        tracked |= seen
        return places * seen


def _match(g: Guess, cost: Field) -> Field:
    return 1 / (1 + np.square(cost / g.close))


def _foreseen(g: Guess, stayed: Mask) -> Field | None:
    """Where a mark has moved since the last frame, unless a passing thing has only dragged it."""
    motion = _one_motion(g.flow, stayed * _match(g, g.cost))
    if motion is None or g.camera is None or g.step.backdrop[stayed].mean() < 0.3:
        return motion
    own, camera = (np.median(g.price(flow)[stayed]) for flow in (motion, g.camera))
    near = np.median(size(motion - g.camera)[stayed]) < 3 * ASTRAY
    return g.camera if near and camera < 1.1 * own + 0.1 else motion


def _completed(seen: Mask, place: Mask, cost: Field, free: Mask, limit: Field) -> Mask:
    """Add the parts of a mark that only lie in a shadow or a reflection."""
    share = mean(seen.view(np.uint8), 5)
    around = mean(cost * seen, 5) / (share + 1e-3)
    seen = (
        seen | ((share > 0.55) & (cost < limit)) | ((share > 0.25) & free & (cost < 1.3 * around))
    )
    # Whatever covers a mark comes from outside it; a gap within it is only a reflection.
    count, gaps = cv2.connectedComponents((~(place & seen)).view(np.uint8), connectivity=4)
    return place & (seen | (np.bincount(gaps[~place], minlength=count) == 0)[gaps])


def _one_motion(flow: Field, weight: Field) -> Field | None:
    """An affine motion with a gentle bend, unless the pixels disagree, as on a moving limb."""
    grid = pixel_grid(*weight.shape)
    members = np.flatnonzero(weight)
    if len(members) < 10:
        return None
    # Each has a say in proportion to its weight, so what is covering a mark has next to none.
    total = weight.ravel()[members].cumsum()
    members = members[total.searchsorted(np.linspace(0, total[-1], SAMPLES, endpoint=False))]
    points, offsets = (field.reshape(-1, 2)[members] for field in (grid, flow))
    # A sliver, all that shows of a covered mark, says nothing of how the rest is sheared.
    broad = np.linalg.eigvalsh(np.cov(points.T))[0] > SLIVER**2
    estimate = cv2.estimateAffine2D if broad else cv2.estimateAffinePartial2D
    matrix, agreeing = estimate(points, points + offsets, None, cv2.RANSAC, ASTRAY, 100)
    if matrix is None or agreeing.mean() < 0.6:
        return None
    # Where the footage matches the keyframe badly, errors of shear would add up.
    (a, b), (c, d) = matrix[:, :2] * UNSHEAR * (1 - weight.ravel()[members].mean()) / 2
    shear = np.array([[a - d, b + c], [b + c, d - a]])
    motion = cv2.transform(grid, matrix - np.c_[shear, -shear @ points.mean(0)]) - grid
    x, y, width, height = cv2.boundingRect(grow((weight > 0).view(np.uint8), BEND))
    box = np.s_[y : y + height, x : x + width]
    bend = flow[box] - motion[box]
    trust = cv2.merge([weight[box] / (1 + np.square(np.square(size(bend))))] * 2)
    motion[box] += soften(trust * bend, BEND) / (soften(trust, BEND) + 0.02)
    return motion
