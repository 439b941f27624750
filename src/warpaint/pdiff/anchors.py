"""The centres that samples are drawn around.

An average of checkpoints works only within one basin of one task. So each has its own centre, and
diffusion models the offsets from it. The centre for an unseen task is a regression on the others.
"""

from dataclasses import dataclass

import torch
from torch import Tensor

WIDTHS = (0.25, 0.5, 1.0, 2.0, 4.0)  # of the kernel, in deviations of the conditions
RIDGES = (1e-5, 1e-4, 1e-3, 1e-2, 1e-1, 1.0, 10.0)
JUDGED = 64  # leading coordinates by which those two are chosen


def components(linked: Tensor) -> Tensor:
    """Number the groups of checkpoints that chains of links join, in order of appearance."""
    labels = torch.full((len(linked),), -1)
    while (unlabelled := (labels < 0).nonzero()).numel():
        label, frontier = int(labels.max()) + 1, unlabelled[0]
        while len(frontier):
            labels[frontier] = label
            frontier = (linked[frontier].any(0) & (labels < 0)).nonzero()[:, 0]
    return labels


def group_means(values: Tensor, labels: Tensor) -> Tensor:
    counts = labels.bincount()
    sums = values.new_zeros(len(counts), values.shape[1]).index_add_(0, labels, values)
    return sums / counts[:, None]


@dataclass(frozen=True)
class Anchors:
    """One row for each basin of each task. `labels` gives each checkpoint's row."""

    labels: Tensor
    centres: Tensor
    radii: Tensor
    conditions: Tensor

    @classmethod
    def around(cls, coordinates: Tensor, labels: Tensor, conditions: Tensor) -> "Anchors":
        centres = group_means(coordinates, labels)
        squares = (coordinates - centres[labels]).square().sum(1, keepdim=True)
        radii = group_means(squares, labels)[:, 0].sqrt()
        return cls(labels, centres, radii, conditions[last_members(labels)])

    def nearest(self, condition: Tensor) -> tuple[Tensor, bool]:
        """The checkpoints of the most similar task, and whether it is the very same."""
        gaps = (self.conditions - condition) / deviations(self.conditions)
        task = self.conditions[gaps.square().sum(1).argmin()]
        members = (self.conditions[self.labels] == task).all(1).nonzero()[:, 0]
        return members, torch.allclose(task, condition, rtol=1e-6, atol=0)

    def context(self, centres: Tensor, unseen: bool, size: int) -> Tensor:
        """What the denoiser is told: whether a centre is a guess, and where it lies."""
        scale = self.centres[:, 0].square().mean().sqrt() + self.radii.mean()
        told = torch.nn.functional.pad(centres / scale, (0, size - 1 - centres.shape[1]))
        return torch.cat([torch.full((len(told), 1), float(unseen)), told], 1)


def last_members(labels: Tensor) -> Tensor:
    rows = torch.arange(len(labels))
    return rows.new_zeros(int(labels.max()) + 1).scatter_reduce_(0, labels, rows, "amax")


def deviations(conditions: Tensor) -> Tensor:
    spread = (conditions - conditions.mean(0)).square().mean(0).sqrt()
    return spread.where((conditions != conditions[0]).any(0), torch.inf)


@dataclass(frozen=True)
class Regression:
    """Kernel ridge regression from conditions to centres, tuned by leaving out each in turn."""

    conditions: Tensor
    width: Tensor
    weights: Tensor
    misses: Tensor  # each centre, less its prediction from all the others

    @classmethod
    def fit(cls, conditions: Tensor, centres: Tensor) -> "Regression":
        def solve(values: Tensor, vectors: Tensor, targets: Tensor) -> tuple[Tensor, Tensor]:
            weights = vectors @ (vectors.T @ targets.double() / values[:, None])
            return weights, weights / (vectors.square() / values).sum(1, keepdim=True)

        def trials(width: float) -> list[tuple[float, float, Tensor, Tensor]]:
            values, vectors = torch.linalg.eigh(_kernel(conditions, conditions, width))
            errors = (solve(values + r, vectors, centres[:, :JUDGED])[1].norm() for r in RIDGES)
            return [
                (error.item(), width, values + ridge, vectors)
                for error, ridge in zip(errors, RIDGES, strict=True)
            ]

        _, width, values, vectors = min(
            (trial for width in WIDTHS for trial in trials(width)), key=lambda trial: trial[0]
        )
        weights, misses = solve(values, vectors, centres)
        return cls(conditions, torch.tensor(width), weights, misses.float())

    @property
    def radius(self) -> Tensor:
        return self.misses.square().sum(1).mean().sqrt()

    def __call__(self, condition: Tensor) -> Tensor:
        return (_kernel(condition[None], self.conditions, float(self.width)) @ self.weights).float()


def _kernel(queries: Tensor, known: Tensor, width: float) -> Tensor:
    """A constant, a linear trend, and a Gaussian bump for whatever those miss."""
    scale = deviations(known) * known.shape[1] ** 0.5
    left, right = (((x - known.mean(0)) / scale).double() for x in (queries, known))
    return 100 + left @ right.T + (-torch.cdist(left, right).square() / (2 * width**2)).exp()
