"""Attention that keeps every query, and merges the keys and values that lie far from it.

The picture is cut into regions. A query sees its own region's keys as they are, and every other
region's as a few averages of similar keys, each weighted by the number that it stands for.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from warpaint.errors import WarpaintError
from warpaint.tome.grid import Grid, draw
from warpaint.tome.options import check_ratio

_GROUPS_PER_WINDOW = 32  # bounds each key's comparisons, so that matching is linear in tokens
_NEVER = -1000.0  # the logit of an absent key; finite, and small enough to scale in float16

Remember = Callable[[Callable[[], Tensor]], Tensor]  # runs a matching, or returns an earlier one


class Cut(NamedTuple):
    """How the curve is divided. Its end is padded to fill the last windows."""

    regions: int
    windows: int  # in all; keys are matched within a window
    length: int  # positions in a window
    groups: int  # keys that a window is merged into


def kept_share(ratio: float) -> float:
    """The share of its keys that a query still sees."""
    return (1 - ratio) ** 3


def cut_for(positions: int, layers: int, share: float, regions: int = 1) -> Cut:
    """Windows that merge `layers` keys at each position down to `share` of them."""
    windows = regions
    while positions * layers * share > _GROUPS_PER_WINDOW * windows and windows < positions:
        windows *= 2
    length = -(-positions // windows)
    return Cut(regions, windows, length, max(1, int(positions * layers * share / windows)))


def cut_with_regions(positions: int, layers: int, share: float) -> Cut:
    """Spend up to half of `share` on a query's own region, and the rest on the others.

    Every region leaves at least one key, so a query sees no fewer than about 2 * sqrt(keys).
    """
    regions = 2
    while regions * share < 2 and (2 * regions) ** 2 <= positions * layers:
        regions *= 2
    return cut_for(positions, layers, (share * regions - 1) / (regions - 1), regions)


def match(windows: Tensor, groups: int, seed: int) -> Tensor:
    """Number each of (..., length, dim) tokens by the nearest of `groups` evenly spread ones."""
    length = windows.shape[-2]
    edges = torch.arange(groups + 1, device=windows.device) * length // groups
    picks = edges[:-1] + draw(groups, seed, windows.device) % edges.diff()
    windows = windows.detach().float()
    centres = windows[..., picks, :]
    closeness = (windows @ centres.mT).sub_(centres.square().sum(-1)[..., None, :] / 2)
    return closeness.max(-1).indices


def averaging(labels: Tensor, groups: int, dtype: torch.dtype) -> tuple[Tensor, Tensor]:
    """The matrices that average each window's groups, and the groups' sizes.

    A product, unlike a scatter, adds in a fixed order on a GPU too.
    """
    members = (labels[..., None, :] == torch.arange(groups, device=labels.device)[:, None]).float()
    sizes = members.sum(-1)
    return members.div_(sizes.clamp(min=1)[..., None]).to(dtype), sizes


def merge_grid(
    tokens: Tensor, shape: tuple[int, int], ratio: float, *, seed: int = 0
) -> tuple[Tensor, Tensor]:
    """Merge (batch, height * width, channels) tokens that serve as keys and values.

    Returns (batch, kept, channels) averages and the (batch, kept) number of tokens in each. Add
    the numbers' logarithm to the attention logits.
    """
    check_ratio(ratio)
    if tokens.ndim != 3 or tokens.shape[1] != shape[0] * shape[1]:
        raise WarpaintError(f"tokens of shape {tuple(tokens.shape)} do not fill a {shape} grid")
    if ratio == 0:
        return tokens, tokens.new_ones(tokens.shape[:2])
    cut = cut_for(tokens.shape[1], 1, kept_share(ratio))
    order, present = _along(Grid.of_shape(*shape, tokens.device).curve, cut, 1)
    windows = tokens[:, order].unflatten(1, (cut.windows, -1))
    labels = match(windows, cut.groups, seed).where(present.view(cut.windows, -1), -1)
    average, sizes = averaging(labels, cut.groups, tokens.dtype)
    return (average @ windows).flatten(1, 2), sizes.flatten(1).to(tokens.dtype)


def attend(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    curve: Tensor,
    ratio: float,
    *,
    seed: int = 0,
    frames: int = 1,
    text: tuple[Tensor, Tensor] | None = None,
    remember: Remember = lambda matching: matching(),
    dropout_p: float = 0,
    scale: float | None = None,
) -> Tensor:
    """Stand in for `scaled_dot_product_attention` on (batch, heads, tokens, dim) tensors.

    Queries and keys are each one grid or several, end to end; keys are merged across theirs.
    Each run of `frames` in the batch shares its merged keys. `text` keys and values stay whole.
    """
    batch, heads, queries, _ = query.shape
    positions = curve.shape[0]
    layers = key.shape[2] // positions
    cut = cut_with_regions(positions, layers, kept_share(ratio))
    order, present = _along(curve, cut, layers)
    key, value = key.index_select(2, order), value.index_select(2, order)

    def windows(tokens: Tensor) -> Tensor:  # (clips, heads, windows, frames * keys, dim)
        split = tokens.view(batch // frames, frames, heads, cut.windows, -1, tokens.shape[-1])
        return split.movedim(1, 3).flatten(3, 4)

    key_windows = windows(key)
    labels = remember(lambda: match(key_windows, cut.groups, seed))
    labels = labels.where(present.view(cut.windows, -1).repeat(1, frames), -1)
    average, sizes = averaging(labels, cut.groups, key.dtype)
    each = cut.groups * cut.windows // cut.regions

    def seen(whole: Tensor, merged: Tensor, extra: Tensor | None) -> Tensor:
        """What each region attends to: (batch * heads, regions, keys, dim)."""
        shape = (batch, heads, cut.regions, -1, whole.shape[-1])
        ring = (
            merged.repeat_interleave(frames, 0).flatten(2, 3).repeat(1, 1, 2, 1)[:, :, each:-each]
        )
        parts = [whole.reshape(shape), ring.unfold(2, each * (cut.regions - 1), each).mT]
        if extra is not None:
            parts.append(extra[:, :, None].expand(shape))
        return torch.cat(parts, 3).flatten(0, 1)

    text_key, text_value = text or (None, None)
    counts = seen(
        present.float()[:, None].expand(batch, heads, -1, 1),
        (sizes / frames)[..., None],
        None if text_key is None else torch.ones_like(text_key[..., :1], dtype=sizes.dtype),
    )
    query = query.index_select(2, _along(curve, cut, queries // positions)[0])
    output = (_attend_with_mask if query.is_cpu else _attend_with_channel)(
        query.view(batch * heads, cut.regions, -1, query.shape[-1]),
        seen(key, average @ key_windows, text_key),
        seen(value, average @ windows(value), text_value),
        counts.log().clamp(min=_NEVER).to(query.dtype),
        dropout_p,
        scale or query.shape[-1] ** -0.5,
    )
    places = torch.empty_like(curve).scatter(0, curve, torch.arange(positions, device=key.device))
    grids = torch.arange(queries // positions, device=key.device)
    places = (places * grids.shape[0] + grids[:, None]).flatten()
    return output.reshape(batch, heads, -1, output.shape[-1]).index_select(2, places)


def _along(curve: Tensor, cut: Cut, layers: int) -> tuple[Tensor, Tensor]:
    """Token numbers along the padded curve, with the layers interleaved, and which are real."""
    positions = curve.shape[0]
    steps = torch.arange(cut.windows * cut.length, device=curve.device)
    starts = positions * torch.arange(layers, device=curve.device)
    order = curve[steps.clamp(max=positions - 1), None] + starts
    return order.flatten(), (steps < positions).repeat_interleave(layers)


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
    return F.scaled_dot_product_attention(query, key, value, None, dropout_p, scale=scale)[
        ..., :-spare
    ]
