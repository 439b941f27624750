"""Rendered frames on disk, named by all that they depend on, so that no work is done twice."""

import math
import os
import shutil
import tempfile
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from pathlib import Path
from uuid import uuid4

import platformdirs
from filelock import FileLock, Timeout

from warpaint.bookmarks import Bookmark
from warpaint.errors import WarpaintError, writing
from warpaint.media.spool import Spool, spool
from warpaint.notices import Caution, Notify, log
from warpaint.render.reel import INDEX_BYTES, Reel
from warpaint.staging import abandoned, claimed_folder
from warpaint.streams import check_wanted

VERSION = 3
GIGABYTES = 5
DAYS = 14  # for which unused work is kept
STRIDE = 0.02  # of the limit: what a run writes before it measures the store again
STATES = 3  # for which room is kept: of two open reels, and the draft of one
PATIENCE = 3  # seconds of waiting for another run, before saying so
SCRATCH = "warpaint-run-"


def home() -> Path:
    return Path(
        os.environ.get("WARPAINT_CACHE") or platformdirs.user_cache_dir("warpaint")
    ).expanduser()


class Store:
    """Runs may share one, also from several machines: whoever holds a reel's lock renders it."""

    def __init__(self, folder: Path, limit: float, *, lasting: bool, notify: Notify = log) -> None:
        self.folder, self.limit, self.lasting, self.notify = folder, limit, lasting, notify
        self.used: dict[Path, None] = {}  # in the order of their use
        self.room, self.reserve, self.full = 0.0, 0, False  # bytes, bytes, and whether it gave up
        self.spools = ExitStack()

    def spool(self) -> Spool:
        """For pictures that only this run needs, and that must not give way."""
        return self.spools.enter_context(spool(self.folder))

    @contextmanager
    def reel(self, name: str, sources: Sequence[int], *, waits: bool = True) -> Iterator[Reel]:
        """Runs that hold one reel and wait for another may wait for each other, for ever.

        So unless it `waits`, it gives an empty reel in place of one that another run has open.
        """
        path, lasting = self.folder / f"{name}.frames", self.lasting
        with ExitStack() as stack:
            with self.writing():
                try:
                    stack.enter_context(self._locked(path) if waits else _lock(path))
                except Timeout:
                    path, lasting = path.with_stem(uuid4().hex), False
                    stack.enter_context(_lock(path))
                if not lasting:
                    stack.callback(_remove, path)
                self.used[path] = None
                path.with_suffix(".unfinished").touch()
                path.touch()
                file = path.open("r+b")
                stack.callback(self.writing()(file.close))  # type: ignore[operator]
                reel = Reel(file, path.with_suffix(".state"), sources)
            if lasting:
                stack.callback(self.writing()(reel.save))  # type: ignore[operator]
            yield reel

    def keep(self, reel: Reel, record: bytes, bookmark: Bookmark | None, *, needed: bool) -> bool:
        """Append a frame if it fits, once other runs' work has given way.

        For what this run has `needed` to read back, the reels that it is done with give way too.
        """
        size = len(record) + INDEX_BYTES
        state = sum(x.nbytes + len(name) + 80 for name, x in (bookmark or {}).items()) + 400
        if STATES * state > self.reserve:
            self.room, self.reserve = 0, STATES * state
        if size > self.room and (needed or not self.full):
            self.room = self._make_room(max(size, STRIDE * self.limit), needed)
            self.full = size > self.room
        if size > self.room:
            return False
        self.room -= size
        with self.writing():
            reel.append(record, bookmark)
        return True

    def _make_room(self, wanted: float, needed: bool) -> float:
        if self.limit == math.inf:
            return math.inf
        sizes = reels(self.folder.parent)
        others = [path for path in sorted(sizes, key=_unfinished) if path not in self.used]
        own = [path for path in reversed(self.used) if path in sizes]
        over = _free(sizes, others + own * needed, self.limit - self.reserve - wanted)
        return wanted + min(over, 0)

    def caution(self, work: float) -> Caution | None:
        """What a user should know before a run that would store so many bytes."""
        free, line = shutil.disk_usage(self.folder).free, f"this run's work is {work / 1e9:.1f} GB"
        if not self.lasting:
            return None
        if min(work, self.limit) > free:
            line += f", and {self.folder} has {free / 1e9:.1f} GB free; WARPAINT_CACHE moves it"
        elif work > self.limit:
            line += (
                f", and the store keeps {self.limit / 1e9:g} GB, so after a stop it would render "
                "the rest again; WARPAINT_CACHE_GB raises that"
            )
        elif work > size_limit():
            line += ", all of which waits in the store until the first process has written it"
        else:
            return None
        return Caution(line)

    def writing(self) -> AbstractContextManager[None]:
        advice = "make room or set WARPAINT_CACHE to another folder, and run the same command again"
        return writing(self.folder, advice=advice if self.lasting else "make room or set TMPDIR")

    def _locked(self, path: Path) -> AbstractContextManager:
        """In short waits, so that a stream that is closed meanwhile can end."""
        lock, began = _lock(path), time.monotonic()
        while True:
            with suppress(Timeout):
                return lock.acquire(timeout=0.2)
            check_wanted()
            if time.monotonic() - began > PATIENCE:
                self.notify("waiting for another run, which is rendering the same frames")
                began = math.inf


@contextmanager
def open_store(
    *, lasting: bool = True, bounded: bool = True, finishes: bool = True, notify: Notify = log
) -> Iterator[Store]:
    """Work counts as finished, and is the first to go, once the run that `finishes` it ends well.

    A store that is not `bounded` is brought back to its size only then.
    """
    limit = size_limit()
    if not lasting:
        for left in abandoned(SCRATCH, Path(tempfile.gettempdir())):
            shutil.rmtree(left, ignore_errors=True)
        with claimed_folder(SCRATCH) as scratch:
            (folder := scratch / f"work-v{VERSION}").mkdir()
            with (store := Store(folder, limit, lasting=False)).spools:
                yield store
        return
    folder = home() / f"work-v{VERSION}"
    store = Store(folder, limit if bounded else math.inf, lasting=True, notify=notify)
    with store.writing():
        folder.mkdir(parents=True, exist_ok=True)
    with store.spools:
        yield store
    if finishes:
        for path in store.used:
            path.with_suffix(".unfinished").unlink(missing_ok=True)
        trim(limit)


def reels(root: Path | None = None) -> dict[Path, int]:
    """Every stored span, of any version of the format, and its bytes; the longest unused first."""
    found = []
    for path in (root or home()).glob("work-v*/*.frames"):
        with suppress(FileNotFoundError):  # another run is trimming too
            size = sum(file.stat().st_size for file in _files(path) if file.exists())
            found.append((path.stat().st_mtime, path, size))
    return {path: size for _, path, size in sorted(found)}


def trim(most_bytes: float) -> None:
    """Drop all that has lain unused for `DAYS`, and then what does not fit."""
    for path in reels():
        with suppress(OSError):
            if time.time() - path.stat().st_mtime > DAYS * 86400:
                _drop(path)
    sizes = reels()
    _free(sizes, sorted(sizes, key=_unfinished), most_bytes)


def size_limit() -> float:
    text = os.environ.get("WARPAINT_CACHE_GB") or GIGABYTES
    with suppress(ValueError):
        if float(text) >= 0:
            return float(text) * 1e9
    raise WarpaintError(f"WARPAINT_CACHE_GB must be a number from 0, not {text!r}")


def _free(sizes: dict[Path, int], spare: Iterable[Path], most_bytes: float) -> float:
    """Drop spare reels in turn until the rest fit. Returns the bytes that are then left over."""
    left = most_bytes - sum(sizes.values())
    for path in spare:
        if left > 0:
            break
        with suppress(OSError):  # in use, or gone already
            _drop(path)
            left += sizes[path]
    return left


def _unfinished(path: Path) -> bool:
    return path.with_suffix(".unfinished").exists()


def _lock(path: Path) -> FileLock:
    return FileLock(path.with_suffix(".lock"), timeout=0, thread_local=False)


def _files(path: Path) -> Iterable[Path]:
    return map(path.with_suffix, (".state", ".draft", ".unfinished", ".frames"))


def _remove(path: Path) -> None:
    for file in _files(path):
        file.unlink(missing_ok=True)


def _drop(path: Path) -> None:
    with _lock(path):
        _remove(path)
        with suppress(OSError):  # Windows keeps an open file
            path.with_suffix(".lock").unlink()
