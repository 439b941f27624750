"""Films and checkpoints of any size, each made when it is first asked for."""

from fractions import Fraction
from itertools import cycle, islice
from pathlib import Path
from types import SimpleNamespace
from typing import NamedTuple

import cv2
import numpy as np
import torch
from safetensors.torch import save_file

from benchmarks.flowvid.miniature_clips import UNSEEN, Scene, write_clip
from benchmarks.restyle.oil import oil
from warpaint import pdiff
from warpaint.images import resize
from warpaint.media import write
from warpaint.media.read import open_clip
from warpaint.media.stills import write_image
from warpaint.pdiff.demo import descend

LOOP = 100  # frames of the clip, which play back and forth
CHECKPOINTS = 20
TASK = """from torch import manual_seed, nn
from warpaint.pdiff.demo import digits

manual_seed(0)
layers = nn.Linear(64, {0}), nn.ReLU(), nn.Linear({0}, {0}), nn.ReLU(), nn.Linear({0}, 10)
model = nn.Sequential(*layers)
train, test = ((images[:200], labels[:200]) for images, labels in digits())
"""


class Film(NamedTuple):
    width: int
    height: int
    frames: int

    def __str__(self) -> str:
        return f"{self.width}x{self.height}, {self.frames:,} frames"


class Inputs:
    def __init__(self, clip: Path, folder: Path) -> None:
        frames = [*open_clip(clip).frames(0, LOOP)]
        self.loop, self.folder = frames + frames[-2:0:-1], folder

    def film(self, film: Film, suffix: str = ".mp4") -> Path:
        """The clip stretched to this size, as H.264, or with no suffix as a folder of PNGs."""
        if not (path := self.folder / f"{film.width}-{film.frames}{suffix}").exists():
            times = [Fraction(index, 24) for index in range(film.frames + 1)]
            like = SimpleNamespace(path=self.folder, files=[], times=times, name="{:04}".format)
            like.width, like.height = film.width, film.height
            frames = islice(cycle(self.loop), film.frames)
            write.write_clip(path, (resize(frame, film[1::-1]) for frame in frames), like)
        return path

    def painting(self, film: Film, index: int = 0) -> Path:
        if not (path := self.folder / f"{film.width}-painting-{index}.png").exists():
            write_image(path, oil(resize(self.loop[index % len(self.loop)], film[1::-1])))
        return path

    def mask(self, film: Film) -> Path:
        black = np.zeros((film.height, film.width, 3), np.uint8)
        disc = (film.width // 2, film.height // 2), film.height // 3, (255, 255, 255), cv2.FILLED
        write_image(path := self.folder / f"{film.width}-mask.png", cv2.circle(black, *disc))
        return path

    def captioned(self) -> Path:
        write_clip(path := self.folder / "captioned", Scene(UNSEEN), "scene")
        return path

    def task(self, weights: int) -> Path:
        """A script with a perceptron of about so many weights, and digits to try it on."""
        path = self.folder / f"task-{weights}.py"
        path.write_text(TASK.format(round((weights + 38**2) ** 0.5) - 38))
        return path

    def checkpoints(self, weights: int) -> Path:
        if not (path := self.folder / f"checkpoints-{weights}").exists():
            path.mkdir()
            task = pdiff.Task.from_script(self.task(weights))
            optimiser = torch.optim.AdamW(task.model.parameters(), 1e-4, fused=True)
            for step in descend(task.model, optimiser, task.train[0], CHECKPOINTS, 16):
                save_file(task.model.state_dict(), path / f"{step}.safetensors")
        return path

    def generator(self, weights: int) -> Path:
        if not (path := self.folder / f"generator-{weights}.safetensors").exists():
            pdiff.fit(self.checkpoints(weights), device="cpu").save(path)
        return path
