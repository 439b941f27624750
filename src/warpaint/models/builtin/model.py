"""The built-in model as the pipeline sees it: its settings, and its stages run side by side."""

from collections.abc import Iterable, Iterator
from contextlib import ExitStack, closing
from dataclasses import dataclass
from itertools import starmap
from pathlib import Path
from typing import TypeVar

import numpy as np
import torch

from warpaint.bookmarks import Bookmark
from warpaint.devices import fast_dtype, takes_threads
from warpaint.images import Image
from warpaint.models.builtin.analogy import FIT_STEPS
from warpaint.models.builtin.denoiser import Denoiser
from warpaint.models.builtin.painter import Painter
from warpaint.models.builtin.weights import SHIPPED, load_denoiser
from warpaint.models.protocol import Keyframe, Rendered
from warpaint.streams import ahead, opencv_limited, worker

T = TypeVar("T")

RESOLUTION = 384
STAGES_AT_ONCE = 3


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
        # With one thread the fit is no slower, and sums in the same order on any number of cores.
        with worker(torch_threads=1) as fitting:
            painter = fitting.submit(Painter, self, keyframe, bookmark).result()
        cores = max(1, torch.get_num_threads() // STAGES_AT_ONCE)
        with opencv_limited(cores), ExitStack() as running:

            def stage(items: Iterable[T]) -> Iterator[T]:
                return running.enter_context(closing(ahead(items, torch_threads=cores)))

            on_device = stage if takes_threads(self.device) else iter
            gathered = on_device(map(painter.gather, stage(map(painter.track, frames))))
            denoised = on_device(starmap(painter.denoise, gathered))
            yield from on_device(starmap(painter.finish, denoised))
