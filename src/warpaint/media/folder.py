"""A folder of numbered images as a clip."""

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
import numpy as np
from isal.isal_zlib import crc32

from warpaint.errors import WarpaintError
from warpaint.images import Image
from warpaint.media.clip import THUMBNAIL, check_length, check_size, even_times
from warpaint.media.numbering import Numbering, numbers
from warpaint.media.stills import SUFFIXES, image_size, read_image, read_layer
from warpaint.media.unchanged import Unchanged

MOST_READERS = 8  # threads, each with a whole frame in memory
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
        )
    files.sort(key=numbers)
    for first, second in pairwise(files):
        if numbers(first) == numbers(second):
            raise WarpaintError(f"{folder}: {first.name} and {second.name} are the same frame")
    return files


class Folder:
    has_alpha = True  # any of its images may

    def __init__(self, path: Path, fps: Fraction) -> None:
        self.path, self.fps, self.files = path, fps, sequence(path)
        check_length(path, len(self.files))
        self.numbering, self.unchanged = Numbering(self.files), Unchanged(self.files)
        self.count, self.checked, self.checksums = len(self.files), 0, array("I")
        self.width, self.height = image_size(self.files[0])
        check_size(self.files[0], self.width, self.height)

    @property
    def times(self) -> Sequence[Fraction]:
        for file in self.files[self.checked : self.count]:
            self._check(file, *image_size(file))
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
        def summary(index: int) -> tuple[Image, int]:
            image = self._read(index)
            return cv2.resize(image, THUMBNAIL, interpolation=cv2.INTER_AREA), crc32(image.data)

        checksums = array("I")
        for start in range(0, self.count, READ_AHEAD):
            # No thread outlives its batch, so a caller may drop this stream at any point.
            with ThreadPoolExecutor(min(os.cpu_count() or 1, MOST_READERS)) as readers:
                batch = [*readers.map(summary, range(self.count)[start : start + READ_AHEAD])]
            for thumbnail, checksum in batch:
                checksums.append(checksum)
                yield thumbnail
        self.checked, self.checksums = self.count, checksums

    def frames(self, start: int = 0, stop: int | None = None) -> Iterator[Image]:
        yield from map(self._read, range(self.count)[start:stop])

    def layers(self, start: int = 0, stop: int | None = None) -> Iterator[Image]:
        return (self._read(index, alpha=True) for index in range(self.count)[start:stop])

    def name(self, index: int) -> str:
        return self.files[index].stem

    def check(self) -> None:
        """It has no sound, and each frame is checked as it is read."""

    def _read(self, index: int, *, alpha: bool = False) -> Image:
        file = self.files[index]
        image = np.asarray(read_layer(file)) if alpha else read_image(file)
        self.unchanged.check(index)
        self._check(file, image.shape[1], image.shape[0])
        return image

    def _check(self, file: Path, width: int, height: int) -> None:
        if (width, height) != (self.width, self.height):
            raise WarpaintError(
                f"{self.path}: frames differ in size: {file.name} is {width}x{height}, "
                f"but {self.files[0].name} is {self.width}x{self.height}"
            )
