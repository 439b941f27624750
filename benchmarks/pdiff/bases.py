"""Base networks and results, made once and kept in $PDIFF_CACHE, and how they are recorded."""

import json
import os
from collections.abc import Callable, Sequence
from pathlib import Path

import torch
from safetensors.torch import load_file, save_file
from torch import nn

from benchmarks.pdiff.data import Split, load
from benchmarks.pdiff.networks import NETWORKS
from warpaint import pdiff
from warpaint.pdiff.demo import descend

CACHE = Path(os.environ.get("PDIFF_CACHE", Path.home() / ".cache/warpaint/pdiff-benchmark"))
SEEDS = (0, 1, 2)
PICKING = 2000  # training images on which the best sample is chosen
STEPS = {"fashion": 1000, "mnist": 400}


def base(network: str, dataset: str, seed: int) -> nn.Sequential:
    torch.manual_seed(seed)
    model = NETWORKS[network]()
    path = CACHE / f"{network}-{dataset}-{seed}.safetensors"
    if not path.exists():
        optimiser = torch.optim.AdamW(model.parameters(), weight_decay=0.05, fused=True)
        schedule = torch.optim.lr_scheduler.OneCycleLR(
            optimiser, 0.01, STEPS[dataset], pct_start=0.15
        )
        for _ in descend(model, optimiser, load(dataset)[0], STEPS[dataset], 128):
            schedule.step()
        CACHE.mkdir(parents=True, exist_ok=True)
        save_file(model.state_dict(), path)
    model.load_state_dict(load_file(path))
    return model.eval()


def record(
    network: str, dataset: str, select: str, seed: int, count: int = 200, tested: int = 10_000
) -> tuple[pdiff.Recorder, pdiff.Task]:
    """Consecutive AdamW steps at the paper's rates, and a task to score their weights on."""
    model, whole = base(network, dataset, seed), select == "all"
    recorder = pdiff.Recorder(model, select)
    model.requires_grad_(False)
    optimiser = torch.optim.AdamW(
        [p.requires_grad_() for p in recorder.parameters()], 0.001 if whole else 0.03
    )
    first = 0 if whole else int(recorder.names[0].split(".")[0])
    head, tail = model[:first], model[first:]

    @torch.no_grad()
    def ahead(split: Split, limit: int) -> Split:
        return torch.cat([head(part) for part in split[0][:limit].split(500)]), split[1][:limit]

    train, test = load(dataset)
    train, test = ahead(train, 50_000 if whole else 15_000), ahead(test, tested)
    torch.manual_seed(seed)
    for _ in descend(tail.train(whole), optimiser, train, count, 64):
        recorder.add()
    return recorder, pdiff.Task(tail, (train[0][:PICKING], train[1][:PICKING]), test)


def remembered(measure: Callable, *arguments):
    """A measurement's result, so that a benchmark can be stopped and resumed."""
    path = CACHE / ("-".join(map(str, (measure.__name__, *arguments))).replace(":", "_") + ".json")
    if not path.exists():
        CACHE.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps(measure(*arguments)))
    return json.loads(path.read_text())


def percent(scores: Sequence[float]) -> float:
    return 100 * sum(scores) / len(scores)
