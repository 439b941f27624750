"""A quick draft of new paint, to look at until the real model has had its time."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import cached_property

import cv2
import numpy as np

from warpaint.bookmarks import Bookmark
from warpaint.composite.enlarge import enlarged_flow
from warpaint.composite.layers import Layer
from warpaint.digests import code_digest, digest
from warpaint.images import Image, resize
from warpaint.models.protocol import Keyframe, Model
from warpaint.tracking.flow import warp
from warpaint.tracking.trackers import Trackers

RESOLUTION = 128


class Sketcher(Model):
    """The `model` itself, down to its stored work, except for the keyframes that are `new`.

    It also remembers what the model takes each keyframe for, which every stroke would ask again.
    """

    def __init__(self, model: Model, trackers: Trackers) -> None:
        self.model, self.trackers = model, replace(trackers, resolution=RESOLUTION, shared=None)
        self.fingerprint = model.fingerprint
        self.new: set[str] = set()  # the digests of their paintings
        self.kinds: dict[str, str | None] = {}

    @cached_property
    def edit_fingerprint(self) -> str:
        return self.model.edit_fingerprint

    def describe(self, keyframe: Keyframe) -> str | None:
        if (name := digest(*keyframe)) not in self.kinds:
            self.kinds[name] = self.model.describe(keyframe)
        return self.kinds[name]

    def variant(self, keyframe: Keyframe) -> object:
        return code_digest(__name__) if self._is_new(keyframe) else self.model.variant(keyframe)

    def edit(self, frame: Image, like: Keyframe | None) -> Image:
        return self.model.edit(frame, like)

    def layer(self, keyframe: Keyframe) -> Layer:
        return super().layer(keyframe) if self._is_new(keyframe) else self.model.layer(keyframe)

    def propagate(
        self, keyframe: Keyframe, frames: Iterable[Image], bookmark: Bookmark | None = None
    ) -> Iterator[Layer]:
        carry = self._sketched if self._is_new(keyframe) else self.model.propagate
        return carry(keyframe, frames, bookmark)

    def _sketched(
        self, keyframe: Keyframe, frames: Iterable[Image], bookmark: Bookmark | None
    ) -> Iterator[Layer]:
        """Paint only moves with a coarse flow. Where that is lost, the source shows."""
        paint, shape = super().layer(keyframe), self.trackers.shape(keyframe.source.shape)
        tracker = self.trackers.dense(resize(keyframe.source, shape))
        if bookmark:
            tracker.resume(bookmark)
        whole = np.dstack([paint.colour, paint.cover])
        for frame in frames:
            track = tracker(resize(frame, shape))
            moved = warp(whole, enlarged_flow(track.to_key, frame.shape))
            layer = Layer(
                cv2.cvtColor(moved, cv2.COLOR_RGBA2RGB),
                opacity=moved[..., 3].copy(),
                bookmark=tracker.bookmark(),
            )
            yield layer.through(resize(255 * track.tracked.view(np.uint8), frame.shape))

    def _is_new(self, keyframe: Keyframe) -> bool:
        return bool(self.new) and digest(keyframe.painted) in self.new
