"""All that the page shows of a project, as JSON. The page works out nothing for itself."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from warpaint.notices import Caution
from warpaint.web.editor import OpenProject, Ticket
from warpaint.web.rendering.exports import EXPORTS
from warpaint.web.work import actions as do
from warpaint.web.work.journal import Done, Journal
from warpaint.web.work.recipes import recipes
from warpaint.web.work.state import PARTS, Work

Words = Callable[[str], str]

EXPORT = r"\d+-[0-9a-f]{32}"  # the name of its folder


def view(project: OpenProject, words: Words) -> dict[str, Any]:
    journal, preview = project.journal, project.preview
    with journal.lock:
        work, (frames, weak) = journal.work, preview.shown()
        done, undone = journal.done, journal.undone
        state = {
            "revision": journal.revision,
            "undo": _step(done[-1], done[-2].work) if len(done) > 1 else None,
            "redo": _step(undone[-1], work) if undone else None,
            "offer": journal.offer,
        }
    return state | {
        "edits": [*_edits(work)],
        "cuts": work.cuts,
        "dissolves": [(each.start, each.stop) for each in work.dissolves],
        "settings": work.settings,
        "selection": work.selection,
        "frames": frames,
        "weak": weak,
        "rendering": preview.is_rendering,
        "paused": preview.is_paused,
        "problem": preview.problem and words(preview.problem),
        "notes": [words(line) for line in [*preview.notes]],
        "jobs": [_job(ticket, words) for ticket in [*project.tickets.values()]],
        "exports": [*_exports(journal, work)],
    }


def _edits(work: Work) -> Iterator[dict[str, Any]]:
    found = [(frame, part, x) for part in PARTS for frame, x in work.part(part).items()]
    for frame, part, entry in sorted(found, key=lambda each: each[0]):
        edit: dict[str, Any] = {"part": part, "frame": frame}
        if isinstance(entry, do.Pins):
            edit["pins"] = entry.pins
        elif isinstance(entry, do.Select):
            edit["picture"] = entry.picture
        yield edit


def _step(step: Done, before: Work) -> dict[str, Any]:
    """What undo or redo would change, and on which frame."""
    assert step.action
    frame = getattr(step.action, "frame", None)
    if frame is None and before.selection and not isinstance(step.action, do.Setting):
        frame = before.selection.frame
    return {"type": step.action.type, "frame": frame}


def _job(ticket: Ticket, words: Words) -> dict[str, Any]:
    job, notes = ticket.job, [*ticket.notes]
    status = job.status  # first, since the outcome is set before it
    outcome = (job.outcome or {}) if status == "done" else {}
    if status == "failed":
        notes = [*(line for line in notes if isinstance(line, Caution)), job.outcome]
    elif status != "done" or "note" in outcome:
        notes = [outcome["note"]] if outcome else notes[-1:]
    elif not ticket.request.is_quick:
        notes = [line for line in notes if isinstance(line, Caution)]
    return outcome | {
        "id": ticket.request.id,
        "label": ticket.request.label,
        "status": status,
        "ahead": ticket.lane.ahead_of(job),
        "progress": job.progress,
        "note": " ".join(map(words, notes)),
    }


def _exports(journal: Journal, work: Work) -> Iterator[dict[str, Any]]:
    found: list[tuple[float, Path, int]] = []
    for file in (journal.folder / EXPORTS).glob("[0-9]*/*"):
        with suppress(OSError):
            found.append((file.stat().st_mtime, file, file.stat().st_size))
    for _, file, size in sorted(found, reverse=True):
        then = journal.works[min(int(file.parent.name.split("-")[0]), journal.revision)]
        is_current = then is work or recipes(then) == recipes(work)
        yield {"id": file.parent.name, "name": file.name, "size": size, "current": is_current}
