"""A thing that is painted out of one frame is gone from all of them."""

from collections.abc import Iterable, Iterator
from itertools import chain, islice

import cv2
import numpy as np

from warpaint.bookmarks import Bookmark
from warpaint.composite.layers import Layer, over
from warpaint.images import Image, resize
from warpaint.models.edits.filling import filled
from warpaint.models.edits.passers import Passers
from warpaint.models.edits.plate import CleanPlate
from warpaint.models.edits.thing import ObjectModel, amount, core
from warpaint.models.protocol import Keyframe
from warpaint.tracking.camera import Camera, Motion, pulled, rescaled
from warpaint.tracking.fields import grow, mean, shrink
from warpaint.tracking.flow import Mask

MARGIN = 11  # pixels: the window round a followed thing that is replaced with it
AROUND = 0.3  # of the picture: the window round a thing, by which the camera is followed
DIFFERS = 22.0  # levels from the keyframe, light aside
RESTING, GONE = 0.08, 0.5  # of a thing that differs: the most while it rests, or is only covered
SEARCHED, PATIENCE = (
    60,
    16,
)  # frames: the most to look through, and in a row in vain
VIEWS = 3  # of each pixel, whose median leaves passers-by out


class Thing:
    """Where a thing was in the keyframe. While it rests there, it needs no tracker of its own."""

    def __init__(self, source: Image, core: Mask, painted: Mask) -> None:
        self.source, self.core, self.painted = source, core, painted
        self.camera = Camera(source, perspective=True)

    def locate(self, frame: Image, followed: Mask | None) -> tuple[Motion, Mask, bool]:
        """The camera's motion, the pixels to replace, and whether the thing still rests."""
        last = self.camera.onward @ self.camera.to_reference
        place = self._moved(self.painted, last) if followed is None else _grown(followed, MARGIN)
        around = _grown(place, round(AROUND * max(place.shape)) | 1) if place.any() else ~place
        to_key = self.camera(frame, around & ~place)
        inner, hole = (self._moved(mask, to_key) for mask in (self.core, self.painted))
        key = pulled(self.source, to_key, frame.shape)
        gain = (frame[around].mean() + 1) / (key[around].mean() + 1)
        differs = np.abs(mean(frame, 3) - np.float32(gain) * mean(key, 3)).max(2) > DIFFERS
        changed = differs[inner].mean() if inner.any() else 0
        # Whatever is in front of it, or shows beside it, is real.
        hole = _grown(hole, 3) & ~shrink(differs.view(np.uint8), 3).view(bool) & (changed < GONE)
        resting = changed < RESTING
        return (
            to_key,
            hole if followed is None or (resting and inner.any()) else hole | place,
            resting,
        )

    def _moved(self, mask: Mask, to_key: Motion) -> Mask:
        return pulled(mask.astype(np.float32), to_key, mask.shape) > 0.25


class RemovalModel(ObjectModel):
    """The gap is filled from other frames, then from the painting, and then with its patches."""

    def propagate(
        self, keyframe: Keyframe, frames: Iterable[Image], bookmark: Bookmark | None = None
    ) -> Iterator[Layer]:
        source, painted = keyframe
        done = amount(source, painted)
        thing = self._thing(source, core(done), done > 0)
        shape = thing.core.shape
        plate, passers = CleanPlate(painted, thing.painted), Passers(painted, shape)
        stages = thing.camera, plate, passers
        for stage in stages if bookmark else ():
            stage.resume(bookmark or {})
        for frame, to_key, hole, mark in self._holes(thing, source, frames, bookmark):
            small, opacity = resize(frame, shape), _opacity(hole, frame.shape)
            hole = _grown(hole, 3)
            picture, foreign = plate(frame, small, to_key, hole)
            result = over(Layer(picture, opacity=255 * (opacity > 0).view(np.uint8)), frame)
            result = passers(result, small, hole, foreign)
            for stage in stages if mark is not None else ():
                mark = {**(mark or {}), **stage.bookmark()}
            yield Layer(result, opacity=opacity, bookmark=mark)

    def cleared(self, frame: Image, matte: Image, others: Iterable[Iterable[Image]]) -> Image:
        """A frame with a thing painted out. `others` lead away from it, one for each way."""
        scale = max(frame.shape) / max(self.trackers.object_shape(frame.shape))
        hole = _grown(matte > 127, round(MARGIN * scale) | 1)
        views, counts = np.zeros((VIEWS, hole.sum(), 3), np.uint8), np.zeros(hole.sum(), int)
        for frames in others:
            thing, idle = self._thing(frame, matte > 127, hole), 0
            for other, to_key, hidden, _ in self._holes(
                thing, frame, islice(frames, SEARCHED), None
            ):
                back = rescaled(np.linalg.inv(to_key), hidden.shape, frame.shape)
                clear = resize(255 - _opacity(hidden, hidden.shape), frame.shape)
                new = pulled(clear, back, frame.shape, border=cv2.BORDER_CONSTANT)[hole] == 255
                new &= counts < VIEWS
                views[counts[new], new] = pulled(other, back, frame.shape, cv2.INTER_CUBIC)[hole][
                    new
                ]
                counts, idle = counts + new, 0 if new.mean() > 0.01 else idle + 1
                if idle == PATIENCE or counts.min() == VIEWS:
                    break
        picture, known = frame.copy(), ~hole
        picture[hole] = np.where(counts[:, None] == VIEWS, np.median(views, 0), views[0])
        known[hole] = counts > 0
        return filled(picture, known)

    def _thing(self, source: Image, inner: Mask, painted: Mask) -> Thing:
        shape = self.trackers.object_shape(source.shape)
        masks = (resize(255 * mask.view(np.uint8), shape) for mask in (inner, painted))
        inner, painted = (shrink(grow(mask, 5), 5) > 32 for mask in masks)
        return Thing(resize(source, shape), inner, painted)

    def _holes(
        self, thing: Thing, source: Image, frames: Iterable[Image], bookmark: Bookmark | None
    ) -> Iterator[tuple[Image, Motion, Mask, Bookmark | None]]:
        """From the first frame in which it does not rest, it is followed as an object."""
        frames, shape = iter(frames), thing.core.shape
        if not (bookmark and "moving" in bookmark):
            for frame in frames:
                before = thing.camera.bookmark()
                to_key, hole, resting = thing.locate(resize(frame, shape), None)
                if not resting:
                    thing.camera.resume(before)
                    frames, bookmark = chain([frame], frames), None
                    break
                yield frame, to_key, hole, {}
            else:
                return
        mask = 255 * thing.core.view(np.uint8)
        for frame, followed, mark in self.trackers.objects(source, mask, frames, bookmark):
            to_key, hole, _ = thing.locate(resize(frame, shape), followed > 127)
            yield frame, to_key, hole, mark and {**mark, "moving": np.array(True)}


def _grown(mask: Mask, window: int) -> Mask:
    return grow(mask.view(np.uint8), window).view(bool)


def _opacity(hole: Mask, shape: tuple[int, ...]) -> Image:
    """Whole within the hole, and fading over the pixel round it."""
    return resize(
        cv2.convertScaleAbs(np.maximum(mean(hole.view(np.uint8), 3), hole), alpha=255), shape
    )
