"""Noise levels, and the conversions between what a network may predict."""

from typing import Literal, NamedTuple

import torch
from torch import Tensor

Prediction = Literal["epsilon", "v_prediction", "sample"]  # diffusers' names
Signal = Tensor | float


class Estimate(NamedTuple):
    """A noisy sample, taken apart."""

    clean: Tensor
    noise: Tensor


def signals_from_betas(betas: Tensor) -> Tensor:
    """The signal at each timestep, which falls as the timestep rises."""
    return torch.cumprod(1 - betas, 0).sqrt()


def spread(signal: Signal) -> Signal:
    """The noise's deviation at this signal."""
    return (1 - signal**2) ** 0.5


def add_noise(clean: Tensor, noise: Tensor, signal: Signal) -> Tensor:
    return signal * clean + spread(signal) * noise


def target(clean: Tensor, noise: Tensor, signal: Signal, kind: Prediction) -> Tensor:
    """What a network of this kind is trained to predict."""
    if kind == "v_prediction":
        return signal * noise - spread(signal) * clean
    return noise if kind == "epsilon" else clean


def estimate(predicted: Tensor, noisy: Tensor, signal: Signal, kind: Prediction) -> Estimate:
    """The inverse of `target`."""
    if kind == "epsilon":
        return Estimate((noisy - spread(signal) * predicted) / signal, predicted)
    if kind == "sample":
        return Estimate(predicted, (noisy - signal * predicted) / spread(signal))
    return Estimate(
        signal * noisy - spread(signal) * predicted, spread(signal) * noisy + signal * predicted
    )
