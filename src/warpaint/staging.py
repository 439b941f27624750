"""Outputs that appear only when whole, and destroy nothing unasked."""

import shutil
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from warpaint.errors import WarpaintError


@contextmanager
def staged(path: Path, *, overwrite: bool = False, inputs: Sequence[Path] = ()) -> Iterator[Path]:
    """Yield a scratch path, for a file or a folder, that becomes `path` if all goes well.

    A folder's files are moved one by one into a folder that exists, so its other files survive.
    """
    protected = {_identity(source) for source in inputs if source.exists()}
    _refuse_input(path, protected)
    _refuse_existing(path, overwrite)
    final = path.resolve()
    home = final if final.is_dir() else final.parent
    try:
        home.mkdir(parents=True, exist_ok=True)
        scratch = Path(tempfile.mkdtemp(prefix=".warpaint-", dir=home))
    except OSError as error:
        raise WarpaintError(f"{path}: cannot be written ({error.strerror})") from error
    try:
        draft = scratch / final.name
        yield draft
        _refuse_existing(path, overwrite)
        moves = {draft: final}
        if draft.is_dir() and final.is_dir():
            moves = {file: final / file.name for file in draft.iterdir()}
        for destination in moves.values():
            _refuse_input(destination, protected)
        for file, destination in moves.items():
            file.replace(destination)
    finally:
        shutil.rmtree(scratch)


def _identity(path: Path) -> tuple[int, int]:
    """The same for every name of one file, be it a link or another letter case."""
    status = path.stat()
    return status.st_dev, status.st_ino


def _refuse_input(path: Path, protected: set[tuple[int, int]]) -> None:
    if path.exists() and _identity(path) in protected:
        raise WarpaintError(f"{path}: is also an input; choose another output")


def _refuse_existing(path: Path, overwrite: bool) -> None:
    taken = any(path.glob("[!.]*")) if path.is_dir() else path.exists()
    if taken and not overwrite:
        raise WarpaintError(f"{path}: already exists; pass --overwrite to replace it")
