"""The built-in model on a span: track, gather evidence, denoise, enlarge."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import starmap
from pathlib import Path

import cv2
import numpy as np
import torch

from warpaint.bookmarks import Bookmark
from warpaint.devices import fast_dtype
from warpaint.images import Image, to_field
from warpaint.models.builtin.analogy import FIT_STEPS, Analogy
from warpaint.models.builtin.denoiser import (
    Denoiser,
)
from warpaint.models.builtin.detail import Enlarger
from warpaint.models.builtin.evidence import Witness
from warpaint.models.builtin.sampler import Sampler
from warpaint.models.builtin.weights import SHIPPED, load_denoiser
from warpaint.models.protocol import Keyframe, Rendered
from warpaint.motion.fields import mean, resize
from warpaint.motion.light import exposure, in_light_of
from warpaint.motion.tracker import Track, Tracker, standing_still
from warpaint.streams import ahead

RESOLUTION = 384


@dataclass(frozen=True)
class BuiltinModel:
    denoiser: Denoiser
    device: torch.device
    steps: int = 1
    seed: int = 0
    resolution: int = RESOLUTION  # it works on at most this many pixels squared
    stick: float | None = None
    merge: float = 0
    fit_steps: int = FIT_STEPS

    @classmethod
    def load(cls, device: torch.device, weights: Path = SHIPPED) -> "BuiltinModel":
        denoiser = load_denoiser(weights).to(device, fast_dtype(device))
        return cls(denoiser.to(memory_format=torch.channels_last), device)  # type: ignore[call-overload]

    def propagate(
        self, keyframe: Keyframe, frames: Iterable[Image], bookmark: Bookmark | None = None
    ) -> Iterator[Rendered]:
        if np.array_equal(*keyframe):
            yield from (Rendered(frame, np.ones((1, 1), np.float32), {}) for frame in frames)
            return
        shape = _working_shape(keyframe.source, self.resolution)
        source, painted = (resize(image, shape) for image in keyframe)
        witness = Witness(source, painted, self.fit_steps, self.seed, self.device)
        tracker = Tracker(source, witness.marks)
        key = witness(source, standing_still(source)).evidence
        sampler = Sampler(self.denoiser, key, witness.change, self.steps, self.seed, self.merge)
        stages = [witness, witness.borrower, sampler, *filter(None, [witness.extent])]
        if bookmark:
            for stage in (tracker, *stages):
                stage.resume(bookmark)
        enlarger = None
        if shape != keyframe.source.shape[:2]:
            fit = partial(Analogy, steps=self.fit_steps, seed=self.seed, device=self.device)
            enlarger = Enlarger(*keyframe, witness.key_analogy, fit if self.fit_steps else None)

        def follow(frame: Image) -> tuple[Image, Image, Track, Bookmark]:
            small = resize(frame, shape)
            return frame, small, tracker(small), tracker.bookmark()

        def denoise(frame: Image, small: Image, track: Track, tracking: Bookmark) -> tuple:
            shown = small if self.stick is None else track.lit
            testimony = witness(shown, track)
            change, share = sampler(testimony.evidence)
            if witness.decals:
                change = witness.decals.draw(
                    change, to_field(shown), track, exposure(shown, track.lit)
                )
                share = np.maximum(share, track.held)
            if self.stick is not None:
                painted = in_light_of(small, shown, shown + 127.5 * change, 1 - self.stick)
                change = (painted - small) / 127.5
            state = {name: value for stage in stages for name, value in stage.bookmark().items()}
            return frame, track, testimony, change, share, {**tracking, **state}

        denoised = ahead(starmap(denoise, ahead(map(follow, frames))))
        for frame, track, testimony, change, share, state in denoised:
            if enlarger:
                analogy = cv2.merge(testimony.evidence.analogy)
                change = enlarger(frame, change, analogy, testimony.to_lender, share)
            if testimony.alpha is not None:
                change *= resize(cv2.merge([testimony.alpha] * 3), frame.shape)
            image = cv2.addWeighted(frame, 1, change, 127.5, 0, dtype=cv2.CV_8U)
            yield Rendered(
                image, mean(track.tracked / (1 + np.square(track.mismatch / 16)), 5), state
            )


def _working_shape(image: Image, resolution: int) -> tuple[int, int]:
    height, width = image.shape[:2]
    scale = resolution / (height * width) ** 0.5
    # Shrinking by a little would cost more than it saves.
    return (
        (height, width)
        if scale > 0.85
        else (max(round(height * scale), 8), max(round(width * scale), 8))
    )
