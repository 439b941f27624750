"""One span's results on disk: a log of PNGs, and a state that says how much of the log is good."""

import os
import time
from array import array
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import IO

import cv2
import numpy as np
import safetensors.numpy
from isal.isal_zlib import crc32

from warpaint.bookmarks import Bookmark
from warpaint.composite.layers import Layer
from warpaint.errors import WarpaintError
from warpaint.media.png import decode_png, encode_png

SAVE_EVERY = 2.0  # seconds: what a kill can cost
INDEX_BYTES = 24  # in the state, for each frame


def packed(layer: Layer) -> bytes:
    pictures = layer.colour, cv2.convertScaleAbs(layer.confidence, alpha=255), layer.opacity
    pngs = (encode_png(picture) for picture in pictures if picture is not None)
    return b"".join(part for png in pngs for part in (len(png).to_bytes(4), png))


def unpacked(record: bytes) -> Layer:
    pictures, start = [], 0
    while start < len(record):
        stop = start + 4 + int.from_bytes(record[start : start + 4])
        pictures.append(decode_png(record[start + 4 : stop]))
        start = stop
    colour, confidence, *opacity = pictures
    return Layer(
        colour, np.divide(confidence, 255, dtype=np.float32), opacity[0] if opacity else None
    )


def packed_arrays(arrays: Bookmark) -> bytes:
    return safetensors.numpy.save({name: np.asarray(x, order="C") for name, x in arrays.items()})


class Log:
    """A list of byte strings in a file."""

    def __init__(self, file: IO[bytes]) -> None:
        self.file, self.ends, self.checksums = file, array("q", [0]), array("q")

    def __len__(self) -> int:
        return len(self.checksums)

    def __getitem__(self, index: int) -> bytes | None:
        """None if it has been damaged."""
        self.file.seek(self.ends[index])
        record = self.file.read(self.ends[index + 1] - self.ends[index])
        return record if crc32(record) == self.checksums[index] else None

    def append(self, record: bytes) -> None:
        self.file.seek(self.ends[-1])
        self.file.write(record)
        self.file.flush()
        self.ends.append(self.file.tell())
        self.checksums.append(crc32(record))

    def keep(self, count: int) -> None:
        del self.ends[count + 1 :], self.checksums[count:]
        self.file.truncate(self.ends[-1])


class Reel:
    """`sources` are checksums of the span's frames. Results of other frames are not taken up."""

    def __init__(self, file: IO[bytes], state: Path, sources: Sequence[int]) -> None:
        self.log, self.state, self.sources = Log(file), state, sources
        self.bookmark: Bookmark | None = None
        if (stored := self._stored()) is None:
            state.unlink(missing_ok=True)
        else:
            self.log.ends, self.log.checksums, _ = (
                array("q", stored.pop(name).tolist()) for name in ("ends", "checksums", "sources")
            )
            self.bookmark = stored
        self.log.keep(len(self))
        self.saved = self.settled = len(self)
        self.saved_at = time.monotonic()

    def __len__(self) -> int:
        return len(self.log)

    def __getitem__(self, index: int) -> Layer:
        if (record := self.log[index]) is None:
            self.state.unlink(missing_ok=True)
            self.saved = self.settled
            raise WarpaintError(
                f"{self.log.file.name}: was damaged, and is dropped; run the command again"
            )
        return unpacked(record)

    def append(self, record: bytes, bookmark: Bookmark | None) -> None:
        self.log.append(record)
        if bookmark is not None:
            self.bookmark, self.settled = bookmark, len(self)
            if time.monotonic() - self.saved_at > SAVE_EVERY:
                self.save()

    def save(self) -> None:
        """Keep the frames up to the last bookmark."""
        if self.settled == self.saved:
            return
        os.fsync(self.log.file.fileno())
        state = {
            **(self.bookmark or {}),
            "ends": np.array(self.log.ends[: self.settled + 1]),
            "checksums": np.array(self.log.checksums[: self.settled]),
            "sources": np.array(self.sources[: self.settled], np.int64),
        }
        draft = self.state.with_suffix(".draft")
        draft.write_bytes(packed_arrays(state | {"checksum": _checksum(state)}))
        draft.replace(self.state)
        self.saved, self.saved_at = self.settled, time.monotonic()

    def _stored(self) -> dict | None:
        with suppress(FileNotFoundError, safetensors.SafetensorError, KeyError):
            stored = safetensors.numpy.load(self.state.read_bytes())
            if stored.pop("checksum") != _checksum(stored):
                return None
            same = all(a == b for a, b in zip(stored["sources"], self.sources, strict=False))
            if same and stored["ends"][-1] <= self.log.file.seek(0, os.SEEK_END):
                return stored
        return None


def _checksum(arrays: Bookmark) -> np.ndarray:
    total = 1
    for name, x in sorted(arrays.items()):
        total = crc32(x.tobytes(), crc32(f"{name}{x.shape}{x.dtype}".encode(), total))
    return np.array(total, np.int64)
