"""Pictures as arrays, which is their form everywhere outside the networks."""

from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

Image = NDArray[np.uint8]  # (height, width, 3), RGB
Field = NDArray[np.float32]  # (height, width) or (height, width, channels)


def resize(
    image: NDArray[Any], shape: tuple[int, ...], kind: int = cv2.INTER_LINEAR
) -> NDArray[Any]:
    """To the height and width of `shape`. Any `kind` but the nearest shrinks by area."""
    if kind != cv2.INTER_NEAREST and shape[0] * shape[1] < image.shape[0] * image.shape[1]:
        kind = cv2.INTER_AREA
    return cv2.resize(image, (shape[1], shape[0]), interpolation=kind)


def fitted(image: NDArray[Any], shape: tuple[int, ...]) -> NDArray[Any]:
    """As `resize` with a sharp filter, but the very same array if it has that size."""
    return image if image.shape[:2] == shape[:2] else resize(image, shape, cv2.INTER_CUBIC)


def to_field(image: Image) -> Field:
    """An image in a tensor's range, [-1, 1], but still an array of the same shape."""
    return image * np.float32(1 / 127.5) - 1


def planar(*layers: Field) -> Field:
    """All the channels of some arrays, as (channels, height, width)."""
    counts = [1 if layer.ndim == 2 else layer.shape[2] for layer in layers]
    planes = np.empty((sum(counts), *layers[0].shape[:2]), np.float32)
    for layer, place in zip(layers, np.split(planes, np.cumsum(counts)), strict=False):
        cv2.split(layer, list(place))
    return planes
