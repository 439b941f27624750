"""Pictures as the networks take them. Apart from `images`, so that reading one needs no torch."""

import torch
from torch import Tensor

from warpaint.images import Image


def to_tensor(images: Image, device: torch.device | str = "cpu") -> Tensor:
    """One image, or a stack of them, as (batch, 3, height, width) in [-1, 1], channels last."""
    batch = torch.tensor(images, device=device).reshape(-1, *images.shape[-3:])
    return batch.permute(0, 3, 1, 2) / 127.5 - 1


def to_images(batch: Tensor) -> Image:
    """The inverse of `to_tensor`: (batch, height, width, 3)."""
    levels = (127.5 * batch.float() + 128).clamp_(0, 255).byte()
    return levels.permute(0, 2, 3, 1).contiguous().cpu().numpy()
