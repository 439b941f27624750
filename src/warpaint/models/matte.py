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
from warpaint.tracking.fields import mean, paste, scaled, shrink, size
from warpaint.tracking.flow import Mask, warp
from warpaint.tracking.trackers import Trackers

WINDOWS = (61, 15)  # pixels within which a new surface looks for ones of its colour


class MatteModel(Model):
    """Its keyframes are masks in place of paintings, and so are the colours of its layers."""

    def __init__(self, trackers: Trackers) -> None:
        self.trackers, self.fingerprint = (
            trackers,
            digest(code_digest(__name__), trackers.fingerprint),
        )

    def layer(self, keyframe: Keyframe) -> Layer:
        return Layer(keyframe.painted)

    def propagate(
        self, keyframe: Keyframe, frames: Iterable[Image], bookmark: Bookmark | None = None
    ) -> Iterator[Layer]:
        source, mask = keyframe
        shape = self.trackers.shape(source.shape)
        tracker, in_key = self.trackers.dense(resize(source, shape)), resize(mask, shape)
        carried = in_key
        if bookmark:
            tracker.resume(bookmark)
            carried = bookmark["mask"]
        for frame in frames:
            track = tracker(small := resize(frame, shape))
            carried, new = track.carried(in_key, carried), track.revealed & ~track.tracked
            if new.any():
                paste(carried, _by_colour(small, carried, ~new), new)
            carried, tracked = cv2.medianBlur(carried, 3), track.tracked.view(np.uint8)
            # Where it is tracked, the outline is as fine as it was drawn.
            full, sure = (
                resize(carried, mask.shape),
                resize(shrink(tracked, 3), mask.shape, cv2.INTER_NEAREST),
            )
            paste(full, warp(mask, enlarged_flow(track.to_key, mask.shape)), sure > 0)
            yield Layer(full, mean(tracked, 5), bookmark=tracker.bookmark() | {"mask": carried})


def _by_colour(frame: Image, mask: Image, known: Mask) -> Image:
    """Each pixel joins the side of the mask whose known pixels nearby are closer to its colour."""
    colour, guess = frame.astype(np.float32), mask.copy()
    for window in WINDOWS:
        distances = []
        for side in (known & (mask > 127), known & (mask <= 127)):
            support = mean(side.view(np.uint8), window)
            typical = scaled(
                mean(cv2.copyTo(colour, side.view(np.uint8)), window), 1 / (support + 1e-6)
            )
            distances.append(np.where(support > 0.02, size(colour - typical), np.inf))
        paste(
            guess,
            255 * (distances[0] < distances[1]).view(np.uint8),
            np.isfinite(np.minimum(*distances)),
        )
    return guess
