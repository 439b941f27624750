"""The one place that builds trackers, so that a run's paint and masks share their tracks."""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future
from dataclasses import dataclass, field
from functools import partial
from threading import Lock
from typing import Any, TypeVar

import cv2
import numpy as np

from warpaint.bookmarks import Bookmark
from warpaint.digests import code_digest, digest
from warpaint.errors import WarpaintError
from warpaint.images import Field, Image, resize
from warpaint.streams import threads_limited
from warpaint.tracking.dense import DenseTracker
from warpaint.tracking.fields import reduced, rim_share
from warpaint.tracking.flow import DIS, Flows, Mask
from warpaint.tracking.objects.following import ByFlow, Followed, by_sam, tracked
from warpaint.tracking.objects.matting import Matte, soft_matte
from warpaint.tracking.objects.segmenter import Segmenter
from warpaint.tracking.step import Step, step_back
from warpaint.tracking.track import Track, Tracker

T = TypeVar("T")

RESOLUTION, OBJECT_RESOLUTION = 384, 512
WAITING = 48  # results: more than the stages of one stream can run ahead of another's


class Shared:
    """Results that two streams both need. The first to ask computes, and the second takes."""

    def __init__(self) -> None:
        self.results: dict[str, Future] = {}
        self.lock = Lock()

    def __call__(self, name: str, compute: Callable[[], T]) -> T:
        with self.lock:
            if not (other := self.results.pop(name, None)):
                own = self.results[name] = Future()
                if len(self.results) > WAITING:
                    del self.results[next(iter(self.results))]
        if other:
            return other.result()
        try:
            own.set_result(compute())
        except BaseException as error:
            own.set_exception(error)
        return own.result()


@dataclass(frozen=True)
class Trackers:
    resolution: int = RESOLUTION  # they work on at most about this many pixels squared
    flows: Flows = DIS
    shared: Shared | None = None
    segmenter: Segmenter = field(default_factory=Segmenter)

    @property
    def fingerprint(self) -> str:
        return digest(code_digest(__name__), self.resolution, self.flows.name)

    def shape(self, full: tuple[int, ...]) -> tuple[int, int]:
        return reduced(full, self.resolution)

    def dense(self, key: Image, marks: Mask | None = None) -> Tracker:
        """For a keyframe at the working `shape`. Its `marks` keep their shape."""
        if self.shared:
            return _SharingTracker(key, marks, self.flows, self.shared)
        return DenseTracker(key, marks, self.flows)

    def object_shape(self, full: tuple[int, ...]) -> tuple[int, int]:
        """The size of objects' masks. It is never below SAM's, unless the frame is."""
        return reduced(full, max(self.resolution, OBJECT_RESOLUTION))

    def objects(
        self,
        key: Image,
        mask: Image,
        frames: Iterable[Image],
        bookmark: Bookmark | None,
        *,
        exact: bool = True,
    ) -> Iterator[Followed]:
        """Follow what a mask covers, with SAM if that can be had. All are at full size."""
        mask = resize(mask, shape := self.object_shape(key.shape))
        if sam := self.segmenter():
            with threads_limited(sam.threads):
                yield from sam.stage(by_sam(sam, self.flows, key, mask, frames, bookmark, exact))
            return
        small = self.shape(key.shape)
        carry = ByFlow(self.dense(resize(key, small)), resize(mask, small), bookmark)
        for frame in frames:
            mask, _, bookmark = carry(resize(frame, small))
            yield Followed(frame, resize(mask, shape), bookmark)

    def mattes(
        self, key: Image, opacity: Field, frames: Iterable[Image], bookmark: Bookmark | None
    ) -> Iterator[tuple[Image, Matte, Bookmark | None]]:
        """Each frame with the soft matte of an object, given that in the keyframe.

        Of surroundings, SAM follows what stands in front, so that all that is new joins them.
        """
        small, in_key = self.shape(key.shape), resize(opacity, self.object_shape(key.shape))
        tracker, mask = self.dense(source := resize(key, small)), opacity > 0.5
        flip = np.uint8(255 * (rim_share(mask) > 0.5))
        if bookmark:
            tracker.resume(bookmark)
        for frame, rough, mark in self.objects(
            key, 255 * mask.view(np.uint8) ^ flip, frames, bookmark
        ):
            track = tracker(resize(frame, small))
            matte = soft_matte(frame, rough ^ flip, tracked(source, in_key, track))
            matte = matte._replace(exposure=track.exposure)
            yield frame, matte, mark and {**mark, **tracker.bookmark()}

    def select(self, frame: Image, selection: tuple[float, ...]) -> Image:
        """The matte of the object at a point, or within a box."""
        if not (sam := self.segmenter()):
            raise WarpaintError("a point or a box needs SAM to select with; draw a mask instead")
        logits = resize(sam.start(frame, selection)[0], self.object_shape(frame.shape))
        matte = soft_matte(frame, 255 * (logits > 0).view(np.uint8))
        return cv2.convertScaleAbs(matte.opacity, alpha=255)


class _SharingTracker(DenseTracker):
    """Trackers with the same keyframe and marks share everything, and any others their steps."""

    def __init__(self, key: Image, marks: Mask | None, flows: Flows, shared: Shared) -> None:
        super().__init__(key, marks, flows)
        self.shared, self.name = shared, digest(key, self.marks.labels)

    def __call__(self, frame: Image) -> Track:
        def advance() -> tuple[Track, dict[str, Any]]:
            return DenseTracker.__call__(self, frame), self.bookmark()

        track, bookmark = self.shared(digest(self.name, frame, *self.bookmark().values()), advance)
        self.resume(bookmark)
        return track

    def step(self, frame: Image, contrast: Field) -> Step:
        step = partial(step_back, frame, self.previous, contrast, self.flows)
        return self.shared(digest(frame, self.previous), step)
