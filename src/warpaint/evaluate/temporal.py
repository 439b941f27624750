"""Measures of a frame, and of its change along the source's motion."""

import math
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from warpaint.images import Field, Image
from warpaint.tracking.fields import grey
from warpaint.tracking.flow import Mask, dis_flow, occluded, pixel_grid, sample


class Motion(NamedTuple):
    """Where each pixel of a frame was one frame earlier, and whether it could be seen there."""

    origins: Field
    visible: Mask

    @classmethod
    def between(cls, before: Image, now: Image) -> "Motion":
        backward, (height, width) = dis_flow(now, before), now.shape[:2]
        origins = pixel_grid(height, width) + backward
        framed = cv2.inRange(origins, (-0.5, -0.5), (width - 0.5, height - 0.5)) > 0
        return cls(origins, framed & ~occluded(backward, dis_flow(before, now)))

    def change(self, before: Field, now: Field) -> Field:
        return now - sample(before, self.origins)

    def mean(self, values: Field) -> NDArray[np.float64]:
        """Of each of three channels, over the visible pixels."""
        if not self.visible.any():
            return np.full(3, math.nan)
        return np.array(cv2.mean(values, self.visible.view(np.uint8))[:3])


def unit(image: Image) -> Field:
    return image * np.float32(1 / 255)


def warp_error(motion: Motion, before: Field, now: Field) -> float:
    """Lai et al. (2018): the mean squared change of visible pixels, on RGB in [0, 1]."""
    return float(motion.mean(np.square(motion.change(before, now))).mean())


def colour_step(motion: Motion, before: Field, now: Field) -> NDArray[np.float64]:
    """The mean change of visible surfaces, given in CIELAB. What enters or leaves has no say."""
    return np.nan_to_num(motion.mean(motion.change(before, now)))


def sharpness(picture: Field) -> float:
    """What a Gaussian blur of 1.5 pixels takes away, in 8-bit levels."""
    light = grey(picture)
    return 255 * cv2.mean(cv2.absdiff(light, cv2.GaussianBlur(light, (0, 0), 1.5)))[0]
