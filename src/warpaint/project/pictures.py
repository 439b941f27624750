"""A user's paintings and masks, in whatever form they were given, and the frames that they name."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from warpaint.errors import WarpaintError
from warpaint.media.clip import MOST_FRAMES, Source, check_exists
from warpaint.media.numbering import Numbering
from warpaint.media.patterns import input_pattern
from warpaint.media.stills import SUFFIXES, Picture, is_image, label
from warpaint.notices import Caution, Notify
from warpaint.project.coordinates import framed

Pictures = Picture | Mapping[int, Picture] | Sequence[str | Path]

LITTER = re.compile(r"\._.*|\.ds_store|thumbs\.db|desktop\.ini|\.warpaint-.*", re.IGNORECASE)


class Given(NamedTuple):
    picture: Picture
    frame: int | None = None  # as in 120=b.png
    in_folder: bool = False
    gives_way: bool = False  # to another on the same frame


@dataclass
class Earlier:
    """A project's own pictures or pins, beside newer ones."""

    given: Any


def listed(pictures: Pictures | None, source: Source, notify: Notify) -> Iterator[Given]:
    if isinstance(pictures, Earlier):
        yield from (x._replace(gives_way=True) for x in listed(pictures.given, source, notify))
    elif isinstance(pictures, Mapping):
        for number, entry in pictures.items():
            for picture in entry if isinstance(entry, list) else [entry]:
                frame = source.numbering.index(number, label(picture), notify)
                yield Given(_existing(picture), frame)
    elif isinstance(pictures, list | tuple):
        for entry in pictures:
            yield from listed(entry, source, notify)
    elif isinstance(pictures, str | Path):
        path, (given, rest) = Path(pictures).expanduser(), framed(str(pictures))
        if path.is_dir():
            yield from (Given(file, in_folder=True) for file in _in_folder(path, notify))
        elif (pattern := input_pattern(path)) and pattern.files():
            yield from (Given(file, in_folder=True) for file in pattern.files())
        elif not path.exists() and given is not None:
            yield from listed({given: rest}, source, notify)
        else:
            yield Given(_existing(path))
    elif pictures is not None:
        yield Given(pictures)  # type: ignore[arg-type]


def _existing(picture: Picture) -> Picture:
    if isinstance(picture, str | Path):
        check_exists(picture := Path(picture).expanduser())
    return picture


def _in_folder(folder: Path, notify: Notify) -> list[Path]:
    entries = sorted(file for file in folder.iterdir() if not LITTER.fullmatch(file.name))
    usual = {file for file in entries if file.suffix.lower() in SUFFIXES and file.is_file()}
    exported, taken = {file.stem: file for file in usual}, []
    for file in entries:
        if file.name.startswith(".") and file not in usual:
            continue
        if file.name.startswith(".") or file.is_dir():
            reason = "it is a folder" if file.is_dir() else "it is hidden"
        elif file not in usual and file.stem in exported:
            reason = f"{exported[file.stem].name} stands for it"
        elif file not in usual and not is_image(file):
            reason = "it is not an image that can be read"
        else:
            taken.append(file)
            continue
        notify(Caution(f"{file} is skipped: {reason}"))
    if not taken:
        raise WarpaintError(
            f"{folder}: holds no images that can be read; save them as PNG, named like 0120.png"
        )
    return taken


class Named(NamedTuple):
    """The frames that a picture's name may mean, the likeliest first."""

    frames: list[int]
    counted: bool  # the first is the name's number counted from 0, but it may count from 1


def named(given: Given, numbering: Numbering, usual: Sequence[int]) -> Named:
    """`usual` are the frames that a picture with no number would be of."""
    if given.frame is not None:
        return Named([given.frame], counted=False)
    stem = given.picture.stem if isinstance(given.picture, Path) else ""
    # The frame's number is the longest, as in shot2_0120_v3.png; of equals, the last.
    runs = sorted(re.findall(r"\d+", stem), key=len)[::-1]
    runs = [digits for digits in runs if int(digits) <= MOST_FRAMES or int(digits) in numbering.own]
    if numbering.own_first:
        runs.sort(key=lambda digits: int(digits) not in numbering.indices)
    frames = [
        frame
        for number in map(int, runs)
        for frame in (numbering.indices.get(number), number, number - 1)
        if frame is not None and frame >= 0
    ]
    # Alone, v2.png or logo_1.png is a version, and stays at the usual frame unless it fits another.
    meant = bool(runs) and (
        given.in_folder
        or len(runs[0]) >= 4
        or re.search(rf"^{runs[0]}$|frame\W?_?{runs[0]}", stem, re.IGNORECASE) is not None
    )
    frames = [*frames, *usual] if meant else [*usual, *frames]
    return Named([*dict.fromkeys(frames)], meant and int(runs[0]) not in numbering.indices)


def by_frame(entries: Sequence[tuple[int, Given]], source: Source) -> dict[int, Given]:
    found: dict[int, Given] = {}
    for index, given in sorted(entries, key=lambda entry: entry[1].gives_way):
        if index in found and given.gives_way and not found[index].gives_way:
            continue
        if index in found:
            raise WarpaintError(
                f"{label(found[index].picture)} and {label(given.picture)} are both for frame "
                f"{source.numbering.shown(index)}; give each its frame, as in 120=b.png"
            )
        check_frame(index, label(given.picture), source)
        found[index] = given
    return {index: found[index] for index in sorted(found)}


def check_frame(index: int, name: str, source: Source) -> None:
    if index >= (count := len(source.times) - 1):
        raise WarpaintError(
            f"{name}: is for frame {index}, "
            f"but {source.path} has only {source.numbering.extent(count)}"
        )
