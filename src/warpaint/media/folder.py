"""Numbered images as a clip."""

import os
import re
from array import array
from collections import defaultdict
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from copy import copy
from fractions import Fraction
from itertools import pairwise
from pathlib import Path

import cv2
from isal.isal_zlib import crc32

from warpaint.errors import WarpaintError
from warpaint.images import Image
from warpaint.media.clip import THUMBNAIL, check_length, check_size, even_times
from warpaint.media.numbering import Numbering, numbers
from warpaint.media.patterns import Pattern
from warpaint.media.plate import Form, Plate
from warpaint.media.stills import SUFFIXES, read_plate, still_form
from warpaint.media.unchanged import Unchanged

MOST_READERS = 8  # threads, each with a whole frame in memory
READERS_BYTES = 600_000_000  # which their frames may take together
READ_AHEAD = 64  # thumbnails


def pattern(stem: str) -> str:
    """What the names in one sequence have in common."""
    return re.sub(r"\d+", "#", stem.casefold())


def images_in(folder: Path) -> list[Path]:
    files = (file for file in folder.iterdir() if file.suffix.lower() in SUFFIXES)
    return sorted(file for file in files if not file.name.startswith("."))


def sequence(folder: Path) -> list[Path]:
    """The numbered images in order, without hidden files or a painting saved among them."""
    groups = defaultdict(list)
    for file in images_in(folder):
        if numbers(file):
            groups[pattern(file.stem)].append(file)
    if not groups:
        raise WarpaintError(f"{folder}: no images in the folder with numbered names, like 001.png")
    files, *others = sorted(groups.values(), key=len, reverse=True)
    if others and (len(others[0]) > 1 or len(files) == 1):
        raise WarpaintError(
            f"{folder}: holds several sequences, such as {files[0].name} and {others[0][0].name}"
            "; name one with #### for its numbers"
        )
    return _in_order(folder, files)


def matching(pattern: Pattern) -> list[Path]:
    if not (files := pattern.files()):
        raise WarpaintError(f"{pattern.path}: no file has such a name")
    return _in_order(pattern.path.parent, files)


def _in_order(folder: Path, files: list[Path]) -> list[Path]:
    files.sort(key=numbers)
    for first, second in pairwise(files):
        if numbers(first) == numbers(second):
            raise WarpaintError(f"{folder}: {first.name} and {second.name} are the same frame")
    return files


class Folder:
    start = 0

    def __init__(self, path: Path, files: list[Path], fps: Fraction) -> None:
        self.path, self.fps, self.files = path, fps, files
        check_length(path, len(self.files))
        self.numbering, self.unchanged = Numbering(self.files), Unchanged(self.files)
        self.count, self.checked, self.checksums = len(self.files), 0, array("I")
        self.form = still_form(self.files[0])
        self.width, self.height = self.form.width, self.form.height
        check_size(self.files[0], self.width, self.height)

    @property
    def times(self) -> Sequence[Fraction]:
        for file in self.files[self.checked : self.count]:
            form = still_form(file)
            self._check(file, form.width, form.height)
            self.checked += 1
        return even_times(self.count, self.fps)

    @property
    def ends_early(self) -> bool:
        return self.count < len(self.files)

    def until(self, limit: int | None) -> "Folder":
        part = copy(self)
        part.count = len(self.files[:limit])
        return part

    def thumbnails(self) -> Iterator[Image]:
        def summary(index: int) -> tuple[Image, int, Form]:
            image = (plate := self._read(index)).view()
            thumbnail = cv2.resize(image, THUMBNAIL, interpolation=cv2.INTER_AREA)
            return thumbnail, crc32(image.data), plate.form()

        checksums, form = array("I"), self.form
        fitting = READERS_BYTES // (self.width * self.height * max(form.bits, 8))
        count = max(1, min(os.cpu_count() or 1, MOST_READERS, fitting))
        for start in range(0, self.count, READ_AHEAD):
            # No thread outlives its batch, so a caller may drop this stream at any point.
            with ThreadPoolExecutor(count) as readers:
                batch = [*readers.map(summary, range(self.count)[start : start + READ_AHEAD])]
            for index, (thumbnail, checksum, own) in enumerate(batch, start):
                checksums.append(checksum)
                if own.bits >= 2 * form.bits:  # so that one 8-bit slate does not flatten the rest
                    form = still_form(self.files[index]).joined(form)
                form = form.joined(own)
                yield thumbnail
        self.checked, self.checksums, self.form = self.count, checksums, form

    def frames(self, start: int = 0, stop: int | None = None) -> Iterator[Image]:
        yield from map(Plate.view, self.plates(start, stop))

    def plates(self, start: int = 0, stop: int | None = None) -> Iterator[Plate]:
        return map(self._read, range(self.count)[start:stop])

    def name(self, index: int) -> str:
        return self.files[index].stem

    def check(self) -> None:
        """It has no sound, and each frame is checked as it is read."""

    def _read(self, index: int) -> Plate:
        plate = read_plate(file := self.files[index])
        self.unchanged.check(index)
        self._check(file, *plate.pixels.shape[1::-1])
        return plate

    def _check(self, file: Path, width: int, height: int) -> None:
        if (width, height) != (self.width, self.height):
            raise WarpaintError(
                f"{self.path}: frames differ in size: {file.name} is {width}x{height}, "
                f"but {self.files[0].name} is {self.width}x{self.height}"
            )
