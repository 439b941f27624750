"""The built-in model as the renderer sees it, with its stages run side by side."""

from collections.abc import Iterable, Iterator
from contextlib import ExitStack, closing
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TypeVar

import numpy as np
import torch

from warpaint.bookmarks import Bookmark
from warpaint.composite.layers import Layer
from warpaint.devices import fast_dtype, takes_threads
from warpaint.digests import code_digest, digest
from warpaint.images import Image
from warpaint.models.builtin.painter import Painter
from warpaint.models.builtin.settings import Settings
from warpaint.models.builtin.weights import SHIPPED, load_denoiser
from warpaint.models.fingerprints import weights_digest
from warpaint.models.protocol import Keyframe, Model
from warpaint.streams import ahead, threads_limited, worker

T = TypeVar("T")

STAGES_AT_ONCE = 3


@dataclass(frozen=True)
class BuiltinModel(Settings, Model):
    @classmethod
    def load(cls, device: torch.device, weights: Path = SHIPPED) -> "BuiltinModel":
        denoiser = load_denoiser(weights).to(device, fast_dtype(device))
        return cls(denoiser.to(memory_format=torch.channels_last), device)  # type: ignore[call-overload]

    @cached_property
    def fingerprint(self) -> str:
        settings = self.steps, self.seed, self.stick, self.merge, self.fit_steps
        parts = code_digest(__name__), weights_digest(self.denoiser), self.trackers.fingerprint
        return digest(*parts, settings)

    def edit(self, frame: Image, like: Keyframe | None) -> Image:
        if like is None or np.array_equal(*like):
            return frame
        # Small operations on several threads would only spin, waiting for one another.
        with worker(torch_threads=1) as alone, threads_limited(1):
            return alone.submit(lambda: Painter(self, like, None).afresh(frame)).result()

    def propagate(
        self, keyframe: Keyframe, frames: Iterable[Image], bookmark: Bookmark | None = None
    ) -> Iterator[Layer]:
        if np.array_equal(*keyframe):
            clear = np.zeros(keyframe.source.shape[:2], np.uint8)
            yield from (Layer(frame, opacity=clear, bookmark={}) for frame in frames)
            return
        # With one thread the fit is no slower, and sums in the same order on any number of cores.
        with worker(torch_threads=1) as fitting:
            painter = fitting.submit(Painter, self, keyframe, bookmark).result()
        cores = max(1, torch.get_num_threads() // STAGES_AT_ONCE)
        with threads_limited(cores), ExitStack() as running:

            def stage(items: Iterable[T]) -> Iterator[T]:
                return running.enter_context(closing(ahead(items, torch_threads=cores)))

            on_device = stage if takes_threads(self.device) else iter
            planned = on_device(map(painter.plan, stage(map(painter.track, frames))))
            yield from on_device(map(painter.finish, on_device(map(painter.paint, planned))))
