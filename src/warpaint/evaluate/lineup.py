"""A case's videos, checked against each other and read in step at one size."""

import math
from collections.abc import Iterator
from typing import Literal

from warpaint.errors import WarpaintError
from warpaint.evaluate.manifest import SOURCE, Case
from warpaint.images import Image, resize
from warpaint.media.clip import SHORTEST_SIDE, Clip
from warpaint.media.read import open_clip
from warpaint.media.stills import SHAPE_TOLERANCE
from warpaint.tracking.shots import find_cuts

Fit = Literal["stretch", "crop"]


class Lineup:
    """Making one finds whatever is wrong with the files, so that slow work need not."""

    def __init__(self, case: Case, size: int, frames: int | None, fit: Fit | None) -> None:
        self.case, self.fit = case, fit
        self.source = open_clip(case.source).until(frames)
        paths = [*case.results.values(), *filter(None, [case.truth])]
        self.clips: list[Clip] = [self.source, *(open_clip(path).until(frames) for path in paths)]
        covered = [self._covered(clip) for clip in self.clips]
        self.shared = min(down for down, _ in covered), min(across for _, across in covered)
        sides = self.shared[0] * self.source.height, self.shared[1] * self.source.width
        scale = min(1, size / max(sides))
        self.shape = tuple(max(SHORTEST_SIDE, round(side * scale)) for side in sides)
        self.cuts = find_cuts(self.source.thumbnails())
        self.count = len(self.source.times) - 1
        for clip in self.clips:
            if (count := len(clip.times) - 1) != self.count:
                raise WarpaintError(
                    f"{clip.path}: has {count} frames, against {self.count} of {case.source}; "
                    f"if they start together, pass --frames {min(count, self.count)}"
                )
        if self.count < 2:
            raise WarpaintError(f"{case.source}: has one frame, and scoring needs two")

    def __iter__(self) -> Iterator[tuple[dict[str, Image], Image | None]]:
        """Each moment's frames by name, the source's first, and its true frame if there is one."""
        names = [SOURCE, *self.case.results]
        for images in zip(*map(self._frames, self.clips), strict=True):
            yield dict(zip(names, images, strict=False)), images[-1] if self.case.truth else None

    def _covered(self, clip: Clip) -> tuple[float, float]:
        """The shares of the source's height and width that a video shows."""
        wider = clip.width * self.source.height / (clip.height * self.source.width)
        if self.fit is None and abs(math.log(wider)) > SHAPE_TOLERANCE:
            raise WarpaintError(
                f"{clip.path}: its shape ({clip.width}x{clip.height}) is not the source's "
                f"({self.source.width}x{self.source.height}); say what its tool did, with "
                "--fit stretch or --fit crop"
            )
        return (min(1, 1 / wider), min(1, wider)) if self.fit == "crop" else (1, 1)

    def _frames(self, clip: Clip) -> Iterator[Image]:
        sides = zip((clip.height, clip.width), self.shared, self._covered(clip), strict=True)
        top, left = (round(side * (1 - shared / own) / 2) for side, shared, own in sides)
        for frame in clip.frames():
            yield resize(frame[top : clip.height - top, left : clip.width - left], self.shape)
