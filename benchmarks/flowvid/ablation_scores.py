"""Restyling tasks on unseen scenes, and their scores against the scenes' ground truth."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from pathlib import Path

import numpy as np
import torch
from numpy.typing import ArrayLike

from benchmarks.flowvid.miniature_clips import COLOURS, GROUNDS, LOOKS, UNSEEN, Look, Scene
from warpaint.models.builtin.model import BuiltinModel
from warpaint.models.flowvid.loading.load import load
from warpaint.models.flowvid.options import PromptOptions
from warpaint.models.flowvid.sampling.hints import canny_hints
from warpaint.models.protocol import Keyframe, Model
from warpaint.tensors import to_tensor
from warpaint.tracking.flow import sample

MINIATURE = Path(__file__).parents[2] / "tests/fixtures/miniature"
CPU = torch.device("cpu")
GAP = 4  # moments between key frames


@dataclass
class Task:
    """New colours for a scene and its ground; every second task asks for a new style too."""

    number: int
    length: int = 6

    def __post_init__(self) -> None:
        self.scene, self.restyles = Scene(UNSEEN + self.number), self.number % 2 == 1
        old = self.scene.look
        looks = [
            look
            for look in LOOKS
            if [a != b for a, b in zip(look, old, strict=True)] == [True, self.restyles, True]
        ]
        self.look = looks[np.random.default_rng(self.number).integers(len(looks))]
        self.times = range(0, GAP * self.length, GAP)

    @cached_property
    def source(self) -> np.ndarray:
        return np.stack([self.scene.frame(time) for time in self.times])

    @cached_property
    def truth(self) -> np.ndarray:
        return np.stack([self.scene.frame(time, self.look) for time in self.times])

    def depth_hints(self, frames: Sequence[np.ndarray]) -> torch.Tensor:
        times = {f.tobytes(): time for f, time in zip(self.source, self.times, strict=True)}
        return (to_tensor(np.stack([self.scene.depth(times[f.tobytes()]) for f in frames])) + 1) / 2

    def propagate(self, model: Model, first: np.ndarray | None = None) -> np.ndarray:
        """The whole clip, from the true first frame or a given one."""
        key = Keyframe(self.source[0], self.truth[0] if first is None else first)
        return np.stack([key.painted, *(r.colour for r in model.propagate(key, self.source[1:]))])

    def psnr(self, video: np.ndarray, *, revealed: bool = False) -> float:
        """After the first frame; with `revealed`, only of the pixels that it did not show."""
        errors = np.square(video[1:].astype(float) - self.truth[1:])
        if revealed:
            errors = errors[np.stack([~self.scene.origins(time, 0)[1] for time in self.times[1:]])]
        return float(10 * np.log10(255**2 / errors.mean()))

    def flicker(self, video: np.ndarray) -> float:
        """Root mean square change, in 8-bit levels, along the true motion of what stays visible."""
        changes = []
        for (earlier, before), (time, now) in pairwise(zip(self.times, video, strict=True)):
            origins, visible = self.scene.origins(time, earlier)
            changes.append((now - sample(before.astype(np.float32), origins))[visible])
        return float(np.sqrt(np.square(np.concatenate(changes)).mean()))

    def colour_error(self, video: np.ndarray) -> np.ndarray:
        """For each frame, how far the mean colours of shapes and ground are off, in levels."""
        errors = []
        for time, image, truth in zip(self.times, video, self.truth, strict=True):
            shapes, difference = self.scene.layers(time) > 0, image.astype(float) - truth
            errors.append(np.abs([difference[part].mean(0) for part in (shapes, ~shapes)]).mean())
        return np.array(errors)

    def obeyed(self, video: np.ndarray) -> np.ndarray:
        """For each frame, whether it shows the colour, the style and the ground asked for."""
        seen = [read_look(self.scene, *pair) for pair in zip(self.times, video, strict=False)]
        return np.array(seen) == np.array(self.look)


def interval(values: ArrayLike, digits: int = 1) -> str:
    """A mean over scenes, with its 95% interval by the percentile bootstrap."""
    scenes = np.asarray(values)
    means = np.random.default_rng(0).choice(scenes, (10_000, len(scenes))).mean(1)
    mean, low, high = (
        f"{x:.{digits}f}" for x in (scenes.mean(), *np.percentile(means, (2.5, 97.5)))
    )
    return f"{mean} ({low} to {high})"


def read_look(scene: Scene, time: float, image: np.ndarray) -> Look:
    """Name the look of a picture, given where its shapes should be."""
    pixels = image.astype(float)
    insides = np.stack([scene.place(shape, time)[1] for shape in range(scene.count)])
    paint, ground = pixels[insides.max(0) > 1].mean(0), pixels[insides.max(0) < -2].mean(0)
    # Style is read from the nearest shape, which nothing covers.
    core, rim = pixels.sum(-1)[insides[-1] > 5.5], pixels.sum(-1)[abs(insides[-1] - 2.25) < 0.75]
    style = "plain" if core.mean() > 0.8 * rim.mean() else "outlined"
    return Look(
        max(COLOURS, key=lambda name: paint @ COLOURS[name] / np.linalg.norm(COLOURS[name])),
        "striped" if core.std() > 0.13 * core.mean() else style,
        min(GROUNDS, key=lambda name: np.linalg.norm(ground - GROUNDS[name])),
    )


class Miniature:
    """The miniature on either route, loaded once and set up anew for each task."""

    def __init__(
        self, folder: Path = MINIATURE, *, trained: bool, gated: bool = True, steps: int = 10
    ) -> None:
        checkpoint = "gated" if gated else "video"
        self.options = PromptOptions(
            prompt="shapes",
            model=str(folder / (checkpoint if trained else "base")),
            controlnet=str(folder / "controlnet"),
            interval=1,
        )
        self.builtin = replace(BuiltinModel.load(CPU), fit_steps=0)
        self.model = load(self.options, self.builtin, steps=steps, seed=0, device=CPU)

    def on(self, task: Task, hint: str = "canny", **options: object) -> Model:
        prompts = {"prompt": task.look.caption, "source_prompt": task.scene.look.caption}
        self.model.options = replace(self.options, **prompts | options)
        self.model.hints = task.depth_hints if hint == "depth" else canny_hints
        self.model.seed = task.number
        return self.model
