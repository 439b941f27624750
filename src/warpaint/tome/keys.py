"""Attention that keeps every query, and merges the keys and values that lie far from it.

The picture is cut into regions. A query sees its own region's keys as they are, and every other
region's as a few averages of similar keys, each weighted by the number that it stands for.
"""

import math
from collections.abc import Callable
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from warpaint.tome.groups import along, averaging, cut_with_regions, kept_share, match

_NUMBERS_AT_ONCE = 2**20  # on a CPU, larger copies miss the cache and fault in fresh pages
_NEVER = -1000.0  # the logit of an absent key; finite, and small enough to scale in float16

Remember = Callable[[Callable[[], Tensor]], Tensor]  # runs a matching, or returns an earlier one


def attend(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    curve: Tensor,
    ratio: float,
    *,
    text: tuple[Tensor, Tensor] | None = None,
    **how: Any,
) -> Tensor:
    """Stand in for `scaled_dot_product_attention` on (batch, heads, tokens, dim) tensors.

    Queries and keys are each one grid or several, end to end; keys are merged across theirs.
    `text` keys and values stay whole.
    """
    heads = at_once = query.shape[1]
    if query.is_cpu and not torch.compiler.is_compiling():
        at_once = max(1, heads * _NUMBERS_AT_ONCE // key.numel())
    outputs = []
    for first in range(0, heads, at_once):
        q, k, v, *words = (
            x[:, first : first + at_once] for x in (query, key, value, *(text or ()))
        )
        outputs.append(_attend_heads(q, k, v, curve, ratio, words, **how).transpose(1, 2))
    return torch.cat(outputs, 2).transpose(1, 2)


def _attend_heads(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    curve: Tensor,
    ratio: float,
    text: list[Tensor],
    *,
    seed: int = 0,
    frames: int = 1,
    remember: Remember = lambda matching: matching(),
    dropout_p: float = 0,
    scale: float | None = None,
) -> Tensor:
    """Each run of `frames` in the batch shares its merged keys."""
    batch, heads, queries, _ = query.shape
    positions = curve.shape[0]
    layers = key.shape[2] // positions
    cut = cut_with_regions(positions, layers, kept_share(ratio))
    order, present = along(curve, cut, layers)
    key, value = key.index_select(2, order), value.index_select(2, order)

    sectors = min(cut.regions, cut.windows)  # each is a region or a window, whichever is larger
    parts = cut.regions // sectors  # regions in a window, if it has several

    def windows(tokens: Tensor) -> Tensor:  # (clips, heads, windows, parts, frames * keys, dim)
        split = tokens.view(-1, frames, *tokens.shape[1:]).unflatten(3, (cut.windows, parts, -1))
        return split.movedim(1, 4).flatten(4, 5)

    key_windows = windows(key)
    labels = remember(lambda: match(key_windows.flatten(3, 4), cut.groups, seed))
    real = present.view(cut.windows, parts, -1).repeat(1, 1, frames)
    weights, counts = averaging(
        labels.unflatten(3, (parts, -1)).where(real, -1), cut.groups, key.dtype
    )
    # What makes the other regions' share in a group an average of its own.
    rescale = counts.sum(3, keepdim=True) / _sum_of_others(counts).clamp(min=1)

    def seen(whole: Tensor, shares: Tensor, gain: Tensor | int, extra: Tensor | None) -> Tensor:
        """What each region attends to: (batch * heads, regions, keys, dim)."""
        shape = (batch, heads, sectors, parts, -1, whole.shape[-1])
        shares = shares.repeat_interleave(frames, 0)
        pieces = [whole.reshape(shape)]
        if parts > 1:
            pieces.append((_sum_of_others(shares) * gain).to(whole.dtype))
        if sectors > 1:
            each = cut.groups * cut.windows // sectors
            ring = shares.sum(3).flatten(2, 3).repeat(1, 1, 2, 1)[:, :, each:-each]
            pieces.append(
                ring.unfold(2, each * (sectors - 1), each).mT[:, :, :, None].expand(shape)
            )
        if extra is not None:
            pieces.append(extra[:, :, None, None].expand(shape))
        return torch.cat(pieces, 4).view(batch * heads, cut.regions, -1, whole.shape[-1])

    text_key, text_value = text or (None, None)
    sizes = seen(
        present.float()[:, None].expand(batch, heads, -1, 1),
        counts / frames,
        1,
        None if text_key is None else torch.ones_like(text_key[..., :1], dtype=counts.dtype),
    )
    rescale = rescale.repeat_interleave(frames, 0)
    query = query.index_select(2, along(curve, cut, queries // positions)[0])
    output = (_attend_with_mask if query.is_cpu else _attend_with_channel)(
        query.view(batch * heads, cut.regions, -1, query.shape[-1]),
        seen(key, weights @ key_windows, rescale, text_key),
        seen(value, weights @ windows(value), rescale, text_value),
        sizes.log().clamp(min=_NEVER).to(query.dtype),
        dropout_p,
        scale or query.shape[-1] ** -0.5,
    )
    places = torch.empty_like(curve).scatter(0, curve, torch.arange(positions, device=key.device))
    grids = torch.arange(queries // positions, device=key.device)
    places = (places * grids.shape[0] + grids[:, None]).flatten()
    return output.reshape(batch, heads, -1, output.shape[-1]).index_select(2, places)


def _sum_of_others(shares: Tensor) -> Tensor:
    """For each of (..., parts, groups, dim); subtracting from the total would lose precision."""
    others = 1 - torch.eye(shares.shape[-3], dtype=shares.dtype, device=shares.device)
    return (others @ shares.flatten(-2)).view(shares.shape)


def _attend_with_mask(
    query: Tensor, key: Tensor, value: Tensor, bias: Tensor, dropout_p: float, scale: float
) -> Tensor:
    return F.scaled_dot_product_attention(query, key, value, bias.mT, dropout_p, scale=scale)


def _attend_with_channel(
    query: Tensor, key: Tensor, value: Tensor, bias: Tensor, dropout_p: float, scale: float
) -> Tensor:
    """The same, with the bias as one more channel of the keys: flash attention takes no mask."""
    dim = query.shape[-1]
    spare = 8 * math.ceil((dim + 1) / 8) - dim
    query, value = F.pad(query, (0, spare), value=1), F.pad(value, (0, spare))
    key = torch.cat([key, F.pad(bias / scale, (0, spare - 1))], -1)
    output = F.scaled_dot_product_attention(query, key, value, None, dropout_p, scale=scale)
    return output[..., :dim]
