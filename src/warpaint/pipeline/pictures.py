"""Which frame each of a user's paintings and masks is for, in whatever form they were given."""

import re
from collections.abc import Iterator, Mapping, Sequence
from numbers import Integral
from pathlib import Path

import numpy as np
import PIL.Image

from warpaint.errors import WarpaintError
from warpaint.media.clip import Clip, check_exists
from warpaint.media.folder import images_in, numbers
from warpaint.media.read import frame_at
from warpaint.media.stills import Picture, read_keyframe
from warpaint.motion.shots import same_outlines
from warpaint.pipeline.footage import Footage

Pictures = Picture | Mapping[int, Picture] | Sequence[str | Path]


def numbered(pictures: Pictures | None, clip: Clip, lone: int = 0) -> dict[int, Picture]:
    """Pictures by frame, from any form that users give them in. One with no number is `lone`'s."""
    found: dict[int, Picture] = {}
    for index, picture in _entries(pictures, clip):
        index = lone if index is None else index
        if not isinstance(index, Integral) or index < 0:
            raise WarpaintError(f"{label(picture)}: {index!r} is not a frame; they count from 0")
        if isinstance(picture, str | Path):
            check_exists(picture := Path(picture).expanduser())
        if index in found:
            raise WarpaintError(
                f"{label(found[index])} and {label(picture)} are both for frame {index}; "
                "give each its frame, as in 120=b.png"
            )
        found[int(index)] = picture
    return dict(sorted(found.items()))


def _entries(pictures: Pictures | None, clip: Clip) -> Iterator[tuple[int | None, Picture]]:
    if isinstance(pictures, Mapping):
        yield from pictures.items()
    elif isinstance(pictures, np.ndarray | PIL.Image.Image):
        yield None, pictures
    elif not isinstance(pictures, str | Path):
        for entry in pictures or ():
            yield from _entries(entry, clip)
    elif (path := Path(pictures).expanduser()).is_dir():
        yield from _in_folder(path, clip)
    elif not path.exists() and (match := re.fullmatch(r"\s*(-?\d+)\s*=\s*(.+)", str(pictures))):
        yield int(match[1]), match[2]
    else:
        yield None, path


def _in_folder(folder: Path, clip: Clip) -> Iterator[tuple[int, Path]]:
    """Files are numbered as the source's own are, if it has any; else from 0."""
    own = {numbers(f)[-1]: i for i, f in enumerate(clip.files)} if clip.path.is_dir() else None
    files = images_in(folder)
    if not files:
        raise WarpaintError(f"{folder}: holds no images; name each after its frame, like 0120.png")
    for file in files:
        # The frame's number is the longest, as in shot2_0120_v3.png; of equals, the last.
        digits = max(reversed(re.findall(r"\d+", file.stem)), key=len, default=None)
        if digits is None:
            raise WarpaintError(f"{file}: has no frame number in its name, like 0120.png")
        if own is not None and int(digits) not in own:
            raise WarpaintError(f"{file}: no frame in {clip.path} has the number {int(digits)}")
        yield int(digits) if own is None else own[int(digits)], file


def label(picture: Picture) -> str:
    return str(picture) if isinstance(picture, str | Path) else "the picture"


def files_of(pictures: Mapping[int, Picture]) -> list[Path]:
    return [picture for picture in pictures.values() if isinstance(picture, Path)]


def check_frames(pictures: Mapping[int, Picture], footage: Footage) -> None:
    for index, picture in pictures.items():
        if index >= footage.count:
            raise WarpaintError(
                f"{label(picture)}: is for frame {index}, "
                f"but {footage.source.path} has only 0 to {footage.count - 1}"
            )


def placed(paintings: Pictures | None, clip: Clip, start: int | None) -> dict[int, Picture]:
    """A painting with no number is of frame 0, unless it looks more like the range's `start`."""
    lone = next((p for index, p in _entries(paintings, clip) if index is None), None)
    if lone is None or not start:
        return numbered(paintings, clip)
    frames = {index: frame_at(clip, index) for index in (0, start)}
    fits = {i: same_outlines(read_keyframe(lone, frame), frame) for i, frame in frames.items()}
    return numbered(paintings, clip, max(fits, key=fits.__getitem__))
