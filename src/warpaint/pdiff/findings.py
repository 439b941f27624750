"""What an audit measured, and what that amounts to in words."""

from dataclasses import dataclass

import torch
from torch import Tensor

ORIGINALS, SOUP, GENERATED = "originals", "soup", "generated"

SOUP_SPREAD = 0.05  # radii; nearer than this, a sample is the soup
COPY_DISTANCE = 0.1  # radii; so is a sample a copy, or within half the checkpoints' spacing


@dataclass(frozen=True)
class Group:
    """Some models, one in each row of each tensor. Distances are in radii."""

    scores: Tensor  # on the test data
    picked: int  # on the training data
    by_example: Tensor  # the models' mean score on each test example
    max_iou: Tensor | None
    spread: Tensor
    nearest: Tensor
    latents: Tensor

    def summary(self) -> dict[str, float | None]:
        return {
            "models": len(self.scores),
            "best": self.scores.max().item(),
            "mean": self.scores.mean().item(),
            "worst": self.scores.min().item(),
            "picked": self.scores[self.picked].item(),
            "max_iou": None if self.max_iou is None else self.max_iou.mean().item(),
            "spread": self.spread.mean().item(),
            "nearest": self.nearest.median().item(),
        }


def error_iou(errors: Tensor, others: Tensor) -> Tensor:
    """The overlap of each model's mistakes with each other's. Two flawless models overlap fully."""
    shared = errors.float() @ others.float().T
    union = errors.sum(1, keepdim=True) + others.sum(1) - shared
    return torch.where(union > 0, shared / union, 1.0)


def collapsed(group: Group, originals: Group) -> int:
    """How many fall below the worst original by both the originals' range and 5% of their mean."""
    scores = originals.scores
    floor = scores.min() - torch.maximum(scores.max() - scores.min(), scores.mean().abs() / 20)
    return int((~(group.scores >= floor)).sum())


def copies(nearest: Tensor, originals: Group) -> bool:
    spacing = originals.nearest.median().nan_to_num(posinf=0)
    return bool(nearest.median() < max(COPY_DISTANCE, spacing.item() / 2))


def verdict(groups: dict[str, Group], untempered: Tensor) -> list[str]:
    """`untempered` is each sample's distance to the nearest checkpoint at temperature 1."""
    generated, originals, soup = groups[GENERATED], groups[ORIGINALS], groups[SOUP]
    lines = []
    if failures := collapsed(generated, originals):
        lines.append(f"{failures} of {len(generated.scores)} samples collapse.")
    if collapsed(soup, originals):
        lines.append("The soup collapses: these checkpoints cannot all be averaged.")
    for group, name in ((originals, "the originals"), (soup, "the soup")):
        lines.append(f"The mean sample is {_comparison(generated, group, name)}.")
    spread, nearest = generated.spread.mean(), generated.nearest.median()
    if copies(generated.nearest, originals):
        lines.append(
            f"The generator copies its checkpoints: the nearest is {nearest:.2f} radii off."
        )
    elif spread < SOUP_SPREAD:
        lines.append(f"The generator repeats a soup: samples lie {spread:.2f} radii from one.")
    else:
        lines.append(
            f"Samples are neither the soup ({spread:.2f} radii away) "
            f"nor copies ({nearest:.2f} radii from the nearest checkpoint)."
        )
        if copies(untempered, originals):
            lines.append("At temperature 1 it copies its checkpoints, so a sample is only a blend.")
    return lines


def _comparison(group: Group, other: Group, name: str) -> str:
    """A gap counts if it is over twice the standard error of the paired test examples."""
    gaps = group.by_example - other.by_example
    gap, margin = gaps.mean(), 2 * gaps.std() / len(gaps) ** 0.5
    word = "better" if gap > margin else "worse" if gap < -margin else "no better"
    return f"{word} than {name} ({gap:+.4f} ± {margin:.4f})"
