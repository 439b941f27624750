"""Carry a mask along the motion."""

from collections.abc import Iterable, Iterator

import cv2
import numpy as np

from warpaint.bookmarks import Bookmark
from warpaint.images import Image
from warpaint.models.protocol import Keyframe, Rendered
from warpaint.motion.fields import mean, paste, reduced, resize, scaled, shrink, size
from warpaint.motion.flow import Mask, warp
from warpaint.motion.tracker import Track, Tracker

WINDOWS = (61, 15)  # pixels within which a new surface looks for ones of its colour


class Follower:
    """A model that carries a mask, in place of a painting, along the motion."""

    def __init__(self, resolution: int) -> None:
        self.resolution = resolution

    def propagate(
        self, keyframe: Keyframe, frames: Iterable[Image], bookmark: Bookmark | None = None
    ) -> Iterator[Rendered]:
        source, mask = keyframe
        shape = reduced(source.shape, self.resolution)
        tracker, small_mask = Tracker(resize(source, shape)), resize(mask, shape)
        previous = small_mask
        if bookmark:
            tracker.resume(bookmark)
            previous = bookmark["mask"]
        scale = mask.shape[1] / shape[1], mask.shape[0] / shape[0]
        for frame in frames:
            track = tracker(small := resize(frame, shape))
            previous = _carried(small, track, small_mask, previous)
            # Where it is tracked, the outline is as fine as it was drawn.
            drawn = warp(mask, resize(cv2.multiply(track.to_key, scale), mask.shape))
            sure = resize(shrink(track.tracked.view(np.uint8), 3), mask.shape, cv2.INTER_NEAREST)
            full = resize(previous, mask.shape)
            paste(full, drawn, sure > 0)
            yield Rendered(
                full, mean(track.tracked.view(np.uint8), 5), tracker.bookmark() | {"mask": previous}
            )


def _carried(frame: Image, track: Track, in_key: Image, previous: Image) -> Image:
    mask = warp(previous, track.to_previous, cv2.INTER_NEAREST)
    paste(mask, warp(in_key, track.to_key), track.tracked)
    new = track.revealed & ~track.tracked
    if new.any():
        paste(mask, _by_colour(frame, mask, ~new), new)
    return cv2.medianBlur(mask, 3)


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
