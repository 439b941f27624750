"""A user's masks: stills that follow the motion, or one image for each frame."""

from collections.abc import Generator, Iterator, Mapping, Sequence
from functools import reduce
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from warpaint.errors import WarpaintError
from warpaint.images import Image, resize
from warpaint.media.arrays import CHANNELS
from warpaint.media.clip import Source
from warpaint.media.masks import MaskClip, is_empty, read_mask
from warpaint.media.patterns import input_pattern
from warpaint.media.stills import STILLS, Picture, label, same_shape, wrong_shape
from warpaint.notices import Caution, Notify
from warpaint.project.coordinates import Coordinates
from warpaint.project.footage import Footage
from warpaint.project.pictures import Earlier, Given, by_frame, check_frame, listed, named
from warpaint.project.selections import Masks, Selection, sifted


class Still(NamedTuple):
    """The masks of one frame, which join."""

    pictures: list[Picture]
    selections: list[Coordinates]

    def picture(self, shape: tuple[int, ...]) -> Image:
        """All that was drawn, at this size."""
        masks = (resize(read_mask(picture), shape) for picture in self.pictures)
        return reduce(np.maximum, masks, np.zeros(shape[:2], np.uint8))


class StillMasks:
    """Each is drawn or selected on one frame, and tracked from there. `option` names them."""

    def __init__(
        self,
        option: str,
        masks: Masks | None,
        source: Source,
        notify: Notify,
        *,
        invert: bool = False,
        joins: bool = False,
    ) -> None:
        """Unless it `joins` them, two pictures on one frame are taken for a slip."""
        self.joins = joins
        self.option, self.source, self.notify = option, source, notify
        pictures, self.selections = sifted(masks)
        self.frames = moving_part(pictures, source)  # which stands in place of all stills
        if self.frames is not None:
            for selection in self.selections:
                if not selection.gives_way:
                    raise WarpaintError(f"{option} {selection}: cannot join a mask for each frame")
            pictures, self.selections = None, []
        for selection in self.selections:
            selection.check(option, source)
        self.given = [*listed(pictures, source, notify)]
        self.files = [each.picture for each in self.given if isinstance(each.picture, Path)]
        empty = []
        for each in self.given:
            _check_shape(label(each.picture), (mask := read_mask(each.picture)).shape, source)
            empty += [_empty(label(each.picture), invert)] * is_empty(mask, invert=invert)
        if empty and len(empty) == len(self.given) + len(self.selections):
            raise WarpaintError(empty[0])
        for line in empty:
            notify(Caution(line))

    def __bool__(self) -> bool:
        return bool(self.given or self.selections) or self.frames is not None

    def place(self, footage: Footage, keys: Sequence[int]) -> dict[int, Still]:
        """By frame. With no frame given, a mask is of the key that it names, or the first."""
        drawn = [(self._frame(each, keys), each) for each in self.given]
        entries: list[tuple[int, Given | Selection]] = [*drawn]
        for selection in self.selections:
            number, name = selection.number, f"{self.option} {selection}"
            index = self.source.numbering.index
            entries.append(
                (keys[0] if number is None else index(number, name, self.notify), selection)
            )
        footage.aim(footage.keys, [frame for frame, _ in entries])
        footage.read()
        new = {frame for frame, each in entries if not each.gives_way}
        stills = {frame: Still([], []) for frame in sorted({frame for frame, _ in entries})}
        if not self.joins:
            by_frame(drawn, footage.source)  # or raises
        for frame, each in entries:
            name = label(each.picture) if isinstance(each, Given) else f"{self.option} {each}"
            check_frame(frame, name, footage.source)
            if each.gives_way and frame in new:
                continue
            if isinstance(each, Given):
                stills[frame].pictures.append(each.picture)
            else:
                stills[frame].selections.append(each.place)
        return stills

    def _frame(self, mask: Given, keys: Sequence[int]) -> int:
        first, *others = named(mask, self.source.numbering, keys[:1]).frames
        frame = first if mask.frame is not None else next(f for f in (first, *others) if f in keys)
        if frame != first:
            name, shown = label(mask.picture), self.source.numbering.shown
            self.notify(
                Caution(
                    f"{name} is taken as the mask of frame {shown(frame)}; "
                    f"for frame {shown(first)}, give it as {shown(first)}={name}"
                )
            )
        return frame


class MovingMask:
    """A video, a folder or frames in memory, with a mask for each frame of the source."""

    def __init__(self, frames: Any, source: Source, invert: bool) -> None:
        self.masks, self.invert = MaskClip(frames), invert
        self.clip = clip = self.masks.clip
        _check_shape(str(clip.path), (clip.height, clip.width), source)

    def check(self, footage: Footage) -> None:
        count = len(self.clip.until(footage.limit).times) - 1
        if not footage.wanted.stop <= count <= footage.count:
            more = " or more" * footage.source.ends_early
            raise WarpaintError(
                f"{self.clip.path}: has {count} frames, "
                f"but {footage.source.path} has {footage.count}{more}"
            )
        if all(is_empty(mask, invert=self.invert) for mask in self.masks.masks(0, count)):
            raise WarpaintError(_empty(str(self.clip.path), self.invert))

    def frames(self, wanted: range) -> Generator[Image, None, None]:
        yield from self.masks.masks(wanted.start, wanted.stop)


def moving_part(mask: Any, source: Source) -> Any:
    """The video, folder or run of frames, if that is what was given; otherwise None."""
    if (
        isinstance(mask, list) and mask and isinstance(mask[-1], Earlier)
    ):  # a new run replaces those
        return moving_part(mask[0], source)
    only = mask[0] if isinstance(mask, list | tuple) and len(mask) == 1 else mask
    if isinstance(only, str | Path):
        path = Path(only).expanduser()
        is_still = path.is_file() and path.suffix.lower() in STILLS
        return path if input_pattern(path) or (path.exists() and not is_still) else None
    if isinstance(only, list | tuple):
        moves = any(not isinstance(each, str | Path | Mapping) for each in only)
    else:
        moves = isinstance(only, Iterator) or _is_stack(getattr(only, "shape", ()), source)
    return only if moves else None


def _is_stack(shape: tuple[int, ...], source: Source) -> bool:
    if len(shape) != 3:
        return len(shape) == 4 and shape[0] > 1
    # Three or four planes are one picture's channels, unless the clip is just that short.
    return shape[2] not in CHANNELS and (
        shape[0] not in CHANNELS or shape[0] == len(source.until(5).times) - 1
    )


def _check_shape(name: str, shape: tuple[int, ...], source: Source) -> None:
    if not same_shape(size := shape[::-1], video := (source.width, source.height)):
        raise wrong_shape(name, size, video)


def _empty(name: str, invert: bool) -> str:
    return (
        f"{name}: the mask is all {'white' if invert else 'black'}, which leaves nothing to paint"
    )
