"""A folder of numbered images as a clip."""

import os
import re
from collections import defaultdict
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from fractions import Fraction
from functools import cached_property
from itertools import pairwise
from pathlib import Path

import cv2

from warpaint.errors import WarpaintError
from warpaint.images import Image
from warpaint.media.clip import THUMBNAIL, check_length, check_size
from warpaint.media.stills import SUFFIXES, image_size, read_image

MOST_READERS = 8  # threads, each with a whole frame in memory
READ_AHEAD = 64  # thumbnails


def pattern(stem: str) -> str:
    """What the names in one sequence have in common."""
    return re.sub(r"\d+", "#", stem.casefold())


def numbers(file: Path) -> list[int]:
    return [int(digits) for digits in re.findall(r"\d+", file.stem)]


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
    def __init__(self, path: Path, fps: Fraction, limit: int | None = None) -> None:
        self.path, self.fps, self.files = path, fps, sequence(path)
        check_length(path, len(self.files))
        self.count = len(self.files[:limit])
        self.ends_early = self.count < len(self.files)
        self.width, self.height = image_size(self.files[0])
        check_size(self.files[0], self.width, self.height)

    @cached_property
    def times(self) -> list[Fraction]:
        for file in self.files[: self.count]:
            self._check(file, *image_size(file))
        return [index / self.fps for index in range(self.count + 1)]

    def thumbnails(self) -> Iterator[Image]:
        def thumbnail(file: Path) -> Image:
            return cv2.resize(self._read(file), THUMBNAIL, interpolation=cv2.INTER_AREA)

        files = self.files[: self.count]
        for start in range(0, self.count, READ_AHEAD):
            # No thread outlives its batch, so a caller may drop this stream at any point.
            with ThreadPoolExecutor(min(os.cpu_count() or 1, MOST_READERS)) as readers:
                batch = [*readers.map(thumbnail, files[start : start + READ_AHEAD])]
            yield from batch

    def frames(self, start: int = 0, stop: int | None = None) -> Iterator[Image]:
        yield from map(self._read, self.files[start : self.count if stop is None else stop])

    def name(self, index: int) -> str:
        return self.files[index].stem

    def _read(self, file: Path) -> Image:
        image = read_image(file)
        self._check(file, image.shape[1], image.shape[0])
        return image

    def _check(self, file: Path, width: int, height: int) -> None:
        if (width, height) != (self.width, self.height):
            raise WarpaintError(
                f"{self.path}: frames differ in size: {file.name} is {width}x{height}, "
                f"but {self.files[0].name} is {self.width}x{self.height}"
            )
