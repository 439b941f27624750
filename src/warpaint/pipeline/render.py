"""Run a model over a timeline, through the store."""

from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

import cv2
import numpy as np

from warpaint.images import Image
from warpaint.media.clip import Clip
from warpaint.media.spool import spool
from warpaint.models.protocol import Keyframe, Model, Rendered
from warpaint.pipeline.store import Reel, Store, digest
from warpaint.pipeline.timeline import Span, Stretch
from warpaint.streams import ahead

# Decoders only run forward, so a backward span puts this much on disk at a time.
REVERSED_FRAMES, REVERSED_BYTES = 256, 1_000_000_000

# None stands for a frame's worth of work that has nothing to show yet.
Results = Generator[Rendered | None, None, None]


@dataclass(kw_only=True)
class Renderer:
    clip: Clip
    model: Model
    store: Store
    recipe: str  # a digest of the clip and the model
    keyframe: Callable[[int], Keyframe]
    stretches: Sequence[Stretch]
    mix: Callable[[Rendered, Rendered, float], Rendered]
    longest_lead: int | None = None
    looks_ahead: bool = False  # a frame's result depends on where its span ends
    rendered: int = 0
    reused: int = 0

    @property
    def spans(self) -> list[Span]:
        return [s for stretch in self.stretches for s in stretch.spans(self.longest_lead) if s]

    @property
    def detours(self) -> int:
        """How often `results` yields None."""
        return sum(span.lead if span.step > 0 else len(span.indices) for span in self.spans)

    def results(self) -> Results:
        """Every frame in order. Where a shot has no keyframe, the image is empty."""
        for stretch in self.stretches:
            if stretch.is_key:
                painted = self.keyframe(stretch.frames.start).painted
                yield Rendered(painted, np.ones((1, 1), np.float32))
            elif stretch.before is None and stretch.after is None:
                nothing = Rendered(np.zeros((1, 1), np.uint8), np.zeros((1, 1), np.float32))
                yield from (nothing for _ in stretch.frames)
            else:
                yield from self._between(stretch)

    def prepare(self, span: Span) -> Results:
        """Render a span into the store, for `results` to find."""
        with ExitStack() as stack:
            yield from self._play(span, *self._open(span, stack), shown=False)

    def _between(self, stretch: Stretch) -> Results:
        forward, backward = stretch.spans(self.longest_lead)
        with ExitStack() as stack:
            if backward:
                key, reel = self._open(backward, stack)
                yield from self._play(backward, key, reel, shown=False)
                later = (reel[i] for i in reversed(range(backward.lead, len(backward.indices))))
            if not forward:
                yield from later
                return
            earlier = self._play(forward, *self._open(forward, stack), shown=True)
            for index, early in zip(
                forward.indices, stack.enter_context(closing(earlier)), strict=True
            ):
                if early and backward:
                    time = (index - forward.key) / (backward.key - forward.key)
                    yield self.mix(early, next(later), time)
                else:
                    yield early

    def _open(self, span: Span, stack: ExitStack) -> tuple[Keyframe, Reel]:
        key = self.keyframe(span.key)
        # Named without its end, a span serves again when a new keyframe or range moves that.
        path = span.step if span.unbroken and not self.looks_ahead else span.indices
        name = digest(self.recipe, span.key, key.painted, path)
        return key, stack.enter_context(self.store.reel(name))

    def _play(self, span: Span, key: Keyframe, reel: Reel, *, shown: bool) -> Results:
        """One item for each frame of the span, stored or new."""
        done = min(len(reel), len(span.indices))
        self.reused += done
        for position in range(done):
            yield reel[position] if shown and position >= span.lead else None
        if done == len(span.indices):
            return
        frames = ahead(read(self.clip, span.indices[done:], span.step, self.store.folder))
        results = self.model.propagate(key, frames, reel.bookmark)
        with closing(frames), closing(ahead(results)) as new:
            for position, result in enumerate(new, done):
                if self.store.lasting or not shown:
                    reel.append(result)
                self.rendered += 1
                # As coarse as it is stored, or a resumed run would blend to other frames.
                confidence = cv2.convertScaleAbs(result.confidence, alpha=255) / np.float32(255)
                yield (
                    Rendered(result.image, confidence) if shown and position >= span.lead else None
                )
        reel.save()


def read(clip: Clip, indices: Sequence[int], step: int, scratch: Path) -> Iterator[Image]:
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
