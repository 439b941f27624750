"""Sorting a grid's keys into groups of similar ones, window by window."""

from typing import NamedTuple

import torch
from torch import Tensor

from warpaint.errors import WarpaintError
from warpaint.tome.grid import Grid, draw
from warpaint.tome.options import check_ratio

_GROUPS_PER_WINDOW = 32  # bounds each key's comparisons, so that matching is linear in tokens


class Cut(NamedTuple):
    """Two divisions of the curve, each by a power of two, so that one nests in the other."""

    regions: int  # a query sees its own region unmerged
    windows: int  # keys are matched within a window
    groups: int  # keys that a window is merged into
    padded: int  # the curve's length, filled up to divide evenly


def kept_share(ratio: float) -> float:
    """The share of its keys that a query still sees: 42% at 0.25, 1/8 at 0.5 and 1/16 at 0.75.

    The scale is chosen to be faster than tomesd at the same ratio, and no further from the truth.
    """
    return (1 - ratio) * max(1 - ratio, 0.5) ** 2


def cut_for(positions: int, layers: int, share: float, regions: int = 1) -> Cut:
    """Windows that merge `layers` keys at each position down to `share` of them."""
    groups, windows = positions * layers * share, 1
    while groups > _GROUPS_PER_WINDOW * windows and windows < positions:
        windows *= 2
    padded = positions + -positions % max(regions, windows)
    return Cut(regions, windows, max(1, int(groups / windows)), padded)


def cut_with_regions(positions: int, layers: int, share: float) -> Cut:
    """Spend up to half of `share` on a query's own region, and the rest on the others."""
    regions = 2
    while regions * share < 2 and 4 * regions <= positions:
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
    """For (..., parts, length) labels of a window, each part's share in the groups' averages.

    Returns (..., parts, groups, length) weights and (..., parts, groups, 1) numbers of members.
    A product with the weights, unlike a scatter, adds in a fixed order on a GPU too.
    """
    members = (labels[..., None, :] == torch.arange(groups, device=labels.device)[:, None]).float()
    counts = members.sum(-1, keepdim=True)
    return members.div_(counts.sum(-3, keepdim=True).clamp(min=1)).to(dtype), counts


def along(curve: Tensor, cut: Cut, layers: int) -> tuple[Tensor, Tensor]:
    """Token numbers along the padded curve, with the layers interleaved, and which are real."""
    positions = curve.shape[0]
    steps = torch.arange(cut.padded, device=curve.device)
    starts = positions * torch.arange(layers, device=curve.device)
    order = curve[steps.clamp(max=positions - 1), None] + starts
    return order.flatten(), (steps < positions).repeat_interleave(layers)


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
    order, present = along(Grid.of_shape(*shape, tokens.device).curve, cut, 1)
    windows = tokens[:, order].unflatten(1, (cut.windows, 1, -1))
    labels = match(windows, cut.groups, seed).where(present.view(cut.windows, 1, -1), -1)
    weights, sizes = averaging(labels, cut.groups, tokens.dtype)
    return (weights @ windows).flatten(1, 3), sizes.flatten(1).to(tokens.dtype)
