"""Open whatever a user calls a clip."""

import os
from collections.abc import Callable, Iterator
from itertools import islice
from pathlib import Path
from typing import TypeVar

from warpaint.errors import WarpaintError
from warpaint.images import Image, fitted, resize
from warpaint.media.clip import Clip, Source, check_exists, exact_rate
from warpaint.media.folder import Folder, matching, sequence
from warpaint.media.memory import Frames
from warpaint.media.patterns import input_pattern
from warpaint.media.plate import Plate
from warpaint.media.stills import is_still
from warpaint.media.video import Video

LONGEST_SKIP = 4  # frames that are read in vain, rather than seeking

T = TypeVar("T")


def open_clip(source: object, fps: float = 24) -> Source:
    """A video file; or numbered images or frames in memory, which play at `fps`."""
    if not isinstance(source, str | os.PathLike):
        return Frames(source, exact_rate(fps))
    if pattern := input_pattern(path := Path(source).expanduser()):
        return Folder(path, matching(pattern), exact_rate(fps))
    check_exists(path)
    if path.is_dir():
        return Folder(path, sequence(path), exact_rate(fps))
    return Folder(path, [path], exact_rate(fps)) if is_still(path) else Video(path)


class Reader:
    """Frames in rising order, of which only those that are asked for need be decoded."""

    def __init__(self, clip: Clip) -> None:
        self.clip, self.index = clip, -1 - LONGEST_SKIP

    def plate(self, index: int) -> Plate:
        if (ahead := index - self.index) != 0:
            if not 0 < ahead <= LONGEST_SKIP:
                self.plates, ahead = self.clip.plates(index), 1
            self.index, self.current = index, next(islice(self.plates, ahead - 1, None))
            self.view: Image | None = None
        return self.current

    def frame(self, index: int) -> Image:
        plate = self.plate(index)
        if self.view is None:
            self.view = fitted(plate.view(), (self.clip.height, self.clip.width))
        return self.view


def frame_at(clip: Clip, index: int) -> Image:
    return _at(clip.frames, clip, index)


def plate_at(clip: Clip, index: int) -> Plate:
    return _at(clip.plates, clip, index)


def cover_at(clip: Clip, index: int) -> Image | None:
    """A frame's alpha at the size of its view, if the clip is a cut-out."""
    cover = plate_at(clip, index).cover() if clip.form.transparent else None
    return None if cover is None else resize(cover, (clip.height, clip.width))


def picture_to_paint(clip: Clip, index: int) -> Image:
    """A frame's view, as RGBA if it has alpha."""
    if not clip.form.has_alpha:
        return frame_at(clip, index)
    return fitted(plate_at(clip, index).cut_out(), (clip.height, clip.width))


def _at(read: Callable[[int, int], Iterator[T]], clip: Clip, index: int) -> T:
    for frame in read(index, index + 1) if index >= 0 else ():
        return frame
    extent = clip.numbering.extent(len(clip.times) - 1)
    raise WarpaintError(f"{clip.path}: has no frame {index}, only {extent}")
