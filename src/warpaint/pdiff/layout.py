"""A state dict as one vector, and back."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

State = dict[str, Tensor]

VARIANCE_FLOOR = 1e-5  # BatchNorm's own epsilon: smaller variances make no difference


def linearised(name: str, tensor: Tensor) -> Tensor:
    """Flat float32 values that may be freely mixed: variances become logarithms."""
    values = tensor.float().flatten()
    return (values + VARIANCE_FLOOR).log() if _is_variance(name) else values


@dataclass(frozen=True)
class Slot:
    """One generated tensor. It has several names if it is tied."""

    names: Sequence[str]
    shape: Sequence[int]
    dtype: str
    scale: float

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    def restore(self, values: Tensor) -> Tensor:
        values = values * self.scale
        if _is_variance(self.names[0]):
            values = (values.exp() - VARIANCE_FLOOR).clamp(min=0)
        dtype = getattr(torch, self.dtype)
        limit = min(torch.finfo(dtype).max, torch.finfo(values.dtype).max)
        return values.clamp_(-limit, limit).to(dtype).view(tuple(self.shape))


@dataclass(frozen=True)
class Layout:
    """The tensors that vary, which share one vector, and those that never do."""

    slots: Sequence[Slot]
    constants: State

    @property
    def size(self) -> int:
        return sum(slot.size for slot in self.slots)

    @property
    def shapes(self) -> dict[str, tuple[int, ...]]:
        varying = {name: tuple(slot.shape) for slot in self.slots for name in slot.names}
        return varying | {name: tuple(tensor.shape) for name, tensor in self.constants.items()}

    def flatten(self, state: Mapping[str, Tensor]) -> Tensor:
        vector = torch.empty(self.size, dtype=torch.float32)
        for slot, part in self.split(vector):
            part.copy_(linearised(slot.names[0], state[slot.names[0]].detach())).div_(slot.scale)
        return vector

    def split(self, vector: Tensor) -> Iterator[tuple[Slot, Tensor]]:
        """Each slot, with a view of its values."""
        return zip(self.slots, vector.split([slot.size for slot in self.slots]), strict=True)

    def unflatten(self, vector: Tensor) -> State:
        state = {name: tensor.clone() for name, tensor in self.constants.items()}
        for slot, values in self.split(vector):
            state |= dict.fromkeys(slot.names, slot.restore(values))
        return state


def _is_variance(name: str) -> bool:
    return name.endswith("running_var")
