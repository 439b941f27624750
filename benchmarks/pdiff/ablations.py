"""The paper's ablations on ResNet-18, and independent runs: python -m benchmarks.pdiff.ablations"""

from itertools import chain
from statistics import mean

import torch

from benchmarks.pdiff.bases import SEEDS, percent, record, remembered
from benchmarks.tables import show
from warpaint import pdiff

SAMPLES = 10
TESTED = 4000
VARIANTS = {
    "last two, 10 checkpoints": ("norm:last2", 10),
    "last two, 50": ("norm:last2", 50),
    "last two, 200": ("norm:last2", 200),
    "middle two, 200": ("10.body.1,10.body.4", 200),
    "first two, 200": ("norm:first2", 200),
}
NOISES = {"none": (0, 0), "input": (0.001, 0), "latent": (0, 0.1), "both": (0.001, 0.1)}


def compare(checkpoints, task: pdiff.Task, methods: dict, seed: int) -> dict:
    """Test scores, with the samples' distance to the soup in the originals' radius."""
    vectors = torch.stack([checkpoints.vector(row) for row in range(len(checkpoints))])
    soup, radius = vectors.mean(0), vectors.var(0, correction=0).sum().sqrt()
    rows = torch.linspace(0, len(checkpoints) - 1, SAMPLES).long().tolist()
    groups = {"originals": [checkpoints[row] for row in rows], "soup": [checkpoints.state(soup)]}
    for name, method in methods.items():
        groups[name] = pdiff.fit(checkpoints, method=method, seed=seed).sample(SAMPLES, seed=seed)
    flatten = checkpoints.layout.flatten
    return {
        name: {
            "scores": [task.score(state) for state in states],
            "spread": mean(float((flatten(state) - soup).norm() / radius) for state in states),
        }
        for name, states in groups.items()
    }


def varied(select: str, count: int, seed: int) -> dict:
    recorder, task = record("resnet18", "fashion", select, seed, count, TESTED)
    return compare(recorder, task, {"paper": "paper", "fast": "fast"}, seed)


def noise(seed: int) -> dict:
    recorder, task = record("resnet18", "fashion", "norm:last2", seed, tested=TESTED)
    recipes = {n: pdiff.Paper(input_noise=a, latent_noise=b) for n, (a, b) in NOISES.items()}
    del recipes["both"]  # the default, which is measured already
    default = remembered(varied, "norm:last2", 200, seed)["paper"]
    return compare(recorder, task, recipes, seed) | {"both": default}


def independent(seed: int) -> dict:
    """Three MLP-3s from different starts, with 30 checkpoints of each."""
    runs = [record("mlp", "fashion", "all", 3 * seed + run, 30, TESTED) for run in range(3)]
    checkpoints = pdiff.load_checkpoints(chain(*(recorder for recorder, _ in runs)))
    task = runs[0][1]
    generator = pdiff.fit(checkpoints, seed=seed)
    table = pdiff.audit(generator, checkpoints, task, count=50, baseline_count=5).table
    return {name: table[name] for name in ("originals", "soup", "Gaussian", "generated")}


def main() -> None:
    def accuracy(runs: list[dict], group: str) -> float:
        return percent([score for run in runs for score in run[group]["scores"]])

    groups = ("originals", "soup", "paper", "fast")
    cases = {row: [remembered(varied, *case, s) for s in SEEDS] for row, case in VARIANTS.items()}
    show(["", *groups], [[row, *(accuracy(cases[row], g) for g in groups)] for row in cases])
    runs = [remembered(noise, seed) for seed in SEEDS]
    rows = [[n, accuracy(runs, n), mean(run[n]["spread"] for run in runs)] for n in NOISES]
    show(["noise", "mean", "spread"], rows)
    runs = [remembered(independent, seed) for seed in SEEDS]
    rows = [
        [
            group,
            percent([run[group]["mean"] for run in runs]),
            100 * min(run[group]["worst"] for run in runs),
        ]
        + [mean(run[group][name] for run in runs) for name in ("spread", "nearest")]
        for group in runs[0]
    ]
    show(["independent runs", "mean", "worst", "spread", "nearest"], rows)


if __name__ == "__main__":
    main()
