"""Tiny films whose every pixel is known, and ways to run them."""

import cv2
import numpy as np
import PIL.Image

import warpaint
from warpaint.media.read import open_clip
from warpaint.media.stills import over, write_image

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


def dab(x, y, colour, size=12):
    """A transparent layer with one square of paint."""
    layer = np.zeros((HEIGHT, WIDTH, 4), np.uint8)
    layer[y : y + size, x : x + size] = colour
    return layer


def laid(frame, *layers):
    for layer in layers:
        frame = over(PIL.Image.fromarray(layer), frame)
    return frame


class Rigid(warpaint.Model):
    """Follows a `pan` exactly, so that what the renderer makes of its layers is known."""

    fingerprint = "rigid"

    def propagate(self, keyframe, frames, bookmark=None):
        own = self.layer(keyframe)
        for frame in frames:
            rolled = {x: np.roll(keyframe.source, x, 1) for x in range(-30, 31)}
            shift = max(rolled, key=lambda x: (rolled[x] == frame).sum())
            opacity = None if own.opacity is None else np.roll(own.opacity, shift, 1)
            yield warpaint.Layer(np.roll(own.colour, shift, 1), opacity=opacity, bookmark={})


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
