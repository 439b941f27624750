"""The layers that inflation adds or swaps. All see a batch of clips as (clips * frames, ...)."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, Literal

import torch
import torch.nn.functional as F
from diffusers.models.attention_processor import Attention, AttnProcessor2_0
from torch import Tensor, nn


@dataclass
class Batch:
    """What diffusers' `forward` cannot pass down to our layers about the batch in flight."""

    frames: int = 1
    copies: int = 1  # guidance repeats the clips, once for each prompt
    fusion: Literal["record", "swap"] | None = None

    @contextmanager
    def fusing(self, mode: Literal["record", "swap"]) -> Iterator[None]:
        self.fusion = mode
        try:
            yield
        finally:
            self.fusion = None

    def one_copy(self, _module: nn.Module, inputs: tuple[Tensor, ...]) -> tuple[Tensor, ...]:
        """With `all_copies`, the hooks for a layer that has not yet seen the prompts."""
        return tuple(tensor[: len(tensor) // self.copies] for tensor in inputs)

    def all_copies(self, _module: nn.Module, _inputs: Any, output: Tensor) -> Tensor:
        return repeat(output, self.copies)


def repeat(tensor: Tensor, copies: int) -> Tensor:
    return torch.cat([tensor] * copies) if copies > 1 else tensor


def zeroed(layer: nn.Module) -> nn.Module:
    for parameter in layer.parameters():
        nn.init.zeros_(parameter)
    return layer


class TemporalConv(nn.Module):
    """Mixes each pixel with the frames before and after. Starts as the identity."""

    def __init__(self, channels: int, batch: Batch) -> None:
        super().__init__()
        self.batch = batch
        self.conv = zeroed(nn.Conv2d(channels, channels, (3, 1), padding=(1, 0)))

    def forward(self, images: Tensor) -> Tensor:
        # Frames become rows and pixels columns, which costs no copy when channels come last.
        clips = images.flatten(2).unflatten(0, (-1, self.batch.frames)).transpose(1, 2)
        return images + self.conv(clips).transpose(1, 2).reshape(images.shape)


class TemporalAttention(nn.Module):
    """Lets each token attend to its own place in every frame. Starts as the identity."""

    def __init__(self, channels: int, heads: int, batch: Batch) -> None:
        super().__init__()
        self.batch, self.heads = batch, heads
        self.norm = nn.LayerNorm(channels)
        self.qkv = nn.Linear(channels, 3 * channels, bias=False)
        self.out = zeroed(nn.Linear(channels, channels))

    def forward(self, tokens: Tensor) -> Tensor:
        places = tokens.unflatten(0, (-1, self.batch.frames)).transpose(1, 2)
        query, key, value = self.qkv(self.norm(places)).chunk(3, -1)
        mixed = attend(query, key, value, self.heads)
        return tokens + self.out(mixed).transpose(1, 2).flatten(0, 1)


def attend(query: Tensor, key: Tensor, value: Tensor, heads: int) -> Tensor:
    """Multi-head attention on (..., tokens, channels)."""
    split = (
        x.flatten(0, -3).unflatten(-1, (heads, -1)).transpose(1, 2) for x in (query, key, value)
    )
    return F.scaled_dot_product_attention(*split).transpose(1, 2).reshape(query.shape)


def attend_first_and_previous(query: Tensor, key: Tensor, value: Tensor, heads: int) -> Tensor:
    """FlowVid's attention, on (clips, frames, tokens, channels)."""

    def pairs(x: Tensor) -> Tensor:
        return torch.cat([x[:, :1].expand_as(x[:, 2:]), x[:, 1:-1]], dim=2)

    # Frames 1 and 2 would see the first frame twice. Once gives the same softmax for half the work.
    early = attend(query[:, :2].flatten(1, 2), key[:, 0], value[:, 0], heads)
    early = early.unflatten(1, (-1, query.shape[2]))
    if query.shape[1] <= 2:
        return early
    return torch.cat([early, attend(query[:, 2:], pairs(key), pairs(value), heads)], dim=1)


class SelfAttention:
    """A processor for `attn1`. Each frame's keys and values are projected once, then gathered."""

    def __init__(self, batch: Batch, *, across_frames: bool) -> None:
        self.batch, self.across_frames = batch, across_frames
        self.before_prompts = False  # the copies of a guided batch are still alike here
        self.fuses = False
        self.recorded: Tensor | None = None  # the input behind the source's keys and values

    def __call__(
        self,
        attn: Attention,
        hidden_states: Tensor,
        encoder_hidden_states: None = None,
        attention_mask: None = None,
    ) -> Tensor:
        copies = self.batch.copies if self.before_prompts else 1
        clips = hidden_states[: len(hidden_states) // copies].unflatten(0, (-1, self.batch.frames))
        context = clips
        if self.fuses and self.batch.fusion == "record":
            self.recorded = clips
        elif self.fuses and self.batch.fusion == "swap" and self.recorded is not None:
            context, self.recorded = self.recorded, None
        key, value = (
            repeat(project(context), len(clips) // len(context))
            for project in (attn.to_k, attn.to_v)
        )
        mix = attend_first_and_previous if self.across_frames else attend
        mixed = mix(attn.to_q(clips), key, value, attn.heads).flatten(0, 1)
        return repeat(attn.to_out[1](attn.to_out[0](mixed)), copies)


class TextAttention(AttnProcessor2_0):
    """A processor for `attn2` that takes one prompt per clip, and so projects it only once."""

    def __call__(
        self,
        attn: Attention,
        hidden_states: Tensor,
        encoder_hidden_states: Tensor,
        attention_mask: None = None,
    ) -> Tensor:
        clips = hidden_states.reshape(len(encoder_hidden_states), -1, hidden_states.shape[-1])
        return super().__call__(attn, clips, encoder_hidden_states).view(hidden_states.shape)
