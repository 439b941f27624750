"""Opacity, from a user's mask or from a painting."""

import cv2
import numpy as np

from warpaint.images import Image, resize
from warpaint.media.masks import NOISE
from warpaint.tracking.fields import grow, shrink

SPECK = 5  # pixels: a smaller spot of a painting has the source's colour only by chance


def feathered(mask: Image, shape: tuple[int, ...], feather: float, *, invert: bool) -> Image:
    """The feather lies inside the mask, so that what is outside stays exactly as it was."""
    levels = ((np.arange(256) - NOISE) * 255 / (255 - 2 * NOISE)).round().clip(0, 255)
    matte = cv2.LUT(resize(mask, shape), (levels[::-1] if invert else levels).astype(np.uint8))
    if not feather or matte.all():
        return matte
    ramp = np.minimum(cv2.distanceTransform(matte, cv2.DIST_L2, 5) / np.float32(feather + 1), 1)
    return cv2.multiply(matte, ramp * ramp * (3 - 2 * ramp), dtype=cv2.CV_8U)


def changed(painted: Image, source: Image) -> Image:
    """Opaque where a picture differs from its source."""
    return shrink(grow(255 - cv2.inRange(painted, source, source), SPECK), SPECK)
