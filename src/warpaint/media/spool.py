"""Pictures that wait on disk, so that memory does not grow with a clip's length."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from threading import Lock
from typing import IO

import numpy as np

from warpaint.errors import writing
from warpaint.images import Image


class Spool:
    """A list of images of one shape and type."""

    def __init__(self, file: IO[bytes], folder: Path) -> None:
        self.file, self.folder, self.count = file, folder, 0
        self.shape: tuple[int, ...] = ()
        self.dtype: np.dtype = np.dtype(np.uint8)
        self.reading = Lock()

    def append(self, image: Image) -> None:
        with writing(self.folder, advice="make room, and run the same command again"):
            self.file.seek(self.count * image.nbytes)
            rest = np.ascontiguousarray(image).data.cast("B")
            while rest:
                rest = rest[self.file.write(rest) :]
        self.shape, self.dtype, self.count = image.shape, image.dtype, self.count + 1

    def __len__(self) -> int:
        return self.count

    def __getitem__(self, index: int) -> Image:
        image = np.empty(self.shape, self.dtype)
        with self.reading:
            self.file.seek(range(self.count)[index] * image.nbytes)
            self.file.readinto(image.data)  # type: ignore[attr-defined]
        return image

    def __iter__(self) -> Iterator[Image]:
        return map(self.__getitem__, range(self.count))


@contextmanager
def spool(folder: Path | None = None) -> Iterator[Spool]:
    """Its file has no name, so not even a kill leaves it behind."""
    with tempfile.TemporaryFile(buffering=0, dir=folder) as file:
        yield Spool(file, folder or Path(tempfile.gettempdir()))
