"""What a patch of the painting must match in order to serve at another place.

A guide has eight values for each block of two by two pixels, all scaled like 8-bit levels.
"""

import cv2
import numpy as np

from warpaint.images import Field, Image
from warpaint.tracking.fields import grey, halved, size, slopes, soften

DIRECTION = 6  # the last two values, as a doubled angle; only those turn with a patch
DETAIL_WEIGHT, LIGHT_WEIGHT, EDIT_WEIGHT = 0.8, 0.4, 60.0
STRENGTH_WEIGHT = 50.0  # levels for each stop
DIRECTION_WEIGHT = 25.0  # levels
WINDOW = 5  # blocks, over which strength and direction are measured
BLANK = 0.3  # a squared slope, in levels a block, that has no direction


def guide(blocks: Image, tone: Field, strength: Field, likeness: Field) -> Field:
    """From the footage's blocks, and the tone and stroke strength that its paint should have."""
    light = cv2.GaussianBlur(grey(blocks).astype(np.float32), (3, 3), 0)
    return cv2.merge(
        [
            cv2.GaussianBlur(tone, (3, 3), 0),
            DETAIL_WEIGHT * (light - soften(light, WINDOW)),
            STRENGTH_WEIGHT * strength,
            LIGHT_WEIGHT * light + EDIT_WEIGHT * likeness.clip(0, 1),
            DIRECTION_WEIGHT * direction(light),
        ]
    )


def direction(light: Field) -> Field:
    """The way that lines run, as a doubled angle, of length 1 where they all agree."""
    x, y = slopes(light)
    cosine, sine, power = (soften(p, WINDOW) for p in (x * x - y * y, 2 * x * y, x * x + y * y))
    return cv2.merge([cosine / (power + BLANK), sine / (power + BLANK)])


def stroke_strength(picture: Field) -> Field:
    """The local contrast of each block, in stops."""
    blocks = halved(picture)
    fine = halved(size(picture - cv2.GaussianBlur(picture, (3, 3), 0)))
    return np.log2(soften(fine + size(blocks - soften(blocks, 3)), WINDOW) / 6 + 1)
