"""The server's running state: the projects that are open, and the two lanes that work for them."""

import secrets
import time
from functools import partial
from pathlib import Path
from threading import Lock
from typing import Any, NamedTuple

from warpaint.errors import WarpaintError
from warpaint.web.library import Library, Missing, sweep
from warpaint.web.rendering.editing import Request
from warpaint.web.rendering.exports import EXPORTS
from warpaint.web.rendering.frames import FrameCache, SourceFrames
from warpaint.web.rendering.lane import Job, Lane
from warpaint.web.rendering.preview import Preview, warm_up
from warpaint.web.rendering.studio import Snapshot, without_prompt_options
from warpaint.web.work.actions import Action
from warpaint.web.work.journal import Journal

MOST_WAITING = 16  # jobs of one project
MOST_LISTED = 32  # the same, with those that are over


class Ticket(NamedTuple):
    job: Job
    lane: Lane
    request: Request
    notes: list[str]


class OpenProject:
    def __init__(self, folder: Path, editor: "Editor") -> None:
        self.folder, self.editor, self.journal = folder, editor, Journal(folder)
        self.source = SourceFrames(folder / self.journal.about.source, editor.cache)
        self.preview = Preview(self.journal, editor.cache, editor.salt)
        self.tickets: dict[str, Ticket] = {}
        self.scratch, self.lock = secrets.token_hex(8), Lock()

    def snapshot(self, revision: int, *, is_quick: bool = True) -> Snapshot:
        scratch = self.editor.scratch / ("quick" if is_quick else "slow") / self.scratch
        return Snapshot(self.folder, revision, scratch, tuple(self.editor.options.items()))

    def act(self, action: Action) -> int:
        revision = self.journal.append(action)
        self._steer()
        return revision

    def watch(self, playhead: int | None) -> None:
        """A page is open. It gives its playhead only when that moves, so tabs do not compete."""
        self.journal.catch_up()
        self.preview.seen_at = time.monotonic()
        if playhead is not None:
            self.journal.check_frame(playhead)
            self.preview.playhead = playhead
            self._steer()

    def pause(self, is_paused: bool) -> None:
        """To go on is also to try again."""
        self.preview.is_paused = is_paused
        if is_paused and self.preview.batch:
            self.editor.quick.cancel(self.preview.batch.job)
        elif not self.preview.is_rendering:
            self.preview.batch = None
            self._steer()

    def submit(self, request: Request) -> None:
        self.journal.check_frame(request.frame)
        notes: list[str] = []

        def hear(kind: str, detail: Any) -> None:
            self.act(detail) if kind == "action" else notes.append(detail)

        with self.lock:
            if request.id in self.tickets or request.id in self.journal.revisions:
                return
            over = [name for name, ticket in self.tickets.items() if ticket.job.is_over]
            if len(self.tickets) - len(over) >= MOST_WAITING:
                raise WarpaintError(f"{MOST_WAITING} jobs are waiting already")
            if len(self.tickets) >= MOST_LISTED:
                del self.tickets[over[0]]
            sweep(self.folder / EXPORTS)
            lane = self.editor.quick if request.is_quick else self.editor.slow
            snapshot = self.snapshot(self.journal.revision, is_quick=request.is_quick)
            job = Job(partial(request.task, snapshot), hear)
            self.tickets[request.id] = Ticket(job, lane, request, notes)
            lane.submit(job)

    def cancel(self, name: str) -> None:
        if not (ticket := self.tickets.get(name)):
            raise Missing("there is no such job")
        ticket.lane.cancel(ticket.job)

    def close(self) -> None:
        self.pause(True)
        for name in [*self.tickets]:
            self.cancel(name)
        self.source.close()

    def _steer(self) -> None:
        if self.preview.is_astray():
            self.editor.quick.interrupt()


class Editor:
    """The quick lane renders previews between its jobs, and the slow one exports and prompts."""

    def __init__(self, library: Library, scratch: Path, options: dict[str, Any]) -> None:
        self.library, self.scratch, self.options = library, scratch, options
        self.cache, self.salt = FrameCache(scratch / "frames"), secrets.token_hex(8)
        self.projects: dict[Path, OpenProject] = {}
        self.lock = Lock()
        self.slow = Lane()
        self.quick = Lane(self._next_preview)

    def open(self, visitor: str, project: str) -> OpenProject:
        folder = self.library.folder(visitor, project)
        with self.lock:
            if not self.projects:
                self.quick.submit(Job(partial(warm_up, without_prompt_options(self.options))))
            if folder not in self.projects:
                for other in self.projects.values():
                    if not other.preview.is_watched:
                        other.source.close()  # since its decoder holds frames and threads
                self.projects[folder] = OpenProject(folder, self)
            return self.projects[folder]

    def delete(self, visitor: str, project: str) -> None:
        folder = self.library.folder(visitor, project)
        with self.lock:
            if opened := self.projects.pop(folder, None):
                opened.close()
            self.library.delete(folder)

    def close(self) -> None:
        self.quick.close()
        self.slow.close()
        for project in self.projects.values():
            project.source.close()

    def _next_preview(self) -> Job | None:
        """Projects take turns."""
        for project in sorted([*self.projects.values()], key=lambda x: x.preview.served_at):
            if job := project.preview.next_job(project.snapshot, nearby=bool(self.slow.queue)):
                return job
        return None
