"""A node for ComfyUI, whose pictures are floats from 0 to 1: (batch, height, width, channels)."""

import re
import sys
from typing import Any, get_args

import torch
from torch import Tensor

from warpaint.api import restyle_layers
from warpaint.composite.unmix import unmixed
from warpaint.errors import WarpaintError
from warpaint.images import resize
from warpaint.models.options import Kind, ModelOptions
from warpaint.notices import Progress


class Restyle:
    CATEGORY = "video/warpaint"
    DESCRIPTION = "Carries the look of a few painted frames through a whole video."
    FUNCTION = "restyle"
    RETURN_TYPES = "IMAGE", "IMAGE", "MASK"
    RETURN_NAMES = "frames", "layer", "confidence"

    @classmethod
    def INPUT_TYPES(cls) -> dict[str, Any]:
        usual = ModelOptions()
        low, high = usual.limits()["resolution"]
        at = "Each keyframe's frame, from 0, such as 0, 48. If empty, they are found by content."
        mask = "Where paint may go: one mask, which is tracked, or one for each frame."
        return {
            "required": {
                "frames": ("IMAGE",),
                "keyframes": ("IMAGE",),
                "at": ("STRING", {"default": "", "tooltip": at}),
                "kind": (["auto", *get_args(Kind)],),
                "resolution": ("INT", {"default": usual.resolution, "min": low, "max": high}),
            },
            "optional": {"mask": ("MASK", {"tooltip": mask})},
        }

    def restyle(
        self,
        frames: Tensor,
        keyframes: Tensor,
        at: str,
        kind: str,
        resolution: int,
        mask: Tensor | None = None,
    ) -> tuple[Tensor, Tensor, Tensor]:
        """The layer is RGBA. Pixels that it leaves alone keep their floats."""
        result, (count, height, width, _) = frames.cpu().float().clone(), frames.shape
        layer, confidence = torch.empty(count, height, width, 4), torch.empty(count, height, width)
        paints = restyle_layers(
            frames,
            _placed(keyframes, at),
            mask=mask[0] if mask is not None and mask.ndim == 3 and len(mask) == 1 else mask,
            kind=None if kind == "auto" else kind,
            resolution=resolution,
            progress=_progress(count),
        )
        for index, paint in enumerate(paints):
            below = result[index, ..., :3]
            if paint.opacity is not None:
                paint = unmixed(paint, (255 * below.clamp(0, 1)).round().byte().numpy())
            layer[index, ..., :3] = torch.tensor(paint.colour) / 255
            layer[index, ..., 3] = torch.tensor(paint.cover) / 255
            below.lerp_(layer[index, ..., :3], layer[index, ..., 3:])
            confidence[index] = torch.tensor(resize(paint.confidence, (height, width)))
        return result, layer, confidence


def _placed(keyframes: Tensor, at: str) -> Any:
    words = re.findall(r"[^\s,;]+", at)
    if not words:
        return [*keyframes]
    numbers = dict.fromkeys(int(word) for word in words if word.isdecimal())
    if not len(words) == len(numbers) == len(keyframes):
        raise WarpaintError(f"at needs a frame for each of {len(keyframes)} keyframes, not {at!r}")
    return dict(zip(numbers, keyframes, strict=True))


def _progress(count: int) -> Progress | None:
    """ComfyUI's bar, which also raises when its user cancels."""
    utils = sys.modules.get("comfy.utils")
    return utils.ProgressBar(count).update_absolute if utils else None


NODE_CLASS_MAPPINGS = {"WarpaintRestyle": Restyle}
NODE_DISPLAY_NAME_MAPPINGS = {"WarpaintRestyle": "Restyle Video (warpaint)"}
