"""What a patch knows of the sampler's progress: the ratios now, and matches still fit to use."""

import inspect
from collections.abc import Hashable, Sequence
from typing import Any

import torch
from torch import Tensor, nn

from warpaint.tome.options import Options


class Arguments:
    """Reads a module's arguments by name, however they were passed."""

    def __init__(self, module: nn.Module) -> None:
        self.names = list(inspect.signature(type(module).forward).parameters)[1:]

    def __call__(self, args: tuple, kwargs: dict[str, Any]) -> dict[str, Any]:
        return {**dict(zip(self.names, args, strict=False)), **kwargs}

    def first(self, args: tuple, kwargs: dict[str, Any]) -> Tensor:
        return args[0] if args else kwargs[self.names[0]]


class Steps:
    """Shared by one network's blocks. It changes only with a ratio function or with `reuse`."""

    def __init__(
        self, network: nn.Module, options: Options, levels: Sequence[int], timestep_scale: float
    ) -> None:
        self.arguments = Arguments(network)
        self.options = options
        self.timestep_scale = timestep_scale
        self.ratios = {level: options.ratio_at(1000, level) for level in levels}
        self.matches: dict[Hashable, Tensor] = {}
        self.age = 0
        self.timestep: float | None = None
        self.shape: torch.Size | None = None
        self.condition: Tensor | None = None

    def advance(self, network: nn.Module, args: tuple, kwargs: dict[str, Any]) -> None:
        """A hook for the network. It reads the timestep's value, which a whole graph cannot."""
        torch.compiler.disable(self._advance)(args, kwargs)

    def _advance(self, args: tuple, kwargs: dict[str, Any]) -> None:
        named = self.arguments(args, kwargs)
        timestep, shape = named.get("timestep"), self.arguments.first(args, kwargs).shape
        if timestep is not None:
            timestep = torch.as_tensor(timestep).max().item() * self.timestep_scale
        self.ratios = {level: self.options.ratio_at(timestep, level) for level in self.ratios}
        if self.options.reuse == 1:
            return
        condition = named.get("encoder_hidden_states", named.get("class_labels"))
        same_run = (
            timestep is not None
            and self.timestep is not None
            and timestep < self.timestep
            and shape == self.shape
            and _equal(condition, self.condition)
        )
        self.age = (self.age + 1) % self.options.reuse if same_run else 0
        if self.age == 0:
            self.matches.clear()
        self.timestep, self.shape = timestep, shape
        self.condition = None if condition is None else condition.detach().clone()


def _equal(a: Tensor | None, b: Tensor | None) -> bool:
    return a is b or (a is not None and b is not None and a.device == b.device and a.equal(b))
