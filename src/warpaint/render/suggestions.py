"""Find where another keyframe would help most, by tracking from candidates on small frames."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack
from numbers import Integral
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from warpaint.errors import WarpaintError
from warpaint.images import resize
from warpaint.media.read import picture_to_paint
from warpaint.media.spool import Spool, spool
from warpaint.media.stills import write_image
from warpaint.notices import Notify, Progress
from warpaint.project.footage import Footage
from warpaint.project.options import ProjectOptions
from warpaint.project.paintings import base_and_touch_ups
from warpaint.project.parts import Parts
from warpaint.project.pictures import check_frame, listed
from warpaint.project.placing import place_paintings
from warpaint.project.timeline import Span, Stretch, plan
from warpaint.staging import staged
from warpaint.tracking.holding import GRID, TRACKERS, held

QUANTILES = (0.3, 0.5, 0.75)  # of what a stretch lacks: the frames that are tried
LOST = 0.03  # a tracked share below which a keyframe has no more to give
WORTHWHILE = 0.5  # frames' worth of picture that a keyframe must add

Reach = dict[int, NDArray[np.float16]]  # a keyframe's confidence, for each frame that it reaches


class Suggestion(NamedTuple):
    frame: int
    tracked: float  # the share of this frame that the keyframes before this one reach
    gain: float  # the share of all frames that it would add
    path: Path | None = None


def suggest(
    project: Parts,
    count: int,
    output: str | Path | None,
    progress: Progress | None,
    notify: Notify,
) -> list[Suggestion]:
    if not isinstance(count, Integral) or count < 1:
        raise WarpaintError(f"count must be a whole number from 1, not {count!r}")
    chosen = ProjectOptions.among(project.options)
    footage = Footage(project.source, chosen, notify)
    if output is not None and Path(output).expanduser().is_file():
        raise WarpaintError(f"{output}: is a file, not a folder")
    keys, files = _keys(project.keyframes, footage, notify)
    found: list[Suggestion] = []
    with spool() as frames:
        shape = TRACKERS.shape((footage.clip.height, footage.clip.width))
        for frame in footage.source.frames():
            frames.append(resize(frame, shape))
        survey = Survey(frames, footage, lambda: progress and progress(len(found), count))
        survey.keys += keys
        while len(found) < count and (best := survey.add_best()):
            found.append(best)
    if progress:
        progress(count, count)
    shown = [best._replace(frame=footage.source.numbering.shown(best.frame)) for best in found]
    if output is None:
        return shown
    folder, inputs = Path(output).expanduser(), [*footage.source.files, *files]
    with ExitStack() as stack:
        paths = [folder / f"{footage.source.name(best.frame)}.png" for best in found]
        for best, path in zip(found, paths, strict=True):
            draft = stack.enter_context(staged(path, overwrite=chosen.overwrite, inputs=inputs))
            write_image(draft, picture_to_paint(footage.source, best.frame))
    return [best._replace(path=path) for best, path in zip(shown, paths, strict=True)]


def _keys(keyframes: Any, footage: Footage, notify: Notify) -> tuple[list[int], list[Path]]:
    """The frames of the base, painted or given by number, and the paintings' files."""
    entries = [e for k in keyframes for e in (k if isinstance(k, list | tuple | range) else [k])]
    numbers = [e for e in entries if isinstance(e, Integral | str) and str(e).isdecimal()]
    numbers = [number for number in numbers if not Path(str(number)).exists()]
    pictures: list = [e for e in entries if e is not None and not any(e is n for n in numbers)]
    frames = [footage.whole.numbering.index(int(n), "--keyframe", notify) for n in numbers]
    given = [*listed(pictures, footage.whole, notify)]
    opaque, layers = place_paintings(given, footage, notify)
    footage.aim({*frames, *opaque, *layers})
    footage.read()
    # A touch-up carries none of the look, and a planned keyframe will be there for it to lie on.
    base, _ = base_and_touch_ups(opaque, layers, footage.shots, other_look=bool(frames))
    keys = sorted({*frames, *base})
    check_frame(max(keys, default=0), "--keyframe", footage.source)
    return keys, [each.picture for each in given if isinstance(each.picture, Path)]


class Survey:
    """How much of each frame is tracked from the keyframes next to it."""

    def __init__(self, frames: Spool, footage: Footage, tick: Callable[[], object]) -> None:
        self.frames, self.footage, self.tick = frames, footage, tick
        self.keys: list[int] = []
        self.reaches: dict[tuple[int, int], Reach] = {}

    def add_best(self) -> Suggestion | None:
        """Try a few frames in each stretch that lacks more than the best so far would gain."""
        stretches = plan(self.footage.shots, self.keys, self.footage.wanted)
        lacks = {s: 1 - self._tracked(s) for s in stretches if not s.is_key}
        best, highest = Suggestion(-1, 0, 0), 0.0
        for stretch, lack in sorted(lacks.items(), key=lambda item: -item[1].sum()):
            if lack.sum() <= max(highest, WORTHWHILE):
                break
            places = np.searchsorted(lack.cumsum(), np.multiply(QUANTILES, lack.sum()))
            for place in sorted(set(places.tolist())):
                gain = float(lack.sum() - self._lack_with(frame := stretch.frames[place], stretch))
                if gain > WORTHWHILE and (worth := gain * self._spread(frame)) > highest:
                    best, highest = Suggestion(frame, float(1 - lack[place]), gain), worth
        if best.frame < 0:
            return None
        self.keys.append(best.frame)
        return best._replace(gain=best.gain / len(self.footage.wanted))

    def _spread(self, frame: int) -> float:
        """Up to 1, for a frame as far from the keyframes as even spacing would put it."""
        shot = self.footage.shot_of(frame)
        distances = [abs(frame - key) for key in self.keys if key in shot]
        return min([1.0, *(distance * (len(distances) + 1) / len(shot) for distance in distances)])

    def _lack_with(self, frame: int, stretch: Stretch) -> float:
        start, stop = stretch.frames.start, stretch.frames.stop
        halves = (
            Stretch(range(start, frame), stretch.before, frame),
            Stretch(range(frame + 1, stop), frame, stretch.after),
        )
        return sum(float((1 - self._tracked(half)).sum()) for half in halves if half.frames)

    def _tracked(self, stretch: Stretch) -> NDArray[np.float32]:
        cells = np.full((len(stretch.frames), *GRID), np.nan, np.float16)
        for span in filter(None, stretch.spans()):
            if (span.key, span.step) not in self.reaches:  # stretches only ever get shorter
                self.reaches[span.key, span.step] = dict(self._track(span))
            for index, confidence in self.reaches[span.key, span.step].items():
                if index in stretch.frames:
                    cell = cells[index - stretch.frames.start]
                    np.fmax(cell, confidence, out=cell)
        return np.nan_to_num(cells).mean((1, 2), np.float32)

    def _track(self, span: Span) -> Iterator[tuple[int, NDArray[np.float16]]]:
        tracker = TRACKERS.dense(self.frames[span.key])
        for index in span.indices:
            confidence = held(self.frames[index], tracker(self.frames[index]))
            self.tick()
            yield index, confidence.astype(np.float16)
            if confidence.mean() < LOST:
                return
