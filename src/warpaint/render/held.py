"""Animation on twos or threes: only some frames are drawn, and each drawing is held."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from itertools import compress

from warpaint.composite.unmix import Palette, unmixed
from warpaint.images import Image
from warpaint.media.clip import Clip
from warpaint.media.excerpt import Excerpt
from warpaint.media.read import Reader
from warpaint.render.spans import Layers, Renderer


class Drawings(Excerpt):
    """The frames of a clip that are `drawn`, counted among themselves."""

    def __init__(self, clip: Clip, drawn: Sequence[int]) -> None:
        super().__init__(clip)
        self.drawn = drawn

    def frames(self, start: int = 0, stop: int | None = None) -> Iterator[Image]:
        if not (own := {*self.drawn[start:stop]}):
            return iter(())
        run = range(min(own), max(own) + 1)
        return compress(self.clip.frames(run.start, run.stop), map(own.__contains__, run))

    def shown_at(self, index: int) -> int:
        return bisect_right(self.drawn, index) - 1

    def within(self, frames: range) -> range:
        return range(*(bisect_left(self.drawn, end) for end in (frames.start, frames.stop)))


@dataclass(kw_only=True)
class Held(Renderer):
    """It renders `Drawings`, and yields each for all the `wanted` frames that show it."""

    clip: Drawings
    wanted: range
    palette: Palette | None

    @property
    def frames(self) -> range:
        first, last = self._showing(super().frames[0]), self._showing(super().frames[-1])
        return range(first.start, last.stop)

    def layers(self) -> Layers:
        drawings, source = iter(super().frames), Reader(self.clip.clip)
        with closing(super().layers()) as layers:
            for layer in layers:
                if not layer:
                    yield None
                    continue
                drawing = next(drawings)
                if layer.opacity is not None:  # or a margin of the source would be held with it
                    layer = unmixed(layer, source.frame(self.clip.drawn[drawing]), self.palette)
                yield from [layer] * len(self._showing(drawing))

    def _showing(self, drawing: int) -> range:
        start, *stop = self.clip.drawn[drawing : drawing + 2]
        return range(max(start, self.wanted.start), min([*stop, self.wanted.stop]))
