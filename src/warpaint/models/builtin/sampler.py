"""Denoise one frame after another, each with the one before it pulled along the flow."""

import cv2
import numpy as np
import torch
from torch import Tensor

from warpaint import tome
from warpaint.bookmarks import Stage
from warpaint.diffusion.samplers import ddim
from warpaint.diffusion.schedules import Estimate, estimate
from warpaint.images import Field
from warpaint.models.builtin.denoiser import (
    BORROWED_FINE,
    FINE,
    Conditions,
    Denoised,
    Denoiser,
    Memory,
    pull,
)
from warpaint.models.builtin.evidence import Evidence
from warpaint.motion.fields import mean


class Sampler(Stage):
    REMEMBERS = ("change", "noise")

    def __init__(
        self, denoiser: Denoiser, key: Evidence, change: Field, steps: int, seed: int, merge: float
    ) -> None:
        self.denoiser, self.device = denoiser, denoiser.norm.weight.device
        self.change = np.ascontiguousarray(change.transpose(2, 0, 1))
        tokens = denoiser.remember(Conditions(*map(self._tensor, (*key[:3], self.change))))
        self.memory = Memory(tokens.flatten(1, 2))
        if merge:
            merged, sizes = tome.merge_grid(
                self.memory.tokens, (tokens.shape[1], tokens.shape[2]), merge
            )
            self.memory = Memory(merged, sizes.log().to(merged.dtype))
        # After the first step, from pure noise, only fine texture is left to decide.
        deviations = np.geomspace(0.4, 0.06, steps + 1)[1:-1]
        self.signals = [0.0, *((1 + deviations**2) ** -0.5).tolist(), 1.0]
        self.noise = np.random.default_rng(seed).standard_normal(self.change.shape, np.float32)
        self.grain = self._tensor(self.noise)

    def __call__(self, evidence: Evidence) -> tuple[Field, Field]:
        """The frame's change, and the share of the keyframe's strokes that is in it."""
        analogy, amendments, hints, to_previous = map(self._tensor, evidence)
        revealed, tracked = hints[0, 0], hints[0, 1]
        conditions = Conditions(
            analogy, amendments, hints, pull(self._tensor(self.change), to_previous)
        )
        noise = self.grain
        if len(self.signals) > 2:  # the noise sticks to surfaces too, or it would boil
            noise = torch.lerp(
                pull(self._tensor(self.noise), to_previous, "nearest"), noise, revealed
            )
            self.noise = noise[0].cpu().numpy()
        results: list[Denoised] = []

        def denoise(noisy: Tensor, step: int) -> Estimate:
            signal = noisy.new_full((1, 1, 1, 1), self.signals[step])
            results[:] = [self.denoiser(conditions, self.memory, noisy, signal)]
            return estimate(results[0].change, noisy, self.signals[step], "sample")

        self.change = ddim(denoise, noise, self.signals)[0].cpu().numpy()
        gates = results[0].gates[0]
        share = (gates[FINE] * tracked + gates[BORROWED_FINE]).clamp(0, 1)
        return cv2.merge(self.change), mean(share.cpu().numpy(), 3)

    def _tensor(self, array: Field) -> Tensor:
        return torch.from_numpy(array)[None].to(self.device)
