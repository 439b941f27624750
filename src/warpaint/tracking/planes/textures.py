"""A picture's detail apart from its light, and how well two such agree."""

from functools import cached_property

import cv2
import numpy as np

from warpaint.images import Field, Image
from warpaint.tracking.fields import halved, mean, soften

GRAIN = 1.5  # levels: fainter texture counts for less
FAINT = 0.02  # a mean squared detail that resembles nothing
WINDOW = 9  # pixels
MATCHING = (0.45, 0.85)  # correlations: from no match to a full one


class Texture:
    """Of a grey picture. Its `detail` has an even contrast, so light and shade hardly change it."""

    def __init__(self, light: Field) -> None:
        self.light = light

    @cached_property
    def band(self) -> Field:
        smooth = cv2.GaussianBlur(self.light, (5, 5), 0.8)
        return smooth - soften(smooth, WINDOW // 2 + 1)

    @cached_property
    def contrast(self) -> Field:
        """In levels."""
        return np.sqrt(np.abs(mean(self.band * self.band, WINDOW)) + np.float32(GRAIN**2))

    @cached_property
    def detail(self) -> Field:
        return self.band / self.contrast

    @cached_property
    def power(self) -> Field:
        """Near 1 where there is plain detail, and 0 where there is none."""
        return mean(self.detail * self.detail, WINDOW)

    @cached_property
    def image(self) -> Image:
        """For OpenCV's trackers."""
        return cv2.add(48 * self.detail, 128, dtype=cv2.CV_8U)

    @cached_property
    def half(self) -> "Texture":
        return Texture(halved(self.light))

    def level(self, halvings: int) -> "Texture":
        return self.half.level(halvings - 1) if halvings else self

    def likeness(self, other: "Texture") -> Field:
        product = mean(self.detail * other.detail, WINDOW)
        return cv2.divide(product, self.power + other.power + FAINT, scale=2)


def correlation(a: Field, b: Field, window: int) -> Field:
    """As `likeness`, for any two details and any window."""
    return cv2.divide(mean(a * b, window), mean(a * a + b * b, window) + FAINT, scale=2)


def ramp(field: Field, low: float, high: float) -> Field:
    """0 at the one value, 1 at the other, and no further."""
    rising = cv2.addWeighted(field, 1 / (high - low), field, 0, low / (low - high))
    return cv2.threshold(cv2.threshold(rising, 1, 1, cv2.THRESH_TRUNC)[1], 0, 0, cv2.THRESH_TOZERO)[
        1
    ]
