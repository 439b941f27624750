"""A source as the options frame it: its range, its size and its shots."""

from collections.abc import Collection
from functools import cached_property
from pathlib import Path

from warpaint.errors import WarpaintError
from warpaint.media.excerpt import Excerpt
from warpaint.media.read import open_clip
from warpaint.motion.shots import LOOKAHEAD, find_cuts
from warpaint.pipeline.options import Options
from warpaint.pipeline.store import digest
from warpaint.pipeline.timeline import overlap, shots_of

PREVIEW_FRAMES, PREVIEW_SIDE, PREVIEW_LEAD = 48, 480, 24


class Footage:
    """Nothing is decoded before `shots` or `count` is used, nor beyond the range and its keys."""

    def __init__(
        self, path: str | Path, options: Options, keys: Collection[int], masks: Collection[int] = ()
    ) -> None:
        self.options, self.keys, self.start = options, sorted(keys), options.start or 0
        self.stop = None if options.end is None else options.end + 1
        if options.preview and self.stop is None:
            if options.start is None:
                self.start = max(0, min(keys, default=0) - PREVIEW_FRAMES // 2)
            self.stop = self.start + PREVIEW_FRAMES
        self.limit = None if self.stop is None else max([self.stop, *keys, *masks]) + 1 + LOOKAHEAD
        self.longest_lead = PREVIEW_LEAD if options.preview else None
        self.source = open_clip(path, options.fps, self.limit)
        side = PREVIEW_SIDE if options.preview else None
        self.clip = Excerpt(self.source, side=side)  # what is painted, counted as the source is
        self.shown = Excerpt(self.source, self.start, self.stop, side)  # what is written

    @cached_property
    def shots(self) -> list[range]:
        given = self.options.given_cuts
        cuts = find_cuts(self.source.thumbnails()) if given is None else given
        count = len(self.source.times) - 1
        for name, index in (("start", self.start), ("cuts", max(cuts, default=0))):
            if index >= count and not self.source.ends_early:
                raise WarpaintError(
                    f"{self.source.path}: has no frame {index} for {name}, only 0 to {count - 1}"
                )
        return shots_of(count, cuts)

    @property
    def count(self) -> int:
        return self.shots[-1].stop

    @property
    def wanted(self) -> range:
        return range(self.count)[self.start : self.stop]

    @property
    def wanted_shots(self) -> list[range]:
        return [shot for shot in self.shots if overlap(shot, self.wanted)]

    @cached_property
    def recipe(self) -> str:
        files = self.source.files if self.options.resume else ()
        return digest(*files, self.clip.width, self.clip.height)
