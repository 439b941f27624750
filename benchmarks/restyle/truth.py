"""Score keyframe propagation against ground truth.

    python -m benchmarks.restyle.truth [--clips FOLDER] [--edits painted mark ...] [--run COMMAND]

The tool under test sees the source and the first edited frame. By default that is warpaint's
Python API, on the demo's clip. COMMAND may be any other: it is given `{source}`, a folder of PNGs,
and `{keyframe}`, and writes as many PNGs into `{output}`.
"""

import argparse
import shlex
import subprocess
import tempfile
from collections import defaultdict
from pathlib import Path

import cv2
import numpy as np

import warpaint
from benchmarks.restyle.edits import (
    BASE,
    HARDER,
    STANDARD,
    Case,
    Frames,
    blur,
    grey,
    pixel_grid,
    sample,
)
from warpaint.api import CLIP
from warpaint.images import resize
from warpaint.media.read import open_clip
from warpaint.media.stills import write_image

LENGTH = 32
PSNR_CAP = 50.0  # or one exact frame would outweigh all the others
CHANGED = 8  # levels


def psnr(output: Frames, truth: Frames, regions: Frames) -> float:
    errors = [
        np.square(np.float32(o) - t)[r].mean()
        for o, t, r in zip(output, truth, regions, strict=True)
    ]
    return float(np.minimum(10 * np.log10(255**2 / np.maximum(errors[1:], 1e-9)), PSNR_CAP).mean())


def flicker(output: Frames, truth: Frames, regions: Frames) -> float:
    """Mean change of the error along the truth's motion, in 8-bit levels."""
    dis = cv2.DISOpticalFlow_create(cv2.DISOPTICAL_FLOW_PRESET_MEDIUM)
    grid, changes = pixel_grid(*truth[0].shape[:2]), []
    for i in range(1, len(truth)):
        before = grid + dis.calc(grey(truth[i]), grey(truth[i - 1]), None)
        chosen = regions[i] & (cv2.absdiff(truth[i], sample(truth[i - 1], before)).max(2) < 16)
        now, then = (np.float32(output[at]) - truth[at] for at in (i, i - 1))
        if chosen.any():
            changes.append(np.abs(now - sample(then, before))[chosen].mean())
    return float(np.mean(changes))


def detail(output: Frames, truth: Frames, regions: Frames) -> float:
    """1 when as sharp as the truth."""
    got, wanted = (
        sum(
            np.abs(grey(f) - blur(grey(f), 1.5))[r].sum()
            for f, r in zip(clip[1:], regions[1:], strict=True)
        )
        for clip in (output, truth)
    )
    return float(got / wanted)


def placement(output: Frames, case: Case) -> dict[str, float]:
    """For a local edit: how well it overlaps the true one, and how much else was changed."""
    got, wanted = (
        np.abs(np.int16(clip[1:]) - case.source[1:]).max(3) for clip in (output, case.truth)
    )
    # The edit's outline is where it reaches half of its usual strength.
    half = np.median(wanted[wanted > CHANGED]) / 2
    overlap = ((got > half) & (wanted > half)).sum() / ((got > half) | (wanted > half)).sum()
    return {"IoU": overlap, "spill %": 100 * (got[wanted == 0] > CHANGED).mean()}


def score(output: Frames, case: Case) -> dict[str, float]:
    """The keyframe itself is left out."""
    whole = [np.ones(case.truth[0].shape[:2], bool)] * len(output)
    scores = {
        measure.__name__: measure(output, case.truth, whole) for measure in (psnr, flicker, detail)
    }
    if (case.truth[0] == case.source[0]).all(2).mean() > 0.5:
        return scores | placement(output, case)
    if case.known and not np.all(case.known):
        revealed = [~known for known in case.known]
        scores["known psnr"] = psnr(output, case.truth, case.known)
        scores |= {
            f"revealed {m.__name__}": m(output, case.truth, revealed) for m in (flicker, detail)
        }
    return scores


def write_case(case: Case, work: Path) -> dict[str, Path]:
    paths = {
        "source": work / "source",
        "keyframe": work / "keyframe.png",
        "output": work / "output",
    }
    paths["source"].mkdir()
    for index, frame in enumerate(case.source):
        write_image(paths["source"] / f"{index:04}.png", frame)
    write_image(paths["keyframe"], case.truth[0])
    return paths


def run(command: str | None, paths: dict[str, Path]) -> None:
    if command:
        subprocess.run([word.format(**paths) for word in shlex.split(command)], check=True)
    else:
        warpaint.restyle(paths["source"], paths["keyframe"], output=paths["output"], resume=False)


def footage(path: Path, length: int = LENGTH, side: int = BASE) -> Frames:
    clip = open_clip(path)
    scale = side / max(clip.width, clip.height)
    return [
        resize(frame, (round(clip.height * scale), round(clip.width * scale)))
        for frame in clip.frames(0, length)
    ]


def show(name: str, rows: list[dict[str, float]]) -> None:
    shared = [key for key in rows[0] if all(key in row for row in rows)]
    print(
        f"{name:22}",
        *(f"{key} {np.mean([row[key] for row in rows]):.3f} " for key in shared),
        flush=True,
    )


def main() -> None:
    edits = {edit.__name__: edit for edit in STANDARD + HARDER}
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("--clips", type=Path, help="a folder of videos")
    parser.add_argument(
        "--edits", nargs="+", choices=edits, default=[edit.__name__ for edit in STANDARD]
    )
    parser.add_argument("--run", help="the command under test")
    args = parser.parse_args()
    results = defaultdict(list)
    for path in sorted(args.clips.glob("[!.]*")) if args.clips else [CLIP]:
        clip = footage(path)
        for name in args.edits:
            case = edits[name](clip)
            with tempfile.TemporaryDirectory() as work:
                paths = write_case(case, Path(work))
                run(args.run, paths)
                results[name].append(score([*open_clip(paths["output"]).frames()], case))
            show(f"{name} {path.stem}", results[name][-1:])
    for name, rows in results.items():
        show(f"mean {name}", rows)
    show("mean", [row for rows in results.values() for row in rows])


if __name__ == "__main__":
    main()
