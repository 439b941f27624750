"""What to score: a source and its results, or a table of many."""

import csv
import io
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from warpaint.errors import WarpaintError
from warpaint.texts import read_text

SUFFIXES = (".csv", ".tsv")
SOURCE = "source"  # the name under which the source's own scores stand beside the results'
_KNOWN = (SOURCE, "name", "prompt", "truth")


@dataclass(frozen=True)
class Case:
    name: str
    source: Path
    results: Mapping[str, Path]
    prompt: str | None = None
    truth: Path | None = None


def printable(name: str | Path) -> str:
    """A file's name need not be valid Unicode, but a report must."""
    return os.fsencode(name).decode(errors="replace")


def by_name(results: Sequence[str | Path]) -> dict[str, Path]:
    """Each result under its file's stem, or under its path if stems would be mistaken."""
    paths = [*dict.fromkeys(map(Path, results))]
    stems = [path.absolute().name if path.is_dir() else path.stem for path in paths]
    return {
        printable(path.absolute() if [SOURCE, *stems].count(stem) > 1 else stem): path
        for stem, path in zip(stems, paths, strict=True)
    }


def read_manifest(path: Path) -> list[Case]:
    """A row for each clip and prompt. Every column that is not known holds one tool's results."""
    text = read_text(path)
    delimiter = max(",;\t", key=text.lstrip().partition("\n")[0].count)
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True)
    try:
        lines = [(reader.line_num, [cell.strip() for cell in row]) for row in reader]
    except csv.Error as error:
        raise WarpaintError(f"{path}: line {reader.line_num} cannot be parsed ({error})") from error
    lines = [(number, cells) for number, cells in lines if any(cells)]
    if len(lines) < 2:
        raise WarpaintError(f"{path}: needs a line of headings, then a line for each clip")
    headings = [name.lower() if name.lower() in _KNOWN else name for name in lines[0][1]]
    tools = [name for name in headings if name and name not in _KNOWN]
    if SOURCE not in headings or not tools:
        raise WarpaintError(f"{path}: needs a column named source, and one for each tool's results")
    if repeated := [name for name in headings if name and headings.count(name) > 1]:
        raise WarpaintError(f"{path}: has two columns named {repeated[0]}")
    cases = []
    for number, cells in lines[1:]:
        row = {name: cell for name, cell in zip(headings, cells, strict=False) if name and cell}
        if len(row) < sum(map(bool, cells)):
            raise WarpaintError(
                f"{path}: line {number} has a cell under no heading; quote prompts that hold commas"
            )
        files = {
            name: path.parent / Path(row[name].replace("\\", "/")).expanduser()
            for name in (SOURCE, "truth", *tools)
            if name in row
        }
        results = {tool: files[tool] for tool in tools if tool in files}
        if SOURCE not in files or not results:
            raise WarpaintError(f"{path}: line {number} needs a source and at least one result")
        name = row.get("name", row[SOURCE])
        cases.append(Case(name, files[SOURCE], results, row.get("prompt"), files.get("truth")))
    return cases
