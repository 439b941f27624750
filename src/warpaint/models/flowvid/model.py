"""Stable Diffusion as a model: edit the first frame, then propagate it."""

import logging
import time
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import closing
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import chain, islice, pairwise
from threading import Event

import cv2
import numpy as np
import torch
from torch import Tensor

from warpaint.bookmarks import Bookmark
from warpaint.composite.enlarge import lift
from warpaint.composite.layers import Layer
from warpaint.digests import code_digest, digest
from warpaint.images import Field, Image, resize
from warpaint.models.fingerprints import weights_digest
from warpaint.models.flowvid.between import Gap, fill
from warpaint.models.flowvid.colour import Palette
from warpaint.models.flowvid.memory import fitting_in_memory, out_of_memory
from warpaint.models.flowvid.network.parts import Parts, working_shape
from warpaint.models.flowvid.network.tuning import Compiler
from warpaint.models.flowvid.options import PromptOptions
from warpaint.models.flowvid.overlap import Queue, meanwhile, side_by_side
from warpaint.models.flowvid.sampling.denoise import Context, Fusion, Steps, redraw
from warpaint.models.flowvid.sampling.hints import Hints
from warpaint.models.flowvid.sampling.routes import Start, followed, guess, paper_route, stock_route
from warpaint.models.protocol import Keyframe, Model
from warpaint.tensors import to_images, to_tensor
from warpaint.tracking.flow import Flow


@dataclass(kw_only=True, eq=False, repr=False)
class StableModel(Model):
    """An inflated checkpoint takes the paper's route; stock weights redraw `builtin`'s frames."""

    prompted = looks_ahead = True
    options: PromptOptions
    parts: Parts
    base: Callable[[], Parts]  # the stock weights that a trained checkpoint grew from
    builtin: Model
    carrier: Model  # of paint, from the key frames to those between
    hints: Hints
    flow: Flow
    steps: int
    seed: int
    merge: float
    compiler: Compiler

    def __post_init__(self) -> None:
        self.unet, self.controlnet = self.parts.net.unet, self.parts.net.controlnet
        self.queue = Queue(self.unet.device)

    @cached_property
    def fingerprint(self) -> str:
        depth = getattr(self.hints, "estimator", torch.nn.Identity())
        settings = self.options, self.steps, self.seed, self.merge, self.builtin.fingerprint
        return digest(code_digest(__name__), self.parts.digest(), weights_digest(depth), *settings)

    @cached_property
    def edit_fingerprint(self) -> str:
        return digest(self.fingerprint, self.parts.net.inflated and self.base().digest())

    @property
    def drawn_share(self) -> float:  # type: ignore[override]
        return 1 / self.options.interval

    def edit(self, frame: Image, like: Keyframe | None = None) -> Image:
        return self.draw(frame, frame, 1, self.seed)

    def draw(self, source: Image, start: Image, share: float, seed: int) -> Image:
        """As an `Editor`. A trained network needs a keyframe, so its base makes that."""
        parts = self.base() if self.parts.net.inflated else self.parts
        exactly = replace(self.options, route="auto", fusion=0, reuse=1, guided=1)
        small, generator = self._working(source)[None], torch.Generator().manual_seed(seed)
        with fitting_in_memory(), self.queue.used():
            latents = parts.to(self.unet.device).encode(to_tensor(self._working(start)[None]))
            strength = torch.full_like(latents, share * self.options.redrawn)
            begin = Start(latents, strength, np.zeros(1, np.float32))
            with self.compiler.running(graphs=False):
                latents = self._draw(parts, small, begin, generator, exactly)
            painted = to_images(parts.decode(latents))[0]
        if parts is not self.parts:
            parts.to(torch.device("cpu"))
        return lift(painted, source)

    def propagate(
        self, keyframe: Keyframe, frames: Iterable[Image], bookmark: Bookmark | None = None
    ) -> Iterator[Layer]:
        """While one batch of key frames is drawn, the gaps of the one before are filled."""
        unwanted, device = Event(), self.unet.device
        batches = meanwhile(self._batches(keyframe, frames, bookmark, unwanted), device)
        try:
            for gaps in batches:
                filled = side_by_side(partial(fill, self.carrier), gaps, device)
                with fitting_in_memory(), closing(filled):
                    yield from chain.from_iterable(filled)
        finally:
            unwanted.set()
            batches.close()

    def _batches(
        self, key: Keyframe, frames: Iterable[Image], bookmark: Bookmark | None, unwanted: Event
    ) -> Generator[list[Gap], None, None]:
        """Each is anchored on the last frame of the one before, and bookmarked."""
        interval = self.options.interval
        anchor = Keyframe(*map(self._working, key))
        palette, generator, trust = Palette(anchor), torch.Generator().manual_seed(self.seed), 1.0
        if bookmark:
            key, trust = Keyframe(bookmark["source"], bookmark["painted"]), float(bookmark["trust"])
            anchor = Keyframe(self._working(key.source), key.painted)
            generator.set_state(torch.tensor(bookmark["generator"]))
            self.options = replace(self.options, batch=int(bookmark["batch"]))
        remaining = iter(frames)
        while chunk := [*islice(remaining, interval * (self.options.batch - 1))]:
            keys = [*range(interval - 1, len(chunk) - 1, interval), len(chunk) - 1]
            small = {index: self._working(chunk[index]) for index in followed(keys)}
            draw = partial(self._key_frames, anchor, small, keys, generator, unwanted)
            if (drawn := self._if_they_fit(draw, len(keys), generator)) is None:
                remaining = chain(chunk, remaining)
                continue
            gaps = []
            for (last, index), painted, tracked in zip(pairwise([-1, *keys]), *drawn, strict=True):
                if self.options.calibration:
                    painted = palette.calibrate(painted, small[index])
                before, key = key, Keyframe(chunk[index], painted)
                gaps.append(Gap(before, chunk[last + 1 : index], key, trust * tracked))
            anchor = Keyframe(small[keys[-1]], key.painted)
            trust = float(gaps[-1].confidence.mean())
            state = {"trust": np.array(trust), "generator": generator.get_state().numpy()}
            state["batch"] = np.array(self.options.batch)
            yield [*gaps[:-1], gaps[-1]._replace(bookmark=key._asdict() | state)]

    def _if_they_fit(
        self, draw: Callable[[], tuple[Image, Field]], count: int, generator: torch.Generator
    ) -> tuple[Image, Field] | None:
        """The key frames; or, out of memory, nothing, and batches half as large from now on."""
        state = generator.get_state()
        with fitting_in_memory():
            try:
                return draw()
            except RuntimeError as error:
                if not out_of_memory(error) or count == 1:
                    raise
        generator.set_state(state)
        self.options = replace(self.options, batch=1 + count // 2)
        logging.getLogger("warpaint").warning(
            "out of GPU memory; going on with --batch %d", self.options.batch
        )
        return None

    def _key_frames(
        self,
        anchor: Keyframe,
        frames: dict[int, Image],
        keys: list[int],
        generator: torch.Generator,
        unwanted: Event,
    ) -> tuple[Image, Field]:
        """Draw the `keys` among the frames that follow an anchor, all at the working size."""
        parts, options = self.parts, self.options
        sources = np.stack([anchor.source, *(frames[key] for key in keys)])
        guesses = None if parts.net.inflated else guess(self.builtin, anchor, frames, keys)
        with self.queue.used():
            if guesses:
                start = stock_route(parts, options, guesses)
            else:
                start = paper_route(
                    parts, options, self.flow, anchor.painted, sources, self.carrier
                )
            began = time.perf_counter()
            with self.compiler.running(graphs=len(sources) == options.batch):
                latents = self._draw(parts, sources, start, generator, options, unwanted)
            images = to_images(start.restore(parts.decode(latents[1:])))
        self.compiler.record(keys[-1] + 1, time.perf_counter() - began)
        return images, start.tracked[1:]

    @torch.no_grad()
    def _draw(
        self,
        parts: Parts,
        sources: Image,
        start: Start,
        generator: torch.Generator,
        options: PromptOptions,
        unwanted: Event | None = None,
    ) -> Tensor:
        net = parts.net
        prompts = [options.negative_prompt, options.prompt or ""]
        guidance = options.guidance(trained=net.inflated)
        text = parts.embed(prompts if guidance > 1 else prompts[1:], options.clip_skip)
        hint = net.embed_hint(self.hints(sources)[None].to(text))[0]
        scale = options.control_weight(trained=net.inflated)
        context = Context(net, text, hint, start.conditions, scale, guidance, unwanted)
        source = None
        if options.fusion:
            net.choose_fusion_layers(options.fusion_layers)
            text = parts.embed([options.source_prompt], options.clip_skip)
            seen = Context(net, text, hint, start.source_conditions(), scale, 1.0, unwanted)
            source = Fusion(seen, parts.encode(to_tensor(sources)), options.fusion)
        # Stock weights flicker less if all frames share their noise; trained ones never saw that.
        shape = (start.latents if net.inflated else start.latents[:1]).shape

        def noise() -> Tensor:
            return torch.randn(shape, generator=generator).to(start.latents)

        steps = Steps.plan(parts.scheduler, self.steps, fast=options.fast)
        reuse = options.reused_for(self.steps, trained=net.inflated)
        given = context, start.latents, start.strength, steps, noise, source
        return redraw(*given, reuse=reuse, guided=options.guided)

    def _working(self, frame: Image) -> Image:
        side = self.options.size or self.parts.native_size
        shape = working_shape(frame.shape, side, self.parts.size_multiple)
        return resize(frame, shape, cv2.INTER_CUBIC)
