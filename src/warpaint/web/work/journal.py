"""A project's actions in a file that only grows. Its work, and undo, follow from reading it.

An action is on disk before anyone is told of it, and counts once however often it arrives.
"""

import os
from itertools import starmap
from pathlib import Path
from threading import RLock
from typing import Literal, NamedTuple

from filelock import FileLock
from pydantic import BaseModel, ValidationError

from warpaint.errors import WarpaintError
from warpaint.web.work import actions as do
from warpaint.web.work.state import Work, after

FILE, PICTURES = "journal.jsonl", "pictures"


class About(BaseModel):
    """The journal's first line."""

    format: Literal["warpaint.journal"] = "warpaint.journal"
    version: Literal[1] = 1
    name: str
    source: str  # in the project's folder
    width: int
    height: int
    count: int
    fps: float
    cuts: tuple[int, ...]  # as the project began
    dissolves: tuple[tuple[int, int], ...] = ()  # the start and the stop of each, round a cut


class Done(NamedTuple):
    action: do.Action | None
    work: Work


def read_about(folder: Path) -> About:
    try:
        with (folder / FILE).open("rb") as file:
            return About.model_validate_json(file.readline())
    except ValidationError as error:
        raise WarpaintError(f"{folder}: is damaged, or needs a newer warpaint") from error


def picture_path(folder: Path, name: str) -> Path:
    return folder / PICTURES / f"{name}.png"


class Journal:
    """Any number of threads and processes may read and write the same one."""

    def __init__(self, folder: Path) -> None:
        self.folder, self.path, self.about = folder, folder / FILE, read_about(folder)
        dissolves = tuple(starmap(range, self.about.dissolves))
        self.works = [Work(self.about.count, self.about.cuts, dissolves)]  # at each revision
        self.done, self.undone = [Done(None, self.works[0])], list[Done]()
        self.offer: do.Offer | None = None
        self.revisions: dict[str, int] = {}  # that each action made
        self.lock = RLock()
        with self.path.open("rb") as file:
            self._end = len(file.readline())
        self.catch_up()

    @classmethod
    def create(cls, folder: Path, about: About) -> "Journal":
        (folder / PICTURES).mkdir()
        _write(folder / FILE, 0, about)
        return cls(folder)

    @property
    def revision(self) -> int:
        return len(self.works) - 1

    @property
    def work(self) -> Work:
        return self.works[-1]

    def at(self, revision: int) -> Work:
        self.catch_up()
        return self.works[revision]

    def append(self, action: do.Action) -> int:
        """Returns the revision that it made."""
        with self.lock, FileLock(self.folder / ".journal.lock"):
            self.catch_up()
            if action.id not in self.revisions:
                self._check(action)
                work = self._after(action)
                self._end = _write(self.path, self._end, action)
                self._take(action, work)
            return self.revisions[action.id]

    def catch_up(self) -> None:
        """A last line with no end was cut off by a crash, and so was never acknowledged."""
        with self.lock, self.path.open("rb") as file:
            file.seek(self._end)
            while (line := file.readline()).endswith(b"\n"):
                try:
                    action = do.ACTION.validate_json(line)
                except ValidationError as error:
                    raise WarpaintError(
                        f"{self.path}: line {self.revision + 2} is damaged"
                    ) from error
                self._take(action, self._after(action))
                self._end += len(line)

    def check_frame(self, frame: int) -> None:
        if not 0 <= frame < self.about.count:
            raise WarpaintError(f"there is no frame {frame}, only 0 to {self.about.count - 1}")

    def _check(self, action: do.Action) -> None:
        self.check_frame(getattr(action, "frame", 0))
        name = getattr(action, "picture", None)
        if name and not picture_path(self.folder, name).is_file():
            raise WarpaintError("that picture is not in this project")

    def _after(self, action: do.Action) -> Work | None:
        """None if the action is no step to undo."""
        if isinstance(action, do.Offer) or action.type in ("undo", "redo", "begin"):
            return None
        return after(self.work, action, self.revision + 1)

    def _take(self, action: do.Action, work: Work | None) -> None:
        if work:
            self.done.append(Done(action, work))
            self.undone.clear()
        elif isinstance(action, do.Offer):
            self.offer = action if action.pictures else None
        elif action.type == "undo" and len(self.done) > 1:
            self.undone.append(self.done.pop())
        elif action.type == "redo" and self.undone:
            self.done.append(self.undone.pop())
        elif action.type == "begin":
            self.done, self.undone = [Done(None, self.work)], []
        self.works.append(self.done[-1].work)
        self.revisions[action.id] = self.revision


def _write(path: Path, start: int, line: BaseModel) -> int:
    with path.open("ab") as file:
        file.truncate(start)
        size = file.write(f"{line.model_dump_json()}\n".encode())
        file.flush()
        os.fsync(file.fileno())
    return start + size
