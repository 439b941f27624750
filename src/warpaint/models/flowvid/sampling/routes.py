"""The two ways to start a batch of key frames from its anchor: the first frame, already painted."""

from collections.abc import Callable, Collection, Mapping, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from warpaint.composite.layers import TRACKED, Layer, over
from warpaint.images import Field, Image, resize
from warpaint.models.flowvid.network.parts import Parts
from warpaint.models.flowvid.options import PromptOptions
from warpaint.models.flowvid.sampling.conditions import (
    Warped,
    carry_first,
    flow_conditions,
    keep_only,
    measure_motion,
    warp_first,
)
from warpaint.models.protocol import Keyframe, Model
from warpaint.tensors import to_tensor
from warpaint.tracking.flow import Flow


class Start(NamedTuple):
    """Stacks with one entry for each frame of the batch, the anchor first."""

    latents: Tensor
    strength: Tensor
    tracked: Field  # 1 where the anchor's paint reaches
    conditions: Tensor | None = None
    source_conditions: Callable[[], Tensor | None] = lambda: None  # for the inversion, if any
    restore: Callable[[Tensor], Tensor] = lambda decoded: decoded  # the frames after the anchor


def paper_route(
    parts: Parts,
    options: PromptOptions,
    flow: Flow,
    painted: Image,
    sources: Image,
    carrier: Model,
) -> Start:
    """From pure noise, with the warped anchor as a condition that the network learnt to doubt."""
    motion = None if parts.net.gated else measure_motion(sources, flow)

    def conditions(first: Image) -> tuple[Warped, Tensor]:
        if motion:
            warped = Warped(warp_first(first, motion), motion.occlusion, 1 - motion.occlusion)
        else:
            warped = carry_first(first, sources, carrier)
        return warped, flow_conditions(parts.encode, warped.images, warped.mask)

    warped, shown = conditions(painted)
    latents = shown[:, : parts.vae.config.latent_channels]
    strength = torch.ones_like(latents)
    if "first" in options.conditions:
        strength[0] = 0
    start = Start(
        latents,
        strength,
        warped.tracked,
        keep_only(shown, options.conditions),
        lambda: keep_only(conditions(sources[0])[1], options.conditions),
    )
    if motion or "warped" not in options.conditions:
        return start
    pixels = to_tensor(warped.images, parts.vae.device)
    return start._replace(restore=partial(with_detail, parts, pixels, latents, 1 - shown[:, -1:]))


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
    trust = (torch.from_numpy(tracked)[:, None].to(latents) / TRACKED).clamp_max(1)
    most, least = options.redrawn, min(options.redrawn, options.tracked_strength)
    strength = most - (most - least) * trust
    strength[0] = 0
    if least == most:
        return Start(latents, strength, tracked)
    # If tracked paint was not redrawn, the result shows the VAE's loss, and saves decoding twice.
    restore = partial(with_detail, parts, pixels, latents if least else None, 1 - strength / most)
    return Start(latents, strength, tracked, restore=restore)


def with_detail(
    parts: Parts, pixels: Tensor, latents: Tensor | None, kept: Tensor, decoded: Tensor
) -> Tensor:
    """What the VAE loses would flicker, and add up from batch to batch. Kept paint gets it back."""
    lossy = decoded if latents is None else parts.decode(latents[1:])
    share = F.interpolate(kept[1:], pixels.shape[2:], mode="bilinear")
    return decoded + share * (pixels[1:] - lossy)
