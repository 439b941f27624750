"""FlowVid's ablation on the miniature: python -m benchmarks.flowvid.ablation FOLDER [STUDY ...]

Prints each study's table, and writes its picture into FOLDER.
"""

import sys
from collections.abc import Callable, Iterable, Sequence
from functools import cache, partial
from itertools import pairwise
from pathlib import Path
from unittest.mock import patch

import cv2
import numpy as np

from benchmarks.flowvid.ablation_scores import Miniature, Task, interval
from warpaint import tome
from warpaint.media.stills import write_image
from warpaint.models.flowvid.sampling import routes
from warpaint.tensors import to_images, to_tensor

TASKS = [Task(number) for number in range(64)]
FEW = TASKS[:8]
# The ablation adds one thing at a time to plain sampling from the conditions.
PLAIN = {"guidance_scale": 1, "fusion": 0, "calibration": False}

Method = Callable[[Task], np.ndarray]


@cache
def miniature(*, trained: bool, gated: bool = True, steps: int = 10) -> Miniature:
    return Miniature(trained=trained, gated=gated, steps=steps)


@cache
def untrained_gate() -> Miniature:
    paper = Miniature(trained=True, gated=False)
    paper.model.parts.net.add_gate()
    return paper


def propagated(
    task: Task, *, trained: bool = True, gated: bool = True, **options: object
) -> np.ndarray:
    return task.propagate(miniature(trained=trained, gated=gated).on(task, **PLAIN | options))


def as_decoded(task: Task) -> np.ndarray:
    """Without the detail that is given back after the VAE, so that the VAE is the ceiling."""
    with patch.object(routes, "with_detail", lambda *given: given[-1]):
        return propagated(task)


def per_frame(task: Task, **options: object) -> np.ndarray:
    model = miniature(trained=False).on(task, **options)
    return np.stack([model.edit(frame) for frame in task.source])


def autoencoded(task: Task) -> np.ndarray:
    parts = miniature(trained=False).model.parts
    return to_images(parts.decode(parts.encode(to_tensor(task.truth))))


def row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def picture(path: Path, strips: dict[str, Sequence[np.ndarray]]) -> None:
    rows = []
    for name, frames in strips.items():
        label = np.full((64, 250, 3), 255, np.uint8)
        cv2.putText(label, name, (6, 37), cv2.FONT_HERSHEY_SIMPLEX, 0.45, (0, 0, 0), 1, cv2.LINE_AA)
        rows.append(np.hstack([label, *frames]))
    write_image(path, np.vstack(rows))


def excerpt(videos: Sequence[np.ndarray]) -> list[np.ndarray]:
    return [video[index] for video in videos[:4] for index in (1, 3, 5)]


def compare(
    path: Path, methods: dict[str, Method], tasks: list[Task], pairs: Iterable[tuple[str, str]]
) -> None:
    """Propagate the true first frame. Each of the `pairs` is also compared scene by scene."""
    videos = {"Source": [t.source for t in tasks], "Truth": [t.truth for t in tasks]}
    restyles, scores = np.array([task.restyles for task in tasks]), {}
    row("", "New colours, dB", "New style too, dB", "Revealed, dB", "Flicker")
    for name, method in methods.items():
        videos[name] = [*map(method, tasks)]
        psnr, revealed, flicker = (
            np.array([*map(score, tasks, videos[name])])
            for score in (Task.psnr, partial(Task.psnr, revealed=True), Task.flicker)
        )
        scores[name] = psnr[~restyles], psnr[restyles], revealed, flicker
        row(name, *map(interval, scores[name]))
    for one, other in pairs:
        gains = map(np.subtract, scores[one], scores[other])
        row(f"{one} less {other}", *map(interval, gains))
    picture(path, {name: excerpt(results) for name, results in videos.items()})


def conditions(path: Path) -> None:
    paper = partial(propagated, gated=False)
    added: dict[str, Method] = {
        "Paper's, canny alone": partial(paper, conditions=()),
        "+ warped frame": partial(paper, conditions=("warped",)),
        "+ mask": partial(paper, conditions=("warped", "mask")),
        "+ first frame": paper,
    }
    methods = {
        "Per-frame editing": partial(per_frame, guidance_scale=3),
        **added,
        "Paper's, true depth": partial(paper, hint="depth"),
        "Gated": propagated,
        "Gated, as decoded": as_decoded,
        "Gate added, not trained": lambda task: task.propagate(untrained_gate().on(task, **PLAIN)),
        "Stock weights": partial(propagated, trained=False),
        "Built-in model, unfitted": partial(Task.propagate, model=miniature(trained=False).builtin),
        "Truth through the VAE": autoencoded,
    }
    pairs = [(after, before) for before, after in pairwise(added)]
    pairs += [("Gated", other) for other in ("Stock weights", "Gate added, not trained")]
    pairs += [("Gated, as decoded", "Truth through the VAE")]
    compare(path, methods, TASKS, pairs)


def settings(path: Path) -> None:
    changes = {
        "Fusion 0.5": {"fusion": 0.5},
        "Guidance 7.5": {"guidance_scale": 7.5},
        "Calibration": {"calibration": True},
        "True depth": {"hint": "depth"},
    }
    methods = {name: partial(propagated, **x) for name, x in ({"Plain": {}} | changes).items()}
    compare(path, methods, TASKS[:16], [(name, "Plain") for name in changes])


def prompts(path: Path) -> None:
    """The prompt makes the first frame, and the video follows it."""
    videos = {"Source": [t.source for t in FEW], "Truth": [t.truth for t in FEW]}
    for hint in ("canny", "depth"):
        for name, trained in (("Trained route", True), ("Stock route", False)):
            videos[f"{name}, {hint}"] = results = []
            for task in FEW:
                papers = {"fusion": 0.5 if trained else 0, "guidance_scale": 7.5}
                model = miniature(trained=trained).on(task, hint, **papers)
                results.append(task.propagate(model, model.edit(task.source[0])))
    row("", "First frame: colour, style, ground", "Later frames: the same", "Flicker")
    for name, results in videos.items():
        obeyed = np.array([*map(Task.obeyed, FEW, results)])
        shares = obeyed[:, 0].mean(0), obeyed[:, 1:].mean((0, 1))
        flicker = np.mean([*map(Task.flicker, FEW, results)])
        row(name, *(", ".join(f"{x:.0%}" for x in part) for part in shares), f"{flicker:.1f}")
    picture(path, {k: [v[i] for v in vs[:6] for i in (0, 5)] for k, vs in videos.items()})


def drift(path: Path) -> None:
    """Thirteen batches, each of three new key frames."""
    tasks, marks = [Task(number, length=40) for number in range(0, 6, 2)], (1, 4, 7, 10, 13)
    strips = {"Truth": [task.truth for task in tasks]}
    row("Colour error at batch", *marks)
    for name, trained in (("Trained route", True), ("Stock route", False)):
        for calibration in (False, True):
            label = f"{name}, {'calibrated' if calibration else 'uncalibrated'}"
            options = {"trained": trained, "calibration": calibration, "batch": 4}
            strips[label] = videos = [propagated(task, **options) for task in tasks]
            errors = np.mean([*map(Task.colour_error, tasks, videos)], 0)[1:].reshape(13, 3).mean(1)
            row(label, *(f"{errors[mark - 1]:.1f}" for mark in marks))
    picture(path, {k: [v[i] for v in vs for i in (3, 21, 39)] for k, vs in strips.items()})


def shortened(
    task: Task,
    *,
    trained: bool,
    steps: int = 20,
    merge: float = 0,
    seed: int = 0,
    **options: object,
) -> np.ndarray:
    model = miniature(trained=trained, steps=steps).on(task, **{"reuse": 1} | options)
    model.seed += seed
    with tome.patched(model, merge):
        return task.propagate(model)


def shortcuts(path: Path) -> None:
    """Each route at its other defaults, from the true first frame, on the same seeds."""
    changes = {
        "Exact": {},
        "--reuse 2": {"reuse": 2},
        "--reuse 3": {"reuse": 3},
        "--guided 0.5": {"guided": 0.5},
        "--merge 0.5": {"merge": 0.5},
        "--reuse 2 --merge 0.5": {"reuse": 2, "merge": 0.5},
        "--steps 10": {"steps": 10},
        "Other seeds": {"seed": len(FEW)},
    }
    strips = {"Truth": [task.truth for task in FEW]}
    for route, trained in (("Stock", False), ("Trained", True)):
        row(route, "PSNR, dB", "Change", "Revealed, dB", "Flicker", "Against exact, dB")
        for name, change in changes.items():
            if trained and "guided" in change:  # it takes no guidance by default
                continue
            videos = [shortened(task, trained=trained, **change) for task in FEW]
            strips[f"{route}, {name}"], exact = videos, strips.get(f"{route}, Exact", videos)
            scores, best = (np.array([*map(Task.psnr, FEW, x)]) for x in (videos, exact))
            gains = scores - best
            apart = np.mean([cv2.PSNR(a[1:], b[1:]) for a, b in zip(videos, exact, strict=True)])
            row(
                name,
                f"{scores.mean():.1f}",
                f"{gains.mean():+.2f} ± {gains.std(ddof=1) / len(gains) ** 0.5:.2f}" * bool(change),
                f"{np.mean([*map(partial(Task.psnr, revealed=True), FEW, videos)]):.1f}",
                f"{np.mean([*map(Task.flicker, FEW, videos)]):.1f}",
                f"{apart:.0f}" * bool(change),
            )
    picture(path, {name: excerpt(videos) for name, videos in strips.items()})


STUDIES = {study.__name__: study for study in (conditions, prompts, settings, drift, shortcuts)}


def main(folder: str, *studies: str) -> None:
    Path(folder).mkdir(parents=True, exist_ok=True)
    for name in studies or STUDIES:
        print(f"\n{name}")
        STUDIES[name](Path(folder) / f"{name}.png")


if __name__ == "__main__":
    main(*sys.argv[1:])
