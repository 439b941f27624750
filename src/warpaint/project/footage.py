"""A source as the options frame it: its range, its size and its shots."""

from collections import deque
from collections.abc import Callable, Collection, Iterator
from itertools import cycle, pairwise

from warpaint.errors import WarpaintError
from warpaint.images import Image
from warpaint.media.excerpt import Excerpt
from warpaint.media.read import open_clip
from warpaint.notices import Notify
from warpaint.project.coordinates import Coordinates
from warpaint.project.options import ProjectOptions
from warpaint.project.timeline import keys_in, overlap, shots_of, unmixed_frames
from warpaint.tracking.shots import LOOKAHEAD, find_transitions, middle

PREVIEW_FRAMES, PREVIEW_SIDE, PREVIEW_LEAD = 48, 480, 24


class Footage:
    """`aim` it at its keyframes, then `read` it. Nothing is decoded beyond those and the range."""

    def __init__(
        self, source: object, options: ProjectOptions, notify: Notify, at: int | None = None
    ) -> None:
        """With `at`, only that frame is wanted, but it is to look as it would in the range."""
        self.options, self.whole = options, open_clip(source, options.fps)

        def index(name: str, number: int | None) -> int | None:
            return number and self.whole.numbering.index(number, name, notify)

        self.first, self.last = index("start", options.start), index("end", options.end)
        if self.last is not None and self.last < (self.first or 0):
            raise WarpaintError(f"end {options.end} comes before start {options.start}")
        self.at, cuts = index("at", at), options.given_cuts
        given = [[index("cuts", number) or 0 for number in cut] for cut in cuts or ()]
        self.dissolves = [range(cut[0], cut[1] + 1) for cut in sorted(given) if len(cut) > 1]
        for before, after in pairwise([range(0), *self.dissolves]):
            if after.start <= before.stop:
                raise WarpaintError(
                    f"cuts: a dissolve needs an unmixed frame before it, in {options.cuts}"
                )
        self.cuts = None
        if cuts is not None:
            self.cuts = [cut[0] for cut in given if len(cut) == 1] + [*map(middle, self.dissolves)]
        self.longest_lead = PREVIEW_LEAD if options.preview else None
        self.limit: int | None = 0
        self.shots: list[range] = []

    def aim(self, keys: Collection[int], others: Collection[int] = ()) -> None:
        """A preview surrounds the first of the `keys`; the `others` only have to be read."""
        self.keys, self.start = sorted(keys), self.first or 0
        self.stop = None if self.last is None else self.last + 1
        if self.at is not None:
            self.start, self.stop = self.at, self.at + 1
        elif self.options.preview and self.stop is None:
            if self.first is None:
                self.start = max(0, min(keys, default=0) - PREVIEW_FRAMES // 2)
            self.stop = self.start + PREVIEW_FRAMES
        margin = 1 + (LOOKAHEAD if self.cuts is None else max(map(len, self.dissolves), default=1))
        limit = None if self.stop is None else max([self.stop, *keys, *others]) + margin
        if self.limit is not None and (limit is None or limit > self.limit):
            self.limit, self.source, self.shots = limit, self.whole.until(limit), []
        side = PREVIEW_SIDE if self.options.preview else None
        self.clip = Excerpt(self.source, side=side)  # what is painted, counted as the source is
        self.shown = Excerpt(self.source, self.start, self.stop, side)  # what is written

    def read(self, watch: Callable[[int, Image], object] | None = None) -> None:
        """Find the shots, if that is still to do. `watch` gets each thumbnail on the way."""

        def thumbnails() -> Iterator[Image]:
            for index, thumbnail in enumerate(self.source.thumbnails()):
                if watch:
                    watch(index, thumbnail)
                yield thumbnail

        if self.shots:
            return
        if (cuts := self.cuts) is None:
            cuts, self.dissolves = find_transitions(thumbnails())
        else:
            deque(thumbnails(), 0)
        count = len(self.source.times) - 1
        named = {"start": self.first or 0, "at": self.at or 0, "cuts": max(cuts, default=0)}
        for name, index in named.items():
            if index >= count and not self.source.ends_early:
                raise WarpaintError(
                    f"{self.source.path}: has no frame {index} for {name}, "
                    f"only {self.source.numbering.extent(count)}"
                )
        self.shots = shots_of(count, cuts)

    @property
    def count(self) -> int:
        return self.shots[-1].stop

    @property
    def wanted(self) -> range:
        return range(self.count)[self.start : self.stop]

    @property
    def wanted_shots(self) -> list[range]:
        return [shot for shot in self.shots if self._wanted_of(shot)]

    def scaled(self, place: Coordinates) -> Coordinates:
        """From the source's pixels to those that are painted."""
        scales = self.clip.width / self.source.width, self.clip.height / self.source.height
        return tuple(x * scale for x, scale in zip(place, cycle(scales)))

    def shot_of(self, index: int) -> range:
        return next(shot for shot in self.shots if index in shot)

    def shots_without(self, keys: Collection[int]) -> list[range]:
        """Among those that are wanted."""
        return [shot for shot in self.wanted_shots if not keys_in(shot, sorted(keys))]

    def opening(self, shot: range) -> int:
        """The first of a shot's frames that the range has, or the nearest that is unmixed."""
        start = self.start if self.at is None else min(self.first or 0, self.at)
        own = unmixed_frames(shot, self.dissolves) or shot
        return min(max(own.start, start), own[-1])

    def name(self, shot: range) -> str:
        first, last = (self.source.numbering.shown(self._wanted_of(shot)[i]) for i in (0, -1))
        return f"shot {self.shots.index(shot) + 1} (frames {first} to {last})"

    def _wanted_of(self, shot: range) -> range:
        """The wanted frames in which a shot shows, be it through a dissolve."""
        parts = [
            shot,
            *(x for x in self.dissolves if x.start <= shot.stop and x.stop >= shot.start),
        ]
        return overlap(range(min(x.start for x in parts), max(x.stop for x in parts)), self.wanted)
