"""What holds the paper's design back: python -m benchmarks.flowvid.diagnosis [STUDY ...]"""

import sys
import tempfile
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
import torch

from benchmarks.flowvid.ablation import TASKS, row
from benchmarks.flowvid.ablation_scores import MINIATURE, Miniature, Task, interval
from benchmarks.flowvid.miniature import VIDEO
from benchmarks.flowvid.miniature_clips import Scene, write_clip
from warpaint.diffusion.loop import train
from warpaint.models.flowvid.loading.weights import Weights
from warpaint.models.flowvid.sampling.conditions import (
    carry_first,
    flow_conditions,
    measure_motion,
    warp_first,
)
from warpaint.models.flowvid.sampling.hints import canny_hints
from warpaint.tensors import to_images, to_tensor
from warpaint.tracking.flow import dis_flow
from warpaint.training.captions import find_videos
from warpaint.training.clips import Clips, Example
from warpaint.training.disguises import Disguised, DisguisedClips
from warpaint.training.flowvid import Objective
from warpaint.training.stable import load_for_training

RECOLOURED = [task for task in TASKS if not task.restyles]
BRIEF = replace(
    VIDEO,
    model=str(MINIATURE / "base"),
    controlnet=str(MINIATURE / "controlnet"),
    steps=200,
    condition_dropout=0,
    caption_dropout=0,
    ema=0,
)


def shown(task: Task, *, filled: bool) -> Example:
    """What a network is given for a task, with the paper's warped frames or filled ones."""
    if filled:
        warped, mask, _ = carry_first(task.truth[0], task.source)
    else:
        motion = measure_motion(task.source, dis_flow)
        warped, mask = warp_first(task.truth[0], motion), motion.occlusion
    return Disguised(task.truth, warped, mask, None, task.look.caption, sources=task.source)


def conditions() -> None:
    """How good the paper's warped frames are, before any network sees them."""
    parts, figures = Miniature(trained=False).model.parts, []
    for task in RECOLOURED:
        paper, truth = shown(task, filled=False), parts.encode(to_tensor(task.truth))
        hidden = 1 - np.mean([task.scene.origins(time, 0)[1] for time in task.times[1:]])
        mended = np.where(paper.occlusion[..., None] > 0, task.truth, paper.warped)
        grey, whole = (
            flow_conditions(parts.encode, warped, paper.occlusion)
            for warped in (paper.warped, mended)
        )
        clear = (grey[1:, -1:] == 0).expand_as(truth[1:])
        errors = [float((x[1:, :4] - truth[1:])[clear].square().mean()) for x in (grey, whole)]
        bound = task.psnr(to_images(parts.decode(whole[:, :4])))
        figures.append([100 * hidden, 100 * paper.occlusion[1:].mean(), *errors, bound])
    names = {
        "Hidden in the first frame, %": 0,
        "Marked as occluded, %": 0,
        "MSE of unmarked latents": 3,
        "The same, with the truth for grey": 3,
        "PSNR through the VAE, with the truth for grey": 1,
    }
    for (name, digits), values in zip(names.items(), np.transpose(figures), strict=True):
        row(name, interval(values, digits))


def trained(draw: Callable[[int], list[Example]], *, gate: bool, steps: int) -> Objective:
    recipe = replace(BRIEF, gate=gate, steps=steps)
    parts = load_for_training(Weights.find(recipe.options()), recipe)
    objective = Objective(parts, canny_hints, recipe)
    train(parts.net, objective.loss, recipe.settings("fp32", 0), draw=draw)
    return objective


def overfit() -> None:
    """If training and sampling disagreed, the paper's design could not learn one clip by heart."""
    example = shown(Task(0, length=3), filled=False)
    objective = trained(lambda _: [example] * 2, gate=False, steps=400)
    parts = objective.parts
    ceiling = to_images(parts.decode(parts.encode(to_tensor(example.frames))))
    for name, video in (("Sampled", objective.rebuild(example)), ("Through the VAE", ceiling)):
        row(name, f"{cv2.PSNR(video[1:], example.frames[1:]):.1f}")


def learning() -> None:
    """The same short training from stock weights, scored on unseen scenes as the VAE decodes it."""
    designs = {"Paper's": (False, False), "Filled": (True, False), "Filled, gated": (True, True)}
    with tempfile.TemporaryDirectory() as folder:
        for seed in range(BRIEF.steps):
            write_clip(Path(folder), Scene(seed), str(seed))
        for name, (filled, gate) in designs.items():
            clips = (DisguisedClips if filled else Clips)(find_videos(Path(folder)), BRIEF, 64)
            rebuild = trained(clips.draw, gate=gate, steps=BRIEF.steps).rebuild
            row(name, interval([t.psnr(rebuild(shown(t, filled=filled))) for t in RECOLOURED[:16]]))


STUDIES = {study.__name__: study for study in (conditions, overfit, learning)}

if __name__ == "__main__":
    for name in sys.argv[1:] or STUDIES:
        print(f"\n{name}")
        torch.manual_seed(0)
        STUDIES[name]()
