"""One visitor's clip and keyframes, and the calls to the Python API that the page makes on them."""

import shutil
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from copy import copy
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import PIL.Image

import warpaint
from warpaint.errors import WarpaintError
from warpaint.images import Image
from warpaint.media.excerpt import Excerpt
from warpaint.media.read import frame_at, open_clip
from warpaint.media.stills import Picture, over, read_layer, write_image
from warpaint.media.write import write_clip
from warpaint.notices import Notify, Progress
from warpaint.project.footage import PREVIEW_FRAMES, Footage
from warpaint.project.options import ProjectOptions
from warpaint.project.pictures import Given
from warpaint.project.placing import place_paintings
from warpaint.render.suggestions import Suggestion

REPORT_EVERY = 0.5  # seconds
COMPARED = 960  # pixels on the longer side of each half of a comparison


class Cancelled(Exception):
    pass


class Project:
    def __init__(self, source: Path, home: Path) -> None:
        self.clip = open_clip(source)
        self.count = len(self.clip.times) - 1
        self.folder = Path(tempfile.mkdtemp(dir=home))
        self.at = 0  # the frame that the visitor sees
        # A keyframe is its frame, under a painting, under strokes that can still be erased.
        self.paintings: dict[int, Path] = {}
        self.strokes: dict[int, PIL.Image.Image] = {}
        self.keyframes: dict[int, Path] = {}  # all three in one, as the visitor sees them
        self.cancelled = threading.Event()

    def go_to(self, frame: float) -> None:
        self.at = min(max(int(frame), 0), self.count - 1)

    def ground(self, index: int) -> Image:
        """What lies under a frame's strokes."""
        frame = frame_at(self.clip, index)
        return over(read_layer(self.paintings[index]), frame) if index in self.paintings else frame

    def brush(self, index: int, strokes: PIL.Image.Image) -> None:
        if strokes == self.strokes.get(index):
            return
        self.strokes.pop(index, None)
        if strokes.getchannel("A").getbbox():
            self.strokes[index] = strokes
        self._show(index)

    def upload(self, painting: Path, notify: Notify) -> None:
        """It goes to the frame that it fits, and by default to the one in view."""
        footage = Footage(self.clip.path, ProjectOptions(cuts="none"), notify)
        opaque, layers = place_paintings([Given(painting)], footage, notify, [self.at])
        ((self.at, placed),) = (opaque | layers).items()
        self.paint(self.at, placed.aligned(frame_at(self.clip, self.at)))

    def paint(self, index: int, painting: Picture) -> None:
        """It replaces the frame's strokes too, since an exported frame holds them."""
        path = self._saved(index, np.asarray(self._fitted(read_layer(painting))))
        self.remove(index)
        self.paintings[index] = path
        self._show(index)

    def describe(self, index: int, **options: Any) -> None:
        if not options.get("prompt"):
            raise WarpaintError("type a prompt first")
        output = self._new("prompted.png")
        self.paint(index, warpaint.export_frame(self.clip.path, index, output=output, **options))

    def remove(self, index: int) -> None:
        for part in (self.paintings, self.strokes, self.keyframes):
            part.pop(index, None)

    def export(self) -> Path:
        return self.keyframes.get(self.at) or self._saved(self.at, self.ground(self.at))

    def suggest(self, progress: Progress) -> Suggestion | None:
        watched = self._watched(progress)
        found = warpaint.suggest(self.clip.path, self._paint(), count=1, progress=watched)
        return found[0] if found else None

    def restyle(
        self,
        progress: Callable[[str, int, int], object],  # what is being done, frames done, and in all
        notify: Callable[[str], object],
        *,
        preview: bool,
        **options: Any,
    ) -> tuple[Path, Path]:
        """The result, alone and beside the source. A preview surrounds the current frame."""
        if not self.keyframes and not options.get("prompt"):
            raise WarpaintError("paint on a frame, upload a painting or type a prompt first")
        start = max(0, min(self.at - PREVIEW_FRAMES // 2, self.count - PREVIEW_FRAMES))
        result = warpaint.restyle(
            self.clip.path,
            self._paint(),
            output=self._new(f"{self.clip.path.stem[:60]}-restyled.mp4"),
            preview=preview,
            start=start if preview else None,
            progress=self._watched(partial(progress, "Restyling")),
            notify=notify,
            **options,
        )
        frames = (start, start + PREVIEW_FRAMES) if preview else (0, self.count)
        watched = self._watched(partial(progress, "Laying it beside the source"))
        return result, self._beside_source(result, *frames, watched)

    def close(self) -> None:
        self.cancelled.set()
        shutil.rmtree(self.folder, ignore_errors=True)

    def _show(self, index: int) -> None:
        if index in self.strokes:
            self.keyframes[index] = self._saved(
                index, over(self.strokes[index], self.ground(index))
            )
        elif index in self.paintings:
            self.keyframes[index] = self._saved(index, self.ground(index))
        else:
            self.remove(index)

    def _paint(self) -> dict[int, Path]:
        """Each keyframe without its frame, so that a few strokes add to the other keyframes."""
        paint = {}
        for index in self.keyframes:
            layer = PIL.Image.new("RGBA", (self.clip.width, self.clip.height))
            if index in self.paintings:
                layer = read_layer(self.paintings[index])
            if index in self.strokes:
                layer.alpha_composite(self._fitted(self.strokes[index]))
            paint[index] = self._saved(index, np.asarray(layer))
        return paint

    def _fitted(self, layer: PIL.Image.Image) -> PIL.Image.Image:
        return layer.resize((self.clip.width, self.clip.height), PIL.Image.Resampling.LANCZOS)

    def _beside_source(self, result: Path, start: int, stop: int, progress: Progress) -> Path:
        """One video, since two players drift apart, and in a format that every browser plays."""
        right = open_clip(result)
        side = min(COMPARED, max(right.width, right.height))
        left = Excerpt(self.clip, start, stop, side)
        left.height -= left.height % 2  # browsers play H.264 only at even sizes
        both = copy(left)
        both.width *= 2

        def joined() -> Iterator[Image]:
            pairs = zip(left.frames(), map(left.fit, right.frames()), strict=True)
            for done, pair in enumerate(pairs):
                progress(done, len(left.times) - 1)
                yield np.hstack(pair)

        write_clip(path := result.with_name("comparison.mp4"), joined(), both)
        return path

    def _watched(self, progress: Progress) -> Progress:
        """Cancels when asked to, and spares the browser most of the reports."""
        due = 0.0

        def watched(done: int, total: int) -> None:
            nonlocal due
            if self.cancelled.is_set():
                raise Cancelled
            if time.monotonic() >= due:
                due = time.monotonic() + REPORT_EVERY
                progress(done, total)

        return watched

    def _saved(self, index: int, picture: Image) -> Path:
        write_image(path := self._new(f"{self.clip.name(index)}.png"), picture)
        return path

    def _new(self, name: str) -> Path:
        """No path is used twice, or a browser would show what it had cached."""
        return Path(tempfile.mkdtemp(dir=self.folder), name)
