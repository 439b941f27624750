"""Part of a clip, or a smaller copy of it, as a clip of its own."""

from collections.abc import Iterator, Sequence
from fractions import Fraction
from functools import cached_property

from warpaint.images import Image, resize
from warpaint.media.clip import SHORTEST_SIDE, Clip
from warpaint.media.plate import Form, Plate


class Excerpt:
    """Frames from `start` up to `stop`, at most `side` pixels long. They keep their names.

    With a `side` it is for looking at, and its plates are no more than its views.
    """

    def __init__(
        self, clip: Clip, start: int = 0, stop: int | None = None, side: int | None = None
    ) -> None:
        self.clip, self.start, self.stop, self.side = clip, start, stop, side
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

    @property
    def form(self) -> Form:
        return self.clip.form.plain(self.width, self.height) if self.side else self.clip.form

    def frames(self, start: int = 0, stop: int | None = None) -> Iterator[Image]:
        return map(self.fit, self.clip.frames(*self._range(start, stop)))

    def plates(self, start: int = 0, stop: int | None = None) -> Iterator[Plate]:
        if self.side:
            return map(Plate, self.frames(start, stop))
        return self.clip.plates(*self._range(start, stop))

    def name(self, index: int) -> str:
        return self.clip.name(self.start + index)

    def fit(self, image: Image) -> Image:
        """A picture of the whole clip's size, at this one's."""
        if image.shape[:2] == (self.height, self.width):
            return image
        return resize(image, (self.height, self.width))

    def _range(self, start: int, stop: int | None) -> tuple[int, int]:
        count = len(self.times) - 1
        return self.start + start, self.start + (count if stop is None else min(stop, count))
