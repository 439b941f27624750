"""Samplers: each walks a sample through a list of signals, with one call per step."""

from collections.abc import Callable, Sequence
from itertools import pairwise

import torch
from torch import Tensor

from warpaint.diffusion.schedules import Estimate, add_noise, spread

Denoise = Callable[[Tensor, int], Estimate]  # the sample, and its position in the list of signals


def ddim(denoise: Denoise, noisy: Tensor, signals: Sequence[float]) -> Tensor:
    """Move a sample from the first signal to the last, with no fresh noise (Song et al. 2021)."""
    for step, signal in enumerate(signals[1:]):
        noisy = add_noise(*denoise(noisy, step), signal)
    return noisy


def ddpm(
    denoise: Denoise, noisy: Tensor, signals: Sequence[float], generator: torch.Generator
) -> Tensor:
    """Ancestral sampling (Ho et al. 2020). Noise is drawn on the CPU, so seeds suit any device."""
    for step, (now, after) in enumerate(pairwise(signals)):
        clean, noise = denoise(noisy, step)
        kept = now * spread(after) / (after * spread(now))
        fresh = torch.randn(noisy.shape, generator=generator).to(noisy)
        noisy = add_noise(clean, kept * noise + spread(kept) * fresh, after)
    return noisy


def ddim_inversion(denoise: Denoise, clean: Tensor, signals: Sequence[float]) -> Tensor:
    """Run `ddim` backwards, to the sample at the first signal that leads to `clean`.

    `denoise` gets the sample at signal `step + 1`, where `ddim` gives it the one at `step`.
    """
    last = len(signals) - 2
    return ddim(lambda noisy, done: denoise(noisy, last - done), clean, signals[::-1])


def consistency(
    denoise: Denoise, noisy: Tensor, signals: Sequence[float], fresh_noise: Callable[[], Tensor]
) -> Tensor:
    """For consistency models (Luo et al. 2023): jump to the clean sample, then noise it anew."""
    for step, signal in enumerate(signals[1:]):
        noisy = add_noise(denoise(noisy, step).clean, fresh_noise(), signal)
    return noisy
