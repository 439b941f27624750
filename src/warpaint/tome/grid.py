"""Where tokens lie, and choices among them that look random but depend on a seed alone.

All of it is tensor arithmetic of fixed shape: it compiles, can be captured in a CUDA graph, and
gives the same answer when gradient checkpointing runs it again.
"""

from typing import NamedTuple

import torch
from torch import Tensor


class Grid(NamedTuple):
    curve: Tensor  # token numbers in Z-order, so that any run of them is a compact patch
    shape: tuple[int, int] | None  # (height, width), unless the model gives only positions

    @classmethod
    def of_shape(cls, height: int, width: int, device: torch.device) -> "Grid":
        rows = _spread_bits(torch.arange(height, device=device))
        columns = _spread_bits(torch.arange(width, device=device))
        return cls((2 * rows[:, None] + columns).flatten().argsort(), (height, width))

    @classmethod
    def of_positions(cls, positions: Tensor) -> "Grid":
        """From each token's (row, column)."""
        rows, columns = _spread_bits(positions.long()).unbind(-1)
        return cls((2 * rows + columns).argsort(stable=True), None)


def _spread_bits(numbers: Tensor) -> Tensor:
    bits = torch.arange(16, device=numbers.device)
    return (((numbers[..., None] >> bits) & 1) << (2 * bits)).sum(-1)


def draw(count: int, seed: int, device: torch.device) -> Tensor:
    """`count` integers below 2**31, as a hash of the seed and their place."""
    numbers = torch.arange(count, device=device) + seed * 0x9E3779B1 % 2**31
    for _ in range(2):
        numbers = (numbers ^ (numbers >> 15)) * 0x45D9F3B & 0x7FFFFFFF
    return numbers ^ (numbers >> 15)
