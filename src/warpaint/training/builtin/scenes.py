"""Procedural footage: layers that move, bend, change and cover each other."""

from typing import NamedTuple

import cv2
import numpy as np
from numpy.random import Generator

from warpaint.images import Field, Image
from warpaint.tracking.flow import pixel_grid
from warpaint.training.builtin.stills import SIDE, smooth_noise, still

SIZE = SIDE // 2
LAYERS = 4


class Scene(NamedTuple):
    frames: Image  # (time, height, width, 3)
    layer: Image  # (time, height, width): which layer each pixel shows
    place: Field  # (time, height, width, xy): where on that layer


def scene(rng: Generator, length: int) -> Scene:
    pace, grid = np.exp(rng.uniform(-1.1, 0.6)), pixel_grid(SIZE, SIZE)
    # Most footage is less tidy than rigid layers: things turn, so their looks change as they move.
    untidy = rng.random() < 0.6
    frames = np.zeros((length, SIZE, SIZE, 3), np.float32)
    place = np.zeros((length, SIZE, SIZE, 2), np.float32)
    layer = np.zeros((length, SIZE, SIZE), np.uint8)
    for depth in range(rng.integers(1, LAYERS) + 1):
        texture = still(rng)
        morph = pixel_grid(SIDE, SIDE) + smooth_noise(rng, 24, 2) * rng.uniform(0, 2.5)
        later = cv2.remap(texture, morph, None, cv2.INTER_CUBIC, borderMode=cv2.BORDER_REFLECT)
        later += (still(rng) - later) * rng.random() ** 3 * 0.6
        later = texture + untidy * rng.random() * (later - texture)
        shape = smooth_noise(rng, int(rng.integers(4, 10)), 1)[..., 0] > rng.uniform(0.3, 1.2)
        alpha = cv2.GaussianBlur(np.float32(shape | (depth == 0)), (0, 0), rng.uniform(0.5, 1.2))
        linear = rng.normal(0, 0.06, (2, 2)) + rng.normal(0, 0.2) * np.array([[0, 1], [-1, 0]])
        motion = rng.normal(0, 20, 2) + (grid - SIZE / 2) @ linear
        motion += smooth_noise(rng, int(rng.integers(3, 8)), 2, SIZE) * rng.uniform(
            0, 1 + 3 * untidy
        )
        motion = np.float32(motion * pace * (1 if depth else rng.choice([0, 0.3, 0.7])))
        light = (
            smooth_noise(rng, int(rng.integers(2, 12)), 1, SIZE) * untidy * rng.random() ** 2 * 0.2
        )
        for index, t in enumerate(np.linspace(0, 1, length).tolist()):
            at = grid + t * motion + SIZE / 2
            colour, cover = (
                cv2.remap(image, at, None, cv2.INTER_CUBIC, borderMode=cv2.BORDER_REFLECT)
                for image in (cv2.addWeighted(texture, 1 - t, later, t, 0), alpha)
            )
            frames[index] += cover[..., None].clip(0, 1) * (
                colour * (1 + t * light) - frames[index]
            )
            np.copyto(place[index], at, where=cover[..., None] > 0.5)
            layer[index][cover > 0.5] = depth
    exposure = np.linspace(1, 1 + (rng.random() < 0.15) * rng.uniform(-0.06, 0.06), length)
    grain = rng.standard_normal((length, SIZE, SIZE, 1), np.float32) * untidy * rng.random() * 2.5
    frames = frames * np.float32(exposure).reshape(-1, 1, 1, 1) + grain
    return Scene(frames.clip(0, 255).round().astype(np.uint8), layer, place)
