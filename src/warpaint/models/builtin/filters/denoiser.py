"""A small U-Net that decides, pixel by pixel, how far to believe each piece of evidence.

It sees only how large the pieces are, never their colours, and answers with gates that mix them.
So it cannot invent a colour, and what it learned on procedural edits carries over to real ones.
"""

from dataclasses import dataclass
from enum import IntEnum
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

CUES = 23
GATES = 11
MOST_CARRIED = 0.8  # below 1, or resampling would blur paint without end
MOST_KEYS = 512
STRIDE = 4  # blocks


class Term(IntEnum):
    """What may be added to the analogy or, from `NEW_ANALOGY` on, to the previous frame."""

    CALM = 0  # blurs the analogy
    KEY_ANALOGY = 1  # takes it back to what it was in the keyframe
    KEY_SOURCE = 2  # takes the source back too, as under opaque paint
    TRACKED_FINE = 3  # the residual's texture and colour, along the track
    TRACKED_BROAD = 4
    PATCH_FINE = 5  # and from the painting's patches
    PATCH_BROAD = 6
    NEW_ANALOGY = 7  # how the analogy has changed since the previous frame
    OLD_SOURCE = 8  # undoes how the source has


class Hint(IntEnum):
    """How far the tracking can be trusted."""

    REVEALED = 0
    TRACKED = 1
    MISMATCH = 2
    STRETCH = 3
    PATCH_MISMATCH = 4
    SOURCE_EDGES = 5
    DRAFT_EDGES = 6


@dataclass(frozen=True)
class Config:
    widths: tuple[int, int, int] = (16, 24, 48)


class Conditions(NamedTuple):
    """`Evidence` as batched tensors, with the previous frame's change pulled along the flow."""

    analogy: Tensor
    terms: Tensor
    hints: Tensor
    carried: Tensor


class Memory(NamedTuple):
    tokens: Tensor  # (batch, keys, width)
    log_sizes: Tensor | None = None  # how many tokens each stands for, once merged


class Denoised(NamedTuple):
    change: Tensor
    gates: Tensor


def block_sums(x: Tensor) -> Tensor:
    """Over each two by two pixels; several times as fast as a pooling layer on a CPU."""
    if any(padding := (0, x.shape[-1] % 2, 0, x.shape[-2] % 2)):
        x = F.pad(x, padding, "replicate")
    rows = x[..., ::2, :] + x[..., 1::2, :]
    return rows[..., ::2] + rows[..., 1::2]


def loudness(amount: Tensor) -> Tensor:
    """From an 8-bit level up to the whole range, on a scale of about -1 to 1."""
    return (amount + 0.006).log_().mul_(0.5).add_(1.6)


def cues(c: Conditions, noisy: Tensor, signal: Tensor) -> Tensor:
    """For each block of two by two pixels."""
    tracked = c.hints[:, Hint.TRACKED, None]
    a = c.terms
    residual = torch.lerp(
        a[:, Term.PATCH_FINE] + a[:, Term.PATCH_BROAD],
        a[:, Term.TRACKED_FINE] + a[:, Term.TRACKED_BROAD],
        tracked,
    )
    plain = c.analogy + residual
    jump = c.carried - plain
    spread = (1.01 - signal.square()).sqrt()
    novelty = signal / spread * (noisy - signal * plain)
    as_keyed = a[:, Term.KEY_ANALOGY]
    opaque = as_keyed + a[:, Term.KEY_SOURCE]
    others = [jump, jump + a[:, Term.NEW_ANALOGY], jump - as_keyed, opaque, c.analogy, novelty]
    # One piece at a time, which stays in a CPU's cache.
    sums = [block_sums(x.abs().sum(1, keepdim=True)) for x in (*a.unbind(1), *others)]
    revealed, tracked, trouble = (block_sums(c.hints) / 4).split([1, 1, 5], 1)
    amounts = loudness(torch.cat(sums, 1) / 12), loudness(trouble)
    return torch.cat([*amounts, revealed, 2 * tracked - 1, spread.log().expand_as(tracked)], 1)


def mix(c: Conditions, gates: Tensor, noisy: Tensor, signal: Tensor) -> Tensor:
    fresh, carried = c.analogy, c.carried
    *shares, carry, keep = gates.split(1, 1)
    for index, (term, share) in enumerate(zip(c.terms.unbind(1), shares, strict=True)):
        if index < Term.NEW_ANALOGY:
            fresh = torch.addcmul(fresh, share, term)
        else:
            carried = torch.addcmul(carried, share, term)
    guess = torch.lerp(fresh, carried, MOST_CARRIED * carry.clamp(0, 1))
    return guess + keep * signal * (noisy - signal * guess)


def conv(inputs: int, outputs: int, stride: int = 1) -> nn.Conv2d:
    return nn.Conv2d(inputs, outputs, 3, stride, 1)


def upsample(inputs: int, outputs: int) -> nn.Module:
    return nn.Sequential(nn.Conv2d(inputs, outputs, 1), nn.Upsample(scale_factor=2))


class Block(nn.Sequential):
    def __init__(self, width: int, depth: int = 2) -> None:
        super().__init__(
            *(layer for _ in range(depth) for layer in (nn.ReLU(), conv(width, width)))
        )

    def forward(self, x: Tensor) -> Tensor:
        return x + super().forward(x)


class Denoiser(nn.Module):
    """Predicts the clean change from noisy = signal * change + sqrt(1 - signal^2) * noise."""

    def __init__(self, config: Config = Config()) -> None:
        super().__init__()
        self.config = config
        half, quarter, eighth = config.widths
        self.down1 = nn.Sequential(nn.Conv2d(CUES, half, 1), Block(half, 1))
        self.down2 = nn.Sequential(conv(half, quarter, 2), Block(quarter))
        self.down3 = nn.Sequential(conv(quarter, eighth, 2), Block(eighth))
        self.norm = nn.LayerNorm(eighth)
        self.attention = nn.MultiheadAttention(eighth, 1, batch_first=True)
        self.up3 = nn.Sequential(Block(eighth), upsample(eighth, quarter))
        self.up2 = nn.Sequential(Block(quarter), upsample(quarter, half))
        self.up1 = nn.Sequential(Block(half, 1), nn.ReLU(), nn.Conv2d(half, GATES, 1))

    def encode(self, x: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        if any(padding := (0, -x.shape[3] % STRIDE, 0, -x.shape[2] % STRIDE)):
            x = F.pad(x, padding, "replicate")
        half = self.down1(x.to(self.norm.weight.dtype, memory_format=torch.channels_last))
        quarter = self.down2(half)
        return half, quarter, self.down3(quarter)

    def remember(self, key: Conditions) -> Tensor:
        """The keyframe's tokens, (batch, rows, columns, width), which later frames attend to."""
        silence = key.analogy.new_zeros(1, 1, 1, 1)
        eighth = self.encode(cues(key, silence, silence))[2]
        stride = 1 + int((eighth[0, 0].numel() / MOST_KEYS) ** 0.5)
        return self.norm(eighth[..., ::stride, ::stride].permute(0, 2, 3, 1))

    def forward(self, c: Conditions, memory: Memory, noisy: Tensor, signal: Tensor) -> Denoised:
        half, quarter, x = self.encode(cues(c, noisy, signal))
        queries = self.norm(x.flatten(2).mT)
        keys = memory.tokens
        seen, _ = self.attention(queries, keys, keys, memory.log_sizes, need_weights=False)
        x = x + seen.mT.reshape(x.shape)
        logits = self.up1(self.up2(self.up3(x) + quarter) + half).float()
        gates = 1.2 * logits.contiguous().sigmoid() - 0.1  # reaches 0 and 1 before it saturates
        gates[:, Term.CALM] = (
            1.8 * gates[:, Term.CALM] - 0.8
        )  # a fit is too timid as often as too bold
        # Gates of their own for each pixel would learn to pass off a chequer as brushwork.
        gates = F.interpolate(gates, scale_factor=2, mode="bilinear")
        gates = gates[..., : c.hints.shape[2], : c.hints.shape[3]]
        return Denoised(mix(c, gates, noisy, signal), gates)
