"""Make a project of a video, or of an archive that holds a project or a folder of frames."""

import re
import zlib
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import Any
from zipfile import BadZipFile, ZipFile, is_zipfile

import numpy as np

from warpaint.errors import WarpaintError
from warpaint.images import Image
from warpaint.media.read import frame_at
from warpaint.notices import log
from warpaint.options import Options
from warpaint.project import saved
from warpaint.project.footage import Footage
from warpaint.project.inputs import Inputs
from warpaint.project.masks import Still
from warpaint.project.options import ProjectOptions
from warpaint.project.parts import Parts
from warpaint.web.painting.paintings import painting_action
from warpaint.web.painting.pictures import FILMSTRIP, POSTER, jpeg, keep, poster
from warpaint.web.work import actions as do
from warpaint.web.work.journal import About, Journal

MOST_THUMBNAILS = 64
MOST_MEMBERS = 200_000  # of an archive
LONGEST_RECORD = 10**7  # bytes
SETTINGS = ("kind", "stick", "feather", "on")
KEPT = {*SETTINGS, "invert_mask", "cuts", "fps"}  # a visitor may not choose models or their sizes

Room = Callable[[int], AbstractContextManager[None]]  # refuses so many bytes, or reserves them


@contextmanager
def unpacked(upload: Path, room_for: Room) -> Iterator[Parts]:
    """The upload lies alone in a folder, where an archive is unpacked too."""
    if not is_zipfile(upload):
        yield Parts(upload)
        return
    try:
        with ZipFile(upload) as archive:
            if len(members := archive.infolist()) > MOST_MEMBERS:
                raise WarpaintError(f"{upload}: holds over {MOST_MEMBERS:,} files")
            with room_for(sum(member.file_size for member in members)):
                archive.extractall(root := upload.parent / ".unpacked")
                yield _parts_in(root, upload)
    except (BadZipFile, zlib.error, EOFError, RuntimeError, NotImplementedError) as error:
        raise WarpaintError(f"{upload}: the archive is damaged or encrypted") from error


def left_behind(parts: Parts, server_options: Mapping[str, Any]) -> list[str]:
    """The names of the options that a project will lose here."""
    own = parts.options.items()
    return sorted(name for name, x in own if name not in KEPT and server_options.get(name) != x)


def create(parts: Parts, folder: Path, name: str) -> None:
    """Its source is moved into the folder."""
    options = Options(**{key: x for key, x in parts.options.items() if key in KEPT}).changed()
    inputs = Inputs(parts, ProjectOptions.among(options), log)
    if inputs.moving:
        raise WarpaintError(f"{name}: has a mask for each frame, which needs the command line")
    footage = Footage(parts.source, inputs.options, log)
    folder.mkdir()
    (folder / FILMSTRIP).write_bytes(jpeg(_filmstrip(footage)))
    if footage.count < 2:
        raise WarpaintError(f"{name}: is a single picture; open a video, and drop this on it")
    (folder / POSTER).write_bytes(poster(frame_at(footage.clip, 0)))
    clip, source = footage.source, Path(parts.source)
    about = About(
        name=name,
        source=f"source{_suffix(source)}" if source.is_file() else "frames",
        width=clip.width,
        height=clip.height,
        count=footage.count,
        fps=float(footage.count / (clip.times[-1] - clip.times[0])),
        cuts=tuple(shot.start for shot in footage.shots[1:]),
        dissolves=tuple((each.start, each.stop) for each in footage.dissolves),
    )
    journal = Journal.create(folder, about)
    if parts.has_work or options.keys() & SETTINGS:
        inputs.place(prompted=False)
        for action in _actions(inputs, options, journal):
            journal.append(action)
    for file in clip.files:
        place = folder / about.source / ("" if file == source else file.name)
        place.parent.mkdir(exist_ok=True)
        file.rename(place)


def _parts_in(root: Path, upload: Path) -> Parts:
    records = [path for path in root.rglob(saved.FILE) if path.is_file()]
    if not records:
        while len(inside := [*root.glob("[!._]*")]) == 1 and inside[0].is_dir():
            root = inside[0]
        if not inside:
            raise WarpaintError(f"{upload}: holds neither a project nor frames")
        return Parts(inside[0] if len(inside) == 1 else root)
    if len(records) > 1 or records[0].stat().st_size > LONGEST_RECORD:
        raise WarpaintError(f"{upload}: must hold one project, with its footage")
    return saved.load(records[0], within=root)


def _filmstrip(footage: Footage) -> Image:
    """Thumbnails at even steps. Reading them also finds the shots."""
    kept: list[Image] = []
    step = 1

    def see(index: int, thumbnail: Image) -> None:
        nonlocal step
        if index % step == 0:
            kept.append(thumbnail)
        if len(kept) > MOST_THUMBNAILS:
            kept[:], step = kept[::2], 2 * step

    footage.aim([])
    footage.read(see)
    return np.hstack(kept)


def _actions(inputs: Inputs, options: dict, journal: Journal) -> Iterator[do.Action]:
    """What a user would have done to make this project."""
    footage, folder = inputs.footage, journal.folder
    for name in options.keys() & SETTINGS:
        yield do.Setting(name=name, value=options[name])
    for paintings in (inputs.paintings, inputs.touch_ups):
        for index, painting in paintings.items():
            action = painting_action(folder, painting, index, frame_at(footage.clip, index))
            # A base that is a layer is the only one in its shot, so no look is carried under it.
            layer = "keyframe" if paintings is inputs.paintings else "touch-up"
            yield action.model_copy(update={"layer": layer})
    for index, pins in inputs.pins.items():
        yield do.Pins.model_validate({"frame": index, "pins": [pin[1:] for pin in pins]})
    mask = {"type": "mask", "invert": bool(inputs.options.invert_mask)}
    for stills, use in ((inputs.stills, mask), (inputs.removals, {"type": "remove"})):
        for index, still in stills.items():
            yield _selection(still, index, journal)
            yield do.ACTION.validate_python(use)
    yield do.Command(type="begin")


def _selection(still: Still, index: int, journal: Journal) -> do.Select:
    if still.pictures and still.selections:
        raise WarpaintError(
            f"frame {index} has both a drawn mask and a selection, which needs the command line"
        )
    picture = keep(journal.folder, still.picture((journal.about.height, journal.about.width)))
    return do.Select.model_validate(
        {"frame": index, "picture": picture, "places": still.selections}
    )


def _suffix(path: Path) -> str:
    return path.suffix.lower() if re.fullmatch(r"\.[0-9a-zA-Z]{1,8}", path.suffix) else ""
