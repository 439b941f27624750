"""The frames between two key frames, carried from both along the source's own motion."""

from collections.abc import Iterator, Sequence

import cv2
import numpy as np

from warpaint.images import Field, Image
from warpaint.models.protocol import Keyframe, Model, Rendered
from warpaint.models.stable.scaling import detail, pool, size_of, stretch

UNTRACKED = 0.05  # the weight of guessed paint, beside 1 for tracked paint
MOST_SHARPENING = 1.6
CELL = 8  # pixels to a side of the cells in which detail is measured


def in_between(
    builtin: Model, before: Keyframe, after: Keyframe, frames: Sequence[Image]
) -> Iterator[Image]:
    if not frames:
        return
    backwards = [*builtin.propagate(after, frames[::-1])][::-1]
    sides = zip(builtin.propagate(before, frames), backwards, strict=True)
    for index, (early, late) in enumerate(sides, 1):
        yield blend(early, late, index / (len(frames) + 1))


def blend(early: Rendered, late: Rendered, progress: float) -> Image:
    """A cross-fade that keeps the detail's strength, which averaging two drawings would lower."""
    size = size_of(early.image)
    first, second = (
        share * (stretch(side.confidence, size) + UNTRACKED)
        for side, share in ((early, 1 - progress), (late, progress))
    )
    images = [side.image.astype(np.float32) for side in (early, late)]
    mixed = cv2.blendLinear(*images, first, second)
    fine = detail(mixed)
    wanted = cv2.blendLinear(*(_energy(detail(x)) for x in images), _pool(first), _pool(second))
    gain = np.sqrt((wanted + 1) / (_energy(fine) + 1)).clip(1, MOST_SHARPENING)
    return cv2.add(mixed, fine * stretch(gain - 1, size)[..., None], dtype=cv2.CV_8U)


def _pool(field: Field) -> Field:
    width, height = (max(1, side // CELL) for side in size_of(field))
    return cv2.GaussianBlur(pool(field, (width, height)), (5, 5), 1.0)


def _energy(fine: Field) -> Field:
    return _pool(fine * fine).sum(-1)
