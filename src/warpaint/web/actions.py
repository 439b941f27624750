"""What the page's controls do."""

import html
import os
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import fields
from pathlib import Path
from typing import Any

import gradio as gr

from warpaint.api import CLIP, KEYFRAME
from warpaint.errors import WarpaintError
from warpaint.media.excerpt import Excerpt
from warpaint.models.flowvid.options import PromptOptions
from warpaint.web.easel import SHOWN, from_easel, to_easel
from warpaint.web.page import Page
from warpaint.web.project import Cancelled, Project

Values = dict[Any, Any]  # by component

BAR = gr.Progress()  # as a default value, it asks Gradio for the request's own bar
SAVE_FILE = """file => { if (file) Object.assign(
  document.createElement("a"), { href: file.url, download: file.orig_name }).click() }"""
SHOW = """() => { setTimeout(() => document.getElementById("%s")
  ?.scrollIntoView({ behavior: "smooth", block: "nearest" }), 500) }"""


class Actions:
    """Wires up a page. Files go under `home`; `options` are those that the server was given."""

    def __init__(self, page: Page, home: Path, options: dict[str, Any]) -> None:
        self.page, self.home, self.options = page, home, options
        self.project = gr.State(None, delete_callback=lambda project: project and project.close())
        self.visitors: dict[str | None, Project] = {}  # those who have started a job
        listed = [page.keyframes, page.remove]
        view = [page.easel, *listed]
        results = [page.comparison, page.download, page.status]
        panels = [page.studio, page.controls, page.steps, page.demo]
        opened = [self.project, page.frame, *panels, *view, *results]
        last = {"trigger_mode": "always_last"}

        def kept(button: gr.Button) -> Any:
            """The event that follows a click, once the last stroke has arrived."""
            return self.on(button.click, self.keep, [page.easel], listed).success

        upload = self.on(page.clip.upload, self.open, [page.clip], opened, concurrency_id="open")
        upload.failure(lambda: None, None, page.clip, show_progress="hidden")
        demo = self.on(page.demo.click, self.open_demo, [], opened)
        self.work(demo.success, self.run, results).success(None, js=SHOW % "comparison")
        self.on(page.easel.input, self.keep, [page.easel], listed, **last)
        self.on(page.frame.input, self.go_to, [page.easel, page.frame], view, **last)
        self.on(page.keyframes.select, self.pick, [page.easel], [*view, page.frame])
        self.on(page.remove.click, self.remove, [], view)
        self.on(
            page.painting.upload, self.upload, [page.painting], [*view, page.frame, page.status]
        )
        exported = self.on(page.export.click, self.export, [page.easel], [page.exported])
        exported.success(None, page.exported, js=SAVE_FILE)
        self.work(page.describe.click, self.describe, [*view, page.status], stoppable=False)
        self.work(kept(page.suggest), self.suggest, [*view, page.frame, page.status])
        for button, action in ((page.preview, self.preview), (page.run, self.run)):
            self.work(kept(button), action, results).success(None, js=SHOW % "comparison")
        self.on(page.cancel.click, self.cancel, [], [])

    def on(self, event: Any, action: Callable, inputs: list, outputs: list, **more: Any) -> Any:
        """Quick actions share a queue, so that they happen in the order of the clicks."""
        quick = {"show_progress": "hidden", "concurrency_id": "quick"}
        return event(action, {self.project, *inputs}, outputs, **quick | more)

    def work(self, event: Any, action: Callable, outputs: list, *, stoppable: bool = True) -> Any:
        """Slow work: one job at a time for all visitors, with a bar and a way to stop it."""
        page = self.page
        starters = [page.clip, page.demo, page.describe, page.suggest, page.preview, page.run]

        def busy(working: bool) -> Values:
            states = {page.cancel: working and stoppable} | dict.fromkeys(starters, not working)
            return {part: gr.update(interactive=state) for part, state in states.items()}

        def begin(values: Values, request: gr.Request) -> Values:
            with self.working_on(values) as project:
                project.cancelled.clear()
                self.visitors[request.session_hash] = project
                return busy(True)

        slow = {"show_progress": "full", "show_progress_on": page.status, "concurrency_id": "slow"}
        begun = self.on(event, begin, [], [page.cancel, *starters])
        begun.success(None, js=SHOW % "status")
        job = self.on(begun.success, action, [page.prompt, page.seed], outputs, **slow)
        for ended in (job.success, job.failure):  # `then` does not follow an error
            self.on(ended, lambda _: busy(False), [], [page.cancel, *starters])
        return job

    def leave(self, request: gr.Request) -> None:
        """A closed page's job would hold up everyone else's, with no button left to stop it."""
        if project := self.visitors.pop(request.session_hash, None):
            project.cancelled.set()

    def stop(self) -> None:
        for project in [*self.visitors.values()]:
            project.cancelled.set()

    def open(self, values: Values) -> Values:
        with self.explained():
            project = Project(Path(values[self.page.clip]), self.home)
        return self.opened(project, values[self.project])

    def open_demo(self, values: Values) -> Values:
        project = Project(CLIP, self.home)
        project.paint(0, KEYFRAME)
        return self.opened(project, values[self.project])

    def opened(self, project: Project, old: Project | None) -> Values:
        page, clip = self.page, project.clip
        if old:
            old.close()
        about = f"{clip.path.name}: {project.count} frames of {clip.width}x{clip.height}."
        return self.shown(project) | {
            self.project: project,
            **{part: gr.update(visible=False) for part in (page.steps, page.demo)},
            **{part: gr.update(visible=True) for part in (page.studio, page.controls)},
            **{
                part: gr.update(value=None, visible=False)
                for part in (page.comparison, page.download)
            },
            page.frame: gr.update(value=0, maximum=max(1, project.count - 1)),
            page.status: _text(about),
        }

    def listed(self, project: Project) -> Values:
        painted = sorted(project.keyframes.items())
        return {
            self.page.keyframes: [(path, f"Frame {frame}") for frame, path in painted],
            self.page.remove: gr.update(interactive=project.at in project.keyframes),
        }

    def shown(self, project: Project) -> Values:
        picture = Excerpt(project.clip, side=SHOWN).fit(project.ground(project.at))
        value = to_easel(project.at, picture, project.strokes.get(project.at))
        return self.listed(project) | {self.page.easel: value}

    def keep(self, values: Values) -> Values:
        with self.working_on(values) as project:
            return self.listed(project)

    def cancel(self, values: Values) -> None:
        with self.working_on(values) as project:
            project.cancelled.set()

    def go_to(self, values: Values) -> Values:
        with self.working_on(values) as project:
            if values[self.page.frame] is not None:  # or its box is being typed in
                project.go_to(values[self.page.frame])
            return self.shown(project)

    def pick(self, values: Values, event: gr.SelectData) -> Values:
        frames = sorted(values[self.project].keyframes) if values[self.project] else []
        with self.working_on(values) as project:
            project.go_to(dict(enumerate(frames)).get(event.index, project.at))
            return self.shown(project) | {self.page.frame: project.at}

    def remove(self, values: Values) -> Values:
        with self.working_on(values) as project:
            project.remove(project.at)
            return self.shown(project)

    def upload(self, values: Values) -> Values:
        with self.working_on(values) as project:
            notes: list[str] = []
            project.upload(Path(values[self.page.painting]), notes.append)
            note = _text(" ".join(f"{self.without_folders(line)}." for line in notes))
            return self.shown(project) | {self.page.frame: project.at, self.page.status: note}

    def export(self, values: Values) -> Values:
        with self.working_on(values) as project:
            return {self.page.exported: project.export()}

    def describe(self, values: Values) -> Values:
        with self.working_on(values) as project:
            project.describe(frame := project.at, **self.chosen(values))
            note = f"Frame {frame} is now a keyframe. Try another seed, or touch it up."
            return self.shown(project) | {self.page.status: _text(note)}

    def suggest(self, values: Values, bar: gr.Progress = BAR) -> Values:
        with self.working_on(values) as project:
            best = project.suggest(lambda *_: bar(None, "Tracking"))
            if best is None:
                return {self.page.status: _text("The keyframes already reach the whole video.")}
            project.go_to(best.frame)
            note = (
                f"Paint frame {best.frame}. The keyframes reach {best.tracked:.0%} of it, and it "
                f"would add {best.gain:.0%} of the video."
            )
            return self.shown(project) | {
                self.page.frame: project.at,
                self.page.status: _text(note),
            }
        return {self.page.status: _text("Cancelled.")}

    def preview(self, values: Values, bar: gr.Progress = BAR) -> Values:
        return self.restyle(values, bar, preview=True)

    def run(self, values: Values, bar: gr.Progress = BAR) -> Values:
        return self.restyle(values, bar, preview=False)

    def restyle(self, values: Values, bar: gr.Progress, *, preview: bool) -> Values:
        page, notes = self.page, ["The preview is ready." if preview else "The video is ready."]
        with self.working_on(values) as project:
            bar(0, "Loading Stable Diffusion" if values[page.prompt] else "Preparing")
            result, comparison = project.restyle(
                lambda doing, *counts: bar(counts, doing, unit="frames"),
                lambda line: notes.append(_sentence(self.without_folders(line))),
                preview=preview,
                **self.chosen(values),
            )
            return {
                page.comparison: gr.update(value=comparison, visible=True),
                page.download: gr.update(value=result, visible=not preview),
                page.status: _text(" ".join(notes)),
            }
        return {page.status: _text("Cancelled. Run it again to go on where it stopped.")}

    def chosen(self, values: Values) -> dict[str, Any]:
        prompt = (values[self.page.prompt] or "").strip()
        unused = () if prompt else {field.name for field in fields(PromptOptions)}
        options = self.options | {"prompt": prompt, "seed": values[self.page.seed] or 0}
        return {name: value for name, value in options.items() if name not in unused}

    @contextmanager
    def working_on(self, values: Values) -> Iterator[Project]:
        """The visitor's project, with the easel's strokes in it. Cancelling leaves the block."""
        with self.explained():
            if (project := values[self.project]) is None:
                raise WarpaintError("open a video first")
            brushed = values.get(self.page.easel)
            if brushed and "picture" not in brushed:
                project.brush(*from_easel(brushed))
            with suppress(Cancelled):
                yield project

    @contextmanager
    def explained(self) -> Iterator[None]:
        try:
            yield
        except WarpaintError as error:
            line = self.without_folders(str(error))
            raise gr.Error(_text(line), duration=30, print_exception=False) from None

    def without_folders(self, line: str) -> str:
        """Visitors know their files by name alone."""
        return re.sub(re.escape(f"{self.home}{os.sep}") + r"(\w+[/\\])+", "", line)


def _sentence(line: str) -> str:
    return f"{line[:1].upper()}{line[1:]}."


def _text(line: str) -> str:
    """Gradio reads both messages and errors as HTML."""
    return html.escape(line)
