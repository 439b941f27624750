"""Carry a mask along the motion."""

from collections.abc import Iterable, Iterator

import cv2
import numpy as np

from warpaint.bookmarks import Bookmark
from warpaint.composite.enlarge import enlarged_flow
from warpaint.composite.layers import Layer
from warpaint.digests import code_digest, digest
from warpaint.images import Image, resize
from warpaint.models.protocol import Keyframe, Model
from warpaint.tracking.fields import mean, paste, shrink
from warpaint.tracking.flow import warp
from warpaint.tracking.objects.following import ByFlow
from warpaint.tracking.objects.outline import outline_of
from warpaint.tracking.trackers import Trackers


class MatteModel(Model):
    """Its keyframes are masks in place of paintings, and so are the colours of its layers."""

    def __init__(self, trackers: Trackers, *, objects: bool = False) -> None:
        """A mask that traces a thing's outline is followed as an object; with `objects`, any is."""
        self.trackers, self.objects = trackers, objects
        self.fingerprint = digest(code_digest(__name__), trackers.fingerprint)

    def variant(self, keyframe: Keyframe) -> bool:
        """Whether SAM follows it."""
        source, mask = (resize(x, self.trackers.object_shape(x.shape)) for x in keyframe)
        is_thing = self.objects or outline_of(source, mask > 127).stands_out
        return is_thing and bool(self.trackers.segmenter.folder)

    def layer(self, keyframe: Keyframe) -> Layer:
        return Layer(keyframe.painted)

    def propagate(
        self, keyframe: Keyframe, frames: Iterable[Image], bookmark: Bookmark | None = None
    ) -> Iterator[Layer]:
        source, mask = keyframe
        if self.variant(keyframe):
            for _, matte, mark in self.trackers.mattes(
                source, mask * np.float32(1 / 255), frames, bookmark
            ):
                yield Layer(cv2.convertScaleAbs(matte.opacity, alpha=255), bookmark=mark)
            return
        shape = self.trackers.shape(source.shape)
        carry = ByFlow(self.trackers.dense(resize(source, shape)), resize(mask, shape), bookmark)
        for frame in frames:
            carried, track, bookmark = carry(resize(frame, shape))
            tracked = track.tracked.view(np.uint8)
            # Where it is tracked, the outline is as fine as it was drawn.
            full = resize(carried, mask.shape)
            sure = resize(shrink(tracked, 3), mask.shape, cv2.INTER_NEAREST)
            paste(full, warp(mask, enlarged_flow(track.to_key, mask.shape)), sure > 0)
            yield Layer(full, mean(tracked, 5), bookmark=bookmark)
