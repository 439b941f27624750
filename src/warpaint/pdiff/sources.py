"""Where checkpoints come from: a training loop, or a folder."""

import json
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from torch import Tensor, nn

from warpaint.errors import WarpaintError, needs_extra
from warpaint.pdiff import files, selection
from warpaint.pdiff.checkpoints import MOST, Checkpoints, Condition
from warpaint.pdiff.files import Packaging
from warpaint.pdiff.layout import State
from warpaint.pdiff.selection import Selection

Source = Checkpoints | str | Path | Iterable[Mapping[str, Tensor]]
Conditions = Mapping[str, Condition] | Sequence[Condition] | Tensor | str | Path

ADAPTER_SCALING = ("r", "lora_alpha", "use_rslora", "rank_pattern", "alpha_pattern")


class Recorder(Checkpoints):
    """Keeps a copy of the selected tensors each time that a training loop calls `add`.

    `select` takes "all", "lora", "norm", "norm:lastN", "norm:firstN" and globs over tensor or
    module names, alone or in a list. Train only `parameters()`: a sample holds nothing else.
    """

    def __init__(self, model: nn.Module, select: Selection = "norm:last2") -> None:
        self.model = model
        state = {name: t for name, t in model.state_dict().items() if isinstance(t, Tensor)}
        if selection.as_patterns(select) == ["lora"] and hasattr(model, "peft_config"):
            super().__init__(_peft_packaging(model, state))
            self.names = list(self.packaging.renames)
        else:
            super().__init__()
            self.names = selection.select(state, select, selection.norms_in_model(model))
        self.base = {name: state[name].to("cpu", copy=True) for name in self.names}

    def parameters(self) -> list[nn.Parameter]:
        """The selected parameters, for an optimiser."""
        named = dict(self.model.named_parameters(remove_duplicate=False))
        return list({id(named[n]): named[n] for n in self.names if n in named}.values())

    def add(self, condition: Condition | None = None) -> None:
        """Record the model as it is now. `condition` describes the task that it is learning."""
        state = self.model.state_dict()
        self.append({name: state[name] for name in self.names}, condition)


def load_checkpoints(
    source: Source, select: Selection = "all", conditions: Conditions | None = None
) -> Checkpoints:
    """Stream in a folder, or any iterable of state dicts.

    `conditions` holds a vector for each checkpoint: in order, by file name, or in a JSON file.
    """
    if isinstance(source, Checkpoints):
        if select != "all" or conditions is not None:
            raise WarpaintError("give select to the Recorder, and conditions to its add()")
        return source
    if isinstance(conditions, str | Path):
        conditions = files.read_json(Path(conditions))
    if isinstance(source, str | Path):
        return _load_folder(Path(source), select, conditions)
    if isinstance(source, Mapping | nn.Module) or isinstance(conditions, Mapping):
        raise WarpaintError("expected a Recorder, a folder, or lists of state dicts and conditions")
    checkpoints = Checkpoints()
    for row, state in enumerate(source):
        if conditions is not None and row == len(conditions):
            raise WarpaintError(f"there are more checkpoints than the {row} conditions")
        checkpoints.append(_subset(state, select), None if conditions is None else conditions[row])
    _refuse_miscount(conditions, len(checkpoints))
    return checkpoints


def _load_folder(folder: Path, select: Selection, conditions: Any) -> Checkpoints:
    found = files.find_checkpoints(folder)
    if len(found) > MOST:
        raise WarpaintError(f"{folder}: holds {len(found)} checkpoints; the limit is {MOST}")
    ordered = any(pattern.startswith("norm:") for pattern in selection.as_patterns(select))
    if ordered and any(map(files.is_safetensors, found.values())):
        raise WarpaintError(
            f"{folder}: safetensors files do not keep the layers' order; select layers by name"
        )
    if isinstance(conditions, Mapping):
        conditions = [_condition_of(entry, conditions) for entry in found]
    _refuse_miscount(conditions, len(found))
    checkpoints = Checkpoints(_common_packaging(list(found.values())))
    for row, (entry, file) in enumerate(found.items()):
        state = files.read_weights(file)
        try:
            state = _subset(state, select)
        except WarpaintError as error:
            raise WarpaintError(f"{entry}: {error}") from error
        condition = None if conditions is None else conditions[row]
        location = files.Location.of(file) if files.is_safetensors(file) else None
        checkpoints.append(state, condition, str(entry), location)
    return checkpoints


def _subset(state: Mapping[str, Tensor], select: Selection) -> State:
    state = {name: tensor for name, tensor in state.items() if isinstance(tensor, Tensor)}
    return {n: state[n] for n in selection.select(state, select, selection.norms_in_state(state))}


def _refuse_miscount(conditions: Any, count: int) -> None:
    if conditions is not None and len(conditions) != count:
        raise WarpaintError(f"there are {len(conditions)} conditions for {count} checkpoints")


def _condition_of(entry: Path, conditions: Mapping[str, Condition]) -> Condition:
    condition = conditions.get(entry.name, conditions.get(entry.stem))
    if condition is None:
        raise WarpaintError(f"{entry}: the conditions have no entry {entry.name!r}")
    return condition


def _common_packaging(paths: Sequence[Path]) -> Packaging:
    first = files.read_packaging(paths[0])
    for path in paths[1:]:
        adapter = files.read_packaging(path).adapter or {}
        for key in ADAPTER_SCALING:
            found, wanted = adapter.get(key), (first.adapter or {}).get(key)
            if (found or None) != (wanted or None):
                raise WarpaintError(f"{path}: has {key} {found}, but {paths[0]} has {wanted}")
    return first


def _peft_packaging(model: Any, state: State) -> Packaging:
    """Ask PEFT which tensors it would save for the active adapter, and under what names."""
    with needs_extra("stable"):
        from peft import get_peft_model_state_dict
    active = selection.active_adapters(model)
    if len(active) != 1:
        raise WarpaintError(f"select 'lora' needs one active LoRA adapter, not {active}")
    saved = get_peft_model_state_dict(model, state, active[0], save_embedding_layers=False)
    names = {tensor.data_ptr(): name for name, tensor in state.items()}
    prefix = files.PEFT_PREFIX
    renames = {names[t.data_ptr()]: prefix + key.removeprefix(prefix) for key, t in saved.items()}
    config = json.loads(json.dumps(model.peft_config[active[0]].to_dict(), default=sorted))
    return Packaging(config | {"inference_mode": True}, renames)
