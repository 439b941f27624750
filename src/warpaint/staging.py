"""Outputs that appear only when whole, and destroy nothing unasked."""

import errno
import json
import shutil
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from itertools import count
from pathlib import Path

from filelock import FileLock

from warpaint.errors import WarpaintError, writing

PREFIX, LOCK, JOURNAL = ".warpaint-", ".lock", ".moving"
NO_ROOM = {errno.ENOSPC, errno.EFBIG, errno.EDQUOT}


@contextmanager
def staged(
    path: Path,
    *,
    overwrite: bool = False,
    inputs: Sequence[Path] = (),
    folder: bool | None = None,
    own: Callable[[Path], bool] | None = None,
) -> Iterator[Path]:
    """Yield a scratch path, for a file or a `folder`, that becomes `path` if all goes well.

    A folder's files are moved one by one into a folder that exists, so its other files survive.
    If `own` tells which files the output is made of, no others stand in its way.
    """
    with ExitStack() as stack:
        with writing(path):
            protected = {_identity(source) for source in inputs if source.exists()}
            for place in _places(path, own):
                _refuse_input(place, protected)
            final = path.resolve()
            if folder is not None and final.exists() and final.is_dir() != folder:
                raise WarpaintError(f"{path}: is a {'file, not a folder' if folder else 'folder'}")
            home = final if final.is_dir() else final.parent
            _sweep(home, final)
            _refuse_existing(_places(path, own), overwrite)
            home.mkdir(parents=True, exist_ok=True)
            draft = stack.enter_context(claimed_folder(PREFIX, home)) / "draft" / final.name
            draft.parent.mkdir()
        try:
            yield draft
        except OSError as error:
            if error.errno not in NO_ROOM and str(draft.parent) not in str(error.filename):
                raise
            raise WarpaintError(f"{path}: cannot be written ({error.strerror})") from error
        with writing(path):
            _refuse_existing(_places(path, own), overwrite)
            if draft.is_dir() and final.is_dir():
                _merge(draft, final, protected)
            else:
                _refuse_input(final, protected)
                _replace(draft, final)


@contextmanager
def claimed_folder(prefix: str, home: Path | None = None) -> Iterator[Path]:
    """A scratch folder that `abandoned` finds, should this process be killed."""
    scratch = Path(tempfile.mkdtemp(prefix=prefix, dir=home))
    try:
        with FileLock(scratch / LOCK, thread_local=False):
            (scratch / "claimed").touch()
            yield scratch
    finally:
        if not (scratch / JOURNAL).exists():
            shutil.rmtree(scratch, ignore_errors=True)


def abandoned(prefix: str, home: Path) -> Iterator[Path]:
    for claim in home.glob(f"{prefix}*/claimed"):
        try:
            with FileLock(claim.with_name(LOCK), timeout=0):
                pass
        except OSError:  # in use, or another user's
            continue
        yield claim.parent


def _sweep(home: Path, final: Path) -> None:
    """Remove the drafts of killed runs, and take back the files that one had begun to move."""
    for scratch in abandoned(PREFIX, home):
        with suppress(OSError, ValueError):
            if home == final and any((scratch / "draft" / final.name).iterdir()):
                for name, stamp in json.loads((scratch / JOURNAL).read_bytes()).items():
                    if (file := final / name).is_file() and _stamp(file) == stamp:
                        file.unlink()
        if home == final or not (scratch / JOURNAL).exists():
            shutil.rmtree(scratch, ignore_errors=True)


def _merge(draft: Path, final: Path, protected: set[tuple[int, int]]) -> None:
    files = [*draft.iterdir()]
    for file in files:
        _refuse_input(destination := final / file.name, protected)
        if destination.is_dir() and not file.is_dir():
            raise WarpaintError(f"{destination}: is a folder")
    journal = draft.parents[1] / JOURNAL
    journal.write_text(json.dumps({file.name: _stamp(file) for file in files}))
    for file in files:
        file.replace(final / file.name)
    journal.unlink()


def _replace(draft: Path, final: Path) -> None:
    try:
        draft.replace(final)
    except PermissionError as error:  # on Windows, a player that has it open is enough
        names = (final.with_stem(f"{final.stem}-{number}") for number in count(2))
        kept = draft.rename(next(name for name in names if not name.exists()))
        raise WarpaintError(
            f"{final}: cannot be replaced, and may be open in another program; "
            f"the new one is {kept.name}"
        ) from error


def _stamp(file: Path) -> list[int]:
    status = file.stat()
    return [status.st_size, status.st_mtime_ns]


def _identity(path: Path) -> tuple[int, int]:
    """The same for every name of one file, be it a link or another letter case."""
    status = path.stat()
    return status.st_dev, status.st_ino


def _refuse_input(path: Path, protected: set[tuple[int, int]]) -> None:
    if path.exists() and _identity(path) in protected:
        raise WarpaintError(f"{path}: is also an input; choose another output")


def _places(path: Path, own: Callable[[Path], bool] | None) -> list[Path]:
    return sorted(filter(own, path.glob("*"))) if own else [path]


def _refuse_existing(places: Sequence[Path], overwrite: bool) -> None:
    for path in () if overwrite else places:
        if any(path.glob("[!.]*")) if path.is_dir() else path.exists():
            raise WarpaintError(f"{path}: already exists; pass --overwrite to replace it")
