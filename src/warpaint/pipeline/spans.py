"""The unit of work: the frames that one keyframe paints, in one direction of time."""

from collections.abc import Iterator
from dataclasses import dataclass

from warpaint.images import Image
from warpaint.media.clip import Clip
from warpaint.models.protocol import Keyframe, Model, Rendered
from warpaint.streams import ahead

REVERSED_BYTES = 200_000_000  # decoders only run forward, so this much is decoded at a time


@dataclass(frozen=True)
class Span:
    keyframe: Keyframe
    indices: range  # from the keyframe's neighbour onward, in steps of 1 or -1

    def render(self, clip: Clip, model: Model) -> Iterator[Rendered]:
        if self.indices:
            yield from model.propagate(self.keyframe, ahead(_frames(clip, self.indices)))


def _frames(clip: Clip, indices: range) -> Iterator[Image]:
    if indices.step > 0:
        yield from clip.frames(indices.start, indices.stop)
        return
    count = max(1, REVERSED_BYTES // (3 * clip.width * clip.height))
    for last in indices[::count]:
        yield from reversed([*clip.frames(max(last - count, indices.stop) + 1, last + 1)])
