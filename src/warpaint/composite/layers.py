"""What models make, and how it goes over the source."""

from typing import NamedTuple

import cv2
import numpy as np

from warpaint.bookmarks import Bookmark
from warpaint.images import Field, Image, resize

SURE = np.ones((1, 1), np.float32)
TRACKED = 0.75  # a confidence from which paint counts as wholly tracked


class Layer(NamedTuple):
    """One frame's paint. Its colour is not premultiplied, and means nothing where it is clear."""

    colour: Image  # at the source's size
    confidence: Field = SURE  # 1 where tracked from the keyframe, 0 where guessed; of any size
    opacity: Image | None = None  # (height, width), from 0 to 255; None if it covers everything
    bookmark: Bookmark | None = None  # where the model can go on after this frame

    @property
    def cover(self) -> Image:
        """Its opacity, also where it has none because it covers everything."""
        if self.opacity is None:
            return np.full(self.colour.shape[:2], 255, np.uint8)
        return self.opacity

    def through(self, matte: Image) -> "Layer":
        opacity = (
            matte if self.opacity is None else cv2.multiply(self.opacity, matte, scale=1 / 255)
        )
        return self._replace(opacity=opacity)


def over(layer: Layer, frame: Image) -> Image:
    """Where the layer is clear, the frame's pixels are copied exactly."""
    if layer.opacity is None:
        return layer.colour
    image = frame.copy()
    x, y, width, height = cv2.boundingRect(layer.opacity)
    if width:
        box = np.s_[y : y + height, x : x + width]
        alpha = layer.opacity[box] * np.float32(1 / 255)
        image[box] = cv2.blendLinear(layer.colour[box], frame[box], alpha, 1 - alpha)
    return image


def stacked(under: Layer, top: Layer) -> Layer:
    """One layer that looks, over any frame, as the two do over it in turn."""
    if top.opacity is None:
        return top
    shape = max(under.confidence.shape, top.confidence.shape)
    below, above = (resize(layer.confidence, shape) for layer in (under, top))
    confidence = below + resize(top.opacity, shape) / np.float32(255) * (above - below)
    if under.opacity is None:
        return Layer(over(top, under.colour), confidence)
    opacity = cv2.add(top.opacity, cv2.multiply(under.opacity, 255 - top.opacity, scale=1 / 255))
    share = cv2.divide(top.opacity, opacity, scale=255)
    return Layer(over(top._replace(opacity=share), under.colour), confidence, opacity)
