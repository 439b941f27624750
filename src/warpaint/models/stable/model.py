"""Stable Diffusion as a model of the pipeline: edit the first frame, then propagate it."""

import logging
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import chain, islice, pairwise

import numpy as np
import torch
from torch import Tensor

from warpaint.bookmarks import Bookmark
from warpaint.errors import WarpaintError
from warpaint.images import Field, Image, to_images, to_tensor
from warpaint.models.protocol import Keyframe, Model, Rendered
from warpaint.models.stable.between import in_between
from warpaint.models.stable.colour import Palette
from warpaint.models.stable.denoise import Context, Fusion, Steps, redraw
from warpaint.models.stable.hints import Hints
from warpaint.models.stable.options import PromptOptions
from warpaint.models.stable.parts import Parts
from warpaint.models.stable.routes import Start, paper_route, stock_route
from warpaint.models.stable.scaling import Size, lift, resize, working_size
from warpaint.models.stable.tuning import Compiler
from warpaint.motion.flow import Flow


def _out_of_memory(error: RuntimeError) -> bool:
    """MPS has no class of its own for it."""
    return isinstance(error, torch.OutOfMemoryError) or "out of memory" in str(error)


@contextmanager
def fitting_in_memory() -> Iterator[None]:
    try:
        yield
    except RuntimeError as error:
        if not _out_of_memory(error):
            raise
        raise WarpaintError(
            "the model does not fit in the GPU's memory: lower --size, or use the CPU"
        ) from error


@dataclass(kw_only=True, eq=False, repr=False)
class StableModel:
    """An inflated checkpoint takes the paper's route; stock weights redraw `builtin`'s frames."""

    options: PromptOptions
    parts: Parts
    base: Callable[[], Parts]  # the stock weights that a trained checkpoint grew from
    builtin: Model
    hints: Hints
    flow: Flow
    steps: int
    seed: int
    compiler: Compiler

    def __post_init__(self) -> None:
        self.unet, self.controlnet = self.parts.net.unet, self.parts.net.controlnet

    def paint(self, frame: Image) -> Image:
        """The prompt's edit of one frame. A trained network needs one, so its base makes it."""
        parts = self.base() if self.parts.net.inflated else self.parts
        source = resize(frame, self._working_size(frame))[None]
        with fitting_in_memory():
            latents = parts.to(self.unet.device).encode(to_tensor(source))
            strength = torch.full_like(latents, self.options.strength)
            start = Start(latents, strength, np.zeros(1, np.float32))
            with self.compiler.running(graphs=False):
                latents = self._draw(parts, source, start, self._generator(), fusion=0)
            painted = to_images(parts.decode(latents))[0]
        if parts is not self.parts:
            parts.to(torch.device("cpu"))
        return lift(painted, frame)

    def propagate(
        self, keyframe: Keyframe, frames: Iterable[Image], bookmark: Bookmark | None = None
    ) -> Iterator[Rendered]:
        """Batch by batch, each anchored on the last frame of the one before, and bookmarked."""
        size, interval = self._working_size(keyframe.source), self.options.interval
        anchor = Keyframe(*(resize(image, size) for image in keyframe))
        palette, generator, trust = Palette(anchor), self._generator(), 1.0
        if bookmark:
            source, painted = bookmark["source"], bookmark["painted"]
            anchor = Keyframe(resize(source, size), painted)
            keyframe, trust = Keyframe(source, lift(painted, source)), float(bookmark["trust"])
            generator.set_state(torch.tensor(bookmark["generator"]))
            self.options = replace(self.options, batch=int(bookmark["batch"]))
        remaining = iter(frames)
        while chunk := [*islice(remaining, interval * (self.options.batch - 1))]:
            keys = [*range(interval - 1, len(chunk) - 1, interval), len(chunk) - 1]
            small = [resize(frame, size) for frame in chunk]
            if (drawn := self._if_they_fit(anchor, small, keys, generator)) is None:
                remaining = chain(chunk, remaining)
                continue
            images, tracked = drawn
            for index, (last, key) in enumerate(pairwise([-1, *keys])):
                painted, confidence = images[index], trust * tracked[index]
                if self.options.calibration:
                    painted = palette.calibrate(painted, small[key])
                before, keyframe = keyframe, Keyframe(chunk[key], lift(painted, chunk[key]))
                skipped = chunk[last + 1 : key]
                for between in in_between(self.builtin, before, keyframe, skipped, size):
                    yield Rendered(between, confidence)
                if key != keys[-1]:
                    yield Rendered(keyframe.painted, confidence)
            anchor, trust = Keyframe(small[-1], painted), float(confidence.mean())
            state = {"trust": np.array(trust), "generator": generator.get_state().numpy()}
            state["batch"] = np.array(self.options.batch)
            bookmark = {"source": keyframe.source, "painted": painted, **state}
            yield Rendered(keyframe.painted, confidence, bookmark)

    def _if_they_fit(
        self, anchor: Keyframe, frames: list[Image], keys: list[int], generator: torch.Generator
    ) -> tuple[Image, Field] | None:
        """The key frames; or, out of memory, nothing, and batches half as large from now on."""
        state = generator.get_state()
        with fitting_in_memory():
            try:
                return self._key_frames(anchor, frames, keys, generator)
            except RuntimeError as error:
                if not _out_of_memory(error) or len(keys) == 1:
                    raise
        generator.set_state(state)
        self.options = replace(self.options, batch=1 + len(keys) // 2)
        logging.getLogger("warpaint").warning(
            "out of GPU memory; going on with --batch %d", self.options.batch
        )
        return None

    def _key_frames(
        self, anchor: Keyframe, frames: list[Image], keys: list[int], generator: torch.Generator
    ) -> tuple[Image, Field]:
        """Draw the `keys` among the frames that follow an anchor, all at the working size."""
        parts, options = self.parts, self.options
        sources = np.stack([anchor.source, *(frames[key] for key in keys)])
        if parts.net.inflated:
            start = paper_route(parts, options, self.flow, anchor.painted, sources)
        else:
            start = stock_route(parts, options, self.builtin, anchor, frames, keys)
        began = time.perf_counter()
        with self.compiler.running(graphs=len(sources) == options.batch):
            latents = self._draw(parts, sources, start, generator, options.fusion)
        images = to_images(parts.decode(latents[1:]) + start.restored)
        self.compiler.record(len(frames), time.perf_counter() - began)
        return images, start.tracked[1:]

    @torch.no_grad()
    def _draw(
        self, parts: Parts, sources: Image, start: Start, generator: torch.Generator, fusion: float
    ) -> Tensor:
        options, net = self.options, parts.net
        prompts = [options.negative_prompt, options.prompt or ""]
        guidance = options.guidance(trained=net.inflated)
        text = parts.embed(prompts if guidance > 1 else prompts[1:])
        hint = net.embed_hint(self.hints(sources)[None].to(text))[0]
        scale = options.control_weight(trained=net.inflated)
        context = Context(net, text, hint, start.conditions, scale, guidance)
        source = None
        if fusion:
            net.choose_fusion_layers(options.fusion_layers)
            text = parts.embed([options.source_prompt])
            seen = Context(net, text, hint, start.source_conditions(), scale)
            source = Fusion(seen, parts.encode(to_tensor(sources)), fusion)
        # Stock weights flicker less if all frames share their noise; trained ones never saw that.
        shape = (start.latents if net.inflated else start.latents[:1]).shape

        def noise() -> Tensor:
            return torch.randn(shape, generator=generator).to(start.latents)

        steps = Steps.plan(parts.scheduler, self.steps, fast=options.fast)
        return redraw(context, start.latents, start.strength, steps, noise, source)

    def _working_size(self, frame: Image) -> Size:
        side = self.options.size or self.parts.native_size
        return working_size(frame, side, self.parts.size_multiple)

    def _generator(self) -> torch.Generator:
        return torch.Generator().manual_seed(self.seed)
