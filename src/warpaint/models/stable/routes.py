"""The two ways to start a batch of key frames from its anchor: the first frame, already painted."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from warpaint.images import Field, Image, to_tensor
from warpaint.models.protocol import Keyframe, Model
from warpaint.models.stable.conditions import flow_conditions, keep_only, measure_motion, warp_first
from warpaint.models.stable.options import PromptOptions
from warpaint.models.stable.parts import Parts
from warpaint.models.stable.scaling import pool, size_of
from warpaint.motion.flow import Flow


class Start(NamedTuple):
    """Stacks with one entry for each frame of the batch, the anchor first."""

    latents: Tensor
    strength: Tensor
    tracked: Field  # 1 where the anchor's paint reaches
    conditions: Tensor | None = None
    source_conditions: Callable[[], Tensor | None] = lambda: None  # for the inversion, if any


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
    latents = parts.encode(to_tensor(np.stack([anchor.painted, *(g.image for g in guesses)])))
    width, height = (side // parts.vae_scale for side in size_of(anchor.source))
    confidences = [np.ones((1, 1), np.float32), *(guess.confidence for guess in guesses)]
    tracked = np.stack([pool(confidence, (width, height)) for confidence in confidences])
    most, least = options.strength, min(options.strength, options.tracked_strength)
    strength = most - (most - least) * torch.from_numpy(tracked)[:, None].to(latents)
    strength[0] = 0
    return Start(latents, strength, tracked)
