"""Part of a clip, or a smaller copy of it, as a clip of its own."""

from collections.abc import Iterator, Sequence
from fractions import Fraction
from functools import cached_property

from warpaint.images import Image, resize
from warpaint.media.clip import SHORTEST_SIDE, Clip


class Excerpt:
    """Frames from `start` up to `stop`, at most `side` pixels long. They keep their names."""

    def __init__(
        self, clip: Clip, start: int = 0, stop: int | None = None, side: int | None = None
    ) -> None:
        self.clip, self.start, self.stop = clip, start, stop
        self.path, self.files, self.numbering = clip.path, clip.files, clip.numbering
        self.check = clip.check
        self.width, self.height = size = clip.width, clip.height
        if side and max(size) > side:
            self.width, self.height = (
                max(SHORTEST_SIDE, 2 * round(length * side / max(size) / 2)) for length in size
            )

    @cached_property
    def times(self) -> Sequence[Fraction]:
        return self.clip.times[self.start : None if self.stop is None else self.stop + 1]

    @property
    def ends_early(self) -> bool:
        return self.times[-1] < self.clip.times[-1] or self.clip.ends_early

    def frames(self, start: int = 0, stop: int | None = None) -> Iterator[Image]:
        stop = len(self.times) - 1 if stop is None else min(stop, len(self.times) - 1)
        return map(self.fit, self.clip.frames(self.start + start, self.start + stop))

    def name(self, index: int) -> str:
        return self.clip.name(self.start + index)

    def fit(self, image: Image) -> Image:
        """A picture of the whole clip's size, at this one's."""
        if image.shape[:2] == (self.height, self.width):
            return image
        return resize(image, (self.height, self.width))
