"""FlowVid's objective: rebuild a clip from its caption, hints and own warped first frame."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, get_args

import torch
import torch.nn.functional as F
from torch import Tensor

from warpaint.diffusion.schedules import add_noise, target
from warpaint.images import Image
from warpaint.models.flowvid.network.parts import Parts
from warpaint.models.flowvid.options import Condition
from warpaint.models.flowvid.sampling.conditions import flow_conditions, keep_only
from warpaint.models.flowvid.sampling.denoise import Context, Steps, redraw
from warpaint.models.flowvid.sampling.gate import through_gate
from warpaint.models.flowvid.sampling.hints import Hints
from warpaint.tensors import to_images, to_tensor
from warpaint.training.clips import Example
from warpaint.training.disguises import Disguised
from warpaint.training.recipe import Recipe

VALIDATION_STEPS = 20


class Inputs(NamedTuple):
    """One clip, or a stack of them, as the network takes it."""

    latents: Tensor
    hint: Tensor
    conditions: Tensor


@dataclass
class Objective:
    parts: Parts  # inflated, with a scheduler for v and zero terminal SNR
    hints: Hints
    recipe: Recipe

    def loss(self, examples: Sequence[Example]) -> dict[str, Tensor | float]:
        clips, captions = [], []
        for example in examples:
            clip = self.prepare(example)
            dropout = self.recipe.condition_dropout
            kept = [name for name in get_args(Condition) if torch.rand(()) >= dropout]
            clips.append(clip._replace(conditions=keep_only(clip.conditions, kept)))
            captions.append(
                example.caption if torch.rand(()) >= self.recipe.caption_dropout else ""
            )
        clean, hint, conditions = map(torch.stack, zip(*clips, strict=True))
        signals = self.parts.scheduler.alphas_cumprod.sqrt()
        # Each clip of a batch takes its own share of the timesteps, which steadies the gradient.
        share = len(signals) / len(clean)
        timesteps = (share * torch.arange(len(clean)) + torch.randint(len(signals), ())).long()
        timesteps %= len(signals)
        signal = signals[timesteps].to(clean).view(-1, 1, 1, 1, 1)
        noise = torch.randn_like(clean)
        noisy = add_noise(clean, noise, signal)
        predicted = self.parts.net(
            noisy,
            timesteps.to(clean.device),
            self.parts.embed(captions).float(),
            hint,
            conditions,
        )
        predicted = through_gate(predicted.float(), noisy, conditions, signal)
        return {
            "loss": F.mse_loss(predicted, target(clean, noise, signal, "v_prediction")),
            "broken": sum(example.broken for example in examples),
        }

    def prepare(self, example: Example) -> Inputs:
        # The frozen models keep their own precision: some VAEs overflow in float16.
        with torch.autocast(self.parts.vae.device.type, enabled=False):
            latents = self.parts.encode(to_tensor(example.frames))
            conditions = flow_conditions(self.parts.encode, example.warped, example.occlusion)
            own = example.hint
            sources = example.sources if isinstance(example, Disguised) else example.frames
            hint = self.hints(sources) if own is None else (to_tensor(own) + 1) / 2
        return Inputs(latents, hint.to(latents), conditions)

    @torch.no_grad()
    def rebuild(self, example: Example) -> Image:
        """Sample the clip from pure noise and the same conditions, always with the same noise."""
        net, clip = self.parts.net, self.prepare(example)
        text = self.parts.embed([example.caption]).float()
        context = Context(net, text, net.embed_hint(clip.hint[None])[0], clip.conditions, 1.0)
        noise = torch.randn(clip.latents.shape, generator=torch.Generator().manual_seed(0))
        strength = torch.ones_like(clip.latents)
        strength[0] = 0
        first = clip.latents[:1].expand_as(strength)
        steps = Steps.plan(self.parts.scheduler, VALIDATION_STEPS)
        latents = redraw(context, first, strength, steps, lambda: noise.to(first))
        with torch.autocast(self.parts.vae.device.type, enabled=False):
            return to_images(self.parts.decode(latents))
