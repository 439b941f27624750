"""Carry whatever passes behind a removed thing across the gap that it leaves."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from warpaint.bookmarks import Bookmark, Stage, joined, part
from warpaint.compiled import compiled
from warpaint.images import Field, Image, resize
from warpaint.tracking.camera import pulled, shifted
from warpaint.tracking.fields import grown, mean, shrunk
from warpaint.tracking.flow import Mask

REACH = 16  # pixels that a passer-by may move in a frame, beyond what was expected
SMALLEST, MOST = 100, 6  # pixels of one, and how many are carried at once
WIDEST = 16  # pixels of a hole that are bridged
SAMPLES = 200
HIDDEN, WORST, FITS = 26.0, 60.0, 38.0  # levels: a hidden pixel's cost, any one's most, the mean's
SWERVE = 0.6  # levels, for each pixel off its course
SEEN, UNSEEN = 0.08, 12  # the share in view that confirms one, and the frames it lasts without
PLAINLY_SEEN = 0.4  # or a scrap of a moving thing would ride along in its hole

_steps = np.stack(np.meshgrid(*[np.arange(-REACH, REACH + 1)] * 2), 2).reshape(-1, 2)


class Sprite(NamedTuple):
    """A passer-by as it last looked in full view. Places are at the working size."""

    picture: Image  # at full size
    mask: Mask
    corner: NDArray[Any]
    velocity: Field
    unseen: NDArray[Any]  # frames

    def placed(self, shape: tuple[int, ...]) -> Mask:
        to_sprite, mask = shifted(*-self.corner), self.mask.view(np.uint8)
        return pulled(mask, to_sprite, shape, cv2.INTER_NEAREST, cv2.BORDER_CONSTANT).view(bool)


class Passers(Stage):
    """Each moves as one piece, by the step that fits the part of it that is in view."""

    REMEMBERS = ("previous", "clear")

    def __init__(self, painted: Image, shape: tuple[int, ...]) -> None:
        self.previous, self.clear, self.sprites = painted, np.zeros(shape, np.int32), list[Sprite]()

    def __call__(
        self, result: Image, small: Image, hole: Mask, foreign: Mask, resting: bool
    ) -> Image:
        """The `result` with them drawn into its `hole`. `foreign` is where any are seen now."""
        moved = (
            _moved(each, small, hole, foreign, resting)
            for each in [*self.sprites, *self._new(hole)]
        )
        self.sprites = [x for x in moved if x and (x.placed(hole.shape) & hole).any()][:MOST]
        self.previous, scale = result, np.divide(result.shape[1::-1], hole.shape[::-1])
        places = [sprite.placed(hole.shape) for sprite in self.sprites]
        for place in places:
            foreign = foreign & ~grown(place, 7)
        result = _bridged(result, small, hole, foreign)
        for sprite, place in zip(self.sprites, places, strict=True):
            drawn = pulled(sprite.picture, shifted(*-np.rint(scale * sprite.corner)), result.shape)
            alpha = resize(mean(place.view(np.uint8), 3) * hole, result.shape)
            result = cv2.blendLinear(drawn, result, alpha, 1 - alpha)
        solid = grown(shrunk(shrunk(grown(foreign, 5), 5), 3), 3)
        pieces = cv2.connectedComponents(solid.view(np.uint8))[1]
        self.clear = pieces * ~np.isin(pieces, pieces[grown(hole, 3)])
        return result

    def _new(self, hole: Mask) -> Iterator[Sprite]:
        """Those that were in full view a frame ago, and are close now."""
        scale = np.divide(self.previous.shape[1::-1], hole.shape[::-1])
        for number in np.unique(self.clear[grown(hole, REACH + 1) & (self.clear > 0)]):
            x, y, width, height = cv2.boundingRect((piece := self.clear == number).view(np.uint8))
            (left, top), (right, low) = np.rint(scale * [(x, y), (x + width, y + height)]).astype(
                int
            )
            if piece.sum() > SMALLEST:
                parts = self.previous[top:low, left:right], piece[y : y + height, x : x + width]
                yield Sprite(*parts, np.array([x, y]), np.zeros(2, np.float32), np.array(0))

    def bookmark(self) -> dict[str, NDArray[Any]]:
        return super().bookmark() | joined({n: x._asdict() for n, x in enumerate(self.sprites)})

    def resume(self, bookmark: Bookmark) -> None:
        super().resume(bookmark)
        self.sprites = [Sprite(**each) for n in range(MOST) if (each := part(bookmark, n))]


def _bridged(result: Image, small: Image, hole: Mask, foreign: Mask) -> Image:
    """Join what shows on both sides of a narrow hole, such as a pole leaves."""
    colours, covered = small.copy(), np.zeros(hole.shape, np.float32)
    _bridge(colours, covered, hole, foreign)
    _bridge(colours.transpose(1, 0, 2), covered.T, hole.T, foreign.T)
    if not covered.any():
        return result
    alpha = resize(mean(covered, 3) * covered, result.shape)
    return cv2.blendLinear(resize(colours, result.shape), result, alpha, 1 - alpha)


@compiled
def _bridge(colours: Image, covered: Field, hole: Mask, foreign: Mask) -> None:
    for y in range(hole.shape[0]):
        start = -1
        for x in range(hole.shape[1]):
            if hole[y, x]:
                continue
            if start >= 0 and x - start <= WIDEST and foreign[y, start] and foreign[y, x]:
                for u in range(start + 1, x):
                    late = (u - start) / (x - start)
                    colours[y, u] = (1 - late) * colours[y, start] + late * colours[y, x]
                    covered[y, u] = 1
            start = x


def _moved(sprite: Sprite, frame: Image, hole: Mask, foreign: Mask, resting: bool) -> Sprite | None:
    points = np.argwhere(sprite.mask)[:, ::-1]
    points = points[:: len(points) // SAMPLES + 1]
    colours = resize(sprite.picture, sprite.mask.shape)[points[:, 1], points[:, 0]].astype(np.int16)
    steps = _steps + np.rint(sprite.velocity).astype(int)
    places = (sprite.corner + points + steps[:, None]).clip(0, np.subtract(hole.shape[::-1], 1))
    x, y = places.transpose(2, 0, 1)
    error = np.minimum(np.abs(frame[y, x] - colours).mean(2), WORST)
    cost = np.where(hole[y, x], HIDDEN, np.where(foreign[y, x], error, WORST)).mean(1)
    best = np.argmin(cost + SWERVE * np.hypot(*_steps.T))
    seen = foreign[y[best], x[best]].mean()
    unseen = np.array(0 if seen > SEEN else sprite.unseen + 1)
    if cost[best] > FITS or unseen > UNSEEN or (seen < PLAINLY_SEEN and not resting):
        return None
    velocity = (sprite.velocity + steps[best]) / 2 if sprite.velocity.any() else steps[best]
    return sprite._replace(
        corner=sprite.corner + steps[best], velocity=velocity.astype(np.float32), unseen=unseen
    )
