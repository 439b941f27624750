"""The two ways to start a batch of key frames from its anchor: the first frame, already painted."""

from collections.abc import Callable, Collection, Mapping, Sequence
from typing import NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from warpaint.composite.layers import Layer, over
from warpaint.images import Field, Image, resize
from warpaint.models.flowvid.network.parts import Parts
from warpaint.models.flowvid.options import PromptOptions
from warpaint.models.flowvid.sampling.conditions import (
    flow_conditions,
    keep_only,
    measure_motion,
    warp_first,
)
from warpaint.models.protocol import Keyframe, Model
from warpaint.tensors import to_tensor
from warpaint.tracking.flow import Flow

SURE = 0.75  # a confidence from which paint counts as wholly tracked


class Start(NamedTuple):
    """Stacks with one entry for each frame of the batch, the anchor first."""

    latents: Tensor
    strength: Tensor
    tracked: Field  # 1 where the anchor's paint reaches
    conditions: Tensor | None = None
    source_conditions: Callable[[], Tensor | None] = lambda: None  # for the inversion, if any
    restore: Callable[[Tensor], Tensor] = lambda decoded: decoded  # the frames after the anchor


def paper_route(
    parts: Parts, options: PromptOptions, flow: Flow, painted: Image, sources: Image
) -> Start:
    """From pure noise, with the warped anchor as a condition that the network learnt to doubt."""
    motion = measure_motion(sources, flow)

    def conditions(first: Image) -> Tensor:
        return flow_conditions(parts.encode, warp_first(first, motion), motion.occlusion)

    shown = conditions(painted)
    latents = shown[:, : parts.vae.config.latent_channels]
    strength = torch.ones_like(latents)
    if "first" in options.conditions:
        strength[0] = 0
    return Start(
        latents,
        strength,
        1 - motion.occlusion,
        keep_only(shown, options.conditions),
        lambda: keep_only(conditions(sources[0]), options.conditions),
    )


def followed(keys: Sequence[int]) -> list[int]:
    """The frames to track by. Every second one is enough; every fourth can lose fast motion."""
    return sorted({*keys, *range(1, keys[-1], 2)})


def guess(
    builtin: Model, anchor: Keyframe, frames: Mapping[int, Image], keys: Collection[int]
) -> list[Layer]:
    """The anchor, and the built-in model's version of each of the `keys` among the frames."""
    layers = zip(frames, builtin.propagate(anchor, [*frames.values()]), strict=True)
    chosen = (Layer(over(x, frames[index]), x.confidence) for index, x in layers if index in keys)
    return [Layer(anchor.painted), *chosen]


def stock_route(parts: Parts, options: PromptOptions, guesses: Sequence[Layer]) -> Start:
    """From the built-in model's frames, noised most where it lost track of the paint."""
    pixels = to_tensor(np.stack([frame.colour for frame in guesses]), parts.vae.device)
    latents = parts.encode(pixels)
    tracked = np.stack([resize(frame.confidence, latents.shape[2:]) for frame in guesses])
    trust = (torch.from_numpy(tracked)[:, None].to(latents) / SURE).clamp_max(1)
    most, least = options.redrawn, min(options.redrawn, options.tracked_strength)
    strength = most - (most - least) * trust
    strength[0] = 0
    if least == most:
        return Start(latents, strength, tracked)
    # What the VAE loses would flicker, and add up from batch to batch. Tracked paint gets it back.
    kept = F.interpolate(1 - strength[1:] / most, pixels.shape[2:], mode="bilinear")

    def restore(decoded: Tensor) -> Tensor:
        # If tracked paint was not redrawn, `decoded` shows the loss, and saves decoding twice.
        lossy = decoded if least == 0 else parts.decode(latents[1:])
        return decoded + kept * (pixels[1:] - lossy)

    return Start(latents, strength, tracked, restore=restore)
