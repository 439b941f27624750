"""Merging whole tokens, queries included, as Bolya and Hoffman (2023) describe it."""

import torch
from torch import Tensor

from warpaint.tome.grid import Grid, draw

_SCORES_AT_ONCE = 2**24  # for each picture; all of them would take gigabytes at 2048 px


def destinations(grid: Grid, cell: tuple[int, int], seed: int | None) -> Tensor:
    """One token of each whole (height, width) cell: a drawn one, or without a seed the first."""
    tokens, device = grid.curve.shape[0], grid.curve.device
    if grid.shape is not None and grid.shape[0] >= cell[0] and grid.shape[1] >= cell[1]:
        cells = torch.arange(tokens, device=device).view(grid.shape)
        cells = cells.unfold(0, cell[0], cell[0]).unfold(1, cell[1], cell[1])
        cells = cells.reshape(-1, cell[0] * cell[1])
    else:
        length = min(cell[0] * cell[1], tokens)
        cells = grid.curve.unfold(0, length, length)
    if seed is None:
        return cells[:, 0]
    return cells.gather(1, draw(cells.shape[0], seed, device)[:, None] % cells.shape[1])[:, 0]


def match(tokens: Tensor, targets: Tensor, kept: int) -> Tensor:
    """The place of each of (batch, tokens, channels) among the `kept` that remain.

    The `targets` remain, and so do the tokens that resemble them least. The rest join them.
    """
    batch, count, _ = tokens.shape
    device, fixed = tokens.device, targets.shape[0]
    is_target = torch.zeros(count, dtype=torch.int32, device=device).index_fill(0, targets, 1)
    sources = is_target.argsort(stable=True)[: count - fixed]
    unit = torch.nn.functional.normalize(tokens.detach(), dim=-1, eps=1e-6)
    candidates = unit[:, targets].mT
    best = [(rows @ candidates).max(-1) for rows in unit[:, sources].split(_rows(fixed), 1)]
    likeness = torch.cat([part.values for part in best], 1)
    nearest = torch.cat([part.indices for part in best], 1)
    loners = likeness.argsort(stable=True)[:, : kept - fixed]
    places = torch.arange(kept, device=device).expand(batch, -1)
    places = torch.cat([places[:, :fixed], nearest.scatter(1, loners, places[:, fixed:])], 1)
    return places[:, torch.cat([targets, sources]).argsort()]


def _rows(columns: int) -> int:
    return max(1, _SCORES_AT_ONCE // columns)


def merge(tokens: Tensor, places: Tensor, kept: int) -> Tensor:
    """Average the (batch, tokens, channels) that share a place."""
    batch, _, channels = tokens.shape
    # CUDA adds in no fixed order. In double precision the order does not show after rounding.
    exact = torch.float64 if tokens.is_cuda else torch.float32
    rows = tokens.flatten(0, 1).to(torch.promote_types(tokens.dtype, exact))
    index = _flat(places, kept)
    sums = rows.new_zeros(batch * kept, channels).index_add(0, index, rows)
    sizes = rows.new_zeros(batch * kept).index_add(0, index, torch.ones_like(rows[:, 0]))
    return (sums / sizes[:, None]).to(tokens.dtype).view(batch, kept, channels)


def unmerge(merged: Tensor, places: Tensor) -> Tensor:
    """Give every token the value at its place."""
    rows = merged.flatten(0, 1).index_select(0, _flat(places, merged.shape[1]))
    return rows.view(*places.shape, -1)


def _flat(places: Tensor, kept: int) -> Tensor:
    return (places + kept * torch.arange(places.shape[0], device=places.device)[:, None]).flatten()
