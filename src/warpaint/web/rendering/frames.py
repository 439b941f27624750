"""The viewer's pictures, of the source and of the result. They last as long as the server does."""

from collections import OrderedDict
from collections.abc import Hashable, Iterator
from functools import cached_property
from itertools import count, islice
from pathlib import Path
from threading import Lock
from typing import NamedTuple

from warpaint.errors import WarpaintError
from warpaint.images import Image
from warpaint.media.clip import Source
from warpaint.media.read import open_clip
from warpaint.web.painting.pictures import jpeg

MOST_BYTES = 2_000_000_000
BLOCK = 8  # frames that are decoded together, so that scrubbing backwards does not seek for each
NEAR = 48  # frames: decoding on is quicker than seeking


class Stored(NamedTuple):
    path: Path
    size: int
    strength: float  # from 0 to 1, of the look


class FrameCache:
    """Past its bound, the oldest pictures go."""

    def __init__(self, folder: Path, most_bytes: int = MOST_BYTES) -> None:
        self.folder, self.room, self.most_bytes = folder, most_bytes, most_bytes
        self.stored: OrderedDict[Hashable, Stored] = OrderedDict()
        self.numbers, self.lock = count(), Lock()
        folder.mkdir()

    def put(self, key: Hashable, data: bytes, strength: float = 1) -> None:
        with self.lock:
            if key in self.stored:
                return
            (path := self.folder / f"{next(self.numbers)}.jpg").write_bytes(data)
            self.stored[key] = Stored(path, len(data), strength)
            self.room -= len(data)
            while self.room < 0 and len(self.stored) > 1:
                oldest = self.stored.popitem(last=False)[1]
                oldest.path.unlink(missing_ok=True)
                self.room += oldest.size

    def read(self, key: Hashable) -> bytes | None:
        with self.lock:
            return stored.path.read_bytes() if (stored := self.stored.get(key)) else None


class SourceFrames:
    def __init__(self, path: Path, cache: FrameCache) -> None:
        self.path, self.cache, self.lock = path, cache, Lock()
        self.decoder: Iterator[tuple[int, Image]] = iter(())
        self.next: int | None = None

    @cached_property
    def clip(self) -> Source:
        return open_clip(self.path)

    def read(self, index: int) -> bytes:
        if not (data := self.cache.read((self.path, index))):
            with self.lock:
                data = self.cache.read((self.path, index)) or self._decoded(index)
        return data

    def close(self) -> None:
        if self.lock.acquire(blocking=False):  # or it is in use after all
            self.decoder, self.next = iter(()), None
            self.lock.release()

    def _decoded(self, index: int) -> bytes:
        first, wanted = index - index % BLOCK, None
        if self.next is None or not 0 <= first - self.next < NEAR:
            if first > NEAR:  # the opening frames need not wait for the whole film to be read
                _ = self.clip.times  # which finds where it can seek to
            self.decoder, self.next = enumerate(self.clip.frames(first), first), first
        skipped, self.next = first - self.next, None  # until the block is known to be whole
        for place, frame in islice(self.decoder, skipped, skipped + BLOCK):
            self.cache.put((self.path, place), data := jpeg(frame))
            wanted = data if place == index else wanted
        self.next = first + BLOCK
        if not wanted:
            raise WarpaintError(f"{self.path}: has no frame {index}")
        return wanted
