"""Weights for unseen tasks: python -m benchmarks.pdiff.tasks

A task is one of the 1,022 ways to split Fashion-MNIST's ten classes into yes and no. Each trains
MLP-3's last two layers from the same start, above its frozen first layer.
"""

from collections.abc import Iterator
from statistics import mean

import torch
from sklearn.linear_model import RidgeCV
from torch import Tensor

from benchmarks.pdiff.bases import SEEDS, base, percent, remembered
from benchmarks.pdiff.data import load
from benchmarks.tables import show
from warpaint import pdiff
from warpaint.pdiff.demo import Split

TASKS = (torch.arange(1, 1023)[:, None] >> torch.arange(10) & 1).float()
STEPS = 300
RATE = 0.01
CHECKS = (0, 5, 10, 20, 30, 50, 75, 100, 150, 200, 250, 300)


def logits(weights: Tensor, features: Tensor) -> Tensor:
    """Every task's network at once. A row of weights holds both layers, each bias last."""
    hidden, output = weights.split([25 * 51, 26], 1)
    inputs = torch.nn.functional.pad(features, (0, 1), value=1).T
    units = (hidden.reshape(-1, 51) @ inputs).relu().view(len(weights), 25, -1)
    return (output[:, None, :25] @ units)[:, 0] + output[:, 25:]


@torch.no_grad()
def accuracy(weights: Tensor, tasks: Tensor, data: Split) -> float:
    parts = zip(data[0].split(200), data[1].split(200), strict=True)
    right = [(logits(weights, x) > 0) == tasks[:, y] for x, y in parts]
    return torch.cat(right, 1).float().mean().item()


def tune(start: Tensor, tasks: Tensor, data: Split) -> Iterator[Tensor]:
    """The weights before each step of Adam, whose rate falls to zero, and after the last."""
    weights = start.clone().requires_grad_()
    optimiser = torch.optim.Adam([weights], RATE, fused=True)
    schedule = torch.optim.lr_scheduler.LinearLR(optimiser, 1, 0, STEPS)
    for _ in range(STEPS):
        yield weights.detach()
        rows = torch.randint(len(data[1]), (64,))
        guesses, answers = logits(weights, data[0][rows]), tasks[:, data[1][rows]]
        optimiser.zero_grad()
        loss = torch.nn.functional.binary_cross_entropy_with_logits(guesses, answers)
        (loss * len(tasks)).backward()
        optimiser.step()
        schedule.step()
    yield weights.detach()


def unseen(seed: int) -> dict:
    model = base("mlp", "fashion", seed).requires_grad_(False)
    train, test = ((model[:3](images), labels) for images, labels in load("fashion"))
    layer = torch.cat([model[3].weight, model[3].bias[:, None]], 1)
    start = torch.cat([layer.flatten(), torch.zeros(26)])
    torch.manual_seed(seed)
    held, known = TASKS[torch.randperm(len(TASKS))].split([102, 920])
    *_, weights = tune(start.expand(len(known), -1), known, train)

    def as_state(row: Tensor) -> dict[str, Tensor]:
        return {"hidden": row[:-26].view(25, 51), "output": row[-26:]}

    def generated(temperature: float | None) -> Tensor:
        states = (
            generator.sample(condition=task, temperature=temperature, seed=number)[0]
            for number, task in enumerate(held)
        )
        return torch.stack([torch.cat([s["hidden"].flatten(), s["output"]]) for s in states])

    def curve(weights: Tensor) -> list[float]:
        steps = enumerate(tune(weights, held, train))
        return [accuracy(now, held, test) for step, now in steps if step in CHECKS]

    generator = pdiff.fit(map(as_state, weights), conditions=known, seed=seed)
    ridge = RidgeCV(alphas=(0.01, 0.1, 1, 10, 100)).fit(known.numpy(), weights.numpy())
    guesses = {
        "nearest task": weights[torch.cdist(held, known).argmin(1)],
        "ridge regression": torch.tensor(ridge.predict(held.numpy())).float(),
        "temperature 0": generated(0),
        "generated": generated(None),
    }
    direct = curve(start.expand(len(held), -1))
    scores = {name: accuracy(guess, held, test) for name, guess in guesses.items()}
    return {
        "scores": {"direct training": direct[-1], **scores},
        "curves": {"common start": direct, "generated": curve(guesses["generated"])},
    }


def main() -> None:
    runs = [remembered(unseen, seed) for seed in SEEDS]
    scores = {name: [run["scores"][name] for run in runs] for name in runs[0]["scores"]}
    rows = [[name, percent(each), *(100 * s for s in each)] for name, each in scores.items()]
    show(["", "mean", *(f"seed {seed}" for seed in SEEDS)], rows)
    rows = [
        [name, *(100 * mean(at) for at in zip(*(run["curves"][name] for run in runs), strict=True))]
        for name in runs[0]["curves"]
    ]
    show(["steps", *map(str, CHECKS)], rows)


if __name__ == "__main__":
    main()
