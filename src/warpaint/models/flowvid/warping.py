"""A quick stand-in for the built-in model, good for the few frames next to a key frame."""

from collections.abc import Iterable, Iterator

import cv2
import numpy as np

from warpaint.bookmarks import Bookmark
from warpaint.composite.enlarge import enlarged_flow
from warpaint.composite.layers import Layer
from warpaint.images import Image, resize
from warpaint.models.flowvid.colour import Palette
from warpaint.models.protocol import Keyframe, Model
from warpaint.tracking.fields import chain, difference, inside
from warpaint.tracking.flow import dis_flow, warp

PIXELS = 512 * 512  # motion is measured on at most this many
DOUBT = 3.0  # the mismatch with the source, in 8-bit levels, that halves the confidence


class Warping(Model):
    """Pulls the paint along chained flow. What the flow misses passes through the edit's colours.

    It remembers nothing but the flow, and gives no bookmarks.
    """

    def propagate(
        self, keyframe: Keyframe, frames: Iterable[Image], bookmark: Bookmark | None = None
    ) -> Iterator[Layer]:
        full = keyframe.source.shape[:2]
        scale = min(1, (PIXELS / (full[0] * full[1])) ** 0.5)
        shape = tuple(max(1, round(scale * side)) for side in full)
        edit = Palette(keyframe).edit.T
        previous = key = resize(keyframe.source, shape)
        to_key = np.zeros((*shape, 2), np.float32)
        for frame in frames:
            small = resize(frame, shape)
            to_key = chain(dis_flow(small, previous, stride=4, refinements=3), to_key)
            previous, foreseen = small, warp(key, to_key, cv2.INTER_CUBIC)
            missed = cv2.transform(cv2.subtract(small, foreseen, dtype=cv2.CV_16S), edit)
            painted = warp(keyframe.painted, enlarged_flow(to_key, full), cv2.INTER_CUBIC)
            yield Layer(
                cv2.add(painted, resize(missed, full), dtype=cv2.CV_8U),
                inside(to_key) / (1 + np.square(difference(small, foreseen, 5) / DOUBT)),
            )
