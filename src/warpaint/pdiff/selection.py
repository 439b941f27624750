"""Which tensors to generate, and where they belong in a model."""

import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from fnmatch import fnmatchcase

from torch import Tensor, nn

from warpaint.errors import WarpaintError

Selection = str | Sequence[str]

_NORMS = re.compile(r"norm(?::(first|last)([1-9]\d*))?")


def as_patterns(selection: Selection) -> list[str]:
    parts = selection.split(",") if isinstance(selection, str) else selection
    return [part.strip() for part in parts]


def select(names: Collection[str], selection: Selection, norms: Sequence[list[str]]) -> list[str]:
    """The names that any pattern matches. `norms` holds each norm layer's parameters, in order."""
    chosen: set[str] = set()
    for pattern in as_patterns(selection) or [""]:
        matches = _matches(names, pattern, norms)
        if not matches:
            raise WarpaintError(
                f"select {pattern!r} matches no tensor; use all, lora, norm, norm:last2, "
                f"or a glob over names such as {list(names)[-2:]}"
            )
        chosen.update(matches)
    return [name for name in names if name in chosen]


def norms_in_model(model: nn.Module) -> list[list[str]]:
    layers = (
        [name for name, _ in module.named_parameters(prefix, recurse=False)]
        for prefix, module in model.named_modules()
        if any("Norm" in kind.__name__ for kind in type(module).__mro__)
    )
    return [names for names in layers if names]


def norms_in_state(state: Mapping[str, Tensor]) -> list[list[str]]:
    """Without the model, a norm layer is known by its one-dimensional weight."""
    gains = [name for name, t in state.items() if name.endswith("weight") and t.ndim == 1]
    layers = [[name, name.removesuffix("weight") + "bias"] for name in gains]
    return [[name for name in layer if name in state] for layer in layers]


def locate(model: nn.Module, shapes: Mapping[str, Sequence[int]]) -> dict[str, Tensor]:
    """The model's own tensor for each name, allowing for wrappers and PEFT's adapter names."""
    own = {n: t for n, t in model.state_dict(keep_vars=True).items() if isinstance(t, Tensor)}
    adapters = active_adapters(model)
    by_bare_name = {_bare(name, adapters): tensor for name, tensor in own.items()}
    found = {}
    for name, shape in shapes.items():
        tensor = own.get(name, by_bare_name.get(_bare(name, adapters)))
        if tensor is None:
            raise WarpaintError(f"the model has no tensor {name}")
        if tensor.shape != tuple(shape):
            raise WarpaintError(f"{name} has shape {list(shape)}, the model's {list(tensor.shape)}")
        found[name] = tensor
    return found


def apply(model: nn.Module, state: Mapping[str, Tensor]) -> None:
    """Like `load_state_dict(strict=False)`, but a tensor that has no place is an error."""
    for name, tensor in locate(model, {name: t.shape for name, t in state.items()}).items():
        tensor.detach().copy_(state[name])


def active_adapters(model: nn.Module) -> list[str]:
    layers = (module for module in model.modules() if "lora_A" in dict(module.named_children()))
    return list(getattr(next(layers, None), "active_adapters", []))


def _matches(names: Collection[str], pattern: str, norms: Sequence[list[str]]) -> Iterable[str]:
    if pattern in names:
        return [pattern]
    if pattern == "all":
        return list(names)
    if pattern == "lora":
        return [name for name in names if re.search(r"lora[_.]", name)]
    if rule := _NORMS.fullmatch(pattern):
        count = int(rule[2] or len(norms))
        if count > len(norms):
            raise WarpaintError(f"select {pattern!r}: there are only {len(norms)} norm layers")
        layers = norms[-count:] if rule[1] == "last" else norms[:count]
        return [name for layer in layers for name in layer]
    return [n for n in names if fnmatchcase(n, pattern) or fnmatchcase(n, f"{pattern}.*")]


def _bare(name: str, adapters: Sequence[str]) -> str:
    name = re.sub(r"^(module\.|_orig_mod\.|base_model\.model\.)+", "", name)
    dropped = {"modules_to_save", *adapters}
    name = ".".join(part for part in name.split(".") if part not in dropped)
    return name.replace("lora_magnitude_vector.weight", "lora_magnitude_vector")
