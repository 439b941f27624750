"""What the built-in model's stages are set to."""

from dataclasses import dataclass

import torch

from warpaint.models.builtin.analogy import FIT_STEPS
from warpaint.models.builtin.filters.denoiser import Denoiser
from warpaint.tracking.trackers import Trackers


@dataclass(frozen=True)
class Settings:
    denoiser: Denoiser
    device: torch.device
    trackers: Trackers = Trackers()
    steps: int = 1
    seed: int = 0
    stick: float | None = None
    merge: float = 0
    fit_steps: int = FIT_STEPS
