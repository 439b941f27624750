"""Name each frame by all that it depends on. A frame is stale just when its name has changed."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache
from typing import Any, NamedTuple, TypeVar

from warpaint.digests import digest
from warpaint.project.timeline import overlap, plan
from warpaint.web.work.state import Sheet, Work

T = TypeVar("T")

SOURCE = "source"  # the recipe of frames that nothing touches


class Run(NamedTuple):
    frames: range
    recipe: str


@lru_cache(64)
def recipes(work: Work, salt: str = "") -> Sequence[Run]:
    """They hold every frame once, in order."""
    shots = {shot: [*_of_shot(work, shot, salt)] for shot in work.shots}
    runs = [run for own in shots.values() for run in own]
    for dissolve in work.dissolves:
        frames = range(dissolve.start, dissolve.stop + work.settings.get("on", 1) - 1)
        both = [run.recipe for shot in shots if overlap(shot, frames) for run in shots[shot]]
        if set(both) != {SOURCE}:
            runs = [part for run in runs for part in _split(run, frames, digest(both))]
    return runs


def _split(run: Run, mixed: range, both: str) -> Iterator[Run]:
    """Where a dissolve has `mixed` two shots, a frame depends on the paint of `both`."""
    before, after = range(mixed.start), range(mixed.stop, run.frames.stop)
    for part, recipe in (
        (before, run.recipe),
        (mixed, digest(run.recipe, both)),
        (after, run.recipe),
    ):
        if frames := overlap(run.frames, part):
            yield Run(frames, recipe)


def _of_shot(work: Work, shot: range, salt: str) -> Iterator[Run]:
    keyframes, touch_ups = (_names(_within(x, shot)) for x in (work.keyframes, work.touch_ups))
    masks = {index: mask.id for index, mask in _within(work.masks, shot).items()}
    removals = [each.id for group in _within(work.removals, shot).values() for each in group]
    pins = [each.id for index, each in work.pins.items() if index in shot]
    # A shot with no keyframe takes the look of whichever other is most alike.
    borrowed = [] if keyframes else [_names(work.keyframes), _names(work.touch_ups)]
    if not (keyframes or removals or any(borrowed)):
        yield Run(shot, SOURCE)
        return
    common: list[Any] = [salt, shot, sorted(work.settings.items()), touch_ups, removals, borrowed]
    common += [pins, keyframes if pins else [*keyframes] if touch_ups else None]
    common += [work.dissolves, bool(work.masks), any(mask.places for mask in work.masks.values())]
    shared, keys, masked = digest(*common), [*keyframes], [*masks]
    for frames, *_ in plan([shot], [*keys, *masked], shot):
        near = _nearest(keyframes, keys, frames.start), _nearest(masks, masked, frames.start)
        yield Run(frames, digest(shared, near))


def _within(entries: Mapping[int, T], shot: range) -> dict[int, T]:
    return {index: entries[index] for index in sorted(entries) if index in shot}


def _names(sheets: Mapping[int, Sheet]) -> dict[int, str]:
    return {index: sheets[index].name for index in sorted(sheets)}


def _nearest(names: Mapping[int, str], keys: Sequence[int], frame: int) -> list[str]:
    """The frame's own, or else those on either side of it."""
    before, after = bisect_right(keys, frame) - 1, bisect_left(keys, frame)
    return [names[key] for key in keys[max(before, 0) : after + 1]]
