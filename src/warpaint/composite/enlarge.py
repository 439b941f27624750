"""From the size at which a model works to the source's."""

import cv2
import numpy as np

from warpaint.images import Field, Image, resize
from warpaint.tracking.fields import grey

FAINT = 4.0  # a variance, in 8-bit levels: source detail below it is noise, and is not carried
MOST_GAIN = 1.5
GREY = 128


def enlarged_flow(flow: Field, shape: tuple[int, ...]) -> Field:
    scale = shape[1] / flow.shape[1], shape[0] / flow.shape[0]
    return resize(cv2.multiply(flow, scale), shape)


def with_detail(result: Field, small: Field, full: Field, gain: Field) -> Field:
    """A result at full size, with `gain` times the detail that the source lost when made small."""
    offset = resize(result - gain * small, full.shape, cv2.INTER_CUBIC)
    return cv2.accumulateProduct(resize(gain, full.shape), full, offset)


def matched(full: Image, small: Field, from_: Field | None = None) -> Image:
    """A picture with its own finest detail, and all else as in a `small` version of it.

    `from_` is what the picture amounts to at that size, if not simply its average.
    """
    lacking = small - (resize(full, small.shape) if from_ is None else from_)
    # As bytes it enlarges faster, and only a jump of over half the range would be cut short.
    offset = cv2.add(lacking, (GREY,) * 3, dtype=cv2.CV_8U)
    return cv2.addWeighted(full, 1, resize(offset, full.shape, cv2.INTER_CUBIC), 1, -GREY)


def detail(image: Field) -> Field:
    """The finest octave."""
    return image - cv2.GaussianBlur(image, (5, 5), 1.0)


def lift(painted: Image, source: Image) -> Image:
    """Enlarge an edit to its source's size, with the detail that the model was too coarse to see.

    Wherever the edit kept, boosted or inverted the finest detail that it did see, the detail
    beyond it is treated alike. Where the edit painted over that, none comes back.
    """
    if source.size <= painted.size:
        return resize(painted, source.shape, cv2.INTER_CUBIC)
    full = cv2.merge([grey(source).astype(np.float32) - 128] * 3)
    small, result = resize(full, painted.shape), painted.astype(np.float32)
    seen = detail(small)
    agreement, power = (cv2.GaussianBlur(seen * x, (0, 0), 3.0) for x in (detail(result), seen))
    gain = (agreement / (power + FAINT)).clip(-MOST_GAIN, MOST_GAIN)
    return cv2.add(with_detail(result, small, full, gain), 0, dtype=cv2.CV_8U)
