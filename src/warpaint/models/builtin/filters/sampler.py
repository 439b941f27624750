"""Denoise one frame after another, each with the one before it pulled along the flow."""

import cv2
import numpy as np
import torch
from torch import Tensor

from warpaint import tome
from warpaint.bookmarks import Stage
from warpaint.diffusion.samplers import ddim
from warpaint.diffusion.schedules import Estimate, estimate
from warpaint.images import Field, planar
from warpaint.models.builtin.filters.denoiser import (
    Conditions,
    Denoised,
    Denoiser,
    Hint,
    Memory,
    Term,
)
from warpaint.models.builtin.filters.evidence import Evidence
from warpaint.tracking.fields import mean, paste
from warpaint.tracking.flow import warp


class Sampler(Stage):
    REMEMBERS = ("change", "noise")

    def __init__(
        self, denoiser: Denoiser, key: Evidence, change: Field, steps: int, seed: int, merge: float
    ) -> None:
        self.denoiser, self.device = denoiser, denoiser.norm.weight.device
        self.change = change
        tokens = denoiser.remember(self._conditions(key, change))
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
        self.grain = self.noise

    def __call__(self, evidence: Evidence) -> tuple[Field, Field]:
        """The frame's change, and the share of the keyframe's strokes that is in it."""
        to_previous = cv2.merge(evidence.to_previous)
        conditions = self._conditions(evidence, warp(self.change, to_previous, cv2.INTER_CUBIC))
        if len(self.signals) > 2:  # the noise sticks to surfaces too, or it would boil
            self.noise = warp(self.noise, to_previous, cv2.INTER_NEAREST)
            paste(self.noise, self.grain, evidence.hints[Hint.REVEALED] > 0)
        results: list[Denoised] = []

        def denoise(noisy: Tensor, step: int) -> Estimate:
            signal = noisy.new_full((1, 1, 1, 1), self.signals[step])
            results[:] = [self.denoiser(conditions, self.memory, noisy, signal)]
            return estimate(results[0].change, noisy, self.signals[step], "sample")

        change = ddim(denoise, self._planar(self.noise), self.signals)
        self.change = cv2.merge(change[0].cpu().numpy())
        gates, tracked = results[0].gates[0], conditions.hints[0, Hint.TRACKED]
        share = (gates[Term.TRACKED_FINE] * tracked + gates[Term.PATCH_FINE]).clamp(0, 1)
        return self.change, mean(share.cpu().numpy(), 3)

    def _conditions(self, evidence: Evidence, carried: Field) -> Conditions:
        tensors = (torch.from_numpy(array)[None].to(self.device) for array in evidence[:3])
        analogy, terms, hints = tensors
        return Conditions(analogy, terms, hints, self._planar(carried))

    def _planar(self, image: Field) -> Tensor:
        return torch.from_numpy(planar(image))[None].to(self.device)
