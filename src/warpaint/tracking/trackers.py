"""The one place that builds trackers, so that a run's paint and masks share their tracks."""

from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import dataclass
from functools import partial
from threading import Lock
from typing import Any, TypeVar

from warpaint.digests import code_digest, digest
from warpaint.images import Field, Image
from warpaint.tracking.dense import DenseTracker
from warpaint.tracking.fields import reduced
from warpaint.tracking.flow import DIS, Flows, Mask
from warpaint.tracking.step import Step, step_back
from warpaint.tracking.track import Track, Tracker

T = TypeVar("T")

RESOLUTION = 384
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
