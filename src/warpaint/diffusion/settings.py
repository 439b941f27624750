"""A training run's settings, apart from the loop so that a command line needs no torch."""

import math
from dataclasses import dataclass
from typing import Literal

from warpaint.errors import WarpaintError


@dataclass(frozen=True, kw_only=True)
class Settings:
    steps: int
    """Optimiser steps in all, counting those of a run that is resumed."""
    learning_rate: float
    """AdamW's rate, between the warm-up and the cool-down."""
    batches: int = 1
    """Batches in a step, over all processes; rounded up so that each has as many."""
    warmup: int = 0
    """Steps over which the rate rises from zero."""
    cooldown: float = 0.0
    """The final share of the steps, over which the rate falls to zero."""
    betas: tuple[float, float] = (0.9, 0.999)
    """AdamW's two decay rates."""
    weight_decay: float = 0.01
    """AdamW's weight decay."""
    max_gradient: float = 1.0
    """Longer gradients are scaled to this norm."""
    ema: float = 0.0
    """Decay of the moving average of the weights that the run returns; 0 keeps none."""
    precision: Literal["fp32", "bf16", "fp16"] = "fp32"
    """The type that the loss is computed in. Trained weights stay in their own."""
    seed: int = 0
    """Decides every batch and all noise."""
    workers: int = 0
    """Processes that draw batches for each training process."""
    save_every: int = 1000
    """Steps between checkpoints."""
    validate_every: int = 1000
    """Steps between validations."""

    def __post_init__(self) -> None:
        counts = ("steps", "batches", "save_every", "validate_every")
        amounts = ("warmup", "weight_decay", "seed", "workers")
        rules = {
            **{name: (getattr(self, name) >= 1, "at least 1") for name in counts},
            **{name: (0 <= getattr(self, name) < math.inf, "0 or more") for name in amounts},
            "learning_rate": (0 < self.learning_rate < math.inf, "above 0"),
            "max_gradient": (self.max_gradient > 0, "above 0"),
            "cooldown": (0 <= self.cooldown <= 1, "from 0 to 1"),
            "ema": (0 <= self.ema < 1, "from 0 to below 1"),
            "betas": (all(0 <= beta < 1 for beta in self.betas), "from 0 to below 1"),
            "precision": (self.precision in ("fp32", "bf16", "fp16"), "fp32, bf16 or fp16"),
        }
        for name, (kept, rule) in rules.items():
            if not kept:
                raise WarpaintError(f"{name} must be {rule}, not {getattr(self, name)}")

    def rate_at(self, step: int) -> float:
        """The learning rate of a step, counted from 0."""
        rising = (step + 1) / max(self.warmup, 1)
        falling = (self.steps - step) / max(self.cooldown * self.steps, 1)
        return self.learning_rate * min(rising, falling, 1)
