"""The folder that holds every visitor's projects, and the room that they may take."""

import re
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from threading import Lock
from typing import Any

from warpaint.errors import WarpaintError, writing
from warpaint.staging import PREFIX, abandoned, claimed_folder
from warpaint.web.work.journal import FILE, read_about

PROJECT = r"[a-z0-9-]{1,60}"
MEGABYTE = 10**6


class TooLarge(WarpaintError):
    pass


class Missing(WarpaintError):
    pass


class Library:
    """`max_upload` bounds one file and `max_stored` all that is here, in megabytes."""

    def __init__(self, home: Path, max_upload: int, max_stored: int) -> None:
        self.home, self.max_upload, self.max_stored = home, max_upload, max_stored
        self.promised, self.lock = 0, Lock()  # bytes that are on their way
        with writing(home):
            home.mkdir(mode=0o700, parents=True, exist_ok=True)
        sweep(home)

    def folder(self, visitor: str, project: str) -> Path:
        folder = self.home / visitor / project
        if not re.fullmatch(PROJECT, project) or not (folder / FILE).is_file():
            raise Missing("there is no such project")
        return folder

    def listed(self, visitor: str) -> list[dict[str, Any]]:
        """The latest first."""
        found = []
        for journal in (self.home / visitor).glob(f"*/{FILE}"):
            with suppress(WarpaintError, OSError):
                about = read_about(journal.parent).model_dump()
                found.append(about | {"id": journal.parent.name, "time": journal.stat().st_mtime})
        return sorted(found, key=lambda project: -project["time"])

    @contextmanager
    def drafting(self) -> Iterator[Path]:
        """An empty folder, from which a project can be moved into place."""
        with claimed_folder(PREFIX, self.home) as scratch:
            yield scratch

    def admit(self, draft: Path, visitor: str) -> str:
        words = re.findall(r"[a-z0-9]+", Path(read_about(draft).name).stem.lower())
        project = f"{'-'.join(words)[:40]}-{secrets.token_hex(4)}".lstrip("-")
        (self.home / visitor).mkdir(exist_ok=True)
        draft.rename(self.home / visitor / project)
        return project

    def delete(self, folder: Path) -> None:
        with self.drafting() as scratch:  # at once, so that none is ever half there
            folder.rename(scratch / folder.name)

    @contextmanager
    def room_for(self, size: int) -> Iterator[None]:
        with self.lock:
            if self._stored() + self.promised + size > self.max_stored * MEGABYTE:
                raise TooLarge(
                    f"this server stores at most {self.max_stored:,} MB, and has no room for "
                    "that; delete a project or an export first"
                )
            self.promised += size
        try:
            yield
        finally:
            with self.lock:
                self.promised -= size

    def _stored(self) -> int:
        total = 0
        for path in self.home.glob("[!.]*/**/*"):  # drafts are counted as they were promised
            with suppress(OSError):
                total += path.stat().st_size if path.is_file() else 0
        return total


def sweep(folder: Path, prefix: str = PREFIX) -> None:
    """Remove what killed processes left half written."""
    for left in abandoned(prefix, folder):
        shutil.rmtree(left, ignore_errors=True)
