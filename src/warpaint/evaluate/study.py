"""What token merging does to a model's pictures, each compared with its unmerged twin."""

import math
from collections.abc import Sequence
from itertools import product
from pathlib import Path
from statistics import fmean, median
from typing import Any

import numpy as np
from rich.console import Console
from rich.progress import track

from warpaint.devices import pick_device
from warpaint.errors import WarpaintError, check_count, needs_extra
from warpaint.evaluate import metrics
from warpaint.evaluate.judges import FEATURES, Features
from warpaint.evaluate.prompts import SHIPPED, count_nouns, read_prompts
from warpaint.evaluate.report import check_report, write_report
from warpaint.evaluate.study_page import CONTROL, OTHER_SEEDS, UNMERGED, sections
from warpaint.images import Image
from warpaint.tome.options import Mode, check_ratio

_GRID_ROWS = 8


def study(
    model: str,
    prompts: str | Path | None = None,
    output: str | Path = "tome-study",
    *,
    ratios: Sequence[float] = (0.1, 0.25, 0.5, 0.75),
    modes: Sequence[Mode] = ("keys", "tokens"),
    steps: int = 25,
    size: int | None = None,
    guidance_scale: float | None = None,
    seed: int = 0,
    repeats: int = 1,
    features: str | None = FEATURES,
    max_error: float | None = None,
    device: str = "auto",
    overwrite: bool = False,
    progress: bool = False,
) -> dict[str, Any]:
    """Write report.json and report.html in `output`, and return the first's contents.

    Pictures are kept in `output`/images, so a second run makes only those that are missing.
    `warpaint tome study --help` describes the arguments.
    """
    _check(ratios, modes, steps, size, guidance_scale, seed, repeats, max_error)
    texts, output = read_prompts(Path(prompts or SHIPPED)), Path(output)
    check_report(output, overwrite=overwrite)
    with needs_extra("study"):
        from warpaint.evaluate.sampling import VERSION, Sampler, Setting
    guidance_scale = None if guidance_scale is None else float(guidance_scale)  # 3 resumes 3.0
    given = {"height": size, "width": size, "guidance_scale": guidance_scale}
    arguments = {name: value for name, value in given.items() if value is not None}
    arguments["num_inference_steps"] = steps
    where = pick_device(device)
    sampler = Sampler(str(model), output / "images", where, arguments)
    trials = [(text, seed + number) for number, text in enumerate(texts * repeats)]
    describe = Features(features, where) if features and len(trials) > 1 else None
    merged = product(dict.fromkeys(modes), sorted(set(ratios)))
    settings = [
        Setting(UNMERGED),
        Setting(CONTROL),
        *(Setting(f"{mode} {ratio:g}", mode, ratio) for mode, ratio in merged),
        Setting(OTHER_SEEDS, draw=1),
    ]
    shown = np.linspace(0, len(texts) - 1, _GRID_ROWS).round()
    pairs, grid, reference = [], [], []
    vectors: dict[str, list] = {setting.name: [] for setting in settings}
    bar = track(
        list(enumerate(trials)), "Sampling", console=Console(stderr=True), disable=not progress
    )
    for number, (text, noise) in bar:
        # Settings take turns, so that a machine that slows down slows them all alike.
        samples = {setting.name: sampler.sample(setting, text, noise) for setting in settings}
        about = {
            "prompt": text,
            "seed": noise,
            "words": len(text.split()),
            "nouns": count_nouns(text),
        }
        for name, sample in samples.items():
            cost = {"seconds": sample.seconds, "peak_mb": sample.peak_bytes / 1e6}
            errors = _compare(sample.image, samples[UNMERGED].image)
            pairs.append({"setting": name, **about, **errors, **cost})
            if describe:
                twin = name != UNMERGED and errors["mse"] == 0
                vectors[name].append(vectors[UNMERGED][-1] if twin else describe(sample.image))
        if describe:
            reference.append(
                describe(sampler.sample(Setting("reference", draw=2), text, noise).image)
            )
        if number in shown:
            grid.append([text, *(sample.image for sample in samples.values())])
    summary = [
        {
            "name": name,
            "mode": mode if ratio else None,
            "ratio": ratio,
            **_summarise([pair for pair in pairs if pair["setting"] == name]),
            "frechet": metrics.frechet(np.stack(vectors[name]), np.stack(reference))
            if describe
            else None,
        }
        for name, mode, ratio, _ in settings
    ]
    data = {
        "version": VERSION,
        "model": str(model),
        "device": where.type,
        "arguments": arguments,
        "features": features if describe else None,
        "repeatable": all(pair["mse"] == 0 for pair in pairs if pair["setting"] == CONTROL),
        "max_error": max_error,
        "fastest": None if max_error is None else fastest(summary, max_error),
        "settings": summary,
        "pairs": pairs,
    }
    write_report(
        output, f"Token merging in {model}", data, sections(data, grid), overwrite=overwrite
    )
    return data


def fastest(summary: Sequence[dict[str, Any]], max_error: float) -> str:
    """The name of the fastest setting whose mean MSE is within the limit, merged or not."""
    choices = (row for row in summary if row["ratio"] or row["name"] == UNMERGED)
    return min((row for row in choices if row["mse"] <= max_error), key=lambda row: row["seconds"])[
        "name"
    ]


def _compare(image: Image, twin: Image) -> dict[str, float]:
    return {
        score.__name__: score(image, twin) for score in (metrics.mse, metrics.psnr, metrics.ssim)
    }


def _summarise(pairs: list[dict[str, Any]]) -> dict[str, float | None]:
    column = {name: [pair[name] for pair in pairs] for name in pairs[0]}

    def correlation(name: str) -> float | None:
        varies = len(set(column[name])) > 1 and len(set(column["mse"])) > 1
        return float(np.corrcoef(column[name], column["mse"])[0, 1]) if varies else None

    return {
        "mse": fmean(column["mse"]),
        "worst_mse": max(column["mse"]),
        "psnr": median(column["psnr"]),
        "ssim": fmean(column["ssim"]),
        "seconds": median(column["seconds"]),
        "peak_mb": max(column["peak_mb"]),
        "words_correlation": correlation("words"),
        "nouns_correlation": correlation("nouns"),
    }


def _check(
    ratios: Sequence[float],
    modes: Sequence[str],
    steps: int,
    size: int | None,
    guidance_scale: float | None,
    seed: int,
    repeats: int,
    max_error: float | None,
) -> None:
    if not ratios or 0 in map(check_ratio, ratios):
        raise WarpaintError("ratios must be above 0: the unmerged model is always included")
    if not modes or not set(modes) <= {"keys", "tokens"}:
        raise WarpaintError(f"modes must be keys, tokens or both, not {modes!r}")
    check_count("steps", steps)
    check_count("repeats", repeats)
    check_count("seed", seed, least=0)
    if seed >= 2**63:
        raise WarpaintError(f"seed must be below 2**63, not {seed}")
    if size is not None:
        check_count("size", size, least=16)
    for name, value in (("guidance_scale", guidance_scale), ("max_error", max_error)):
        if value is not None and not 0 <= value < math.inf:
            raise WarpaintError(f"{name} must be a finite number, 0 or more, not {value}")
