"""The whole method on the 1,797 handwritten digits that scikit-learn bundles."""

from collections.abc import Iterator
from pathlib import Path

import torch
from torch import Tensor, nn

from warpaint.errors import needs_extra
from warpaint.pdiff.auditing import Audit, audit
from warpaint.pdiff.files import as_folder
from warpaint.pdiff.fitting import fit
from warpaint.pdiff.generator import seeded
from warpaint.pdiff.page import require_libraries
from warpaint.pdiff.sources import Recorder
from warpaint.pdiff.task import Task, cross_entropy
from warpaint.staging import staged

Split = tuple[Tensor, Tensor]

TASK_SCRIPT = '''"""What `warpaint pdiff audit --task` needs: a model, and its data."""

from pathlib import Path

from safetensors.torch import load_file

from warpaint.pdiff.demo import digits, network

model = network()
model.load_state_dict(load_file(Path(__file__).parent / "checkpoints/step-000.safetensors"))
train, test = digits()
'''


def digits() -> tuple[Split, Split]:
    """Training and test halves of the UCI optical digits (Alpaydin and Kaynak, CC BY 4.0)."""
    with needs_extra("pdiff"):
        from sklearn.datasets import load_digits
    pixels, labels = map(torch.tensor, load_digits(return_X_y=True))
    train, test = torch.randperm(len(labels), generator=seeded(0)).chunk(2)
    images = pixels.float() / 16
    return (images[train], labels[train]), (images[test], labels[test])


def network() -> nn.Sequential:
    return nn.Sequential(
        *(nn.Linear(64, 48), nn.BatchNorm1d(48), nn.ReLU()),
        *(nn.Linear(48, 32), nn.BatchNorm1d(32), nn.ReLU()),
        nn.Linear(32, 10),
    )


def descend(
    model: nn.Module, optimiser: torch.optim.Optimizer, data: Split, steps: int, batch: int
) -> Iterator[int]:
    """An ordinary training loop for a classifier, which yields after each step."""
    inputs, labels = data
    for step in range(steps):
        rows = torch.randint(len(labels), (batch,))
        optimiser.zero_grad()
        cross_entropy(model(inputs[rows]), labels[rows]).backward()
        optimiser.step()
        yield step


def demo(
    folder: str | Path,
    *,
    method: str = "fast",
    seed: int = 0,
    overwrite: bool = False,
    progress: bool = False,
) -> Audit:
    """Train a classifier, record it, fit a generator and audit it, keeping all in `folder`."""
    require_libraries()
    train, test = digits()
    with (
        staged(as_folder(folder) / "checkpoints", overwrite=overwrite) as steps,
        staged(Path(folder), overwrite=overwrite) as draft,
        torch.random.fork_rng([]),
    ):
        torch.default_generator.set_state(seeded(seed).get_state())
        model = network()
        optimiser = torch.optim.AdamW(model.parameters(), 0.005)
        for _ in descend(model, optimiser, train, steps=200, batch=16):
            pass
        recorder = Recorder(model, "all")
        for _ in descend(model, optimiser, train, steps=200, batch=16):
            recorder.add()
        generator = fit(recorder, method=method, seed=seed, progress=progress)
        result = audit(generator, recorder, Task(model, train, test), seed=seed, progress=progress)
        result.save(draft)
        generator.save(draft / "generator.safetensors")
        (draft / "task.py").write_text(TASK_SCRIPT, encoding="utf-8")
        steps.mkdir()
        for row in range(len(recorder)):
            recorder.packaging.write(recorder[row], steps / f"step-{row:03}.safetensors")
    return result
