"""One batch of key frames, from latents to latents: inversion, fusion, guidance and sampling."""

from collections.abc import Callable
from concurrent.futures import CancelledError
from dataclasses import dataclass, replace
from threading import Event
from typing import NamedTuple

import torch
from diffusers import DDIMScheduler, LCMScheduler
from torch import Tensor

from warpaint.diffusion.samplers import consistency, ddim, ddim_inversion
from warpaint.diffusion.schedules import Estimate, Prediction, add_noise, estimate
from warpaint.errors import WarpaintError
from warpaint.models.flowvid.network.reuse import Reuse
from warpaint.models.flowvid.network.video_net import VideoNet
from warpaint.models.flowvid.sampling.gate import through_gate

# The inputs of a step's fusing layers: half the size of the keys and values that come from them.
Recorded = list[Tensor]


@dataclass(frozen=True)
class Steps:
    timesteps: list[int]  # falling
    signals: list[float]  # one for each timestep, and one for the result
    prediction: Prediction
    fast: bool

    @classmethod
    def plan(cls, table: DDIMScheduler, count: int, *, fast: bool = False) -> "Steps":
        scheduler = (LCMScheduler if fast else DDIMScheduler).from_config(table.config)
        most = scheduler.config.get("original_inference_steps") if fast else len(table) - 1
        if not 1 <= count <= most:
            raise WarpaintError(f"steps must be from 1 to {most} with this model, not {count}")
        scheduler.set_timesteps(count)
        last = 1.0 if fast else float(table.final_alpha_cumprod) ** 0.5
        signals = [*table.alphas_cumprod[scheduler.timesteps].sqrt().tolist(), last]
        return cls(scheduler.timesteps.tolist(), signals, table.config.prediction_type, fast)

    def taken(self, strength: Tensor) -> Tensor:
        """How many of the last steps a strength asks for: as in diffusers, but at least one."""
        share = (strength * len(self.timesteps) + 1e-4).long()
        return torch.where(strength > 0, share.clamp_min(1), 0)

    def last(self, count: int) -> "Steps":
        return replace(self, timesteps=self.timesteps[-count:], signals=self.signals[-count - 1 :])


class Context(NamedTuple):
    """All that the network is given for a clip and that stays the same from step to step."""

    net: VideoNet
    text: Tensor  # one prompt, or the negative one and the prompt
    embedded_hint: Tensor
    conditions: Tensor | None
    control_scale: float
    guidance: float = 1.0
    unwanted: Event | None = None  # set by another thread, it ends the sampling within a step

    def predict(self, noisy: Tensor, timestep: int, reuse: Reuse | None = None) -> Tensor:
        """Guided, in float32. `noisy` is (frames, channels, height, width)."""
        if self.unwanted and self.unwanted.is_set():
            raise CancelledError
        predicted = self.net.predict(
            noisy[None].to(self.text),
            torch.full((1,), timestep, device=noisy.device),
            self.text,
            self.embedded_hint[None],
            None if self.conditions is None else self.conditions[None].to(self.text),
            self.control_scale,
            reuse,
        ).float()
        return torch.lerp(predicted[0], predicted[-1], self.guidance)

    def estimate(
        self, predicted: Tensor, noisy: Tensor, signal: float, kind: Prediction
    ) -> Estimate:
        return estimate(
            through_gate(predicted, noisy, self.conditions, signal), noisy, signal, kind
        )

    def predict_recording(self, noisy: Tensor, timestep: int) -> tuple[Tensor, Recorded]:
        with self.net.batch.fusing("record"):
            return self.predict(noisy, timestep), self.net.take_recorded()

    def predict_fused(self, noisy: Tensor, timestep: int, recorded: Recorded) -> Tensor:
        self.net.give_recorded(recorded)
        with self.net.batch.fusing("swap"):
            return self.predict(noisy, timestep)


class Fusion(NamedTuple):
    """The source, whose keys and values replace the result's own in the first share of steps."""

    context: Context
    latents: Tensor
    share: float


def invert(
    context: Context, latents: Tensor, steps: Steps, fused: int = 0
) -> tuple[Tensor, dict[int, Recorded]]:
    """The noisy latents that lead to `latents`, and the attention of the first `fused` steps."""
    recorded = {}

    def denoise(noisy: Tensor, step: int) -> Estimate:
        if step < fused:
            predicted, recorded[step] = context.predict_recording(noisy, steps.timesteps[step])
        else:
            predicted = context.predict(noisy, steps.timesteps[step])
        return context.estimate(predicted, noisy, steps.signals[step + 1], steps.prediction)

    return ddim_inversion(denoise, latents, steps.signals), recorded


def redraw(
    context: Context,
    start: Tensor,
    strength: Tensor,
    steps: Steps,
    fresh_noise: Callable[[], Tensor],
    fusion: Fusion | None = None,
    *,
    reuse: int = 1,
    guided: float = 1.0,
) -> Tensor:
    """Image to image, with a strength for each latent pixel, from 0 (kept) to 1 (drawn anew).

    A pixel is held to the noised start until only as many steps remain as its strength asks for.
    One whole pass serves `reuse` steps, unless they are fused. `guided` is a share of the steps,
    from the first.
    """
    taken = steps.taken(strength)
    if (count := int(taken.max())) == 0:
        return start
    steps, noise, recorded = steps.last(count), fresh_noise(), dict[int, Recorded]()
    if fusion and (fused := round(fusion.share * count)):
        _, recorded = invert(fusion.context, fusion.latents, steps, fused)
    features = Reuse(reuse) if reuse > 1 else None

    def denoise(noisy: Tensor, step: int) -> Estimate:
        signal, timestep = steps.signals[step], steps.timesteps[step]
        noisy = torch.where(taken <= count - step, add_noise(start, noise, signal), noisy)
        now = context if step < round(guided * count) else context._replace(text=context.text[-1:])
        if step in recorded:
            predicted = now.predict_fused(noisy, timestep, recorded.pop(step))
        else:
            predicted = now.predict(noisy, timestep, features)
        return context.estimate(predicted, noisy, signal, steps.prediction)

    if steps.fast:
        drawn = consistency(denoise, start, steps.signals, fresh_noise)
    else:
        drawn = ddim(denoise, start, steps.signals)
    return torch.where(taken > 0, drawn, start)
