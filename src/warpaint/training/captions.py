"""A folder of videos, and the captions that go with them."""

import csv
import io
import json
import logging
from pathlib import Path
from typing import Any, NamedTuple

from warpaint.errors import WarpaintError
from warpaint.texts import read_text

log = logging.getLogger(__name__)

SUFFIXES = {".avi", ".gif", ".m4v", ".mkv", ".mov", ".mp4", ".mpeg", ".mpg", ".ogv", ".ts", ".webm"}
TABLES = ("metadata.csv", "metadata.jsonl")  # as in Hugging Face's video folders
CAPTION_COLUMNS = ("caption", "text", "prompt")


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
        caption = read_text(texts[name]) if name in texts else listed.get(path)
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
    text = read_text(path).strip()
    try:
        rows: list[Any] = (
            [*csv.DictReader(io.StringIO(text, newline=""), skipinitialspace=True)]
            if path.suffix.lower() == ".csv"
            else [json.loads(line) for line in text.split("\n") if line.strip()]
        )
    except (csv.Error, json.JSONDecodeError) as error:
        raise WarpaintError(f"{path}: cannot be parsed ({error})") from error
    captions = {}
    for number, row in enumerate(rows, 1):
        cells = row if isinstance(row, dict) else {}
        if None in cells:
            raise WarpaintError(f"{path}: row {number} has too many cells; quote its caption")
        cells = {name.strip().lower(): cell for name, cell in cells.items()}
        caption = next((cells[name] for name in CAPTION_COLUMNS if name in cells), None)
        if not isinstance(caption, str) or not isinstance(cells.get("file_name"), str):
            raise WarpaintError(f"{path}: row {number} needs a file_name and a caption")
        captions[path.parent / cells["file_name"].strip().replace("\\", "/")] = caption
    return captions
