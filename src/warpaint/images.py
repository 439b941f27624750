"""The two forms that a picture takes: arrays around the networks, tensors inside them."""

import cv2
import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

Image = NDArray[np.uint8]  # (height, width, 3), RGB
Field = NDArray[np.float32]  # (height, width) or (height, width, channels)


def to_tensor(images: Image, device: torch.device | str = "cpu") -> Tensor:
    """One image, or a stack of them, as (batch, 3, height, width) in [-1, 1], channels last."""
    batch = torch.tensor(images, device=device).reshape(-1, *images.shape[-3:])
    return batch.permute(0, 3, 1, 2) / 127.5 - 1


def to_images(batch: Tensor) -> Image:
    """The inverse of `to_tensor`: (batch, height, width, 3)."""
    levels = (127.5 * batch.float() + 128).clamp_(0, 255).byte()
    return levels.permute(0, 2, 3, 1).contiguous().cpu().numpy()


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
