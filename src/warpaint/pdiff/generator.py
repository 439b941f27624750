"""A fitted generator, its samples and its file."""

import json
import math
import warnings
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import asdict, dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from warpaint.errors import WarpaintError
from warpaint.pdiff import files
from warpaint.pdiff.anchors import Anchors, Regression
from warpaint.pdiff.checkpoints import Condition, as_condition
from warpaint.pdiff.files import Packaging
from warpaint.pdiff.layout import Layout, Slot, State
from warpaint.pdiff.methods import Method, build
from warpaint.pdiff.networks import CONTEXT
from warpaint.pdiff.pca import Basis
from warpaint.pdiff.recipes import METHODS
from warpaint.staging import staged

FORMAT = files.GENERATOR_FORMAT + "1"
MOST_SAMPLES = 100_000
DECODED = 2**23  # values decoded at a time


class Samples(Sequence[State]):
    """State dicts that are decoded when they are asked for."""

    def __init__(self, decode: Callable[[int], State], rows: range, packaging: Packaging) -> None:
        self._decode, self._rows, self._packaging = decode, rows, packaging

    def __len__(self) -> int:
        return len(self._rows)

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, slice):
            return Samples(self._decode, self._rows[index], self._packaging)
        return self._decode(self._rows[index])

    def save(self, folder: str | Path, *, overwrite: bool = False) -> list[Path]:
        """Write each sample as a safetensors file, or as a PEFT folder if it is an adapter."""
        folder = files.as_folder(folder)
        paths = [folder / f"sample-{row:03}{self._packaging.suffix}" for row in self._rows]
        with ExitStack() as stack:
            drafts = [stack.enter_context(staged(path, overwrite=overwrite)) for path in paths]
            for state, draft in zip(self, drafts, strict=True):
                self._packaging.write(state, draft)
        return paths


@dataclass(frozen=True, repr=False, eq=False)
class Generator:
    """Draws weights like those of its checkpoints. Make one with `fit` or `Generator.load`."""

    layout: Layout
    basis: Basis
    anchors: Anchors
    regression: Regression | None
    method: Method
    carried: State  # tensors that cannot be mixed, stacked over the anchors
    packaging: Packaging

    def __repr__(self) -> str:
        return (
            f"Generator({self.name}: {self.layout.size:,} values, "
            f"{len(self.anchors.labels)} checkpoints in {len(self.anchors.centres)} basin(s), "
            f"{len(self.basis.directions)} components)"
        )

    @property
    def name(self) -> str:
        return type(self.method.recipe).__name__.lower()

    @torch.no_grad()
    def sample(
        self,
        count: int = 1,
        *,
        seed: int = 0,
        temperature: float | None = None,
        condition: Condition | None = None,
    ) -> Samples:
        """Draw `count` state dicts.

        `temperature` scales each one's offset from its centre: 0 gives the soup of one basin, and
        1 the checkpoints' own spread. The default is 0.2, or 1 for the paper's method.
        """
        temperature = self.method.recipe.temperature if temperature is None else temperature
        if not 0 <= temperature < math.inf:
            raise WarpaintError(f"temperature must be 0 or more, not {temperature}")
        if not 1 <= count <= MOST_SAMPLES:
            raise WarpaintError(f"count must be from 1 to {MOST_SAMPLES}, not {count}")
        rng = seeded(seed)
        vector = self.checked(condition)
        members, seen = self.anchors.nearest(vector)
        homes = self.anchors.labels[members[torch.randint(len(members), (count,), generator=rng)]]
        centres, radii = self.anchors.centres[homes], self.anchors.radii[homes]
        if self.regression and not seen:
            self._warn_of_poor_guess(self.regression)
            centres = self.regression(vector).expand(count, -1)
            radii = self.regression.radius.expand(count)
        codes = self.method.draw(self.anchors.context(centres, not seen, CONTEXT), rng)
        step = max(DECODED // self.layout.size, 1)

        @lru_cache(1)
        @torch.no_grad()
        def vectors(start: int) -> Tensor:
            rows, directions = slice(start, start + step), self.basis.directions
            offsets = temperature * radii[rows, None] * self.method.decode(codes[rows], directions)
            return offsets.add_(self.basis.mean).addmm_(centres[rows], directions)

        def decode(row: int) -> State:
            carried = {name: stack[homes[row]].clone() for name, stack in self.carried.items()}
            return self.layout.unflatten(vectors(row - row % step)[row % step]) | carried

        return Samples(decode, range(count), self.packaging)

    @torch.no_grad()
    def encode(self, state: Mapping[str, Tensor]) -> Tensor:
        """The latent of any weights, taken as an offset from the soup of all the checkpoints."""
        radius = (self.anchors.centres.square().sum(1) + self.anchors.radii.square()).mean().sqrt()
        offset = (self.layout.flatten(state) - self.basis.mean) / radius
        return self.method.encode(offset[None], self.basis.directions)[0]

    def checked(self, condition: Condition | None) -> Tensor:
        """A condition as a vector, which is empty for a generator that takes none."""
        vector = torch.empty(0) if condition is None else as_condition(condition, "sample")
        wanted = self.anchors.conditions.shape[1]
        if len(vector) != wanted:
            need = f"a condition of {wanted} numbers" if wanted else "no condition"
            raise WarpaintError(f"this generator takes {need}, but got {len(vector)} numbers")
        return vector

    def save(self, path: str | Path, *, overwrite: bool = False) -> None:
        parts = {
            "constants": {name: tensor.clone() for name, tensor in self.layout.constants.items()},
            "basis": vars(self.basis),
            "anchors": vars(self.anchors),
            "regression": vars(self.regression) if self.regression else {},
            "method": self.method.state_dict(),
            "carried": self.carried,
        }
        config = {
            "method": self.name,
            "recipe": asdict(self.method.recipe),
            "slots": [asdict(slot) for slot in self.layout.slots],
            "packaging": asdict(self.packaging),
        }
        tensors = {f"{p}/{n}": t for p, part in parts.items() for n, t in part.items()}
        with staged(files.as_file(path), overwrite=overwrite) as draft:
            files.write_safetensors(
                tensors, draft, {"format": FORMAT, "config": json.dumps(config)}
            )

    @classmethod
    def load(cls, path: str | Path) -> "Generator":
        def part(prefix: str) -> State:
            return {n.removeprefix(prefix): t for n, t in tensors.items() if n.startswith(prefix)}

        notes = files.read_metadata(Path(path))
        if notes.get("format") != FORMAT:
            raise WarpaintError(
                f"{path}: is not a generator of format {FORMAT} (it has {notes.get('format')})"
            )
        tensors = files.read_safetensors(Path(path))
        try:
            config = json.loads(notes["config"])
            basis = Basis(**part("basis/"))
            method = build(METHODS[config["method"]](**config["recipe"]), basis.directions)
            method.load_state_dict(part("method/"))
            return cls(
                Layout([Slot(**slot) for slot in config["slots"]], part("constants/")),
                basis,
                Anchors(**part("anchors/")),
                Regression(**part("regression/")) if part("regression/") else None,
                method.eval(),
                part("carried/"),
                Packaging(**config["packaging"]),
            )
        except (KeyError, TypeError, ValueError, RuntimeError) as error:
            raise WarpaintError(f"{path}: is a damaged generator") from error

    def _warn_of_poor_guess(self, regression: Regression) -> None:
        if regression.radius.square() > 0.9 * self.anchors.centres.var(0).sum():
            warnings.warn(
                "the conditions do not predict held-out tasks' weights, so a sample for an unseen "
                "task may be useless: record more tasks, all trained from the same start",
                stacklevel=4,
            )


def seeded(seed: int) -> torch.Generator:
    if not 0 <= seed < 2**63:
        raise WarpaintError(f"seed must be from 0 to 2**63 - 1, not {seed}")
    return torch.Generator().manual_seed(seed)
