"""Checkpoints as the rows of one matrix, which is never in memory whole unless it is small.

Rows that come from safetensors files stay there. The others are copied to a temporary file.
"""

import math
import tempfile
import weakref
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import torch
from torch import Tensor

from warpaint.errors import WarpaintError
from warpaint.pdiff.files import Location, Packaging
from warpaint.pdiff.layout import Layout, Slot, State, linearised

Condition = Sequence[float] | Tensor | float

MOST = 4096  # exact PCA takes the cube of the number of checkpoints
IN_MEMORY = 2**28  # bytes
BLOCK = 2**23  # values read at a time


def as_condition(condition: Condition, owner: str) -> Tensor:
    try:
        vector = torch.as_tensor(condition, dtype=torch.float32).detach().cpu().flatten().clone()
    except (TypeError, ValueError, RuntimeError) as error:
        raise WarpaintError(f"{owner}: the condition must be a list of numbers") from error
    if not len(vector) or not vector.isfinite().all():
        raise WarpaintError(f"{owner}: the condition must hold one or more finite numbers")
    return vector


@dataclass(frozen=True)
class _Tally:
    """What has been seen of one floating-point tensor, and where it starts in a row."""

    start: int
    squares: float = 0.0
    varies: bool = False
    twin: str = ""  # the first tensor that has always been equal to this one


class Checkpoints:
    """State dicts with the same tensors. Only the first is held in memory."""

    def __init__(self, packaging: Packaging | None = None) -> None:
        self.packaging = packaging or Packaging()
        self.labels: list[str] = []
        self.conditions: list[Tensor] = []
        self.base: State = {}
        self._first: State = {}
        self._tallies: dict[str, _Tally] = {}
        self._others: list[State] = []
        self._places: list[Location | int] = []
        self._width = self._copied = 0
        self._file = tempfile.SpooledTemporaryFile(IN_MEMORY)  # noqa: SIM115
        weakref.finalize(self, self._file.close)

    def __len__(self) -> int:
        return len(self.labels)

    def __getitem__(self, row: int) -> State:
        return self.state(self.vector(row), row)

    def append(
        self,
        state: Mapping[str, Tensor],
        condition: Condition | None = None,
        label: str = "",
        location: Location | None = None,
    ) -> None:
        """Add one more checkpoint. One that is refused leaves the others as they were."""
        label = label or f"checkpoint {len(self)}"
        state = {name: tensor.detach().cpu() for name, tensor in state.items()}
        vector = torch.empty(0) if condition is None else as_condition(condition, label)
        if len(self):
            self._refuse_mismatch(state, vector, label)
        else:
            self._begin(state)
        tallies = self._tally(state, label)
        self._places.append(location or self._copy(state, label))
        self._tallies = tallies
        before = self._others[-1] if self._others else self._first
        others = {name: state[name] for name in state if name not in self._tallies}
        self._others.append(
            {n: before[n] if torch.equal(t, before[n]) else t.clone() for n, t in others.items()}
        )
        self.labels.append(label)
        self.conditions.append(vector)
        vars(self).pop("layout", None)

    @cached_property
    def layout(self) -> Layout:
        if len(self) < 2:
            raise WarpaintError(f"at least 2 checkpoints are needed, not {len(self)}")
        tied = defaultdict(list)
        for name, tally in self._tallies.items():
            if tally.varies:
                tied[tally.twin].append(name)
        if not tied:
            raise WarpaintError(
                f"all {len(self)} checkpoints are the same: are the selected tensors being trained?"
            )
        constants = {
            name: tensor
            for name, tensor in self._first.items()
            if all(others[name] is tensor for others in self._others if name in others)
            and not (name in self._tallies and self._tallies[name].varies)
        }
        return Layout([self._slot(names) for names in tied.values()], constants)

    def carried(self, row: int) -> State:
        """The tensors that vary but cannot be mixed, such as step counters."""
        return {n: t for n, t in self._others[row].items() if n not in self.layout.constants}

    def state(self, vector: Tensor, row: int = -1) -> State:
        return self.layout.unflatten(vector) | self.carried(row)

    def vector(self, row: int) -> Tensor:
        vector = torch.empty(self.layout.size, dtype=torch.float32)
        for slot, part in self.layout.split(vector):
            self._read(slot, 0, [row], part[None])
        return vector

    def blocks(self, rows: Sequence[int] | None = None) -> Iterator[tuple[Slot, slice, Tensor]]:
        """The matrix, a few columns at a time, each block with its tensor and its columns.

        The next block overwrites it, since fresh memory costs more than the reading.
        """
        rows = range(len(self)) if rows is None else rows
        column, step = 0, BLOCK // len(rows)
        buffer = torch.empty(BLOCK, dtype=torch.float32)
        for slot in self.layout.slots:
            for start in range(0, slot.size, step):
                width = min(step, slot.size - start)
                block = buffer[: len(rows) * width].view(-1, width)
                yield slot, slice(column, column + width), self._read(slot, start, rows, block)
                column += width

    def _begin(self, state: State) -> None:
        self._first = {name: tensor.clone() for name, tensor in state.items()}
        self._tallies, self._width = {}, 0
        for name, tensor in state.items():
            if tensor.is_floating_point() and tensor.numel() and not _is_mask(tensor):
                self._tallies[name] = _Tally(self._width)
                self._width += tensor.numel()

    def _refuse_mismatch(self, state: State, condition: Tensor, label: str) -> None:
        first = self.labels[0]
        if len(self) == MOST:
            raise WarpaintError(f"{label}: the limit is {MOST} checkpoints; keep fewer")
        if len(condition) != len(self.conditions[0]):
            raise WarpaintError(
                f"{label}: its condition has {len(condition)} numbers, "
                f"but that of {first} has {len(self.conditions[0])}"
            )
        for name in self._first | state:
            found, wanted = _describe(state.get(name)), _describe(self._first.get(name))
            if found != wanted:
                raise WarpaintError(f"{label}: {name} is {found}, but {wanted} in {first}")
            masked = name not in self._tallies and state[name].is_floating_point()
            if masked and not torch.equal(state[name], self._first[name]):
                raise WarpaintError(f"{first}: {name} is not finite")

    def _tally(self, state: State, label: str) -> dict[str, _Tally]:
        tallies = {}
        lookalikes: dict[tuple, list[str]] = defaultdict(list)
        for name, tally in self._tallies.items():
            tensor = state[name]
            values = linearised(name, tensor)
            squares = values.dot(values).item()
            if not math.isfinite(squares):
                fault = "out of range" if tensor.double().isfinite().all() else "not finite"
                raise WarpaintError(f"{label}: {name} is {fault}")
            # Ties are found by value, since files keep no record of shared memory.
            rivals = lookalikes[tally.twin, tensor.dtype, tensor.shape, values[0].item()]
            twin = next((rival for rival in rivals if torch.equal(state[rival], tensor)), name)
            rivals.append(name)
            varies = tally.varies or not torch.equal(tensor, self._first[name])
            tallies[name] = replace(
                tally, squares=tally.squares + squares, varies=varies, twin=twin
            )
        return tallies

    def _copy(self, state: State, label: str) -> int:
        try:
            self._file.seek(4 * self._copied * self._width)
            for name in self._tallies:
                self._file.write(linearised(name, state[name]).contiguous().numpy().data)
            self._file.flush()
        except OSError as error:
            raise WarpaintError(
                f"{tempfile.gettempdir()}: cannot hold {label} ({error.strerror}); "
                "set TMPDIR to a folder with more room"
            ) from error
        self._copied += 1
        return self._copied - 1

    def _slot(self, names: list[str]) -> Slot:
        """A matrix is measured against its own size; a bias or gain against 1, or its size."""
        tensor = self._first[names[0]]
        size = math.sqrt(self._tallies[names[0]].squares / (len(self) * tensor.numel()))
        scale = max(size, 1e-12 if tensor.squeeze().ndim > 1 else 1.0)
        return Slot(names, list(tensor.shape), str(tensor.dtype).removeprefix("torch."), scale)

    def _read(self, slot: Slot, start: int, rows: Sequence[int], block: Tensor) -> Tensor:
        # Plain reads, because the pages of a memory map would count as this process's memory.
        name = slot.names[0]
        dtype = self._first[name].dtype
        for row, values in zip(rows, block, strict=True):
            if isinstance(place := self._places[row], Location):
                stored = values if dtype == block.dtype else torch.empty_like(values, dtype=dtype)
                values.copy_(linearised(name, place.read(name, start, stored)))
            else:
                self._file.seek(4 * (place * self._width + self._tallies[name].start + start))
                self._file.readinto(values.numpy().data)
        return block.div_(slot.scale)


def _is_mask(tensor: Tensor) -> bool:
    """Attention masks hold minus infinity. They pass for as long as they never change."""
    return bool(tensor.float().min() == -math.inf)


def _describe(tensor: Tensor | None) -> str:
    return "missing" if tensor is None else f"{tensor.dtype} of shape {list(tensor.shape)}"
