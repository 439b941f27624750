"""The frames between two key frames, carried from both along the source's own motion.

Warping softens a drawing, and so does averaging two. Left alone, that would show as a pulse of
sharpness at every key frame, so the finest detail is brought back to the key frames' strength.
"""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import cv2
import numpy as np

from warpaint.bookmarks import Bookmark
from warpaint.images import Field, Image
from warpaint.models.protocol import Keyframe, Model, Rendered
from warpaint.models.stable import scaling
from warpaint.models.stable.scaling import Size, detail, lift, size_of
from warpaint.motion.fields import mean, resize, scaled

UNTRACKED = 0.05  # the weight of guessed paint, beside 1 for tracked paint
MOST_FOR_WARPING = 1.5
MOST_SHARPENING = 1.2
FLAT = 0.1  # a strength of detail that is only rounding
CELL = 8  # pixels to a side of the cells in which detail is measured


class Gap(NamedTuple):
    """The source from one key frame to the next, and their edits at the size they were drawn at."""

    before: Keyframe
    frames: list[Image]
    after: Keyframe
    confidence: Field
    bookmark: Bookmark | None = None


def fill(carrier: Model, gap: Gap) -> list[Rendered]:
    """The frames up to the later key frame, all enlarged to the source's size in the same way."""
    last = Rendered(lift(gap.after.painted, gap.after.source), gap.confidence, gap.bookmark)
    if not gap.frames:
        return [last]
    # A user's keyframe is at full size, so that its finest brushwork fades and does not vanish.
    size = min(size_of(gap.before.painted), size_of(gap.before.source), key=math.prod)
    sources = gap.before.source, *gap.frames, gap.after.source
    first, *frames, final = (scaling.resize(source, size) for source in sources)
    before = Keyframe(first, lift(gap.before.painted, first))
    after = Keyframe(final, lift(gap.after.painted, final))
    images = in_between(carrier, before, after, frames, size_of(gap.after.painted))
    return [*(Rendered(image, gap.confidence) for image in map(lift, images, gap.frames)), last]


def in_between(
    carrier: Model, before: Keyframe, after: Keyframe, frames: Sequence[Image], drawn_at: Size
) -> Iterator[Image]:
    """`drawn_at` is the size at which the key frames were drawn, where their finest strokes are."""
    shape = min(drawn_at[::-1], before.source.shape[:2], key=math.prod)
    first, last = (strength(resize(key.painted, shape)) for key in (before, after))
    backwards = [*carrier.propagate(after, frames[::-1])][::-1]
    sides = zip(carrier.propagate(before, frames), backwards, strict=True)
    for index, (early, late) in enumerate(sides, 1):
        progress = index / (len(frames) + 1)
        yield blend(early, late, progress, first + progress * (last - first), shape)


def blend(
    early: Rendered, late: Rendered, progress: float, unwarped: Field, shape: tuple[int, ...]
) -> Image:
    """Cross-fade by time and confidence. `unwarped` is the key frames' `strength` at `shape`."""
    weights = [
        share * (resize(side.confidence, shape) + UNTRACKED)
        for side, share in ((early, 1 - progress), (late, progress))
    ]
    full = early.image.shape
    mixed = cv2.blendLinear(early.image, late.image, *(resize(x, full) for x in weights))
    strengths = (strength(resize(side.image, shape)) for side in (early, late))
    unmixed = cv2.blendLinear(*strengths, *map(_cells, weights))
    # Things have moved since the key frames, so those compare only over wide areas.
    wide = max(unwarped.shape) // 4 | 1
    softening = (mean(unwarped, wide) + FLAT) / (mean(unmixed, wide) + FLAT)
    small = resize(mixed, shape).astype(np.float32)
    lacking = unmixed * softening.clip(1, MOST_FOR_WARPING) - strength(small)
    fine = detail(small)
    amount = (lacking / (strength(fine) + FLAT)).clip(0, MOST_SHARPENING)
    added = resize(scaled(fine, resize(amount, shape)), full, cv2.INTER_CUBIC)
    return cv2.add(mixed, added, dtype=cv2.CV_8U)


def strength(image: Image | Field) -> Field:
    """Of the finest detail, in 8-bit levels, for each cell."""
    return _cells(np.abs(detail(image.astype(np.float32)))).mean(-1)


def _cells(field: Field) -> Field:
    shape = tuple(max(1, side // CELL) for side in field.shape[:2])
    return cv2.GaussianBlur(resize(field, shape, cv2.INTER_AREA), (5, 5), 1.0)
