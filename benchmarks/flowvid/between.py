"""Do sharpness and colour pulse between key frames? python -m benchmarks.flowvid.between VIDEO ...

A filter stands in for Stable Diffusion, so that every frame has a right answer. Like a model's
redrawing, its grain differs from one key frame to the next.
"""

from dataclasses import replace
from itertools import pairwise
from pathlib import Path

import cv2
import cyclopts
import numpy as np
import torch

from warpaint.composite.enlarge import detail
from warpaint.composite.layers import over
from warpaint.media.read import open_clip
from warpaint.models.builtin.model import BuiltinModel
from warpaint.models.flowvid.between import in_between
from warpaint.models.flowvid.warping import Warping
from warpaint.models.protocol import Keyframe

INTERVAL = 4


def redrawn(frame: np.ndarray, seed: int) -> np.ndarray:
    flat = cv2.medianBlur(frame, 7)
    ink = cv2.GaussianBlur(cv2.Canny(flat, 60, 120), (0, 0), 0.7)[..., None] / 255
    noise = np.random.default_rng(seed).normal(0, 20, frame.shape[:2])
    grain = cv2.GaussianBlur(noise, (0, 0), 0.7)[..., None]
    return ((60 + 0.7 * flat[..., ::-1]) * (1 - ink) + grain).clip(0, 255).astype(np.uint8)


def cross_fade(builtin, before, after, frames):
    backwards = [*map(over, builtin.propagate(after, frames[::-1]), frames[::-1])][::-1]
    sides = zip(map(over, builtin.propagate(before, frames), frames), backwards, strict=True)
    for index, (early, late) in enumerate(sides, 1):
        yield cv2.addWeighted(early, 1 - index / INTERVAL, late, index / INTERVAL, 0)


def by_flow(_builtin, *given):
    return in_between(Warping(), *given)


def main(*videos: Path, spans: int = 2, pictures: Path | None = None) -> None:
    """Prints, for each frame between two key frames, its sharpness and colour against the truth."""
    builtin = replace(BuiltinModel.load(torch.device("cpu")), fit_steps=0)
    scores = {cross_fade: [], in_between: [], by_flow: []}
    for video in videos:
        frames = [*open_clip(video).frames(0, spans * INTERVAL + 1)]
        truth = [Keyframe(frame, redrawn(frame, seed)) for seed, frame in enumerate(frames)]
        for start, end in pairwise(range(0, len(frames), INTERVAL)):
            rows = [[painted for _, painted in truth[start + 1 : end]]]
            for method, found in scores.items():
                given = truth[start], truth[end], frames[start + 1 : end]
                rows.append([*method(builtin, *given)])
                found.append([compare(*pair) for pair in zip(rows[-1], rows[0], strict=True)])
        if pictures:
            sheet = np.vstack([np.hstack(row) for row in rows])
            cv2.imwrite(str(pictures / f"{video.stem}.png"), sheet[..., ::-1])
    for method, found in scores.items():
        sharpness, colour, psnr = np.mean(found, 0).T.round(2)
        print(f"{method.__name__:11} sharpness {sharpness}, colour off by {colour}, PSNR {psnr}")


def compare(image: np.ndarray, truth: np.ndarray) -> tuple[float, float, float]:
    ours, wanted = (np.abs(detail(x.astype(np.float32))).mean() for x in (image, truth))
    shift = np.abs(image.mean((0, 1)) - truth.mean((0, 1))).max()
    return ours / wanted, shift, cv2.PSNR(image, truth)


if __name__ == "__main__":
    cyclopts.run(main)
