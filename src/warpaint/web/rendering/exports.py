"""Jobs that go over the whole film: exports, and finding the frame to paint next."""

import re
import shutil
from pathlib import Path
from typing import Any, Literal, NamedTuple

from pydantic import Field, field_validator

import warpaint
from warpaint.staging import PREFIX, claimed_folder
from warpaint.web.rendering.editing import Outcome, Request
from warpaint.web.rendering.studio import Snapshot, Studio
from warpaint.web.work.state import Work

EXPORTS = "exports"


class Format(NamedTuple):
    label: str
    suffix: str  # or "/" for a folder of frames, which is zipped
    options: dict[str, Any]
    lossy: bool = False  # `quality` applies
    alpha: bool = False


FORMATS = {
    "mp4": Format("MP4 (H.264)", ".mp4", {}, lossy=True),
    "prores": Format("ProRes 422 HQ", ".mov", {"prores": True}),
    "webm": Format("WebM (VP9)", ".webm", {}, lossy=True),
    "gif": Format("GIF", ".gif", {}),
    "png": Format("PNG sequence", "/", {}),
}


class ExportRequest(Request):
    is_quick = False
    type: Literal["export"]
    what: Literal["result", "frame", "project"] = "result"
    format: str = "mp4"
    quality: int | None = Field(None, ge=0, le=100)
    prompt: str | None = Field(None, max_length=2000)  # has Stable Diffusion draw every frame

    @field_validator("format")
    @classmethod
    def _known(cls, name: str) -> str:
        if name not in FORMATS:
            raise ValueError(f"the format must be one of {', '.join(FORMATS)}")
        return name

    @property
    def label(self) -> str:
        if self.what in ("frame", "project"):
            return f"Export frame {self.frame}" if self.what == "frame" else "Export the project"
        redrawn = f", redrawn as {self.prompt}" if self.prompt else ""
        return f"Export the {self.what} as {FORMATS[self.format].label}{redrawn}"

    def run(self, studio: Studio, work: Work, snapshot: Snapshot) -> Outcome:
        """Its folder is named for the revision, which tells the page when it is out of date."""
        (home := studio.folder / EXPORTS).mkdir(exist_ok=True)
        stem = re.sub(r"[^\w -]", "_", Path(studio.journal.about.name).stem)[:60] or "film"
        with claimed_folder(PREFIX, home) as scratch:
            (draft := scratch / "draft").mkdir()
            self._write(studio, work, draft / stem)
            studio.channel.tick()
            draft.rename(home / (name := f"{snapshot.revision}-{self.id}"))
        return {"download": name}

    def _write(self, studio: Studio, work: Work, stem: Path) -> None:
        contents, channel = studio.contents(work), studio.channel
        if self.what == "project":
            contents.pack(Path(f"{stem}-project.zip"))
            return
        project = contents.project()
        told: dict[str, Any] = {"progress": channel.progress, "notify": channel.notify}
        if self.what == "frame":
            number = contents.numbering.shown(self.frame)
            if not (project.keyframes or project.removals):  # a mask alone shows nothing
                project = warpaint.Project(project.source)
            warpaint.export_frame(project, number, output=f"{stem}-{number:04}.png", **told)
            return
        _, suffix, options, *_ = FORMATS[self.format]
        if self.prompt:
            options = studio.prompt_options | {"prompt": self.prompt} | options
        if self.quality is not None:
            options = options | {"quality": self.quality}
        name = f"{stem}-{self.what}"
        warpaint.restyle(project, output=name + suffix, **options, **told)
        if suffix == "/":
            shutil.make_archive(name, "zip", stem.parent, Path(name).name)
            shutil.rmtree(name)


class SuggestRequest(Request):
    is_quick = False
    type: Literal["suggest"]

    @property
    def label(self) -> str:
        return "Find the frame to paint next"

    def run(self, studio: Studio, work: Work, snapshot: Snapshot) -> Outcome:
        contents = studio.contents(work)
        found = warpaint.suggest(
            contents.project(), count=1, progress=lambda *_: studio.channel.tick()
        )
        if not found:
            return {"note": "the keyframes already reach the whole video"}
        index = contents.numbering.index(found[0].frame, "frame", lambda _: None)
        note = f"paint frame {index} next; the keyframes reach {found[0].tracked:.0%} of it"
        return {"frame": index, "note": note}
