"""A folder of videos, and the captions that go with them."""

import csv
import io
import json
import logging
import re
import unicodedata
from collections.abc import Iterator, Mapping, Sequence
from itertools import product, zip_longest
from pathlib import Path
from typing import Any, NamedTuple

from warpaint.errors import WarpaintError
from warpaint.texts import read_text

log = logging.getLogger(__name__)

SUFFIXES = {".avi", ".gif", ".m4v", ".mkv", ".mov", ".mp4", ".mpeg", ".mpg", ".ogv", ".ts", ".webm"}
TABLES = ("metadata.csv", "metadata.tsv", "metadata.jsonl")  # as in Hugging Face's video folders
NAME_COLUMNS = (
    "filename",
    "file",
    "video",
    "videofile",
    "videopath",
    "filepath",
    "path",
    "clip",
    "name",
)
CAPTION_COLUMNS = ("caption", "text", "prompt", "captions", "description")
DELIMITERS = ",;\t|"

Rows = Iterator[tuple[int, dict[str, Any]]]  # each after the number of its line


class Video(NamedTuple):
    path: Path
    caption: str
    hint: Path | None  # a video of ready-made hints, such as depth, frame for frame


def find_videos(folder: Path) -> list[Video]:
    """Every captioned video in the folder or below, in the same order on every machine."""
    if not folder.is_dir():
        raise WarpaintError(f"{folder}: is not a folder of videos")
    files = sorted(
        path
        for path in folder.rglob("*")
        if not any(part.startswith(".") for part in path.relative_to(folder).parts)
    )
    movies = [path for path in files if path.suffix.lower() in SUFFIXES]
    hints = {p.with_name(p.stem[:-5]): p for p in movies if p.stem.lower().endswith(".hint")}
    texts = {path.with_suffix(""): path for path in files if path.suffix.lower() == ".txt"}
    listed: dict[Path, str] = {}
    for table in (path for path in files if path.name.lower() in TABLES):
        listed |= _read_table(table)
    videos, uncaptioned = [], []
    for path in (path for path in movies if not path.stem.lower().endswith(".hint")):
        name = path.with_suffix("")
        caption = read_text(texts[name]) if name in texts else listed.get(_composed(path))
        if caption is None:
            uncaptioned.append(path)
        else:
            videos.append(Video(path, " ".join(caption.split()), hints.get(name)))
    if not videos and not uncaptioned:
        raise WarpaintError(f"{folder}: holds no videos")
    if not videos:
        first = uncaptioned[0]
        raise WarpaintError(f"{first}: has no caption; write {first.stem}.txt or {TABLES[0]}")
    if uncaptioned:
        log.warning(
            "Left out %d videos with no caption, such as %s", len(uncaptioned), uncaptioned[0]
        )
    return videos


def _read_table(path: Path) -> dict[Path, str]:
    rows = _json_rows(path) if path.suffix.lower() == ".jsonl" else _csv_rows(path)
    captions: dict[Path, str] = {}
    for number, row in rows:
        name, caption = _cell(row, NAME_COLUMNS), _cell(row, CAPTION_COLUMNS)
        if not isinstance(caption, str) or not isinstance(name, str) or not name.strip():
            raise WarpaintError(f"{path}: line {number} needs a file_name and a caption")
        video, caption = path.parent / name.strip().replace("\\", "/"), " ".join(caption.split())
        if caption and captions.setdefault(_composed(video), caption) != caption:
            raise WarpaintError(f"{path}: line {number} gives {name} a second caption")
    return captions


def _composed(path: Path) -> Path:
    """A Mac stores an accent apart from its letter, and pasted spaces may be unbreakable."""
    return Path(unicodedata.normalize("NFKC", str(path)))


def _heading(text: str) -> str:
    """File Name, file-name and fileName are all one."""
    return re.sub(r"[\W_]", "", text.casefold())


def _cell(row: Mapping[str, Any], headings: Sequence[str]) -> Any:
    return next((row[heading] for heading in headings if heading in row), None)


def _json_rows(path: Path) -> Rows:
    for number, line in enumerate(read_text(path).split("\n"), 1):
        try:
            row = json.loads(line) if line.strip() else None
        except json.JSONDecodeError as error:
            raise WarpaintError(f"{path}: line {number} cannot be parsed ({error.msg})") from error
        if row is not None:
            yield number, {_heading(k): x for k, x in row.items()} if isinstance(row, dict) else {}


def _csv_rows(path: Path) -> Rows:
    """Those below the headings, which are the first line that any delimiter parts into them."""
    lines = io.StringIO(read_text(path), newline="").readlines()
    for start, delimiter in product(range(len(lines)), DELIMITERS):
        headings = [*map(_heading, lines[start].split(delimiter))]
        if {*headings} & {*NAME_COLUMNS} and {*headings} & {*CAPTION_COLUMNS}:
            break
    else:
        raise WarpaintError(f"{path}: needs a line with the headings file_name and caption")
    trimmed = (line.rstrip(" \r\n") + "\n" for line in lines[start:])
    reader = csv.reader(trimmed, delimiter=delimiter, skipinitialspace=True, strict=True)
    try:
        headings = [*map(_heading, next(reader))]
        while not headings[-1]:
            headings.pop()
        for cells in reader:
            number = start + reader.line_num
            if "".join(cells[len(headings) :]).strip():
                raise WarpaintError(f"{path}: line {number} has too many cells; quote its caption")
            if "".join(cells).strip():
                yield number, dict(zip_longest(headings, cells, fillvalue=""))
    except csv.Error as error:
        raise WarpaintError(
            f"{path}: line {start + reader.line_num} cannot be parsed ({error})"
        ) from error
