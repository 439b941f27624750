"""Notice a file that is replaced or edited while a run depends on it."""

from array import array
from collections.abc import Sequence
from pathlib import Path

from warpaint.errors import WarpaintError


class Unchanged:
    """Call `check` after reading a file: what was read is then of the file as it was at first."""

    def __init__(self, files: Sequence[Path]) -> None:
        self.files, self.stamps = files, array("q", map(_stamp, files))

    def check(self, position: int = 0) -> None:
        if _stamp(file := self.files[position]) != self.stamps[position]:
            raise WarpaintError(f"{file}: changed while it was in use; run the command again")


def _stamp(file: Path) -> int:
    try:
        status = file.stat()
    except OSError as error:
        raise WarpaintError(f"{file}: cannot be read ({error.strerror})") from error
    return hash((status.st_ino, status.st_size, status.st_mtime_ns))
