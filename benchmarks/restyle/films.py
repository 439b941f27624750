"""Several keyframes, suggestions and long shots.

python -m benchmarks.restyle.films keys|drift|suggest|length [options]
"""

import os
import subprocess
import sys
import tempfile
from collections.abc import Iterable, Iterator
from functools import partial
from itertools import cycle, islice, pairwise
from pathlib import Path
from typing import Literal

import av
import cv2
import numpy as np
from cyclopts import App

import warpaint
from benchmarks.restyle import edits, handwork
from benchmarks.restyle.oil import oil
from benchmarks.restyle.painters import PAINTERS
from warpaint.api import CLIP
from warpaint.media.read import open_clip
from warpaint.media.stills import write_image

app = App(help=__doc__, result_action="return_none")
WINDOW = 30  # frames


def footage(path: Path, count: int, side: int) -> list[np.ndarray]:
    clip = open_clip(path)
    size = [
        2 * round(x * side / max(clip.width, clip.height) / 2) for x in (clip.width, clip.height)
    ]
    return [cv2.resize(f, size, interpolation=cv2.INTER_AREA) for f in clip.frames(0, count)]


def save(frames: Iterable[np.ndarray], folder: Path) -> Path:
    folder.mkdir()
    for index, frame in enumerate(frames):
        write_image(folder / f"{index:04}.png", frame)
    return folder


def restyled(source: Path, keyframes: dict, **options) -> Iterator[np.ndarray]:
    output = warpaint.restyle(
        source, keyframes, output=source.with_name("out"), overwrite=True, **options
    )
    return open_clip(output).frames()


def psnr(frames, truth) -> float:
    return float(np.mean([cv2.PSNR(a, b) for a, b in zip(frames, truth, strict=True)]))


def strokes(image: np.ndarray) -> float:
    """The strength of detail at the scale of brush strokes."""
    image = image.astype(np.float32)
    return float((image - cv2.GaussianBlur(image, (0, 0), 2)).std())


def workspace() -> tempfile.TemporaryDirectory:
    work = tempfile.TemporaryDirectory()
    os.environ["WARPAINT_CACHE"] = f"{work.name}/cache"
    return work


@app.command
def keys(*clips: Path, side: int = 384, frames: int = 32) -> None:
    """PSNR from one keyframe and from two, and the lowest contrast, of the frames between them."""
    for edit in (edits.painted, edits.colourise):
        rows = []
        for clip in clips or [CLIP]:
            source, truth, _ = edit(footage(clip, frames, side))
            with workspace() as work:
                folder, last = save(source, Path(work, "source")), len(source) - 1
                one = [*restyled(folder, {0: truth[0]})][1:-1]
                two = [*restyled(folder, {0: truth[0], last: truth[last]})][1:-1]
            contrast = min(strokes(a) / strokes(b) for a, b in zip(two, truth[1:-1], strict=True))
            rows.append((psnr(one, truth[1:-1]), psnr(two, truth[1:-1]), contrast))
            print(f"  {edit.__name__} {clip.name}: {np.round(rows[-1], 2)}", flush=True)
        one, two, _ = np.mean(rows, 0)
        print(f"{edit.__name__}: {one:.2f} dB, then {two:.2f} dB ({two - one:+.2f})", flush=True)


@app.command
def suggest(*clips: Path, painter: str = "cel", count: int = 2, frames: int = 60) -> None:
    """Off-style area with the suggested keyframes, with evenly spaced ones, and with none."""
    paint = PAINTERS[painter]
    for clip in clips or [CLIP]:
        source = footage(clip, frames, 320)
        judged = {i: handwork.takes(paint, source, i) for i in range(3, len(source), 5)}
        choices = {
            "suggested": [best.frame for best in warpaint.suggest(source, [0], count=count)],
            "even": [round((i + 1) * (len(source) - 1) / (count + 0.5)) for i in range(count)],
            "none": [],
        }
        for name, keys in choices.items():
            rng = np.random.default_rng(0)
            painted = {i: paint(source[i], source[0], rng) for i in (0, *keys)}
            result = [*warpaint.restyle_frames(source, painted, resume=False)]
            off = [handwork.judge(result[i], source[i], both)["off"] for i, both in judged.items()]
            print(f"{clip.stem}: {name} {keys}: {np.mean(off):.1f}%, at worst {max(off):.1f}%")


@app.command
def editor(*clips: Path, painter: str = "cel", frames: int = 60) -> None:
    """Off-style area when a painter is the editor, with the keyframes that it adds and without."""
    for clip in clips or [CLIP]:
        source, paint = footage(clip, frames, 320), PAINTERS[painter]
        judged = {i: handwork.takes(paint, source, i) for i in range(3, len(source), 5)}
        for name, options in {"added": {}, "none": {"rework": 0}}.items():
            model = partial(_painted_like, paint, source[0], np.random.default_rng(0))
            result = [*warpaint.restyle_frames(source, model=model, resume=False, **options)]
            off = [handwork.judge(result[i], source[i], both)["off"] for i, both in judged.items()]
            flicker = handwork.flicker(result, source)
            print(f"{clip.stem}: {name}: {np.mean(off):.1f}% ({max(off):.1f}%), {flicker=:.2f}")


def _painted_like(paint, first, rng, frame):
    return paint(frame, first, rng)


def panorama(width: int, height: int) -> np.ndarray:
    """Turned scraps of the demo's frames: the same kind of scene everywhere, and no part twice."""
    rng, scenes = np.random.default_rng(0), footage(CLIP, 8, 3 * height)
    canvas, radius = cv2.resize(scenes[0], (width, height)), height // 8
    disc = cv2.circle(np.zeros((2 * radius, 2 * radius), np.uint8), (radius, radius), radius, 1, -1)
    canvas = cv2.copyMakeBorder(canvas, *[radius] * 4, cv2.BORDER_REFLECT)
    for _ in range(80 * width // height):
        scene, (x, y) = scenes[rng.integers(len(scenes))], rng.integers((width, height))
        top, left = rng.integers(np.subtract(scene.shape[:2], 2 * radius))
        scrap = np.rot90(scene[top:, left:][: 2 * radius, : 2 * radius], rng.integers(4))
        np.copyto(canvas[y:, x:][: 2 * radius, : 2 * radius], scrap, where=disc[..., None] > 0)
    return cv2.GaussianBlur(canvas[radius:-radius, radius:-radius], (0, 0), 0.6)


def painted_wide(picture: np.ndarray, side: int) -> np.ndarray:
    """In oil, with strokes of the size that they have on a frame `side` pixels wide."""
    padded = cv2.copyMakeBorder(picture, 0, 0, 0, -picture.shape[1] % side, cv2.BORDER_REFLECT)
    pieces = np.hsplit(padded, padded.shape[1] // side)
    return np.hstack([oil(piece.copy()) for piece in pieces])[:, : picture.shape[1]]


def long_shot(shot: str, frames: int, side: int) -> tuple[list, list]:
    """Frames, and each as the painter of the first would have painted it."""
    if shot == "loop":
        clip = footage(CLIP, 36, side)
        truth = [painted_wide(frame, 3 * side) for frame in clip[::6]]
        order = [*islice(cycle([*range(36), *range(34, 0, -1)]), frames)]
        return [clip[i] for i in order], [truth[i // 6] for i in order]
    height, places = side * 9 // 16, np.arange(frames) * 0.7 * side / 128
    wide = panorama(side + int(places[-1]) + 4, height)
    moves = (np.float32([[1, 0, -x], [0, 1, 0]]) for x in places)
    source = [cv2.warpAffine(wide, move, (side, height), flags=cv2.INTER_CUBIC) for move in moves]
    painted = painted_wide(wide, 3 * side)
    return source, [painted[:, round(x) :][:, :side] for x in places]


@app.command
def drift(
    shot: Literal["pan", "loop"] = "pan",
    *,
    frames: int = 2000,
    side: int = 128,
    sheet: Path | None = None,
) -> None:
    """Colour and stroke contrast in the worst 30 frames, from one keyframe in oil strokes.

    `pan` has left the keyframe by frame 183. `loop` plays part of the demo back and forth.
    """
    source, truth = long_shot(shot, frames, side)
    with workspace() as work:
        result = [*restyled(save(source, Path(work, "source")), {0: truth[0]})]
    report_drift(source, truth, result)
    if sheet:
        picks = np.linspace(0, frames - 1, 6).astype(int)
        rows = [np.hstack([clip[i] for i in picks]) for clip in (source, truth, result)]
        write_image(sheet, np.vstack(rows))


def report_drift(source: list, truth: list, result: list) -> None:
    for name, measure in {"colour": lambda frame: frame.mean((0, 1)), "contrast": strokes}.items():
        ours, painter = (np.float64([*map(measure, clip)]) for clip in (result, truth))
        print(
            f"{name}: against the keyframe {_worst(ours / painter[0])} (the painter's own "
            f"{_worst(painter / painter[0])}); against the painter {_worst(ours / painter)}"
        )
    ours, own = ([cv2.absdiff(*two).mean() for two in pairwise(clip)] for clip in (result, source))
    steps = np.add(ours, 1) / np.add(own, 1)
    print(f"largest change between frames: {steps.max() / np.median(steps):.2f} times the median")


def _worst(ratios: np.ndarray) -> str:
    windows = np.lib.stride_tricks.sliding_window_view(ratios, WINDOW, axis=0).mean(-1)
    return f"{windows.min() - 1:+.1%} to {windows.max() - 1:+.1%}"


@app.command
def length(
    *counts: int,
    side: int = 128,
    key: Literal["first", "last", "both"] = "last",
    resume: bool = True,
) -> None:
    """Peak memory and CPU time of the whole command, from H.264 to H.264, at each length."""
    clip = footage(CLIP, 16, side)
    loop = clip + clip[-2:0:-1]
    for count in counts or (60, 600):
        with workspace() as work:
            with av.open(f"{work}/source.mp4", "w") as video:
                stream = video.add_stream("libx264", 24, {"preset": "ultrafast"})
                stream.height, stream.width = clip[0].shape[:2]
                for frame in islice(cycle(loop), count):
                    video.mux(stream.encode(av.VideoFrame.from_ndarray(frame, "rgb24")))
                video.mux(stream.encode(None))
            words = [sys.executable, "-c", MEASURED, "restyle", "source.mp4", "-o", "out.mp4"]
            for index in {"first": [0], "last": [count - 1], "both": [0, count - 1]}[key]:
                write_image(Path(work, f"{index}.png"), oil(loop[index % len(loop)]))
                words += ["-k", f"{index}={index}.png"]
            run = subprocess.run(
                words + ["--no-resume"] * (not resume),
                cwd=work,
                capture_output=True,
                text=True,
                check=True,
            )
            stored = sum(file.stat().st_size for file in Path(work).glob("cache/*/*"))
        print(
            f"{count} frames: {run.stdout.splitlines()[-1]}, {stored / 1e6:.0f} MB stored",
            flush=True,
        )


# The kernel's own mark, since a child's `ru_maxrss` starts from its parent's.
MEASURED = """
import re, time, warpaint.cli
warpaint.cli.main()
peak = int(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1])
print(f"{peak / 1024:.0f} MB, {time.process_time():.1f} s")
"""

if __name__ == "__main__":
    app()
