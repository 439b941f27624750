"""From a project's placed inputs to finished frames: paint, through its masks, over the source."""

from collections.abc import Generator, Iterable, Iterator, Sequence
from contextlib import closing
from functools import partial

import cv2

from warpaint.composite.layers import Layer, over
from warpaint.media.read import Reader
from warpaint.project.inputs import Inputs
from warpaint.project.timeline import Span, share_out
from warpaint.render.edits import Edit, Stream, in_step
from warpaint.render.launch import Place
from warpaint.render.masks import Masks
from warpaint.render.outputs import Finished
from warpaint.render.spans import Renderer
from warpaint.render.stack import flattened
from warpaint.render.store import Store
from warpaint.tracking.trackers import Trackers

STORED_BYTES = 1.8  # for a pixel, roughly


class Film:
    """Its `edits` run from the bottom up."""

    is_matte = False

    def __init__(
        self, inputs: Inputs, edits: Sequence[Edit], trackers: Trackers, store: Store, place: Place
    ) -> None:
        self.footage, self.edits, self.place = inputs.footage, edits, place
        self.source = Reader(self.footage.clip)
        self.paint = [edit.renderer(self.footage, store) for edit in edits]
        self.masks = (
            Masks(inputs, trackers, store, self.paint, alone=self.is_matte)
            if inputs.masked
            else None
        )
        self.renderers = [*self.paint, *(self.masks.renderers if self.masks else ())]
        for renderer in self.renderers if place.processes > 1 else ():
            renderer.waits = True  # for the other processes, which hold one lock at a time
        pixels = self.footage.clip.width * self.footage.clip.height
        frames = sum(_length(renderer.spans) for renderer in self.paint)
        if caution := store.caution(STORED_BYTES * pixels * frames):
            inputs.notify(caution)

    @property
    def steps(self) -> int:
        """How many items `frames` yields."""
        shared = _length(span for _, span in self._share())
        return shared + len(self.footage.wanted) + sum(r.detours for r in self.renderers)

    def frames(self) -> Generator[Finished | None, None, None]:
        """Each frame in order, and None for each frame's worth of work in between.

        Of several processes, each renders its share into the store, and only the first goes on.
        """
        for renderer, span in self._share():
            yield from (None for _ in renderer.prepare(span))
        if self.place.rank:
            return
        streams: list[Stream] = [(renderer.frames, renderer.layers()) for renderer in self.paint]
        streams += [self.masks.stream()] if self.masks else []
        indices = iter(self.footage.wanted)
        with closing(in_step(streams, self.footage.wanted)) as steps:
            for layers in steps:
                yield self._finished(next(indices), layers) if layers is not None else None

    def _finished(self, index: int, layers: Sequence[Layer | None]) -> Finished:
        paint = flattened(
            self.edits, layers[: len(self.edits)], index, partial(self.source.frame, index)
        )
        matte = self.masks.matte(layers[-1]) if self.masks and layers[-1] else None
        layer = paint if matte is None else paint.through(matte)
        if layer.opacity is None and self.footage.clip.form.is_view:  # no need to read the source
            return Finished(layer.colour, layer, paint, matte)
        plate, frame = self.source.plate(index), self.source.frame(index)
        return Finished(over(layer, frame), layer, paint, matte, plate, frame)

    def _share(self) -> Iterator[tuple[Renderer, Span]]:
        if self.place.processes > 1:
            work = [(renderer, span) for renderer in self.renderers for span in renderer.spans]
            owners = {id(span): renderer for renderer, span in work}
            for span in share_out([span for _, span in work], self.place.processes)[
                self.place.rank
            ]:
                yield owners[id(span)], span


class Matte(Film):
    """The masks alone, as a film in shades of grey. It has no edits."""

    is_matte = True

    def _finished(self, index: int, layers: Sequence[Layer | None]) -> Finished:
        assert self.masks and layers[0]
        image = cv2.cvtColor(self.masks.matte(layers[0]), cv2.COLOR_GRAY2RGB)
        return Finished(image, Layer(image), Layer(image))


def _length(spans: Iterable[Span]) -> int:
    return sum(len(span.indices) for span in spans)
