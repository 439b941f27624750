"""A real cut-out crosses a panning scene, and is removed, recoloured or given a new backdrop.

    python -m benchmarks.restyle.things [--scene VIDEO]

The cut-out is the demo's rabbit. The scene is by default the rest of that frame.
"""

import time
from pathlib import Path
from typing import NamedTuple

import cv2
import cyclopts
import numpy as np

import warpaint
from benchmarks.restyle.edits import BASE, Case, Frames, blur, pixel_grid, sample, tinted, to_uint8
from benchmarks.restyle.marks import BELLY, RABBIT
from benchmarks.restyle.truth import footage, placement
from warpaint.api import CLIP

LENGTH, SIDE = 30, 512
SKY = np.array([[30, 60, 170], [150, 110, 150], [250, 160, 80]])  # from top to bottom


class Shot(NamedTuple):
    scene: Frames
    thing: Frames
    cover: Frames  # the thing's opacity
    places: Frames  # where each pixel lies in the first frame's scene

    def over(self, scenes: Frames, things: Frames) -> Frames:
        parts = zip(scenes, things, self.cover, strict=True)
        return [
            to_uint8(scene + a[..., None] * (thing - np.float32(scene)))
            for scene, thing, a in parts
        ]

    @property
    def source(self) -> Frames:
        return self.over(self.scene, self.thing)


def crossing(video: Path | None = None, length: int = LENGTH, side: int = SIDE) -> Shot:
    """The camera pans by a fifth of the picture, and the thing hops a third of it the other way."""
    (still,) = footage(CLIP, 1, side)
    scale, (height, width) = side / BASE, still.shape[:2]
    scene = footage(video, 1, side)[0] if video else still[:, round(0.52 * width) :]
    scene = np.hstack([scene, scene[:, ::-1]] * 2)
    outline = cv2.fillPoly(np.zeros((height, width)), [np.int32(scale * np.array(RABBIT))], 1)
    outline, grid, frames = blur(outline, 0.5 * scale), pixel_grid(height, width), []
    for t in np.linspace(0, 1, length):
        places = grid + np.array([0.2 * width * t, 0.03 * height * np.sin(4 * t)])
        centre = width * (0.3 + 0.33 * t) + 1j * height * (0.6 - 0.06 * abs(np.sin(9 * t)))
        own = (grid @ [1, 1j] - centre) * np.exp(0.25j * np.sin(5 * t) + 0.1 * t)
        at = np.dstack([own.real, own.imag]) + scale * np.array(BELLY)
        cover = sample(outline, at.clip(0, [width - 1, height - 1])).clip(0, 1)
        frames.append((sample(scene, places), sample(still, at), cover, places))
    return Shot(*map(list, zip(*frames, strict=True)))


def psnr(output: Frames, truth: Frames, areas: Frames) -> float:
    errors = np.square(np.float32(output[1:]) - truth[1:])[np.array(areas[1:])]
    return float(10 * np.log10(255**2 / errors.mean()))


def restyled(source: Frames, painted: np.ndarray | None, **options) -> Frames:
    return [*warpaint.restyle_frames(source, painted, resume=False, cuts="none", **options)]


def removal(shot: Shot) -> float:
    """PSNR where the thing is."""
    return psnr(restyled(shot.source, shot.scene[0]), shot.scene, [a > 0.5 for a in shot.cover])


def removal_unpainted(shot: Shot) -> float:
    """The same, from a box round the thing alone."""
    x, y, width, height = cv2.boundingRect(np.uint8(shot.cover[0] > 0.5))
    output = restyled(shot.source, None, remove=(x, y, x + width, y + height))
    return psnr(output, shot.scene, [a > 0.5 for a in shot.cover])


def skies(shot: Shot) -> Frames:
    """A slanting gradient that pans with the scene."""
    height, width = shot.cover[0].shape
    levels = (at @ [0.1, 1] / (height + 0.1 * width) for at in shot.places)
    return [np.dstack([np.interp(x, (-0.1, 0.5, 1.1), tones) for tones in SKY.T]) for x in levels]


def backdrop(shot: Shot) -> float:
    """PSNR where a smooth backdrop shows that the keyframe did not."""
    first, truth = shot.cover[0], shot.over(skies(shot), shot.thing)
    areas = [
        ((sample(first, at) > 0.5) | (at[..., 0] > first.shape[1] - 1)) & (cover < 0.01)
        for at, cover in zip(shot.places, shot.cover, strict=True)
    ]
    return psnr(restyled(shot.source, truth[0]), truth, areas)


def recolouring(shot: Shot) -> float:
    """IoU with the true edit."""
    case = Case(shot.source, shot.over(shot.scene, [*map(tinted, shot.thing)]))
    return placement(restyled(case.source, case.truth[0]), case)["IoU"]


def main(*, scene: Path | None = None) -> None:
    shot = crossing(scene)
    for job in (removal, removal_unpainted, backdrop, recolouring):
        start, score = time.perf_counter(), job(shot)
        rate = LENGTH / (time.perf_counter() - start)
        print(f"{job.__name__:18} {score:.3f}, at {rate:.1f} frames a second", flush=True)


if __name__ == "__main__":
    cyclopts.run(main)
