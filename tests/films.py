"""Tiny films whose every pixel is known, and ways to run them."""

import cv2
import numpy as np

import warpaint
from warpaint.media.read import open_clip
from warpaint.media.stills import write_image

WIDTH, HEIGHT = 96, 64
QUICK = {"resolution": 64}


def scene(seed, width=400, tint=(1, 1, 1)):
    rng = np.random.default_rng(seed)
    layers = [
        cv2.resize(rng.random((HEIGHT // cell, width // cell, 3)), (width, HEIGHT), interpolation=2)
        for cell in (16, 4)
    ]
    return np.uint8(((40 + 100 * layers[0] + 70 * layers[1]) * tint).clip(0, 255))


def pan(picture, count, speed=2):
    return [picture[:, speed * i : speed * i + WIDTH].copy() for i in range(count)]


def tinted(frame, change=(45, 0, -30)):
    return np.uint8((frame + np.array(change)).clip(0, 255))


def save(frames, folder, first=0):
    folder.mkdir()
    for number, frame in enumerate(frames, first):
        write_image(folder / f"{number:04}.png", frame)
    return folder


def load(path):
    return np.stack([*open_clip(path).frames()])


def restyled(source, keyframe, name="out", **options):
    output = source.with_name(name)
    return load(warpaint.restyle(source, keyframe, output=output, **QUICK | options))


def error(a, b):
    return np.abs(np.float32(a) - b).mean()
