"""The prompt route's work outside Stable Diffusion, which a GPU does not shorten.

OMP_NUM_THREADS=1 python -m benchmarks.flowvid.host time
OMP_NUM_THREADS=1 python -m benchmarks.flowvid.host quality [VIDEO ...]
"""

import time
from collections import defaultdict
from dataclasses import replace
from itertools import pairwise
from pathlib import Path
from threading import Event

import cv2
import numpy as np
import torch.nn.functional as F
from cyclopts import App

from benchmarks.flowvid.ablation_scores import CPU, Miniature
from benchmarks.restyle.edits import cartoon, painted
from benchmarks.restyle.truth import flicker, footage
from warpaint.api import CLIP
from warpaint.models.builtin.model import BuiltinModel
from warpaint.models.flowvid.between import fill, in_between
from warpaint.models.flowvid.warping import Warping
from warpaint.models.protocol import Keyframe

app = App(help=__doc__)
KEYS = range(0, 17, 4)


def hollow(*, trained: bool):
    """The miniature at 512 px, with resampling for a VAE and no denoising."""
    model = Miniature(trained=trained).model
    model.options = replace(model.options, size=512, interval=4)
    model.parts.encode = lambda pixels: F.avg_pool2d(pixels, 8)[:, [0, 1, 2, 0]]
    model.parts.decode = lambda latents: F.interpolate(latents[:, :3], scale_factor=8)
    model._draw = lambda parts, sources, start, *_: (model.hints(sources), start.latents)[1]
    return model


@app.command(name="time")
def time_stages(frames: int = 24, width: int = 1920) -> None:
    """Processor time for each frame of the video."""
    first, *later = footage(CLIP, frames + 1, width)

    def timed(name: str, work):
        began, results = time.process_time(), [*work]
        print(f"{name:36} {1000 * (time.process_time() - began) / frames:5.0f} ms", flush=True)
        return results

    for route in ("trained", "stock"):
        model = hollow(trained=route == "trained")
        batches = model._batches(Keyframe(first, 255 - first), later, None, Event())
        gaps = [gap for batch in timed(f"round the drawing, {route}", batches) for gap in batch]
    for name, carrier in (("builtin", model.builtin), ("flow", Warping())):
        timed(f"filling the gaps, {name}", (fill(carrier, gap) for gap in gaps))


@app.command
def quality(*videos: Path) -> None:
    """Given the true key frames of two edits at 384 px, how good are the frames made from them?"""
    builtin, rows = replace(BuiltinModel.load(CPU), fit_steps=0), defaultdict(list)
    for video in videos or [CLIP]:
        clip = footage(video)
        for source, truth, _ in (cartoon(clip[: KEYS.stop]), painted(clip)):
            key = {index: Keyframe(source[index], truth[index]) for index in KEYS}
            for stride in (1, 2, 4):
                indices = range(stride, KEYS.stop, stride)
                results = builtin.propagate(key[0], [source[index] for index in indices])
                guesses = dict(zip(indices, results, strict=True))
                psnr = np.mean([cv2.PSNR(guesses[i].colour, truth[i]) for i in KEYS[1:]])
                rows[f"key frames tracked by one frame in {stride}: dB"].append([psnr])
            for name, carrier in (("builtin", builtin), ("flow", Warping())):
                made = [truth[0]]
                for a, b in pairwise(KEYS[:3]):
                    gap = key[a], key[b], source[a + 1 : b]
                    made += [*in_between(carrier, *gap), truth[b]]
                psnr = np.mean([cv2.PSNR(x, truth[i]) for i, x in enumerate(made) if i % 4])
                whole = [np.ones(source[0].shape[:2], bool)] * len(made)
                unsteady = flicker(made, truth[: len(made)], whole)
                rows[f"between by {name}: dB, flicker"].append([psnr, unsteady])
    for name, scores in rows.items():
        print(f"{name:42}", np.mean(scores, 0).round(2), "each:", np.round(scores, 1)[:, 0])


if __name__ == "__main__":
    cv2.setNumThreads(1)
    app()
