"""Render what is stale, outward from the playhead: first as a draft, and then properly."""

import math
import time
from bisect import bisect_right
from collections.abc import Callable, Collection, Sequence
from contextlib import closing
from functools import partial
from itertools import groupby
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from warpaint.composite.layers import Layer
from warpaint.images import resize
from warpaint.project.timeline import overlap
from warpaint.web.painting.pictures import jpeg
from warpaint.web.rendering.channel import Channel
from warpaint.web.rendering.frames import FrameCache, Stored
from warpaint.web.rendering.lane import Job
from warpaint.web.rendering.studio import Snapshot
from warpaint.web.work.journal import Journal
from warpaint.web.work.recipes import SOURCE, recipes
from warpaint.web.work.state import Work

SECONDS = 2  # of film: what is drafted, and what is rendered before anything behind the playhead
FEWEST = 8  # frames that are worth starting a model for
LONGEST = 4  # times those seconds: after such a range, other projects get their turn
FURTHEST = 1500  # frames from the playhead
SHARE = 0.25  # of the cache, that those on one side may fill
JPEG_BYTES = 0.4  # for a pixel, at the most
ABSENT = 5.0  # seconds without a word from a page, after which nothing more is rendered for it
WEAK = 0.7  # of the paint, weighted by how surely it is tracked
DRAFT = "-draft"


class Plan(NamedTuple):
    """The recipe of each frame of some work."""

    work: Work
    starts: list[int]
    names: list[str]

    @classmethod
    def of(cls, work: Work, salt: str) -> "Plan":
        runs = recipes(work, salt)
        return cls(work, [run.frames.start for run in runs], [run.recipe for run in runs])

    def recipe(self, frame: int) -> str:
        return self.names[bisect_right(self.starts, frame) - 1]


class Batch(NamedTuple):
    job: Job
    plan: Plan
    frames: range
    is_draft: bool


def next_range(missing: Sequence[int], playhead: int, lead: int) -> range:
    """Missing frames in a row. Those ahead get a start of `lead`, and ranges grow with distance."""
    if not missing:
        return range(0)
    ahead = next((frame for frame in missing if frame >= playhead), math.inf)
    behind = next((frame for frame in reversed(missing) if frame < playhead), -math.inf)
    forward = ahead - playhead - lead < playhead - behind - 1
    first, step = (int(ahead), 1) if forward else (int(behind), -1)
    most = min(max(abs(first - playhead), lead if forward else FEWEST), LONGEST * lead)
    wanted = set(missing)
    length = next((n for n in range(most) if first + n * step not in wanted), most)
    return range(first, first + length) if forward else range(first + 1 - length, first + 1)


class Preview:
    """One project's. `salt` stands for all that its frames depend on besides its work."""

    def __init__(self, journal: Journal, cache: FrameCache, salt: str) -> None:
        self.journal, self.cache, self.salt, about = journal, cache, salt, journal.about
        self.lead = min(max(round(SECONDS * about.fps), FEWEST), FURTHEST)
        fitting = SHARE * cache.most_bytes / (JPEG_BYTES * about.width * about.height)
        self.horizon = min(max(int(fitting), FEWEST), FURTHEST)
        self.playhead, self.seen_at, self.served_at, self.is_paused = 0, -math.inf, 0.0, False
        self.batch: Batch | None = None  # the latest
        self.notes: list[str] = []
        self.published: Work | None = None
        self._plan = Plan.of(journal.work, salt)
        self._settled = {*_paint_of(journal.work)}  # paint that has no use for a draft

    @property
    def plan(self) -> Plan:
        if (work := self.journal.work) is not self._plan.work:
            self._plan = Plan.of(work, self.salt)
        return self._plan

    @property
    def is_watched(self) -> bool:
        return time.monotonic() - self.seen_at < ABSENT

    @property
    def is_rendering(self) -> bool:
        return bool(self.batch and not self.batch.job.is_over)

    @property
    def problem(self) -> str | None:
        batch = self.batch
        if batch and batch.job.status == "failed" and batch.plan.work is self.journal.work:
            return batch.job.outcome
        return None

    def key(self, recipe: str, frame: int) -> tuple[Path, str, int]:
        return self.journal.folder, recipe, frame

    def next_job(self, snapshot: Callable[[int], Snapshot], *, nearby: bool) -> Job | None:
        """If the machine has other work, only the frames `nearby` are rendered."""
        if self.batch and self.batch.job.status == "done":
            self.published = self.batch.plan.work
            if self.batch.frames and not self.batch.is_draft:
                self._settled |= _paint_of(self.published).keys()
        with self.journal.lock:
            plan, revision = self.plan, self.journal.revision
        frames, sketched = self._wanted(plan, self.lead if nearby else self.horizon)
        if self.problem or not (frames or self.published is not plan.work):
            return None
        is_same = self.batch and self.batch.plan is plan
        if self.is_paused and is_same:  # it was stopped by hand
            return None
        self.notes = notes = self.notes if is_same else []

        def hear(kind: str, *details: Any) -> None:
            if kind == "frame":
                index, data, strength = details
                name = plan.recipe(index) + DRAFT * bool(sketched)
                self.cache.put(self.key(name, index), data, strength)
            elif details[0] not in notes:
                notes.append(details[0])

        job = Job(partial(render, snapshot(revision), frames, sketched), hear)
        self.batch = Batch(job, plan, frames, bool(sketched))
        self.served_at = time.monotonic()
        return job

    def is_astray(self) -> bool:
        """Whether there is something more urgent than what is being rendered for it."""
        plan, batch = self.plan, self.batch
        if not (batch and self.is_rendering):
            is_due = self.published is not plan.work or self._wanted(plan, self.lead)[0]
            return bool(is_due) and not (self.problem or self.is_paused)
        if any(plan.recipe(frame) != batch.plan.recipe(frame) for frame in batch.frames):
            return True
        here = range(self.playhead, self.playhead + 1)
        is_coming = self.playhead in batch.frames[: 2 * self.lead] or not batch.frames
        return not is_coming and bool(self._missing(plan, here, drafts=batch.is_draft))

    def shown(self) -> tuple[list[tuple[int, int, str]], list[tuple[int, int, int]]]:
        """Runs of frames with their pictures' names, and weak runs with the frame to paint."""
        plan, runs = self.plan, []
        stops = [*plan.starts[1:], plan.work.count]
        weak: list[tuple[int, float]] = []
        for start, stop, recipe in zip(plan.starts, stops, plan.names, strict=True):
            if recipe == SOURCE:
                runs.append((start, stop, SOURCE))
                continue
            near = overlap(range(start, stop), self._around(2 * self.horizon))
            for name, group in groupby(near, partial(self._best, recipe)):
                frames = [*group]
                runs += [(frames[0], frames[-1] + 1, name)] if name else []
                found = ((frame, self._stored(recipe, frame)) for frame in frames)
                weak += [(frame, x.strength) for frame, x in found if x and x.strength < WEAK]
        return runs, _weak_runs(weak)

    def _wanted(self, plan: Plan, reach: int) -> tuple[range, list[int]]:
        """The frames to render next, and the keyframes to sketch in them."""
        if self.is_paused or not self.is_watched:
            return range(0), []
        new = [frame for name, frame in _paint_of(plan.work).items() if name not in self._settled]
        near = range(max(self.playhead - self.lead // 2, 0), self.playhead + self.lead)
        if new and (missing := self._missing(plan, near, drafts=True)):
            return next_range(missing, self.playhead, self.lead), new
        missing = self._missing(plan, self._around(min(reach, self.horizon)), drafts=False)
        return next_range(missing, self.playhead, self.lead), []

    def _around(self, reach: int) -> range:
        return range(max(self.playhead - reach, 0), self.playhead + reach)

    def _missing(self, plan: Plan, frames: range, *, drafts: bool) -> list[int]:
        """Those with no picture, where `drafts` may count as pictures."""
        return [
            frame
            for frame in overlap(frames, range(plan.work.count))
            if (recipe := plan.recipe(frame)) != SOURCE
            and not (self._best if drafts else self._stored)(recipe, frame)
        ]

    def _best(self, recipe: str, frame: int) -> str | None:
        return next((name for name in (recipe, recipe + DRAFT) if self._stored(name, frame)), None)

    def _stored(self, name: str, frame: int) -> Stored | None:
        return self.cache.stored.get(self.key(name, frame))


def render(snapshot: Snapshot, frames: range, sketched: Collection[int], channel: Channel) -> None:
    """In the worker. It first brings the project's folder up to date, which is all if no frames."""
    studio, work = snapshot.open(channel)
    studio.contents(work).publish()
    if frames:
        with closing(studio.scene(work).frames(frames, sketched)) as results:
            for index, (image, layer, *_) in zip(frames, results, strict=True):
                channel.report("frame", index, jpeg(image), _strength(layer))
    studio.sheets.tidy(work)


def warm_up(options: dict[str, Any], _: Channel) -> None:
    """Load what the first stroke would otherwise wait for."""
    import warpaint.web.rendering.scene  # noqa: F401
    from warpaint.models.choice import load_model

    _loaded = load_model(options).edit_fingerprint


def _strength(layer: Layer) -> float:
    """Where there is paint; or everywhere, if it has all been lost."""
    weights = resize(layer.cover, layer.confidence.shape)
    return float(np.average(layer.confidence, weights=weights if weights.any() else None))


def _weak_runs(weak: Sequence[tuple[int, float]]) -> list[tuple[int, int, int]]:
    """A new keyframe reaches both ways, so it belongs in the middle of what a run lacks."""
    runs = []
    for _, group in groupby(enumerate(weak), lambda item: item[1][0] - item[0]):
        frames, strengths = zip(*(entry for _, entry in group), strict=True)
        lack = np.cumsum(1 - np.array(strengths))
        runs.append((frames[0], frames[-1] + 1, frames[np.searchsorted(lack, lack[-1] / 2)]))
    return runs


def _paint_of(work: Work) -> dict[str, int]:
    """The frame of each thing that the renderer takes as a keyframe, by its name."""
    sheets = (*work.keyframes.items(), *work.touch_ups.items())
    return {x.name: frame for frame, x in sheets} | {x.id: frame for frame, x in work.pins.items()}
