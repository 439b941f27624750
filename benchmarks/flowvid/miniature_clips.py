"""Procedural captioned clips: shapes that move and cover each other, in named colours and styles.

A scene can be drawn in any look, which gives restyling a ground truth. A caption leaves each
shape's shade, its pattern's place and the ground's blotches open: only a keyframe tells those.
"""

from collections.abc import Iterable
from itertools import product
from pathlib import Path
from typing import NamedTuple

import av
import numpy as np

SIZE = 64
COLOURS = {
    "red": (225, 55, 50),
    "yellow": (230, 210, 60),
    "green": (70, 210, 80),
    "pink": (230, 120, 220),
    "white": (225, 225, 225),
}
GROUNDS = {
    "navy": (30, 40, 125),
    "brown": (105, 60, 30),
    "teal": (25, 105, 110),
    "black": (32,) * 3,
}
STYLES = ("plain", "striped", "outlined")
UNSEEN = 1_000_000  # scenes from this seed on are never trained on

PIXELS = (np.arange(SIZE) + 1j * np.arange(SIZE)[:, None]).astype(np.complex64)  # x + iy


class Look(NamedTuple):
    colour: str
    style: str
    ground: str

    @property
    def caption(self) -> str:
        return f"{self.colour} {self.style} shapes on {self.ground}"


LOOKS = [Look(*words) for words in product(COLOURS, STYLES, GROUNDS)]


class Scene:
    """Two or three shapes before a panning ground. They swing about, so a clip has any length."""

    def __init__(self, seed: int) -> None:
        rng = np.random.default_rng(seed)
        self.look = LOOKS[rng.integers(len(LOOKS))]
        self.count = count = int(rng.integers(2, 4))
        self.radii = rng.uniform(10, 16, count)
        self.roundness = rng.choice([0.25, 1.0], count)
        self.shades = rng.uniform(0.72, 1.1, (count, 1)) * rng.uniform(0.92, 1.08, (count, 3))
        self.swings = rng.uniform(14, 24, (count, 2))
        self.rates = rng.uniform(0.02, 0.05, (count, 2))
        self.phases = rng.uniform(0, 2 * np.pi, (count, 4))
        self.spins = rng.uniform(-0.012, 0.012, count)
        self.pan = complex(*rng.uniform(-0.35, 0.35, 2))
        self.waves = rng.uniform(0.12, 0.3, 3) * np.exp(2j * np.pi * rng.random(3))
        self.wave_phases = rng.uniform(0, 2 * np.pi, 3)

    def frame(self, time: float, look: Look | None = None) -> np.ndarray:
        """(SIZE, SIZE, 3) uint8 RGB, in the scene's own look or another."""
        look = look or self.look
        ground = PIXELS - self.pan * time
        waves = zip(self.waves.tolist(), self.wave_phases.tolist(), strict=True)
        blotches = sum(np.sin((ground * wave).real + phase) for wave, phase in waves)
        image = np.float32(GROUNDS[look.ground]) + 11 * blotches[..., None]
        for shape in range(self.count):
            local, inside = self.place(shape, time)
            ink = np.zeros_like(inside)
            if look.style == "striped":
                ink = (0.5 + 1.2 * np.sin(0.5 * local.real + self.phases[shape, 3])).clip(0, 1)
            if look.style == "outlined":
                ink = (inside - 4).clip(0, 1)
            paint = COLOURS[look.colour] * self.shades[shape] * (1 - 0.45 * ink[..., None])
            image = image + (inside + 0.5).clip(0, 1)[..., None] * (paint - image)
        return image.clip(0, 255).round().astype(np.uint8)

    def layers(self, time: float) -> np.ndarray:
        """What each pixel shows: 0 for the ground, and higher numbers for nearer shapes."""
        layers = np.zeros((SIZE, SIZE), np.uint8)
        for shape in range(self.count):
            layers[self.place(shape, time)[1] > 0] = shape + 1
        return layers

    def depth(self, time: float) -> np.ndarray:
        """The true depth as a ControlNet's hint: near is bright."""
        levels = np.uint8([0, *np.linspace(255, 135, self.count)[::-1]])
        return levels[self.layers(time)][..., None].repeat(3, -1)

    def origins(self, time: float, earlier: float) -> tuple[np.ndarray, np.ndarray]:
        """Where each pixel was at an earlier time, as (x, y), and whether it was visible there."""
        layers = self.layers(time)
        origin = PIXELS + self.pan * (earlier - time)
        for shape in range(self.count):
            centre, turn = self._pose(shape, earlier)
            origin = np.where(
                layers == shape + 1, centre + turn * self.place(shape, time)[0], origin
            )
        xy = np.stack([origin.real, origin.imag], -1).astype(np.float32)
        x, y = xy.round().clip(0, SIZE - 1).astype(int).transpose(2, 0, 1)
        framed = ((xy >= 0) & (xy <= SIZE - 1)).all(-1)
        return xy, framed & (self.layers(earlier)[y, x] == layers)

    def _pose(self, shape: int, time: float) -> tuple[complex, complex]:
        swing = self.swings[shape] * np.sin(self.rates[shape] * time + self.phases[shape, :2])
        angle = self.phases[shape, 2] + self.spins[shape] * time
        return complex(*(SIZE / 2 + swing)), complex(np.exp(1j * angle))

    def place(self, shape: int, time: float) -> tuple[np.ndarray, np.ndarray]:
        """Each pixel in the shape's own coordinates, and how far inside its edge that is."""
        centre, turn = self._pose(shape, time)
        local = (PIXELS - centre) * turn.conjugate()
        radius = float(self.radii[shape])
        corner = radius * float(self.roundness[shape])
        x, y = abs(local.real) - radius + corner, abs(local.imag) - radius + corner
        outside = np.hypot(x.clip(0), y.clip(0)) + np.maximum(x, y).clip(max=0)
        return local, corner - outside


def write_clip(folder: Path, scene: Scene, name: str, *, depth: bool = False) -> None:
    """Every second moment of a scene, with its caption, as `warpaint train` reads them."""
    times = range(0, 26, 2)
    folder.mkdir(parents=True, exist_ok=True)
    (folder / f"{name}.txt").write_text(scene.look.caption)
    write_lossless(folder / f"{name}.mkv", map(scene.frame, times))
    if depth:
        write_lossless(folder / f"{name}.hint.mkv", map(scene.depth, times))


def write_lossless(path: Path, frames: Iterable[np.ndarray]) -> None:
    images = list(frames)
    height, width = images[0].shape[:2]
    with av.open(str(path), "w") as file:
        stream = file.add_stream("ffv1", 24, width=width, height=height, pix_fmt="bgr0")
        for image in images:
            file.mux(stream.encode(av.VideoFrame.from_ndarray(image, "rgb24")))
        file.mux(stream.encode())
