"""A shortcut from the warped latent to the prediction. The paper's network must learn to copy."""

import torch
from torch import Tensor

from warpaint.diffusion.schedules import Signal, spread

# The error expected of the warped latent before training, in the latents' own deviations.
SURE_ERROR, MASKED_ERROR = 0.03, 1.5


def through_gate(
    predicted: Tensor, noisy: Tensor, conditions: Tensor | None, signal: Signal
) -> Tensor:
    """The prediction of v, from a network's output, whose last channel may be its gate.

    The gate scales the warped latent's expected error at each pixel. The estimate of the clean
    latent moves to the warped one by the share noise / (noise + error), in variances.
    """
    channels = noisy.shape[-3]
    if conditions is None or predicted.shape[-3] == channels:
        return predicted
    own, gate = predicted.split(channels, -3)
    warped, _first, mask = conditions.split(channels, -3)
    error = (SURE_ERROR + (MASKED_ERROR - SURE_ERROR) * mask) * gate.exp()
    noise = spread(signal)
    shown = warped.any(-3, keepdim=True)  # a condition that is left out is all zeros
    pull = torch.where(shown, noise / (noise**2 + error**2), 0)
    return own + pull * (signal * noisy - noise * own - warped)
