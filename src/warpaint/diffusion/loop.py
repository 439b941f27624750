"""The one training loop: AdamW on seeded batches, in one process or under `accelerate launch`.

Everything random about a batch follows from the run's seed and the batch's number. So a resumed
run repeats an unbroken one, and two processes compute what one would.
"""

import math
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, replace
from datetime import timedelta
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import torch
from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress
from torch import Tensor, nn
from torch.utils.data import DataLoader, Dataset

from warpaint.devices import pick_device
from warpaint.diffusion.checkpoints import History, State
from warpaint.diffusion.settings import Settings
from warpaint.errors import WarpaintError, needs_extra

if TYPE_CHECKING:
    from accelerate import Accelerator

__all__ = ["History", "Settings", "launched", "train"]

Loss = Callable[[Any], Tensor | Mapping[str, Tensor | float]]

PATIENCE = 50  # non-finite steps in a row; float16's loss scale needs a few dozen at worst
LOG_EVERY = 100
HALVES = {"bf16": torch.bfloat16, "fp16": torch.float16}


def launched(device: str = "auto") -> "Accelerator":
    """Join the processes that `accelerate launch` started, or stand alone if it started none."""
    with needs_extra("train"):
        from accelerate import Accelerator
        from accelerate.state import AcceleratorState, PartialState, is_initialized
        from accelerate.utils import DistributedDataParallelKwargs, InitProcessGroupKwargs

    on_cpu = pick_device(device).type == "cpu"
    # Accelerate would keep the device of this process's first run for every later one.
    earlier = PartialState() if is_initialized() else None
    if earlier and earlier.num_processes == 1 and on_cpu != (earlier.device.type == "cpu"):
        AcceleratorState._reset_state(reset_partial_state=True)
    # The other processes wait while the first renders a validation clip.
    waiting = InitProcessGroupKwargs(backend=None, timeout=timedelta(hours=2))
    unused = DistributedDataParallelKwargs(find_unused_parameters=True)
    return Accelerator(cpu=on_cpu, mixed_precision="no", kwargs_handlers=[waiting, unused])


def train(
    module: nn.Module,
    loss: Loss,
    settings: Settings,
    *,
    draw: Callable[[int], Any] = int,
    checkpoints: Path | None = None,
    about: Mapping[str, object] | None = None,
    validate: Callable[[int], object] | None = None,
    accelerator: "Accelerator | None" = None,
    label: str | None = None,
) -> History:
    """Train the parameters of `module` that require gradients, and return each step's figures.

    `draw(seed)` makes a batch, in a worker process if `settings.workers` asks for any; by default
    the batch is the seed. Arrays in it become tensors. `loss(batch)` moves the batch to the device
    and returns a scalar, or a mapping of "loss" and other figures. Both may use torch's global
    generator, which is seeded for each batch and put back afterwards.

    A run resumes from the folder `checkpoints`, unless its settings or the plain values in `about`
    have changed. `validate(step)` sees the averaged weights, which the module also keeps at the
    end, in eval mode. `label` turns on a progress bar. Without an `accelerator` the module trains
    where it is, and accelerate's global state is left alone.
    """
    objective: nn.Module = _Objective(module, loss)
    rank, processes = 0, 1
    if accelerator:
        objective = accelerator.prepare_model(objective)
        rank, processes = accelerator.process_index, accelerator.num_processes
    turns = math.ceil(settings.batches / processes)
    settings = replace(settings, batches=turns * processes)
    state = State(module, settings, about or {})
    if checkpoints:
        state.resume(checkpoints)
    device = state.weights[0].device
    half = HALVES.get(settings.precision)
    numbers = range(
        state.step * settings.batches + rank, settings.steps * settings.batches, processes
    )
    bar = Progress(
        *Progress.get_default_columns(),
        MofNCompleteColumn(),
        "{task.fields[note]}",
        console=Console(stderr=True),
        disable=label is None or rank > 0,
    )
    task = bar.add_task(label or "", total=settings.steps, completed=state.step, note="")
    failures = 0
    with _private_generators(device), torch.enable_grad(), nullcontext() if bar.disable else bar:
        source = _Batches(draw, settings.seed, numbers)
        batches = iter(DataLoader(source, batch_size=None, num_workers=settings.workers))
        module.train()
        while state.step < settings.steps:
            sums: dict[str, Any] = defaultdict(float)
            # Not accelerate's `accumulate`, since p-diff's short fits run without an accelerator:
            # importing one takes 0.4 s, and its state is global.
            for turn in range(turns):
                seed, batch = next(batches)
                _seed_generators(seed, device)
                early = accelerator and turn < turns - 1
                with accelerator.no_sync(objective) if accelerator and early else nullcontext():
                    with torch.autocast(device.type, half) if half else nullcontext():
                        figures = objective(batch)
                    state.scaler.scale(figures["loss"] / turns).backward()
                for name, value in figures.items():
                    sums[name] += value.detach() if isinstance(value, Tensor) else value
            totals = torch.tensor([float(value) for value in sums.values()], device="cpu")
            if accelerator:
                totals = accelerator.reduce(totals.to(device), "sum")
            means = dict(zip(sums, (totals / settings.batches).tolist(), strict=True))
            failures = 0 if state.advance(means) else failures + 1
            if failures == min(PATIENCE, settings.steps):
                raise WarpaintError(
                    f"training diverged: the loss or its gradient was not finite for {failures} "
                    f"steps up to step {state.step}; lower the learning rate or raise the precision"
                )
            if rank > 0:
                continue
            if not bar.disable:
                recent = state.history["loss"][-50:]
                bar.update(task, advance=1, note=f"loss {sum(recent) / len(recent):.4f}")
                if not bar.console.is_terminal and state.step % LOG_EVERY == 0:
                    bar.console.print(bar.get_renderable())  # a log file shows no live bar
            if checkpoints and not failures and _due(state.step, settings.save_every, settings):
                state.save(checkpoints)
            if validate and _due(state.step, settings.validate_every, settings):
                with state.averaged(), torch.no_grad():
                    module.eval()
                    validate(state.step)
                    module.train()
    state.keep_average()
    module.eval()
    if accelerator:
        accelerator.wait_for_everyone()
        accelerator.free_memory()
    return state.history


class _Objective(nn.Module):
    """Gradients are shared only for what runs inside the wrapped module's `forward`."""

    def __init__(self, module: nn.Module, loss: Loss) -> None:
        super().__init__()
        self.module, self.loss = module, loss

    def forward(self, batch: Any) -> Mapping[str, Tensor | float]:
        figures = self.loss(batch)
        return {"loss": figures} if isinstance(figures, Tensor) else figures


@dataclass
class _Batches(Dataset):
    """One process's batches, each with a second seed for its loss."""

    draw: Callable[[int], Any]
    seed: int
    numbers: range

    def __len__(self) -> int:
        return len(self.numbers)

    def __getitem__(self, index: int) -> tuple[int, Any]:
        sequence = np.random.SeedSequence([self.seed, self.numbers[index]])
        for_loss, for_batch = sequence.generate_state(2).tolist()
        torch.default_generator.manual_seed(for_batch)
        return for_loss, self.draw(for_batch)


def _due(step: int, every: int, settings: Settings) -> bool:
    return step % every == 0 or step == settings.steps


@contextmanager
def _private_generators(device: torch.device) -> Iterator[None]:
    with torch.random.fork_rng([] if device.type == "cpu" else [device], device_type=device.type):
        yield


def _seed_generators(seed: int, device: torch.device) -> None:
    """`torch.manual_seed` would also reseed devices that the run does not use."""
    torch.default_generator.manual_seed(seed)
    if device.type != "cpu":
        torch.get_device_module(device).manual_seed(seed)
