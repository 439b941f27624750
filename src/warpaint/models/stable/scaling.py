"""Between the source's size and the size at which the model works."""

from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from warpaint.images import Field, Image
from warpaint.motion import fields

Size = tuple[int, int]  # width and height, in OpenCV's order

FAINT = 4.0  # a variance, in 8-bit levels: source detail below it is noise, and is not carried
MOST_GAIN = 1.5
MOST_EXTRA_AREA = 1.1  # past this, a frame is squeezed a little, so that memory stays bounded


def size_of(image: Image | Field) -> Size:
    return image.shape[1], image.shape[0]


def working_size(frame: Image, side: int, multiple: int) -> Size:
    """About `side` squared pixels, in about the frame's shape."""
    width, height = size_of(frame)
    cells, aspect = (side / multiple) ** 2, max(width, height) / min(width, height)
    short = max(1, round((cells / aspect) ** 0.5))
    long = max(short, round(min(short * aspect, MOST_EXTRA_AREA * cells / short)))
    columns, rows = (long, short) if width >= height else (short, long)
    return columns * multiple, rows * multiple


def resize(image: NDArray[Any], size: Size) -> NDArray[Any]:
    shrinks = size[0] <= image.shape[1] and size[1] <= image.shape[0]
    return cv2.resize(image, size, interpolation=cv2.INTER_AREA if shrinks else cv2.INTER_CUBIC)


def detail(image: Field) -> Field:
    """The finest octave."""
    return image - cv2.GaussianBlur(image, (5, 5), 1.0)


def lift(painted: Image, source: Image) -> Image:
    """Enlarge an edit to its source's size, with the detail that the model was too coarse to see.

    Wherever the edit kept, boosted or inverted the finest detail that it did see, the detail
    beyond it is treated alike. Where the edit painted over that, none comes back.
    """
    enlarged = resize(painted, size_of(source))
    if source.size <= painted.size:
        return enlarged
    grey = cv2.cvtColor(source, cv2.COLOR_RGB2GRAY).astype(np.float32)
    coarse = resize(grey, size_of(painted))
    seen, drawn = detail(coarse), detail(painted.astype(np.float32))
    agreement = cv2.GaussianBlur(drawn * seen[..., None], (0, 0), 3.0)
    gain = agreement / (cv2.GaussianBlur(seen * seen, (0, 0), 3.0)[..., None] + FAINT)
    unseen = grey - resize(coarse, size_of(source))
    carried = fields.resize(gain.clip(-MOST_GAIN, MOST_GAIN), source.shape)
    carried *= cv2.cvtColor(unseen, cv2.COLOR_GRAY2RGB)  # NumPy is slow to broadcast over three
    return cv2.add(enlarged, carried, dtype=cv2.CV_8U)
