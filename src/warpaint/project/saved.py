"""The folder that a project is saved in: PNGs, and one JSON file that names them."""

import json
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from warpaint.errors import WarpaintError
from warpaint.images import Image
from warpaint.media.clip import check_exists
from warpaint.media.read import frame_at
from warpaint.media.stills import write_image
from warpaint.notices import Notify
from warpaint.project.coordinates import coordinates, written
from warpaint.project.inputs import Inputs
from warpaint.project.options import ProjectOptions
from warpaint.project.parts import Parts
from warpaint.staging import staged

FILE, FORMAT, VERSION = "project.json", "warpaint.project", 1
OF_ONE_RUN = {"overwrite", "preview", "resume", "device"}
MAY_NAME_FILES = {"weights", "model", "base", "controlnet", "depth_model", "lora"}

Entry = tuple[str, int, str]  # a part of the record, a frame's number, and a file or a selection


def save(parts: Parts, folder: Path, *, overwrite: bool, notify: Notify) -> Path:
    options = {name: x for name, x in parts.options.items() if name not in OF_ONE_RUN}
    inputs = Inputs(parts, ProjectOptions.among(options), notify)
    clips = [inputs.footage.whole, *([inputs.moving.clip] if inputs.moving else [])]
    if not all(clip.files for clip in clips):
        raise WarpaintError("a saved project needs its frames in a video or a folder")
    protected = [file for clip in clips for file in (clip.path, *clip.files)]
    with staged(folder, overwrite=overwrite, inputs=protected, folder=True) as draft:
        inputs.place(prompted=options.get("prompt") is not None)
        draft.mkdir()
        entries: list[Entry] = []
        for part, kind, index, entry in _entries(inputs):
            number = clips[0].numbering.shown(index)
            if not isinstance(entry, str):
                write_image(draft / (name := f"{kind}-{number:04}.png"), entry)
                entry = name
            entries.append((part, number, entry))
        for name in MAY_NAME_FILES & options.keys():
            if options[name] and (path := Path(options[name]).expanduser()).exists():
                options[name] = {"path": _link(path, folder)}
            elif name == "weights" and options[name]:
                check_exists(path)
        pins = [str(pin) for pins in inputs.pins.values() for pin in pins]
        moving = _link(inputs.moving.clip.path, folder) if inputs.moving else None
        (draft / FILE).write_bytes(
            recorded(_link(clips[0].path, folder), entries, pins, options, moving)
        )
    return folder


def recorded(
    source: str,
    entries: Iterable[Entry],
    pins: Sequence[str],
    options: Mapping[str, Any],
    moving_mask: str | None = None,
) -> bytes:
    """What the JSON file holds. Paths count from its folder."""
    record: dict[str, Any] = {"format": FORMAT, "version": VERSION}
    record |= {"source": source, "keyframes": {}, "masks": {}}
    for part, number, entry in entries:
        _enter(record.setdefault(part, {}), number, entry)
    if pins:
        record["pins"] = pins
    if moving_mask:
        record["masks"] = moving_mask
    return f"{json.dumps(record | {'options': options}, indent=2, default=_plain)}\n".encode()


def load(folder: str | Path, within: Path | None = None) -> Parts:
    """A stranger's project may name only files `within` some folder."""
    if not (file := project_file(folder)):
        raise WarpaintError(f"{folder}: is not a project, since it holds no {FILE}")

    def path(link: str) -> Path:
        found = Path(os.path.normpath(file.parent.resolve() / link))
        if within and not found.is_relative_to(within.resolve()):
            raise ValueError(f"it names {link!r}, which does not come with it")
        return found

    def links(entry: Any) -> Any:
        return (
            [*map(links, entry)] if isinstance(entry, list) else coordinates(entry) or path(entry)
        )

    def pictures(entry: Any) -> Any:
        if isinstance(entry, str):
            return path(entry)
        return {int(number): links(each) for number, each in entry.items()} or None

    try:
        record = json.loads(file.read_bytes())
        if record["format"] != FORMAT:
            raise ValueError(f"its format is {record['format']!r}")
        if (version := record["version"]) == VERSION:
            options = {
                name: str(path(x["path"])) if isinstance(x, dict) else x
                for name, x in record.get("options", {}).items()
                if name not in OF_ONE_RUN
            }
            found = {x: pictures(record.get(x, {})) for x in ("keyframes", "masks", "removals")}
            source, pins = path(record["source"]), record.get("pins")
            return Parts(source, options=options, folder=file.parent, pins=pins, **found)
    except (ValueError, KeyError, TypeError, AttributeError, RecursionError) as error:
        cause = f"it lacks {error}" if isinstance(error, KeyError) else error
        raise WarpaintError(f"{file}: cannot be read as a project ({cause})") from error
    raise WarpaintError(f"{file}: has format version {version}; upgrade warpaint")


def project_file(source: object) -> Path | None:
    """If this names a project's folder or its file."""
    if not isinstance(source, str | Path):
        return None
    path = Path(source).expanduser()
    file = path if path.name == FILE else path / FILE
    return file if file.is_file() else None


def _entries(inputs: Inputs) -> Iterator[tuple[str, str, int, Image | str]]:
    """Each picture or selection, after its part of the record, its kind, and its frame."""
    paintings = [*inputs.paintings.items(), *inputs.touch_ups.items()]
    for index, painting in sorted(paintings, key=lambda entry: entry[0]):
        shares = inputs.paintings.get(index, painting) is not painting
        picture = painting.aligned(frame_at(inputs.footage.source, index))
        yield "keyframes", "touch-up" if shares else "keyframe", index, picture
    shape = inputs.footage.source.height, inputs.footage.source.width
    for kind, stills in (("mask", inputs.stills), ("removal", inputs.removals)):
        for index, still in stills.items():
            if still.pictures:
                yield f"{kind}s", kind, index, still.picture(shape)
            for selection in still.selections:
                yield f"{kind}s", kind, index, written(selection)


def _enter(part: dict[int, Any], number: int, entry: str) -> None:
    """A frame's entries are a list only if it has several."""
    others = part.get(number, [])
    part[number] = [*([others] if isinstance(others, str) else others), entry] if others else entry


def _link(path: Path, folder: Path) -> str:
    """Relative, so that a project can move together with its footage."""
    with suppress(ValueError):  # on Windows, another drive
        return Path(os.path.relpath(path.resolve(), folder.resolve())).as_posix()
    return path.resolve().as_posix()


def _plain(value: Any) -> object:
    return value.tolist() if hasattr(value, "tolist") else str(value)
