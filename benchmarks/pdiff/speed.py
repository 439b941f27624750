"""Time and memory, in processor seconds: python -m benchmarks.pdiff.speed small|large"""

import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from multiprocessing import get_context
from pathlib import Path

import torch
from safetensors.torch import save_file
from torch import nn

from benchmarks.pdiff.data import load
from benchmarks.pdiff.networks import resnet18
from benchmarks.tables import show
from warpaint import pdiff
from warpaint.pdiff.demo import descend


def timed(work: Callable, *arguments, **options) -> tuple:
    start = time.process_time()
    return work(*arguments, **options), time.process_time() - start


def recorded(hidden: int, select: str) -> pdiff.Recorder:
    model = nn.Sequential(
        nn.Flatten(), nn.Linear(784, hidden), nn.LayerNorm(hidden), nn.ReLU(), nn.Linear(hidden, 10)
    )
    recorder = pdiff.Recorder(model, select)
    for _ in descend(model, torch.optim.AdamW(recorder.parameters()), load("mnist")[0], 200, 16):
        recorder.add()
    return recorder


def small() -> None:
    """The later version's fit is timed over a tenth of its steps, which all cost the same."""
    rows = []
    norms = recorded(1024, "norm")
    for recorder, method in ((recorded(126, "all"), "fast"), (norms, "fast"), (norms, "paper")):
        generator, fitting = timed(pdiff.fit, recorder, method=method)
        _, sampling = timed(lambda g: list(g.sample(100)), generator)
        rows.append([method, generator.layout.size, fitting, sampling])
    later = pdiff.Paper.later()
    brief = replace(later, autoencoder_steps=later.autoencoder_steps // 10, steps=later.steps // 10)
    _, fitting = timed(pdiff.fit, norms, method=brief)
    rows.append(["Paper.later(), 10% of its steps", norms.layout.size, fitting, "not measured"])
    show(["method", "values", "fit", "100 samples"], rows)


def fit_folder(folder: Path) -> list:
    start = time.perf_counter()
    generator, fitting = timed(pdiff.fit, folder)
    clock = time.perf_counter() - start
    samples, sampling = timed(lambda: list(generator.sample(5)))
    # Unlike getrusage's figure, this peak does not include the parent's.
    status = Path("/proc/self/status").read_text()
    peak = int(status.split("VmHWM:")[1].split()[0]) * 1024 / 1e9
    images, labels = load("fashion")[1]
    task = pdiff.Task(resnet18(64), *[(images[:300], labels[:300])] * 2)
    soup = generator.sample(temperature=0)[0]
    scores = [100 * task.score(state) for state in (soup, *samples[:2])]
    return [repr(generator), fitting, clock, sampling / 5, peak, *scores]


def large() -> None:
    """A full-width ResNet-18, fitted from 200 files (9 GB) in a process of its own."""
    torch.manual_seed(0)
    model = resnet18(64)
    optimiser = torch.optim.AdamW(model.parameters(), 3e-4, fused=True)
    with tempfile.TemporaryDirectory() as folder:
        for step in descend(model, optimiser, load("fashion")[0], 240, 8):
            if step >= 40:
                save_file(model.state_dict(), Path(folder) / f"{step}.safetensors")
        with ProcessPoolExecutor(1, get_context("spawn")) as pool:
            row = pool.submit(fit_folder, Path(folder)).result()
    show(["", "fit", "by the clock", "a sample", "peak GB", "soup", "sample", "sample"], [row])


if __name__ == "__main__":
    {"small": small, "large": large}[sys.argv[1]]()
