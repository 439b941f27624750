"""Judge a generator against its checkpoints, and against simpler ways to use them."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

import torch
from rich.console import Console
from rich.progress import track
from torch import Tensor

from warpaint.errors import WarpaintError
from warpaint.evaluate.report import write_report
from warpaint.pdiff import findings, page
from warpaint.pdiff.anchors import group_means
from warpaint.pdiff.baselines import SOUP_SIZE, Baselines
from warpaint.pdiff.checkpoints import Checkpoints, Condition
from warpaint.pdiff.files import as_folder
from warpaint.pdiff.findings import GENERATED, ORIGINALS, SOUP, Group
from warpaint.pdiff.generator import Generator, seeded
from warpaint.pdiff.layout import State
from warpaint.pdiff.selection import locate
from warpaint.pdiff.sources import Source, load_checkpoints
from warpaint.pdiff.task import Task

HELD = 2**26  # values of the models under test that are held at a time
COMPARED = 2**17  # values compared at a time, which stay in the cache


@dataclass(frozen=True, repr=False)
class Audit:
    groups: dict[str, Group]
    verdict: list[str]
    settings: dict[str, Any]

    @property
    def table(self) -> dict[str, dict[str, Any]]:
        originals = self.groups[ORIGINALS]
        return {
            name: group.summary() | {"collapsed": findings.collapsed(group, originals)}
            for name, group in self.groups.items()
        }

    def __repr__(self) -> str:
        return "\n".join([*page.as_text(self.table), "", *self.verdict])

    def save(self, folder: str | Path, *, overwrite: bool = False) -> Path:
        """Write report.json and report.html, and return the page's path."""
        data = {
            "format": "warpaint-pdiff-audit-1",
            "settings": self.settings,
            "verdict": self.verdict,
            "table": self.table,
            "scores": {name: group.scores.tolist() for name, group in self.groups.items()},
        }
        folder = as_folder(folder)
        sections = page.sections(self.groups, self.table, self.verdict, self.settings)
        return write_report(folder, "p-diff audit", data, sections, overwrite=overwrite)


def audit(
    generator: Generator,
    source: Source,
    task: Task,
    *,
    count: int = 100,
    baseline_count: int = 20,
    temperature: float | None = None,
    condition: Condition | None = None,
    rivals: Mapping[str, Iterable[State]] | None = None,
    seed: int = 0,
    progress: bool = False,
) -> Audit:
    """Score `count` samples, every checkpoint, and `baseline_count` models of each baseline.

    `source` holds the checkpoints that the generator was fitted on. With a `condition`, the
    baselines use those of the nearest task. `rivals` adds rows for state dicts of your own.
    """
    if baseline_count < 1:
        raise WarpaintError(f"baseline_count must be at least 1, not {baseline_count}")
    samples = generator.sample(count, seed=seed, temperature=temperature, condition=condition)
    untempered = generator.sample(count, seed=seed, temperature=1, condition=condition)
    shapes = generator.layout.shapes | {
        n: stack.shape[1:] for n, stack in generator.carried.items()
    }
    own = {name: t.detach().to("cpu", copy=True) for name, t in locate(task.model, shapes).items()}
    checkpoints = _checkpoints_of(generator, source, list(shapes))
    rows = generator.anchors.nearest(generator.checked(condition))[0].tolist()
    baselines = Baselines(checkpoints, rows, baseline_count, seeded(seed))
    judge = _Judge(generator, checkpoints, rows, task)
    contenders: dict[str, Iterable[State]] = {
        "base model": [own | checkpoints.base],
        SOUP: [baselines.soup()],
        f"soups of {SOUP_SIZE}": baselines.small_soups(),
        "added noise": baselines.noised(),
        **({"fine-tuned": baselines.fine_tuned(task)} if task.loss else {}),
        "Gaussian": baselines.gaussian(),
        GENERATED: samples,
    }
    if taken := {ORIGINALS, *contenders}.intersection(rivals or {}):
        raise WarpaintError(f"a rival cannot be called {taken.pop()!r}")
    contenders = {ORIGINALS: (checkpoints[row] for row in rows), **contenders, **(rivals or {})}
    names = track(contenders, "audit", console=Console(stderr=True), disable=not progress)
    groups = {name: judge.group(contenders[name], name == ORIGINALS) for name in names}
    settings = {
        "generator": repr(generator),
        "temperature": generator.method.recipe.temperature if temperature is None else temperature,
        "metric": getattr(task.metric, "__name__", "custom"),
        "seed": seed,
    }
    held = untempered[: max(HELD // generator.layout.size, 1)]
    nearest = judge.distances([checkpoints.layout.flatten(state) for state in held])[1].amin(1)
    return Audit(groups, findings.verdict(groups, nearest), settings)


class _Judge:
    """Measures groups of models. The originals come first, since all are compared with them."""

    def __init__(
        self, generator: Generator, checkpoints: Checkpoints, rows: Sequence[int], task: Task
    ) -> None:
        self.generator, self.checkpoints, self.rows, self.task = generator, checkpoints, rows, task
        self.basins = generator.anchors.labels[rows].unique(return_inverse=True)[1]
        if len(rows) == self.basins.max() + 1:
            self.basins = torch.zeros_like(self.basins)
        squares = sum(
            (block - group_means(block, self.basins)[self.basins]).square().sum().item()
            for _, _, block in checkpoints.blocks(rows)
        )
        between_tasks = generator.anchors.centres.square().sum(1).mean().item()
        self.radius = (squares / len(rows) or between_tasks) ** 0.5
        self.errors = torch.empty(0)

    def distances(self, vectors: Sequence[Tensor]) -> tuple[Tensor, Tensor]:
        """From each vector to each basin's soup, and to each checkpoint."""
        basins = int(self.basins.max()) + 1
        squares = torch.zeros(len(vectors), basins + len(self.rows), dtype=torch.float64)
        step = max(COMPARED // (len(vectors) + len(self.rows)), 1024)
        for _, columns, block in self.checkpoints.blocks(self.rows):
            pieces = (vector[columns].split(step) for vector in vectors)
            for known, *own in zip(block.split(step, 1), *pieces, strict=True):
                # Centred, so that short distances are not lost beside the weights' own size.
                a, b = torch.stack(own).sub_(known[0]).double(), (known - known[0]).double()
                b = torch.cat([group_means(b, self.basins), b])
                squares += torch.cdist(a, b, compute_mode="use_mm_for_euclid_dist").square()
        lengths = squares.sqrt() / self.radius
        return lengths[:, :basins], lengths[:, basins:]

    def group(self, states: Iterable[State], originals: bool) -> Group:
        tests, trains, latents, gaps = [], [], [], []
        layout, task, remaining = self.checkpoints.layout, self.task, iter(states)
        while chunk := list(islice(remaining, max(HELD // layout.size, 1))):
            tests += [task.scores(state, task.test) for state in chunk]
            trains += [task.scores(state, task.train).double().mean() for state in chunk]
            latents += [self.generator.encode(state) for state in chunk]
            gaps.append(self.distances([layout.flatten(state) for state in chunk]))
        scores = torch.stack(tests)
        to_soups, to_checkpoints = (torch.cat(part) for part in zip(*gaps, strict=True))
        if originals:
            to_checkpoints.fill_diagonal_(torch.inf)
        return Group(
            scores=scores.double().mean(1),
            picked=int(torch.stack(trains).nan_to_num(-torch.inf).argmax()),
            by_example=scores.double().mean(0),
            max_iou=self._max_iou(~scores, originals) if scores.dtype == torch.bool else None,
            spread=to_soups.amin(1),
            nearest=to_checkpoints.amin(1),
            latents=torch.stack(latents),
        )

    def _max_iou(self, errors: Tensor, originals: bool) -> Tensor:
        if originals:
            self.errors = errors
        overlaps = findings.error_iou(errors, self.errors)
        return (overlaps.fill_diagonal_(0) if originals else overlaps).amax(1)


def _checkpoints_of(generator: Generator, source: Source, names: list[str]) -> Checkpoints:
    given = isinstance(source, Checkpoints)
    checkpoints = load_checkpoints(source, "all" if given else names)
    fitted = len(generator.anchors.labels)
    if len(checkpoints) != fitted:
        raise WarpaintError(
            f"the generator was fitted on {fitted} checkpoints, not on these {len(checkpoints)}"
        )
    wanted, found = generator.layout.shapes, checkpoints.layout.shapes
    for name in wanted | found:
        if wanted.get(name) != found.get(name):
            raise WarpaintError(f"{name} differs between the generator and these checkpoints")
    # By name, since a safetensors file does not keep the order in which a Recorder saw its tensors.
    soups = {n: soup for s, soup in generator.layout.split(generator.basis.mean) for n in s.names}
    slot, columns, block = next(checkpoints.blocks())
    soup = soups.get(slot.names[0])
    if soup is None or not torch.allclose(block.mean(0), soup[columns], atol=1e-4):
        raise WarpaintError("the generator was not fitted on these checkpoints: their soups differ")
    return checkpoints
