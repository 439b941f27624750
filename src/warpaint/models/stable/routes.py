"""The two ways to start a batch of key frames from its anchor: the first frame, already painted."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from warpaint.images import Field, Image, to_tensor
from warpaint.models.protocol import Keyframe, Model
from warpaint.models.stable.conditions import flow_conditions, keep_only, measure_motion, warp_first
from warpaint.models.stable.options import PromptOptions
from warpaint.models.stable.parts import Parts
from warpaint.motion.fields import resize
from warpaint.motion.flow import Flow

SURE = 0.75  # a confidence from which paint counts as wholly tracked


class Start(NamedTuple):
    """Stacks with one entry for each frame of the batch, the anchor first."""

    latents: Tensor
    strength: Tensor
    tracked: Field  # 1 where the anchor's paint reaches
    conditions: Tensor | None = None
    source_conditions: Callable[[], Tensor | None] = lambda: None  # for the inversion, if any
    restored: Tensor | float = 0.0  # added to the pixels of the frames after the anchor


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


def stock_route(
    parts: Parts,
    options: PromptOptions,
    builtin: Model,
    anchor: Keyframe,
    frames: Sequence[Image],
    keys: Sequence[int],
) -> Start:
    """From the built-in model's frames, noised most where it lost track of the paint."""
    guesses = [guess for i, guess in enumerate(builtin.propagate(anchor, frames)) if i in keys]
    pixels = to_tensor(np.stack([anchor.painted, *(guess.image for guess in guesses)]))
    latents = parts.encode(pixels)
    confidences = [np.ones((1, 1), np.float32), *(guess.confidence for guess in guesses)]
    tracked = np.stack([resize(confidence, latents.shape[2:]) for confidence in confidences])
    trust = (torch.from_numpy(tracked)[:, None].to(latents) / SURE).clamp_max(1)
    most, least = options.strength, min(options.strength, options.tracked_strength)
    strength = most - (most - least) * trust
    strength[0] = 0
    if least == most:
        return Start(latents, strength, tracked)
    # What the VAE loses would flicker, and add up from batch to batch. Tracked paint gets it back.
    lost = pixels[1:].to(latents) - parts.decode(latents[1:])
    kept = F.interpolate(1 - strength[1:] / most, lost.shape[2:], mode="bilinear")
    return Start(latents, strength, tracked, restored=kept * lost)
