"""Where one shot dissolves into the next.

Two unrelated pictures' contrast adds up as variance does. So in a dissolve it sags along a known
parabola, to half in the middle, in every part of the picture and at every scale, however the two
move. Blur would take only the fine scales, and a passing object one part after another.
"""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

import cv2
import numpy as np

from warpaint.images import Field, Image
from warpaint.tracking.fields import grey

REACH = 36  # frames on each side of a dissolve's middle, within which its ends are sought
SIDES = np.array([2, 3, 4, 6, 8, 12, 16, 24, REACH])  # distances at which a sag is looked for
TILES, SCALES = (3, 2), 3
NOISE = 0.5  # a variance, in 8-bit levels
BLANK = 3 * NOISE
SAG = 0.78  # of the contrast on either side: the most that the middle has
MISFIT = 0.6  # the most that the parabola misses by, beside 1 for a straight line
STRICTNESS = 3  # what a miss of the parabola weighs in choosing the ends, beside the line's 1
STRAY = 0.25  # of the change in brightness between the ends: the most that the middle strays
FLICKER = 8  # levels that it may stray besides


class Sag(NamedTuple):
    frames: range  # the mixed ones
    misfit: float
    before: Image | None  # None if it is blank, as in a fade
    after: Image | None


class Dissolves:
    """`watch` a film's thumbnails, and then ask what it `found`."""

    def __init__(self, related: Callable[[Image, Image], bool]) -> None:
        """`related` says whether two frames show one scene."""
        self.related, self.count = related, 0
        self.recent: deque[tuple[Image, Field, Field]] = deque(maxlen=2 * REACH + 1)
        self.sags: list[Sag] = []

    def found(self) -> Iterator[range]:
        """The mixed frames of each. A fade out and into another scene has none, but a place."""
        for last, sag in zip([None, *self.sags], self.sags, strict=False):
            if sag.before is not None and sag.after is not None:
                yield range(
                    max(sag.frames.start, last.frames.stop + 1 if last else 0), sag.frames.stop
                )
            elif last and last.after is None and last.before is not None and sag.after is not None:
                place = (last.frames.stop + sag.frames.start) // 2
                yield from () if self.related(last.before, sag.after) else [range(place, place)]

    def watch(self, thumbnails: Iterable[Image]) -> Iterator[Image]:
        for image in thumbnails:
            self.recent.append((image, *_features(image)))
            self.count += 1
            self._try(len(self.recent) - 1 - REACH)
            yield image
        for middle in range(len(self.recent) - REACH, len(self.recent)):
            self._try(middle)

    def _try(self, middle: int) -> None:
        sides = SIDES[min(middle, len(self.recent) - 1 - middle) >= SIDES]

        def whole(place: int) -> Field:
            return self.recent[place][1][:, -1]

        around = (whole(middle - side) + whole(middle + side) for side in sides)
        if not any((2 * whole(middle) < SAG * both).all() for both in around):
            return
        images, *parts = zip(*self.recent, strict=True)
        contrast, light = map(np.stack, parts)
        first, last = _ends(contrast[..., -1], middle)
        misfit = _misfit(contrast[first : last + 1], light[first : last + 1])
        offset = self.count - len(self.recent)
        frames = range(offset + first + 1, offset + last)
        rivals = [sag for sag in self.sags[-REACH:] if sag.frames.stop > frames.start]
        if misfit >= min([MISFIT, *(sag.misfit for sag in rivals)]):
            return
        if not self.related(images[first], images[last]):
            ends = (images[n] if contrast[n, :, -1].max() > BLANK else None for n in (first, last))
            self.sags[len(self.sags) - len(rivals) :] = [Sag(frames, misfit, *ends)]


def _features(image: Image) -> tuple[Field, Field]:
    """The variance at each scale, in each tile and then in all; and each tile's brightness."""
    light, contrast = grey(image).astype(np.float32), []
    for _ in range(SCALES):
        coarser = cv2.pyrDown(light)
        band = light - cv2.pyrUp(coarser, dstsize=light.shape[::-1])
        tiles = cv2.resize(band * band, TILES, interpolation=cv2.INTER_AREA).ravel() + NOISE
        contrast.append([*tiles, tiles.mean()])
        light = coarser
    return np.array(contrast, np.float32), cv2.resize(
        light, TILES, interpolation=cv2.INTER_AREA
    ).ravel()


def _ends(contrast: Field, middle: int) -> tuple[int, int]:
    """The unmixed frames on either side, between which the parabola gains most on a line."""
    reach = min(middle, len(contrast) - 1 - middle)
    pairs = [(middle - n, middle + n + more) for n in range(1, reach + 1) for more in (0, 1)]
    pairs = [(a, b) for a, b in pairs if b < len(contrast) and b - a > 2]

    def gain(ends: tuple[int, int]) -> float:
        curved, straight = _errors(contrast[ends[0] : ends[1] + 1])
        return float((straight - STRICTNESS * curved).sum())

    return max(pairs, key=gain)


def _errors(contrast: Field) -> tuple[Field, Field]:
    """How far each value is from the parabola between the ends, and from the line, as a ratio."""
    time = np.linspace(0, 1, len(contrast)).reshape(-1, *[1] * (contrast.ndim - 1))
    first, last = (1 - time) * contrast[0], time * contrast[-1]
    curved, straight = (1 - time) * first + time * last, first + last
    return np.abs(np.log(contrast / curved)), np.abs(np.log(contrast / straight))


def _misfit(contrast: Field, light: Field) -> float:
    middle = light[[len(light) // 2, (len(light) - 1) // 2]].mean(0)
    strayed = np.abs(middle - (light[0] + light[-1]) / 2).mean()
    if strayed > FLICKER + STRAY * np.abs(light[0] - light[-1]).mean():
        return np.inf
    curved, straight = (error[..., :-1].sum((0, 2)) for error in _errors(contrast))
    return float((curved / (straight + 1e-6)).max())
