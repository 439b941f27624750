"""All that changes in a training run, and the one file that holds it."""

import json
import math
import os
from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save_file
from torch import Tensor, nn
from torch.optim.swa_utils import get_ema_multi_avg_fn

from warpaint.diffusion.settings import Settings
from warpaint.errors import WarpaintError

History = dict[str, list[float]]  # each figure's mean at every step; "skipped" is 1 if not finite

FILE = "checkpoint.safetensors"
FORMAT = "warpaint-training-1"
MAY_CHANGE = {"steps", "workers", "save_every", "validate_every"}


def read_checkpoint(path: Path) -> tuple[dict[str, str], dict[str, Tensor]]:
    """Its notes and its tensors."""
    try:
        with safe_open(path, "pt") as file:
            notes, saved = file.metadata() or {}, {k: file.get_tensor(k) for k in file.keys()}  # noqa: SIM118
    except (OSError, SafetensorError) as error:
        raise WarpaintError(f"{path}: is not a readable checkpoint ({error})") from error
    if notes.get("format") != FORMAT:
        raise WarpaintError(f"{path}: is not a training checkpoint of format {FORMAT}")
    return notes, saved


class State:
    """Trained weights, their moving average, the optimiser and the figures so far."""

    def __init__(self, module: nn.Module, settings: Settings, about: Mapping[str, object]) -> None:
        self.settings = settings
        self.choices = json.dumps({**asdict(settings), **about})
        self.named = {name: p for name, p in module.named_parameters() if p.requires_grad}
        self.weights: list[Tensor] = list(self.named.values())
        # Not an AveragedModel, which would copy Stable Diffusion's 3.4 GB of frozen weights too.
        self.average = [p.detach().clone() for p in self.weights] if settings.ema else []
        self.optimiser = torch.optim.AdamW(
            self.weights, betas=settings.betas, weight_decay=settings.weight_decay, fused=True
        )
        self.optimiser.zero_grad()
        device = self.weights[0].device.type
        self.scaler = torch.amp.GradScaler(device, enabled=settings.precision == "fp16")
        self.history: History = {"loss": []}
        stored = module.state_dict().keys()
        self.buffers = {name: b for name, b in module.named_buffers() if name in stored}
        self.sound = [buffer.clone() for buffer in self.buffers.values()]

    @property
    def step(self) -> int:
        return len(self.history["loss"])

    @torch.no_grad()
    def advance(self, figures: Mapping[str, float]) -> bool:
        """Apply the gradients, unless they or the loss are not finite. True if they were."""
        self.scaler.unscale_(self.optimiser)
        norm = nn.utils.clip_grad_norm_(self.weights, self.settings.max_gradient)
        finite = math.isfinite(norm.item() + figures["loss"])
        if finite:
            self.optimiser.param_groups[0]["lr"] = self.settings.rate_at(self.step)
            self.optimiser.step()
            if self.average:
                # A young average forgets faster, or it would remember the initial weights.
                decay = min(self.settings.ema, (1 + self.step) / (10 + self.step))
                get_ema_multi_avg_fn(decay)(self.average, self.weights, self.step)
        # Running statistics change in the forward pass, so a bad step must be taken back.
        for buffer, sound in zip(self.buffers.values(), self.sound, strict=True):
            sound.copy_(buffer) if finite else buffer.copy_(sound)
        self.scaler.update()
        self.optimiser.zero_grad()
        for name, value in {**figures, "skipped": float(not finite)}.items():
            self.history.setdefault(name, []).append(value)
        return finite

    @torch.no_grad()
    def keep_average(self) -> None:
        """Exchange the weights and their average, one tensor at a time to spare memory."""
        for weight, average in zip(self.weights, self.average, strict=False):
            held = weight.clone()
            weight.copy_(average)
            average.copy_(held)

    @contextmanager
    def averaged(self) -> Iterator[None]:
        self.keep_average()
        try:
            yield
        finally:
            self.keep_average()

    def save(self, folder: Path) -> None:
        """Replace the folder's checkpoint in one move, so that a kill leaves the old or the new."""
        tensors = self._tensors()
        for name, weight in self.named.items():
            for part, value in self.optimiser.state.get(weight, {}).items():
                tensors[f"optimiser/{part}/{name}"] = value
        for name, value in tensors.items():
            if not value.isfinite().all():
                raise WarpaintError(f"training diverged: {name} is not finite at step {self.step}")
        for name, values in self.history.items():
            tensors[f"history/{name}"] = torch.tensor(values, dtype=torch.float64)
        notes = {
            "format": FORMAT,
            "settings": self.choices,
            "scaler": json.dumps(self.scaler.state_dict()),
        }
        # Not `staged`: one fixed name lets the next save reclaim the gigabytes that a kill left.
        draft = folder / f"{FILE}.partial"
        try:
            folder.mkdir(parents=True, exist_ok=True)
            save_file({k: v.detach().contiguous() for k, v in tensors.items()}, draft, notes)
            with draft.open("rb+") as file:
                os.fsync(file.fileno())
            draft.replace(folder / FILE)
        except (OSError, SafetensorError) as error:
            raise WarpaintError(f"{folder}: cannot hold a checkpoint ({error})") from error

    @torch.no_grad()
    def resume(self, folder: Path) -> None:
        """Continue from the folder's checkpoint, if it has one."""
        path = folder / FILE
        if not path.exists():
            return
        notes, saved = read_checkpoint(path)
        self._refuse_changes(path, json.loads(notes["settings"]), len(saved["history/loss"]))
        tensors = self._tensors()
        shapes = {k: v.shape for k, v in saved.items() if k.startswith(("weights/", "average/"))}
        if shapes != {name: tensor.shape for name, tensor in tensors.items()}:
            raise WarpaintError(f"{path}: belongs to another network; choose another output")
        moments: dict[int, dict[str, Tensor]] = defaultdict(dict)
        places = {name: place for place, name in enumerate(self.named)}
        for key, value in saved.items():
            kind, _, name = key.partition("/")
            if kind == "history":
                self.history[name] = value.tolist()
            elif kind == "optimiser":
                part, _, name = name.partition("/")
                # The fused optimiser needs moments laid out in memory like their weights.
                like = value if part == "step" else self.named[name]
                moments[places[name]][part] = torch.empty_like(like).copy_(value)
            else:
                tensors[key].copy_(value)
        self.optimiser.load_state_dict({**self.optimiser.state_dict(), "state": moments})
        self.scaler.load_state_dict(json.loads(notes["scaler"]))
        self.sound = [buffer.clone() for buffer in self.buffers.values()]

    def _tensors(self) -> dict[str, Tensor]:
        return {
            **{f"weights/{name}": value for name, value in (self.named | self.buffers).items()},
            **{f"average/{n}": value for n, value in zip(self.named, self.average, strict=False)},
        }

    def _refuse_changes(self, path: Path, before: Mapping[str, object], step: int) -> None:
        if step > self.settings.steps:
            raise WarpaintError(f"{path}: is already at step {step}, past {self.settings.steps}")
        for name, now in json.loads(self.choices).items():
            if name not in MAY_CHANGE and before.get(name) != now:
                raise WarpaintError(
                    f"{path}: was trained with {name} {before.get(name)}, not {now}; "
                    "repeat that setting, or choose another output"
                )
