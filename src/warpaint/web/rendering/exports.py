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
    suffix: str  # one that begins with a slash makes a folder of frames, which is zipped
    options: dict[str, Any]
    lossy: bool = False  # `quality` applies
    alpha: bool = False


FORMATS = {
    "h264": Format("MP4, H.264", ".mp4", {"codec": "h264"}, lossy=True),
    "hevc": Format("MP4, 10-bit HEVC", ".mp4", {"codec": "hevc"}, lossy=True),
    "prores": Format("ProRes 422 HQ", ".mov", {"codec": "prores"}),
    "prores4444": Format("ProRes 4444", ".mov", {"codec": "prores4444"}, alpha=True),
    "vp9": Format("WebM, VP9", ".webm", {}, lossy=True, alpha=True),
    "ffv1": Format("Matroska, lossless FFV1", ".mkv", {"codec": "ffv1"}, alpha=True),
    "gif": Format("GIF", ".gif", {}),
    "png": Format("PNG sequence", "/", {}, alpha=True),
    "png16": Format("PNG sequence, 16-bit", "/", {"depth": 16}, alpha=True),
    "tiff": Format("TIFF sequence, 16-bit", "/####.tif", {"depth": 16}, alpha=True),
    "exr": Format("EXR sequence", "/####.exr", {}, alpha=True),
    "dpx": Format("DPX sequence", "/####.dpx", {}),
}


class ExportRequest(Request):
    is_quick = False
    type: Literal["export"]
    what: Literal["result", "layer", "frame", "project"] = "result"
    format: str = "h264"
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
        studio.sheets.tidy(work)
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
        options = options | {"layer" if self.what == "layer" else "output": name + suffix}
        warpaint.restyle(project, **options, **told)
        if suffix.startswith("/"):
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
