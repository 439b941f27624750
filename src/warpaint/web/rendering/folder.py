"""Some work as the project that the command line reads: in memory, in its folder, or zipped."""

import filecmp
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from zipfile import ZipFile

from warpaint.media.numbering import Numbering
from warpaint.media.stills import read_image
from warpaint.project import saved
from warpaint.project.coordinates import Coordinates, written
from warpaint.project.pins import Pin
from warpaint.projects import Project
from warpaint.tracking.shots import middle
from warpaint.web.painting.pictures import POSTER, poster, write_whole
from warpaint.web.painting.sheets import Files
from warpaint.web.work.actions import Select
from warpaint.web.work.journal import About, picture_path
from warpaint.web.work.state import Work

PORTABLE = {"resolution", "seed", "steps", "flow", "merge", "kind", "stick", "quality"}


@dataclass
class Contents:
    folder: Path
    about: About
    work: Work
    paintings: tuple[Files, Files]
    numbering: Numbering
    server_options: Mapping[str, Any]

    def project(self) -> Project:
        parts: dict[str, Any] = {}
        for part, number, entry in self._entries():
            parts.setdefault(part, {}).setdefault(number, []).append(entry)
        options = {**self.server_options, **self._options()}
        source = self.folder / self.about.source
        return Project(source, options=options, pins=self._pins() or None, **parts)

    def publish(self) -> None:
        """Bring the project's own folder up to date."""
        record, files = self._record()
        for name, file in files.items():
            if not (path := self.folder / name).exists() or not filecmp.cmp(file, path):
                write_whole(path, file.read_bytes(), lasting=False)
                if file == next(iter(self.paintings[0].values()), None):
                    write_whole(self.folder / POSTER, poster(read_image(file)), lasting=False)
        write_whole(self.folder / saved.FILE, record, lasting=False)
        for kind in ("keyframe", "touch-up"):
            for path in self.folder.glob(f"{kind}-*.png"):
                if path.name not in files:
                    path.unlink()

    def pack(self, path: Path) -> None:
        """With its footage, in one folder that is named as the archive is."""
        record, files = self._record()
        source = self.folder / self.about.source
        for file in sorted(source.iterdir()) if source.is_dir() else [source]:
            files[file.relative_to(self.folder).as_posix()] = file
        with ZipFile(path, "w", strict_timestamps=False) as archive:
            archive.writestr(f"{path.stem}/{saved.FILE}", record)
            for name, file in files.items():
                archive.write(file, f"{path.stem}/{name}")

    def _record(self) -> tuple[bytes, dict[str, Path]]:
        entries, files = [], {}
        for part, number, entry in self._entries():
            if isinstance(entry, Path):
                is_own = part != "keyframes"
                name = entry.relative_to(self.folder).as_posix() if is_own else entry.name
                files[name] = entry
            entries.append((part, number, name if isinstance(entry, Path) else written(entry)))
        options = {name: x for name, x in self.server_options.items() if name in PORTABLE}
        options |= self._options()
        return saved.recorded(self.about.source, entries, self._pins(), options), files

    def _entries(self) -> Iterator[tuple[str, int, Path | Coordinates]]:
        shown = self.numbering.shown
        for files in self.paintings:
            yield from (("keyframes", shown(frame), file) for frame, file in files.items())
        removals = [each for group in self.work.removals.values() for each in group]
        for part, selections in (("masks", self.work.masks.values()), ("removals", removals)):
            for selection in selections:
                yield from ((part, shown(selection.frame), x) for x in self._forms(selection))

    def _forms(self, selection: Select) -> list[Path | Coordinates]:
        """Points and boxes say that it is an object, which a picture of it leaves to be guessed."""
        return [*selection.places] or [picture_path(self.folder, selection.picture)]

    def _pins(self) -> list[str]:
        return [
            str(Pin(self.numbering.shown(frame), *ends))
            for frame, each in self.work.pins.items()
            for ends in each.pins
            if any(self.paintings)
        ]

    def _options(self) -> dict[str, Any]:
        options = dict(self.work.settings)
        if not (self.work.masks and options.get("invert_mask")):
            options.pop("invert_mask", None)
        shown = self.numbering.shown
        cuts = {cut: str(shown(cut)) for cut in self.work.cuts}
        cuts |= {middle(x): f"{shown(x[0])}-{shown(x[-1])}" for x in self.work.dissolves}
        options["cuts"] = ",".join(cuts.values()) or "none"
        if (self.folder / self.about.source).is_dir():
            options["fps"] = self.about.fps
        return options
