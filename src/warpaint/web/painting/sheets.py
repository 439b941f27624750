"""The pictures of keyframes and touch-ups, made from their steps and kept as files."""

import shutil
from collections.abc import Callable
from functools import lru_cache, partial
from itertools import takewhile
from pathlib import Path

import numpy as np
import PIL.Image

from warpaint.digests import digest
from warpaint.images import Image
from warpaint.media.clip import Clip
from warpaint.media.png import encode_png
from warpaint.media.read import cover_at, frame_at
from warpaint.media.stills import over, read_layer
from warpaint.web.painting import tools
from warpaint.web.painting.pictures import read_matte, read_rgba, write_whole
from warpaint.web.work import actions as do
from warpaint.web.work.journal import picture_path
from warpaint.web.work.state import Carried, Confined, Sheet, Step, Tint, Work

SPARE = 40  # sheets that are kept beside those in use, to make undo quick
LAYER = "layer.png"

Files = dict[int, Path]


class Sheets:
    """Only the steps since a sheet's last picture are painted. Pictures go in `scratch`."""

    def __init__(
        self, folder: Path, scratch: Path, clip: Clip, carry: Callable[[Work, int], Image]
    ) -> None:
        self.folder, self.scratch, self.clip, self.carry = folder, scratch, clip, carry
        self.frame = lru_cache(2)(partial(frame_at, clip))
        scratch.mkdir(parents=True, exist_ok=True)

    def files(self, work: Work) -> tuple[Files, Files]:
        """The keyframes, which are opaque, and the touch-ups, as the renderer tells them apart."""
        keyframes: Files = {}
        touch_ups: Files = {}
        for frame in sorted({*work.keyframes, *work.touch_ups}):
            under = [work.keyframes[frame]] if frame in work.keyframes else []
            if sheet := work.touch_ups.get(frame):
                opacity = self._opacity(path := self._layer(sheet, frame))
                cover = cover_at(self.clip, frame)
                if opacity >= (128 if cover is None else cover.mean() / 2):
                    under.append(sheet)
                elif opacity:
                    touch_ups[frame] = self._named(path, "touch-up", frame)
            # With all of its own paint erased, a keyframe is as if it had never been made.
            if any(self._opacity(self._layer(x, frame)) or _covers_a_look(x) for x in under):
                keyframes[frame] = self._flattened(under, frame)
        return keyframes, touch_ups

    def tidy(self, work: Work) -> None:
        used = {sheet.name for sheet in (*work.keyframes.values(), *work.touch_ups.values())}
        spare = [path for path in self.scratch.iterdir() if path.name not in used]
        for path in sorted(spare, key=lambda path: -path.stat().st_mtime)[SPARE:]:
            shutil.rmtree(path)

    def _layer(self, sheet: Sheet, frame: int) -> Path:
        def path(sheet: Sheet) -> Path:
            return self.scratch / sheet.name / LAYER

        if missing := [*takewhile(lambda each: not path(each).exists(), sheet.downwards())]:
            layer = np.zeros((self.clip.height, self.clip.width, 4), np.uint8)
            if start := missing[-1].under:
                layer = read_rgba(path(start))
            for each in reversed(missing):
                layer = self._after(each.step, layer, frame)
            _write(path(sheet), layer * (layer[..., 3:] > 0))
        return path(sheet)

    def _after(self, step: Step, layer: Image, frame: int) -> Image:
        if isinstance(step, do.Stroke):
            tools.brush(layer, step)
            return layer
        if isinstance(step, Carried):
            # Kept with the project, so that no later version of the renderer moves it.
            if not (path := picture_path(self.folder, digest("carried", step.id))).exists():
                write_whole(path, encode_png(self.carry(step.work, frame)))
            return read_rgba(path)
        if isinstance(step, Confined):
            painted = self._after(step.paint, layer.copy(), frame)
            return tools.mixed(layer, painted, read_matte(self.folder, step.picture))
        if isinstance(step, Tint):
            matte = read_matte(self.folder, step.picture)
            return tools.on_top(layer, tools.recoloured(self.frame(frame), matte, step.colour))
        picture = read_layer(picture_path(self.folder, step.picture))
        if isinstance(step, do.Placement):
            return tools.on_top(layer, tools.placed(picture, step.corners, layer.shape))
        fitted = picture.resize(layer.shape[1::-1], PIL.Image.Resampling.LANCZOS)
        return tools.on_top(layer, np.asarray(fitted))

    def _flattened(self, sheets: list[Sheet], frame: int) -> Path:
        home = self.scratch.joinpath(*(sheet.name for sheet in reversed(sheets)))
        if not (path := home / self._name("keyframe", frame)).exists():
            picture = self.frame(frame)
            for sheet in sheets:
                picture = over(read_layer(self._layer(sheet, frame)), picture)
            _write(path, picture)
        return path

    def _named(self, layer: Path, kind: str, frame: int) -> Path:
        if not (path := layer.with_name(self._name(kind, frame))).exists():
            write_whole(path, layer.read_bytes(), lasting=False)
        return path

    def _name(self, kind: str, frame: int) -> str:
        return f"{kind}-{self.clip.numbering.shown(frame):04}.png"

    @staticmethod
    @lru_cache(4096)
    def _opacity(layer: Path) -> float:
        return float(read_rgba(layer)[..., 3].mean())


def _covers_a_look(sheet: Sheet) -> bool:
    """Whether it began from carried paint, so that to erase all is to ask for the source."""
    return any(isinstance(each.step, Carried) for each in sheet.downwards())


def _write(path: Path, picture: Image) -> None:
    path.parent.mkdir(exist_ok=True)
    write_whole(path, encode_png(picture), lasting=False)
