"""Random edits of a scene: filters that follow the picture, and paint that sticks to its layers."""

import cv2
import numpy as np
from numpy.random import Generator

from warpaint.images import Field, Image, to_field
from warpaint.tracking.fields import grey
from warpaint.training.builtin.scenes import LAYERS, Scene
from warpaint.training.builtin.stills import paint_texture

SIGMAS = (0, 0.7, 1.2, 2, 3.5, 6)


def blur(clip: Field, sigma: float) -> Field:
    if not sigma:
        return clip
    return np.stack([cv2.GaussianBlur(f, (0, 0), sigma) for f in clip]).reshape(clip.shape)


def random_filter(rng: Generator, clip: Field) -> Field:
    """Mixed, banded and rippled colours, with ink along the edges."""

    def uniform(low: float, high: float, channels: int = 1) -> Field:
        return rng.uniform(low, high, channels).astype(np.float32)

    def mixed(image: Field, outputs: int) -> Field:
        return image @ rng.standard_normal((image.shape[-1], outputs), np.float32)

    base = blur(clip, SIGMAS[max(0, int(rng.integers(-3, 4)))])
    out = base if rng.random() < 0.5 else 0.45 * mixed(base, 3) + uniform(-0.3, 0.3, 3)
    light = base.mean(3, keepdims=True)
    if rng.random() < 0.25:
        out = 0.25 * mixed(np.tanh((light - uniform(-0.8, 0.8, 5)) * np.exp(uniform(0.5, 3.2))), 3)
    if rng.random() < 0.4:
        waves = np.sin(mixed(base, 6) * uniform(0.5, 3) + uniform(0, 6.3, 6))
        out = out + uniform(0, 0.25) * mixed(waves, 3)
    if rng.random() < 0.15:
        out = 0.2 * out + uniform(-0.8, 0.8)
    for _ in range(rng.binomial(2, 0.4)):
        level, light = rng.integers(3), clip.mean(3, keepdims=True)
        fine, broad = (blur(light, SIGMAS[at]) for at in (level, level + rng.integers(1, 4)))
        slope = mixed(np.concatenate(np.gradient(fine, axis=(1, 2)), 3), 2)
        edge = broad - fine if rng.random() < 0.6 else np.linalg.norm(slope, axis=3, keepdims=True)
        edge = edge / (1 + uniform(0, 0.9) * broad.clip(-1, 1))
        ink = np.tanh(np.maximum(edge - uniform(0, 0.03), 0) * np.exp(uniform(1, 4)))
        out = out + ink * (uniform(-1, 1) + uniform(-0.5, 0.5, 3) - out)
    return out.clip(-1, 1)


def restoration(rng: Generator, frames: Image) -> Image:
    """Footage with its colour or its fine detail removed, for the edit to put back."""
    if rng.random() < 0.5:
        return np.stack([cv2.cvtColor(grey(f), cv2.COLOR_GRAY2RGB) for f in frames])
    square = np.ones((3, 3), np.uint8)
    opened, closed = (
        np.array([cv2.morphologyEx(f, kind, square) for f in frames], np.float32)
        for kind in (cv2.MORPH_OPEN, cv2.MORPH_CLOSE)
    )
    return blur((opened + closed) / 2, rng.uniform(0.8, 1.6)).round().astype(np.uint8)


def random_edit(rng: Generator, scene: Scene) -> tuple[Image, Image]:
    """A source clip and its edited version."""
    if rng.random() < 0.3:
        return restoration(rng, scene.frames), scene.frames
    footage = to_field(scene.frames)

    def some_layers() -> Field:
        chosen = rng.permutation(LAYERS) < 2
        return blur(chosen[scene.layer, None].astype(np.float32), 0.6)

    texture = paint_texture(rng)
    place = scene.place + rng.uniform(-40, 40, (LAYERS, 2)).astype(np.float32)[scene.layer]
    stuck = [
        cv2.remap(texture, at, None, cv2.INTER_CUBIC, None, cv2.BORDER_REFLECT) for at in place
    ]
    colour, marks = np.split(np.stack(stuck), [3], 3)
    edit = footage if rng.random() < 0.1 else random_filter(rng, footage)
    if rng.random() < 0.2:
        other = footage if rng.random() < 0.5 else random_filter(rng, footage)
        edit = edit + some_layers() * (other - edit)
    if rng.random() < 0.55:
        edit = blur(edit, rng.choice([0, 1.2, 2.5]))  # brushwork hides fine detail
        where = 1 if rng.random() < 0.8 else some_layers()
        edit = edit + colour * where * (0.06 + 0.4 * rng.random() ** 1.5)
    if rng.random() < 0.05:
        edit = edit + some_layers() * (colour - edit)
    if rng.random() < 0.3:
        edit = edit + marks * (np.float32(rng.uniform(-1, 1, 3)) - edit)
    if rng.random() < 0.12:
        edit = footage + (marks if rng.random() < 0.5 else some_layers()) * (edit - footage)
    return scene.frames, (127.5 * edit + 128).clip(0, 255).astype(np.uint8)
