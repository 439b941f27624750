"""Frames that a program holds, as a clip: arrays, tensors or Pillow images."""

import tempfile
import weakref
from array import array
from collections.abc import Iterable, Iterator, Sequence
from copy import copy
from fractions import Fraction
from pathlib import Path
from typing import Any

import cv2
import PIL.Image
from isal.isal_zlib import crc32

from warpaint.errors import WarpaintError
from warpaint.images import Image
from warpaint.media.arrays import CHANNELS, to_levels
from warpaint.media.clip import THUMBNAIL, check_length, check_size, even_times
from warpaint.media.numbering import Numbering
from warpaint.media.plate import Plate, retyped
from warpaint.media.spool import Spool
from warpaint.media.stills import read_plate

NAME = Path("<frames>")


class Frames:
    """What can be indexed is read in place. An iterator is read once, and waits on disk."""

    start = 0

    def __init__(self, frames: Any, fps: Fraction) -> None:
        self.path, self.fps, self.numbering = NAME, fps, Numbering()
        self.files: list[Path] = []
        shape: tuple[int, ...] = getattr(frames, "shape", ())
        if len(shape) == 2 or (len(shape) == 3 and shape[2] in CHANNELS):
            raise WarpaintError(
                f"{NAME}: {tuple(shape)} is the shape of one picture, not of several"
            )
        if not isinstance(frames, Iterable) and not hasattr(frames, "__getitem__"):
            raise WarpaintError(f"a source must be a path or frames, not {type(frames).__name__}")
        indexed = hasattr(frames, "__getitem__") and hasattr(frames, "__len__")
        self.pictures = frames if indexed else _spooled(frames)
        self.count, self.checksums = len(self.pictures), array("I")
        if not self.count:
            raise WarpaintError(f"{NAME}: there are none")
        check_length(NAME, self.count)
        self.form = _plate(_levels(self.pictures[0])).form()
        self.width, self.height = self.form.width, self.form.height
        check_size(NAME, self.width, self.height)

    @property
    def times(self) -> Sequence[Fraction]:
        return even_times(self.count, self.fps)

    @property
    def ends_early(self) -> bool:
        return self.count < len(self.pictures)

    def until(self, limit: int | None) -> "Frames":
        part = copy(self)
        part.count = len(range(len(self.pictures))[:limit])
        return part

    def thumbnails(self) -> Iterator[Image]:
        checksums, form = array("I"), self.form
        for plate in self.plates():
            checksums.append(crc32((frame := plate.view()).data))
            form = form.joined(plate.form())
            yield cv2.resize(frame, THUMBNAIL, interpolation=cv2.INTER_AREA)
        self.checksums, self.form = checksums, form

    def frames(self, start: int = 0, stop: int | None = None) -> Iterator[Image]:
        yield from map(Plate.view, self.plates(start, stop))

    def plates(self, start: int = 0, stop: int | None = None) -> Iterator[Plate]:
        for index in range(self.count)[start:stop]:
            plate = _plate(self._read(index))
            if index < len(self.checksums) and crc32(plate.view().data) != self.checksums[index]:
                raise WarpaintError(f"{NAME}: frame {index} changed while it was in use")
            yield plate

    def name(self, index: int) -> str:
        return f"{index:0{max(4, len(str(len(self.pictures) - 1)))}}"

    def check(self) -> None:
        """It has no sound, and each frame is checked as it is read."""

    def _read(self, index: int) -> Image:
        frame = _levels(self.pictures[index])
        _check_alike(index, frame.shape[:2], (self.height, self.width))
        return frame


def _levels(picture: Any) -> Image:
    if isinstance(picture, str | Path | PIL.Image.Image):
        return read_plate(picture).cut_out()
    return to_levels(picture, guess=False, deep=True)


def _plate(frame: Image) -> Plate:
    """A copy, since it is handed on and must not lead back to the caller's."""
    if frame.ndim == 2:
        return Plate(cv2.cvtColor(frame, cv2.COLOR_GRAY2RGB))
    return Plate(frame[..., :3].copy(), frame[..., 3].copy() if frame.shape[2] == 4 else None)


def _spooled(pictures: Iterable[Any]) -> Spool:
    file = tempfile.TemporaryFile(buffering=0)  # noqa: SIM115  (it lives as long as the clip)
    spool = Spool(file, Path(tempfile.gettempdir()))
    weakref.finalize(spool, file.close)
    for index, frame in enumerate(map(_levels, pictures)):
        check_length(NAME, index + 1)
        _check_alike(index, frame.shape, spool.shape or frame.shape)
        spool.append(retyped(frame, spool.dtype) if index else frame)
    return spool


def _check_alike(index: int, shape: tuple[int, ...], first: tuple[int, ...]) -> None:
    if shape != first:
        raise WarpaintError(f"{NAME}: frame {index} has the shape {shape}, but the first {first}")
