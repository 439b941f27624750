"""What a worker keeps of one project from task to task: its journal, footage and pictures."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from copy import copy
from dataclasses import fields, replace
from functools import cached_property, lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from warpaint.errors import WarpaintError
from warpaint.images import Image
from warpaint.media.clip import Source
from warpaint.media.read import frame_at
from warpaint.models.flowvid.options import PromptOptions
from warpaint.project.footage import Footage
from warpaint.project.options import ProjectOptions
from warpaint.render.store import open_store
from warpaint.tracking.trackers import Trackers
from warpaint.web.painting.sheets import Sheets
from warpaint.web.rendering.channel import Channel
from warpaint.web.rendering.folder import Contents
from warpaint.web.work.journal import Journal
from warpaint.web.work.state import Work

if TYPE_CHECKING:
    from warpaint.web.rendering.scene import Scene
    from warpaint.web.rendering.sketch import Sketcher

STUDIOS = 4  # that one worker keeps
REMEMBERED_BYTES = 200_000_000  # of decoded frames


def without_prompt_options(options: dict[str, Any]) -> dict[str, Any]:
    unused = {field.name for field in fields(PromptOptions)}
    return {name: value for name, value in options.items() if name not in unused}


class Snapshot(NamedTuple):
    """A project as it stood at one moment, which is all that a job is told of it."""

    folder: Path
    revision: int
    scratch: Path  # of the project, in this lane
    options: tuple[tuple[str, Any], ...]  # the server's

    def open(self, channel: Channel) -> tuple["Studio", Work]:
        studio = _studio(self.folder, self.scratch, self.options, channel)
        return studio, studio.journal.at(self.revision)


class Studio:
    def __init__(
        self, folder: Path, scratch: Path, options: tuple[tuple[str, Any], ...], channel: Channel
    ) -> None:
        self.folder, self.scratch, self.channel = folder, scratch, channel
        self.journal, self.prompt_options = Journal(folder), dict(options)
        self.options = without_prompt_options(self.prompt_options)
        self.source = folder / self.journal.about.source
        self.models: dict[object, Sketcher] = {}
        self.last: tuple[Work, Scene] | None = None
        self.last_store = ExitStack()

    @cached_property
    def footage(self) -> Footage:
        options = ProjectOptions(cuts="none", fps=self.journal.about.fps)
        footage = Footage(self.source, options, self.channel.notify)
        footage.aim([])
        footage.read(lambda *_: self.channel.tick())
        footage.source = _Remembering(footage.source)
        footage.aim([])
        return footage

    @cached_property
    def sheets(self) -> Sheets:
        return Sheets(self.folder, self.scratch / "sheets", self.footage.clip, self._carried)

    @cached_property
    def trackers(self) -> Trackers:
        from warpaint.models.choice import load_trackers  # which waits for torch

        return load_trackers(self.options, notify=self.channel.notify)

    def frame(self, index: int) -> Image:
        return frame_at(self.footage.clip, index)

    def contents(self, work: Work) -> Contents:
        about, numbering = self.journal.about, self.footage.source.numbering
        return Contents(self.folder, about, work, self.sheets.files(work), numbering, self.options)

    def scene(self, work: Work) -> "Scene":
        if not self.last or self.last[0] is not work:
            self.last = None
            self.last_store.close()
            self.last = work, self.last_store.enter_context(self.new_scene(work))
        return self.last[1]

    @contextmanager
    def new_scene(self, work: Work) -> Iterator["Scene"]:
        from warpaint.models.choice import load_model
        from warpaint.web.rendering.scene import PlacedInputs, Scene
        from warpaint.web.rendering.sketch import Sketcher

        contents, footage = self.contents(work), copy(self.footage)
        parts, footage.shots, footage.dissolves = contents.project(), work.shots, [*work.dissolves]
        inputs = PlacedInputs(parts, footage, contents.paintings, self.channel.notify)
        if (key := (work.settings.get("kind"), work.settings.get("stick"))) not in self.models:
            self.models = {key: Sketcher(load_model(parts.options, self.trackers), self.trackers)}
        with open_store(notify=self.channel.notify) as store:
            yield Scene(inputs, self.models[key], self.trackers, store, self.channel.tick)

    def forget_trackers(self) -> None:
        """So that a download that failed is tried again."""
        vars(self).pop("trackers", None)
        self.models, self.last = {}, None

    def _carried(self, work: Work, frame: int) -> Image:
        """The keyframes' paint alone, since the rest is laid over and through it afterwards."""
        work = replace(work, masks={}, removals={}, settings={**work.settings, "on": 1})
        try:
            with self.new_scene(work) as scene:
                layer = scene.frame(frame, scene.painted[:1]).layer
        except WarpaintError:
            if not work.pins:
                raise
            # A pin that touched nothing then can never be mended, and must not stop all later work.
            return self._carried(replace(work, pins={}), frame)
        return np.dstack([layer.colour, layer.cover])


_studio = lru_cache(STUDIOS)(Studio)


class _Remembering:
    """A source that keeps single frames, since each stroke asks for those of all keyframes."""

    def __init__(self, source: Source) -> None:
        self.source = source
        most = max(REMEMBERED_BYTES // (3 * source.width * source.height), 1)
        self.single = lru_cache(most)(lambda index: [*source.frames(index, index + 1)])

    def __getattr__(self, name: str) -> Any:
        return getattr(self.source, name)

    def frames(self, start: int = 0, stop: int | None = None) -> Iterator[Image]:
        if stop == start + 1:
            return (frame.copy() for frame in self.single(start))
        return self.source.frames(start, stop)
