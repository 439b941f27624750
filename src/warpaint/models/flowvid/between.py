"""The frames between two key frames, carried from both along the source's own motion."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from warpaint.bookmarks import Bookmark
from warpaint.composite.blend import sharp_fade
from warpaint.composite.enlarge import lift
from warpaint.composite.layers import Layer, over
from warpaint.images import Field, Image, resize
from warpaint.models.protocol import Keyframe, Model


class Gap(NamedTuple):
    """The source from one key frame to the next, and their edits at the size they were drawn at."""

    before: Keyframe
    frames: list[Image]
    after: Keyframe
    confidence: Field
    bookmark: Bookmark | None = None


def fill(carrier: Model, gap: Gap) -> list[Layer]:
    """The frames up to the later key frame, all enlarged to the source's size in the same way."""
    last = Layer(lift(gap.after.painted, gap.after.source), gap.confidence, bookmark=gap.bookmark)
    if not gap.frames:
        return [last]
    # A user's keyframe is at full size, so that its finest brushwork fades and does not vanish.
    shape = min(gap.before.painted.shape, gap.before.source.shape, key=math.prod)
    sources = gap.before.source, *gap.frames, gap.after.source
    first, *frames, final = (resize(source, shape) for source in sources)
    before = Keyframe(first, lift(gap.before.painted, first))
    after = Keyframe(final, lift(gap.after.painted, final))
    images = in_between(carrier, before, after, frames)
    return [*(Layer(image, gap.confidence) for image in map(lift, images, gap.frames)), last]


def in_between(
    carrier: Model, before: Keyframe, after: Keyframe, frames: Sequence[Image]
) -> Iterator[Image]:
    """As sharp as the two key frames, or sharpness would pulse at each of them."""
    backwards = [*carrier.propagate(after, frames[::-1])][::-1]
    sides = zip(frames, carrier.propagate(before, frames), backwards, strict=True)
    for index, (frame, early, late) in enumerate(sides, 1):
        time = index / (len(frames) + 1)
        yield over(sharp_fade(early, late, time, (before.painted, after.painted)), frame)
