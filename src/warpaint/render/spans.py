"""Run a model over a timeline, through the store."""

import math
from collections.abc import Callable, Generator, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass
from itertools import islice, pairwise
from pathlib import Path
from tempfile import TemporaryFile

import cv2
import numpy as np
import safetensors.numpy

from warpaint.bookmarks import Bookmark
from warpaint.composite.blend import cross_fade
from warpaint.composite.layers import Layer
from warpaint.digests import digest
from warpaint.errors import WarpaintError
from warpaint.images import Image
from warpaint.media.clip import Clip
from warpaint.media.spool import spool
from warpaint.models.protocol import Keyframe, Model
from warpaint.project.timeline import Span, Stretch
from warpaint.render.reel import Log, Reel, packed, packed_arrays, unpacked
from warpaint.render.store import Store
from warpaint.streams import ahead, check_wanted

# Decoders and models only run one way, so what is wanted in reverse waits on disk in blocks.
REVERSED_FRAMES, REVERSED_BYTES = 256, 1_000_000_000

# None stands for a frame's worth of work that has nothing to show yet.
Layers = Generator[Layer | None, None, None]
KeyframeAt = Callable[[int], Keyframe]
Mix = Callable[[Layer, Layer, float], Layer]


@dataclass(kw_only=True)
class Renderer:
    clip: Clip
    checksums: Sequence[int]  # of the clip's frames
    model: Model
    store: Store
    recipe: str  # a digest of the model
    keyframe: KeyframeAt
    stretches: Sequence[Stretch]
    mix: Mix
    longest_lead: int | None = None
    waits: bool = True  # for another run that has a span open, instead of rendering it as well
    rendered: int = 0
    reused: int = 0

    @property
    def frames(self) -> range:
        return range(self.stretches[0].frames.start, self.stretches[-1].frames.stop)

    @property
    def spans(self) -> list[Span]:
        return [s for stretch in self.stretches for s in stretch.spans(self.longest_lead) if s]

    @property
    def detours(self) -> int:
        """How often `layers` yields None."""
        return sum(span.lead if span.step > 0 else len(span.indices) for span in self.spans)

    def layers(self) -> Layers:
        """Every frame in order. Where a shot has no keyframe, its colour is one black pixel."""
        for stretch in self.stretches:
            if stretch.is_key:
                yield self.model.layer(self.keyframe(stretch.frames.start))
            elif stretch.before is None and stretch.after is None:
                nothing = Layer(np.zeros((1, 1), np.uint8), np.zeros((1, 1), np.float32))
                yield from (nothing for _ in stretch.frames)
            else:
                yield from self._between(stretch)

    def prepare(self, span: Span) -> Layers:
        """Render a span into the store, for `layers` to find."""
        with ExitStack() as stack:
            yield from Take(self, span, stack).forward(shown=False)

    def _between(self, stretch: Stretch) -> Layers:
        forward, backward = stretch.spans(self.longest_lead)
        with ExitStack() as stack:
            if backward:
                later = stack.enter_context(closing(Take(self, backward, stack).reversed()))
                yield from islice(later, len(backward.indices))
            if forward:
                earlier = stack.enter_context(
                    closing(Take(self, forward, stack).forward(shown=True))
                )
                yield from islice(earlier, forward.lead)
            for index in stretch.frames:
                early = next(earlier) if forward and index <= forward.indices[-1] else None
                late = next(later) if backward and index >= backward.indices[-1] else None
                if (dissolve := stretch.dissolve) and index in dissolve:
                    time = (index + 1 - dissolve.start) / (len(dissolve) + 1)
                    yield cross_fade(early, late, time)
                elif forward and backward and early and late:
                    yield self.mix(
                        early, late, (index - forward.key) / (backward.key - forward.key)
                    )
                else:
                    yield early or late


class Take:
    """One pass over a span: what is stored of it, and then the rest, stored while there is room."""

    def __init__(self, renderer: Renderer, span: Span, stack: ExitStack) -> None:
        self.renderer, self.span, self.store = renderer, span, renderer.store
        self.key = renderer.keyframe(span.key)
        # Named without its end, a span serves again when a new keyframe or range moves that.
        path = span.step if span.unbroken and not renderer.model.looks_ahead else span.indices
        name = digest(renderer.recipe, renderer.model.variant(self.key), span.key, *self.key, path)
        sources = [renderer.checksums[index] for index in span.indices]
        known = len(self.store.used)
        self.reel: Reel = stack.enter_context(self.store.reel(name, sources, waits=renderer.waits))
        self.done = min(len(self.reel), len(span.indices))
        self.storing = True
        if len(self.store.used) > known:  # or it is this run's own work
            renderer.reused += self.done

    def forward(self, *, shown: bool) -> Layers:
        """One item for each frame of the span."""
        first = self.span.lead if shown else math.inf
        for position in range(self.done):
            yield self.reel[position] if position >= first else None
        self.storing = self.store.lasting
        with closing(self._rendered(self.done, self.reel.bookmark)) as results:
            for position, result in results:
                if self.storing:
                    self._keep(packed(result), result.bookmark, needed=False)
                # As coarse as it is stored, or a resumed run would blend to other frames.
                confidence = cv2.convertScaleAbs(result.confidence, alpha=255) / np.float32(255)
                yield (
                    Layer(result.colour, confidence, result.opacity) if position >= first else None
                )

    def reversed(self) -> Layers:
        """None for each frame of the span, and then its wanted frames, from the last.

        Past what the store has room for, only bookmarks and one block of frames wait on disk. The
        other blocks are rendered again from their bookmarks.
        """
        yield from [None] * self.done
        with self.store.writing(), ExitStack() as stack:
            block, bookmarks = (
                Log(stack.enter_context(TemporaryFile(dir=self.store.folder))) for _ in range(2)
            )
            starts: list[int] = []
            with closing(self._rendered(self.done, self.reel.bookmark)) as results:
                for position, result in results:
                    if not self._keep(record := packed(result), result.bookmark, needed=True):
                        block.append(record)
                    large = block.ends[-1] > max(REVERSED_BYTES, bookmarks.ends[-1])
                    if large and result.bookmark is not None:
                        bookmarks.append(packed_arrays(result.bookmark))
                        starts.append(position + 1)
                        block.keep(0)
                    yield None
            stop, stored = len(self.span.indices), len(self.reel)
            for number, start in reversed([*enumerate([stored, *starts], -1)]):
                if len(block) < stop - start and stop > self.span.lead:
                    self._refill(block, start, stop, bookmarks[number] if number >= 0 else None)
                for position in range(max(start, self.span.lead), stop)[::-1]:
                    yield unpacked(block[position - start] or b"")
                block.keep(0)
                stop = min(start, stop)
        yield from map(self.reel.__getitem__, range(self.span.lead, stop)[::-1])

    def _refill(self, block: Log, start: int, stop: int, bookmark: bytes | None) -> None:
        begin = (start, safetensors.numpy.load(bookmark)) if bookmark else None
        with closing(self._rendered(*begin or (self.reel.settled, self.reel.bookmark))) as results:
            for position, result in results:
                check_wanted()
                if position >= start:
                    block.append(packed(result))
                if position + 1 == stop:
                    return

    def _keep(self, record: bytes, bookmark: Bookmark | None, *, needed: bool) -> bool:
        self.storing = self.storing and self.store.keep(self.reel, record, bookmark, needed=needed)
        return self.storing

    def _rendered(
        self, start: int, bookmark: Bookmark | None
    ) -> Generator[tuple[int, Layer], None, None]:
        renderer, indices = self.renderer, self.span.indices[start:]
        if not indices:
            return
        frames = ahead(read(renderer.clip, indices, self.span.step, self.store.folder))
        results = ahead(renderer.model.propagate(self.key, frames, bookmark))
        with closing(frames), closing(results):
            for position in range(start, start + len(indices)):
                renderer.rendered += 1
                yield position, _checked(next(results, None), renderer)


def _checked(layer: Layer | None, renderer: Renderer) -> Layer:
    """A model may be the user's own."""
    name, shape = type(renderer.model).__name__, (renderer.clip.height, renderer.clip.width)
    if not isinstance(layer, Layer):
        raise WarpaintError(f"{name}.propagate must yield one Layer for each frame")
    for part in (layer.colour, *([] if layer.opacity is None else [layer.opacity])):
        if getattr(part, "dtype", None) != np.uint8 or part.shape[:2] != shape:
            raise WarpaintError(f"{name}: a layer's colour and opacity must be uint8, of {shape}")
    return layer


def read(
    clip: Clip, indices: Sequence[int], step: int, scratch: Path
) -> Generator[Image, None, None]:
    """The frames at `indices`, which rise or fall as `step` does."""
    most = max(1, min(REVERSED_FRAMES, REVERSED_BYTES // (3 * clip.width * clip.height)))
    gaps = [place for place, (a, b) in enumerate(pairwise(indices), 1) if b - a != step]
    for start, stop in pairwise([0, *gaps, len(indices)]):
        run = range(indices[start], indices[stop - 1] + step, step)
        if step > 0:
            yield from clip.frames(run.start, run.stop)
            continue
        for last in run[::most]:
            with spool(scratch) as block:
                for frame in clip.frames(max(last - most, run.stop) + 1, last + 1):
                    block.append(frame)
                yield from reversed(block)
