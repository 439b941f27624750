"""Score restyled videos, from any tool, beside their source."""

import math
import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import count
from pathlib import Path
from statistics import fmean
from typing import Any, get_args

from warpaint.devices import pick_device
from warpaint.errors import WarpaintError, check_count
from warpaint.evaluate.judges import load_judges
from warpaint.evaluate.lineup import Fit, Lineup
from warpaint.evaluate.manifest import SOURCE, SUFFIXES, Case, by_name, printable, read_manifest
from warpaint.evaluate.measure import Exhibit, measure, summarise
from warpaint.evaluate.report import check_report, write_report
from warpaint.evaluate.score_page import CLIPS_SHOWN, sections

VERSION = 1

Listed = Sequence[str | Path] | Mapping[str, str | Path]
Results = str | Path | Listed


def score(
    source: str | Path,
    results: Results = (),
    *,
    output: str | Path | None = None,
    prompt: str | None = None,
    truth: str | Path | None = None,
    frames: int | None = None,
    size: int = 1024,
    fit: Fit | None = None,
    features: str | None = "auto",
    clip: str | None = "auto",
    device: str = "auto",
    overwrite: bool = False,
    progress: Callable[[int, int], object] | None = None,
) -> dict[str, Any]:
    """Return the scores, and write them to report.json and report.html if `output` is a folder.

    `source` is a video, a folder of frames or a CSV manifest. `results` are one or several videos,
    or a mapping from names to them. `warpaint score --help` describes the other arguments.
    """
    check_count("size", size, least=32)
    if frames is not None:
        check_count("frames", frames, least=2)
    if fit not in (None, *get_args(Fit)):
        raise WarpaintError(f"fit must be stretch or crop, not {fit!r}")
    results = _checked(source, results, truth)
    cases, where = _cases(Path(source).expanduser(), results, prompt, truth), pick_device(device)
    folder = None if output is None else Path(output).expanduser()
    if folder:
        check_report(folder, overwrite=overwrite)
    lineups = [Lineup(case, size, frames, fit) for case in cases]
    needless = clip == "auto" and not any(case.prompt for case in cases)
    judges = load_judges(features, None if needless else clip, where)
    done, total = count(1), sum(lineup.count for lineup in lineups)

    def tick() -> None:
        if progress:
            progress(next(done), total)

    clips: list[dict[str, Any]] = []
    shown: dict[int, dict[str, list[Exhibit]]] = {}
    for number, lineup in enumerate(lineups):
        curves, occluded, shown[number] = measure(lineup, judges, 1 if cases[1:] else 3, tick)
        clips.append(_entry(lineup) | {"occluded": occluded, "curves": curves})
        clips[-1]["scores"] = {name: summarise(own) for name, own in curves.items()}
        if len(shown) > CLIPS_SHOWN:  # or pictures would fill the memory, and then the page
            del shown[min(shown, key=lambda key: _severity(shown[key]))]
    names = [*dict.fromkeys(name for entry in clips for name in entry["scores"])]
    common = [entry["scores"] for entry in clips if len(entry["scores"]) == len(names)]
    notes = judges.notes
    if len(common) < len(clips):
        notes.append(
            f"Means are over the {len(common)} of {len(clips)} clips that have every tool's result."
        )
    data = {
        "version": VERSION,
        "models": judges.names,
        "notes": notes,
        "scores": {name: _means([scores[name] for scores in common]) for name in names},
        "clips": clips,
    }
    if folder:
        title = f"Scores of {printable(Path(source).absolute().name)}"
        write_report(folder, title, data, sections(data, shown), overwrite=overwrite)
    return data


def _checked(source: object, results: Any, truth: object) -> Listed:
    """Scoring reads each clip several times, from its file."""
    if isinstance(results, str | os.PathLike) or not isinstance(results, Iterable):
        results = [results]
    results = results if isinstance(results, Mapping) else [*results]
    clips = [source, *(results.values() if isinstance(results, Mapping) else results)]
    if not all(isinstance(x, str | os.PathLike) for x in clips + [truth] * (truth is not None)):
        raise WarpaintError("score takes videos and folders, not frames in memory; save them first")
    return results


def _cases(
    source: Path, results: Listed, prompt: str | None, truth: str | Path | None
) -> list[Case]:
    if source.suffix.lower() in SUFFIXES and not source.is_dir():
        if results or prompt or truth:
            raise WarpaintError(f"{source}: a manifest names its own results, prompts and truths")
        return read_manifest(source)
    if not results:
        raise WarpaintError(f"{source}: name a result to score against it, or give a .csv manifest")
    if not isinstance(results, Mapping):
        results = by_name(results)
    if SOURCE in results:
        raise WarpaintError(f"a result cannot be named {SOURCE!r}, which stands for the source")
    paths = {name: Path(path) for name, path in results.items()}
    name, prompt = printable(source.absolute().name), printable(prompt or "").strip() or None
    return [Case(name, source, paths, prompt, Path(truth) if truth else None)]


def _entry(lineup: Lineup) -> dict[str, Any]:
    case = lineup.case
    return {
        "name": case.name,
        "source": printable(case.source),
        "results": {name: printable(path) for name, path in case.results.items()},
        "truth": printable(case.truth) if case.truth else None,
        "prompt": case.prompt,
        "frames": lineup.count,
        "size": [*reversed(lineup.shape)],
        "cuts": lineup.cuts,
    }


def _severity(worst: Mapping[str, list[Exhibit]]) -> float:
    return max((exhibit.excess for kept in worst.values() for exhibit in kept), default=-1)


def _means(rows: Sequence[Mapping[str, float]]) -> dict[str, float]:
    """Each score over the clips that have it, as only some may have a prompt or a truth."""
    columns = {
        name: [row[name] for row in rows if name in row and not math.isnan(row[name])]
        for name in dict.fromkeys(name for row in rows for name in row)
    }
    return {name: fmean(values or [math.nan]) for name, values in columns.items()}
