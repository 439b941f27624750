"""A thing that is painted out of one frame is gone from all of them."""

from collections.abc import Generator, Iterable, Iterator
from itertools import chain, islice
from typing import NamedTuple

import cv2
import numpy as np

from warpaint.bookmarks import Bookmark, joined, part
from warpaint.composite.layers import Layer
from warpaint.images import Image, resize
from warpaint.models.edits.filling import filled
from warpaint.models.edits.marks import MarkModel
from warpaint.models.edits.passers import Passers
from warpaint.models.edits.plate import CleanPlate
from warpaint.models.edits.thing import ObjectModel, amount, core
from warpaint.models.protocol import Keyframe
from warpaint.tracking.camera import Camera, Motion, apart, pulled, rescaled
from warpaint.tracking.fields import (
    beyond,
    grey,
    grow,
    grown,
    interior,
    mean,
    shrink,
    shrunk,
)
from warpaint.tracking.flow import Mask
from warpaint.tracking.light import overall_gain

MARGIN = 11  # pixels: the window round a followed thing that is replaced with it
AROUND = 1.2  # times its own size: how far round a thing the camera is followed
SWAY, SLIP = 1.0, 3.0  # pixels between its surroundings' motion and the camera's: by chance, or not
TRIPOD = 0.5  # pixels that a camera at rest may seem to have moved
DIFFERS = 16.0  # levels from the keyframe, light aside
RESTING, GONE = 0.08, 0.5  # of a thing that differs: the most while it rests, or is only covered
SEARCHED, PATIENCE = 60, 16  # frames: the most to look through, and in a row in vain
SCRAP = 0.15  # of a hole
VIEWS = 3  # of each pixel, whose median leaves passers-by out


class Place(NamedTuple):
    to_key: Motion  # the camera's
    hole: Mask  # the pixels to replace
    taken: Mask  # those, and the ones where it only has something in front of it
    resting: bool = False
    rides: bool = False  # it rests on something that moves, as a word on a box does


class Thing:
    """Where a thing was in the keyframe. While it rests there, it needs no tracker of its own."""

    def __init__(self, source: Image, core: Mask, painted: Mask) -> None:
        self.source, self.core, self.painted = source, core, painted
        self.camera, self.overall = (Camera(source, perspective=True) for _ in range(2))
        self.around = max(2 * round(AROUND * np.sqrt(core.sum())) + 1, 4 * MARGIN + 1)

    def locate(self, frame: Image, followed: Mask | None) -> Place:
        rested = self._moved(self.painted, self.camera.to_key)
        moving = rested if followed is None else grown(followed, MARGIN)
        around = grown(moving, self.around) if moving.any() else ~moving
        to_key, overall = self.camera(frame, ~moving, around), self.overall(frame, ~moving)
        slip = apart(np.linalg.inv(overall) @ to_key, frame.shape, moving) if moving.any() else 0
        # A tripod leaves no parallax, and the few corners near a thing are swayed by passers-by.
        if apart(overall, frame.shape) < TRIPOD and (followed is not None or slip < SWAY):
            to_key = overall
        inner, taken = self._moved(self.core, to_key), grown(self._moved(self.painted, to_key), 3)
        key = mean(pulled(self.source, to_key, frame.shape), 3)
        now = mean(frame, 3)
        now /= overall_gain(*(grey(x)[around, None] for x in (now, key)))
        differs = beyond(now, key) > DIFFERS
        changed = differs[inner].mean() if inner.any() else 1
        taken &= changed < GONE
        hole = taken & ~shrunk(differs, 3)
        if followed is not None and followed.any():  # what passes beside it is no change of its own
            changed = min(changed, (differs | ~taken)[interior(followed, 7)].mean())
        if followed is None or changed < RESTING:
            resting = changed < RESTING or not inner.any()
            return Place(to_key, hole, taken, resting, rides=bool(taken.any()) and slip > SLIP)
        return Place(to_key, hole | moving, taken | moving)

    def _moved(self, mask: Mask, to_key: Motion) -> Mask:
        return pulled(mask.astype(np.float32), to_key, mask.shape) > 0.25


class RemovalModel(ObjectModel):
    """The gap is filled from other frames, then from the painting, and then with its patches."""

    def propagate(
        self, keyframe: Keyframe, frames: Iterable[Image], bookmark: Bookmark | None = None
    ) -> Iterator[Layer]:
        frames, state = iter(frames), bookmark or {}
        if "riding" not in state:
            if not (rest := (yield from self._from_plate(keyframe, frames, state))):
                return
            frames, state = chain(rest, frames), {}
        for layer in MarkModel(self.trackers).propagate(keyframe, frames, state):
            yield layer._replace(bookmark={**(layer.bookmark or {}), "riding": np.array(True)})

    def _from_plate(
        self, keyframe: Keyframe, frames: Iterator[Image], bookmark: Bookmark
    ) -> Generator[Layer, None, list[Image]]:
        """It stops at a frame that shows the patch to be a mark on a surface, and returns that."""
        (source, painted), done = keyframe, amount(*keyframe)
        thing = self._thing(source, core(done), done > 0)
        shape = thing.core.shape
        plate, passers = CleanPlate(painted, thing.painted), Passers(painted, shape)
        stages = {"near": thing.camera, "far": thing.overall, "plate": plate, "passers": passers}
        for name, stage in stages.items() if bookmark else ():
            stage.resume(part(bookmark, name))
        for frame, place, mark in self._places(thing, source, frames, bookmark):
            small, taken = resize(frame, shape), grown(place.taken, 3)
            if mark == {} and place.rides:
                return [frame]
            picture, foreign, recent = plate(frame, small, place.to_key, taken, place.resting)
            hole = place.hole
            if not place.resting:
                scraps = _scraps(foreign | recent, taken) & ~recent
                hole, taken, foreign = hole | scraps, taken | scraps, foreign & ~scraps
            opacity = _opacity(hole, frame.shape)
            result = passers(
                cv2.copyTo(picture, opacity, frame.copy()), small, taken, foreign, place.resting
            )
            if mark is not None:
                mark = {**mark, **joined({name: x.bookmark() for name, x in stages.items()})}
            yield Layer(result, opacity=opacity, bookmark=mark)
        return []

    def cleared(self, frame: Image, matte: Image, others: Iterable[Iterable[Image]]) -> Image:
        """A frame with a thing painted out. `others` lead away from it, one for each way."""
        scale = max(frame.shape) / max(self.trackers.object_shape(frame.shape))
        hole = grown(matte > 127, round(MARGIN * scale) | 1)
        views, counts = np.zeros((VIEWS, hole.sum(), 3), np.uint8), np.zeros(hole.sum(), int)
        for frames in others:
            thing, idle = self._thing(frame, matte > 127, hole), 0
            for other, (to_key, _, hidden, *_), _ in self._places(
                thing, frame, islice(frames, SEARCHED), None
            ):
                back = rescaled(np.linalg.inv(to_key), hidden.shape, frame.shape)
                clear = resize(255 - _opacity(hidden, hidden.shape), frame.shape)
                new = pulled(clear, back, frame.shape, border=cv2.BORDER_CONSTANT)[hole] == 255
                new &= counts < VIEWS
                view = pulled(other, back, frame.shape, cv2.INTER_CUBIC)[hole]
                views[counts[new], new] = view[new]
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

    def _places(
        self, thing: Thing, source: Image, frames: Iterable[Image], bookmark: Bookmark | None
    ) -> Iterator[tuple[Image, Place, Bookmark | None]]:
        """From the first frame in which it does not rest, it is followed as an object."""
        frames, shape, cameras = iter(frames), thing.core.shape, (thing.camera, thing.overall)
        if not (bookmark and "moving" in bookmark):
            for frame in frames:
                before = [camera.bookmark() for camera in cameras]
                if not (place := thing.locate(resize(frame, shape), None)).resting:
                    for camera, state in zip(cameras, before, strict=True):
                        camera.resume(state)
                    frames, bookmark = chain([frame], frames), None
                    break
                yield frame, place, {}
            else:
                return
        mask = 255 * thing.core.view(np.uint8)
        for frame, followed, mark in self.trackers.objects(
            source, mask, frames, bookmark, exact=False
        ):
            place = thing.locate(resize(frame, shape), followed > 127)
            yield frame, place, mark and {**mark, "moving": np.array(True)}


def _scraps(foreign: Mask, hole: Mask) -> Mask:
    """What moves beside a hole and is too small to be anyone else: a foot, a bag, a shadow."""
    _, pieces, stats, _ = cv2.connectedComponentsWithStats(grown(foreign, 5).view(np.uint8))
    near = np.unique(pieces[grown(hole, MARGIN) & foreign])
    return np.isin(pieces, near[stats[near, cv2.CC_STAT_AREA] < SCRAP * hole.sum()])


def _opacity(hole: Mask, shape: tuple[int, ...]) -> Image:
    """Whole within the hole, and fading over the pixel round it."""
    return resize(
        cv2.convertScaleAbs(np.maximum(mean(hole.view(np.uint8), 3), hole), alpha=255), shape
    )
