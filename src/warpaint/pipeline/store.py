"""Rendered frames on disk, named by all that they depend on, so that no work is done twice."""

import hashlib
import os
import tempfile
import time
from array import array
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

import av
import cv2
import numpy as np
import platformdirs
import safetensors.numpy
from filelock import FileLock

from warpaint.bookmarks import Bookmark
from warpaint.errors import WarpaintError
from warpaint.media.png import decode_png, encode_png
from warpaint.models.protocol import Rendered

VERSION = 1
GIGABYTES = 5  # of finished work that are kept
DAYS = 14  # for which unused work is kept, finished or not
SAVE_EVERY = 2.0  # seconds: what a kill can cost


def home() -> Path:
    return Path(
        os.environ.get("WARPAINT_CACHE") or platformdirs.user_cache_dir("warpaint")
    ).expanduser()


def digest(*parts: object) -> str:
    """Of arrays, files, and things whose `repr` says all about them."""
    total = hashlib.sha256()
    for part in parts:
        if isinstance(part, np.ndarray):
            total.update(repr(part.shape).encode())
            total.update(np.ascontiguousarray(part).data)
        elif isinstance(part, Path):
            with part.open("rb") as file:
                total.update(hashlib.file_digest(file, "sha256").digest())
        else:
            total.update(f"{part!r}\0".encode())
    return total.hexdigest()[:32]


class Reel:
    """One span's results: a log of PNGs, and a state file that says how much of the log is good."""

    def __init__(self, log: IO[bytes], state: Path) -> None:
        self.log, self.state = log, state
        self.ends = array("q", [0])  # where each image, and each confidence, ends in the log
        self.bookmark: Bookmark | None = None
        with suppress(FileNotFoundError, safetensors.SafetensorError, KeyError):
            stored = safetensors.numpy.load(state.read_bytes())
            ends = stored.pop("ends")
            if ends[-1] <= log.seek(0, os.SEEK_END):
                self.ends, self.bookmark = array("q", ends.tolist()), stored
        self.saved = self.settled = len(self)
        self.saved_at = time.monotonic()

    def __len__(self) -> int:
        return len(self.ends) // 2

    def __getitem__(self, index: int) -> Rendered:
        start, middle, end = self.ends[2 * index : 2 * index + 3]
        self.log.seek(start)
        try:
            image, confidence = map(decode_png, map(self.log.read, (middle - start, end - middle)))
        except av.FFmpegError as error:
            self.state.unlink(missing_ok=True)
            raise WarpaintError(
                f"{self.log.name}: was damaged, and is dropped; run the command again"
            ) from error
        return Rendered(image, np.divide(confidence, 255, dtype=np.float32))

    def append(self, result: Rendered) -> None:
        self.log.seek(self.ends[-1])
        ends = []
        for picture in (result.image, cv2.convertScaleAbs(result.confidence, alpha=255)):
            self.log.write(encode_png(picture))
            ends.append(self.log.tell())
        self.ends.extend(ends)
        if result.bookmark is not None:
            self.bookmark, self.settled = result.bookmark, len(self)
            if time.monotonic() - self.saved_at > SAVE_EVERY:
                self.save()

    def save(self) -> None:
        """Keep the frames up to the last bookmark."""
        if self.settled == self.saved:
            return
        self.log.flush()
        os.fsync(self.log.fileno())
        state = {**(self.bookmark or {}), "ends": np.array(self.ends[: 2 * self.settled + 1])}
        draft = self.state.with_suffix(".draft")
        draft.write_bytes(
            safetensors.numpy.save({name: np.asarray(x, order="C") for name, x in state.items()})
        )
        draft.replace(self.state)
        self.saved, self.saved_at = self.settled, time.monotonic()


class Store:
    """Runs may share one, also from several machines: whoever holds a reel's lock renders it."""

    def __init__(self, folder: Path, *, lasting: bool) -> None:
        self.folder, self.lasting = folder, lasting
        self.used: set[Path] = set()

    @contextmanager
    def reel(self, name: str) -> Iterator[Reel]:
        path = self.folder / f"{name}.frames"
        with self.writing(), _lock(path):
            self.used.add(path)
            path.with_suffix(".unfinished").touch()
            path.touch()
            with path.open("r+b") as log:
                reel = Reel(log, path.with_suffix(".state"))
                try:
                    yield reel
                finally:
                    if self.lasting:
                        reel.save()
            if not self.lasting:
                _remove(path)

    @contextmanager
    def writing(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise WarpaintError(
                f"{self.folder}: work cannot be stored here ({error.strerror}); make room or set "
                "WARPAINT_CACHE to another folder, and run the same command again"
            ) from error


@contextmanager
def open_store(*, lasting: bool = True, finishes: bool = True) -> Iterator[Store]:
    """Work counts as finished, and so as expendable, once the run that `finishes` it ends well."""
    if not lasting:
        with tempfile.TemporaryDirectory(prefix="warpaint-") as scratch:
            yield Store(Path(scratch), lasting=False)
        return
    store, limit = Store(home() / f"work-v{VERSION}", lasting=True), _limit()
    with store.writing():
        store.folder.mkdir(parents=True, exist_ok=True)
    yield store
    if finishes:
        for path in store.used:
            path.with_suffix(".unfinished").unlink(missing_ok=True)
        trim(limit)


def reels() -> dict[Path, int]:
    """Every stored span, of any version of the format, and its bytes; the last used first."""
    found = []
    for path in home().glob("work-v*/*.frames"):
        with suppress(FileNotFoundError):  # another run is trimming too
            size = sum(file.stat().st_size for file in _files(path) if file.exists())
            found.append((path.stat().st_mtime, path, size))
    return {path: size for _, path, size in sorted(found, reverse=True)}


def trim(most_bytes: float, days: float = DAYS) -> None:
    """Drop the finished work that does not fit, and all that has lain unused for `days`."""
    for path, size in reels().items():
        with suppress(OSError):  # in use, or gone already
            finished = not path.with_suffix(".unfinished").exists()
            old = time.time() - path.stat().st_mtime >= days * 86400
            if old or (finished and size > most_bytes):
                with _lock(path, timeout=0):
                    _remove(path)
                    path.with_suffix(".lock").unlink()
            elif finished:
                most_bytes -= size


def _limit() -> float:
    text = os.environ.get("WARPAINT_CACHE_GB") or GIGABYTES
    try:
        return float(text) * 1e9
    except ValueError as error:
        raise WarpaintError(f"WARPAINT_CACHE_GB must be a number, not {text!r}") from error


def _lock(path: Path, timeout: float = -1) -> FileLock:
    return FileLock(path.with_suffix(".lock"), timeout, thread_local=False)


def _files(path: Path) -> Iterable[Path]:
    return map(path.with_suffix, (".state", ".draft", ".unfinished", ".frames"))


def _remove(path: Path) -> None:
    for file in _files(path):
        file.unlink(missing_ok=True)
