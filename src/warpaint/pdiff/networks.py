"""The paper's autoencoder, and the two methods' denoisers."""

import math
from collections.abc import Sequence
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn.functional import silu

from warpaint.pdiff.recipes import Paper

CONTEXT = 17  # numbers that tell a denoiser which centre it is working around
FREQUENCIES = 8


class Autoencoder(nn.Module):
    """Strided 1-D convolutions each way, around a latent that stays within [-1, 1]."""

    def __init__(self, size: int, recipe: Paper) -> None:
        super().__init__()
        kernel, stride = recipe.kernel, recipe.stride
        margin, length = max(kernel - stride, 0) // 2, size
        down: list[nn.Module] = []
        up: list[nn.Module] = []
        for fine, coarse in pairwise((1, *recipe.channels)):
            shorter = math.ceil(length / stride)
            rest = (shorter - 1) * stride + kernel - length - margin
            down += [nn.ZeroPad1d((margin, rest)), nn.Conv1d(fine, coarse, kernel, stride)]
            down += [nn.GroupNorm(1, coarse), nn.LeakyReLU(0.2)]
            widen = nn.ConvTranspose1d(coarse, fine, kernel, stride)
            # The default scale would lose the signal within a few stages.
            nn.init.normal_(widen.weight, std=math.sqrt(stride / (coarse * kernel)))
            up[:0] = [nn.LeakyReLU(0.2), widen, nn.ZeroPad1d((-margin, -rest))]
            length = shorter
        inner = (recipe.channels[-1], length)
        self.down = nn.Sequential(*down, nn.Flatten(), nn.Linear(math.prod(inner), recipe.latent))
        self.up = nn.Sequential(
            nn.Linear(recipe.latent, math.prod(inner)), nn.Unflatten(1, inner), *up
        )
        # Without this, Adam's first steps on a long input saturate the tanh for good.
        self.damping = math.sqrt(math.prod(inner) / 16)

    def encode(self, values: Tensor) -> Tensor:
        return (self.down(values[:, None]) / self.damping).tanh()

    def decode(self, latents: Tensor) -> Tensor:
        return self.up(latents)[:, 0]


class ConvDenoiser(nn.Module):
    """1-D convolutions along the latent. The noise level enters each with a bias per channel."""

    def __init__(self, latent: int, channels: Sequence[int], kernel: int) -> None:
        super().__init__()
        self.channels = list(channels)
        self.position = nn.Parameter(0.5 * torch.randn(channels[0], latent))
        self.embed = _embedding(64, sum(channels))
        self.convs = nn.ModuleList(
            nn.Conv1d(*pair, kernel, padding=kernel // 2) for pair in pairwise((1, *channels))
        )
        self.out = nn.Conv1d(channels[-1], 1, kernel, padding=kernel // 2)

    def forward(self, noisy: Tensor, signal: Tensor, context: Tensor) -> Tensor:
        biases = self.embed(_features(signal, context))[..., None].split(self.channels, 1)
        x = noisy[:, None]
        for depth, (conv, bias) in enumerate(zip(self.convs, biases, strict=True)):
            x = silu(conv(x) + bias + (self.position if depth == 0 else 0))
        # The best guess for Gaussian latents, so that short training need only correct it.
        return (1 - signal**2).sqrt() * noisy + signal * self.out(x)[:, 0]


class DenseDenoiser(nn.Module):
    """A residual MLP. It starts at zero, which for v-prediction is exactly the unit Gaussian."""

    def __init__(self, latent: int, width: int) -> None:
        super().__init__()
        self.enter = nn.Linear(latent, width)
        self.embed = _embedding(width, width)
        self.blocks = nn.ModuleList(nn.Linear(width, width) for _ in range(3))
        self.out = nn.Linear(width, latent)
        nn.init.zeros_(self.out.weight)
        nn.init.zeros_(self.out.bias)

    def forward(self, noisy: Tensor, signal: Tensor, context: Tensor) -> Tensor:
        x = self.enter(noisy) + self.embed(_features(signal, context))
        for block in self.blocks:
            x = x + block(silu(x))
        return self.out(silu(x))


def _embedding(hidden: int, width: int) -> nn.Module:
    return nn.Sequential(
        nn.Linear(FREQUENCIES + CONTEXT, hidden), nn.SiLU(), nn.Linear(hidden, width)
    )


def _features(signal: Tensor, context: Tensor) -> Tensor:
    harmonics = 2 * torch.arange(1, FREQUENCIES + 1, device=signal.device)
    return torch.cat([(signal.clamp(max=1).acos() * harmonics).cos(), context], 1)
