"""Edits of a clip for which the right result is known in every frame. Nothing trains on these.

They share no code with warpaint, so that a fault there cannot move the answers too.
"""

import zlib
from collections.abc import Callable, Iterator
from typing import NamedTuple

import cv2
import numpy as np

Frames = list[np.ndarray]  # RGB, uint8
Repaint = Callable[[np.ndarray, int, np.random.Generator], np.ndarray]  # a layer, and its depth
BASE = 384  # the long side, in pixels, for which the sizes below are given


class Case(NamedTuple):
    source: Frames
    truth: Frames
    known: Frames | None = None  # where each frame shows a surface that the first one shows


def to_uint8(image: np.ndarray) -> np.ndarray:
    return np.clip(image, 0, 255).round().astype(np.uint8)


def grey(image: np.ndarray) -> np.ndarray:
    return cv2.cvtColor(image, cv2.COLOR_RGB2GRAY)


def pixel_grid(height: int, width: int) -> np.ndarray:
    return np.dstack(np.mgrid[:height, :width][::-1]).astype(np.float32)


def blur(image: np.ndarray, sigma: float) -> np.ndarray:
    return cv2.GaussianBlur(image.astype(np.float32), (0, 0), sigma)


def sample(image: np.ndarray, positions: np.ndarray) -> np.ndarray:
    positions = positions.astype(np.float32)
    return cv2.remap(image, positions, None, cv2.INTER_CUBIC, borderMode=cv2.BORDER_REFLECT)


def tinted(image: np.ndarray) -> np.ndarray:
    return to_uint8(image * np.array([0.5, 0.7, 0.8]) + [0, 20, 70])


def colourise(clip: Frames) -> Case:
    """Grey footage, one frame in colour."""
    return Case([cv2.cvtColor(grey(frame), cv2.COLOR_GRAY2RGB) for frame in clip], clip)


def retexture(clip: Frames) -> Case:
    """Flattened footage, one frame with its fine detail."""
    return Case([cv2.bilateralFilter(cv2.medianBlur(f, 5), 7, 40, 3) for f in clip], clip)


def cartoon(clip: Frames) -> Case:
    """Banded light, strong colour and ink lines that follow the picture's edges."""

    def draw(frame: np.ndarray) -> np.ndarray:
        smooth = cv2.bilateralFilter(frame, 9, 45, 5)
        lab = cv2.cvtColor(smooth, cv2.COLOR_RGB2LAB).astype(np.float32)
        lab[..., 0] += 6 * np.sin(lab[..., 0] * np.pi / 22) + 12
        lab[..., 1:] = 128 + 1.6 * (lab[..., 1:] - 128)
        ink = 1 + np.tanh(np.minimum(blur(grey(smooth), 1) - blur(grey(smooth), 1.8) + 1, 0) / 2)
        return to_uint8(cv2.cvtColor(to_uint8(lab), cv2.COLOR_LAB2RGB) * ink[..., None])

    return Case(clip, [draw(frame) for frame in clip])


def pencil(clip: Frames) -> Case:
    """Graphite on cream paper."""

    def draw(frame: np.ndarray) -> np.ndarray:
        light = np.minimum((blur(grey(frame), 0.6) + 8) / (blur(grey(frame), 5) + 8), 1) ** 3
        return to_uint8(np.array([45, 45, 50]) + light[..., None] * np.array([200, 190, 165]))

    return Case(clip, [draw(frame) for frame in clip])


def painted(clip: Frames, length: int | None = None) -> Case:
    """Brush strokes that stick to three layers, which move, bend and cover each other."""
    return _layered(clip, _brush, length)


def turn(clip: Frames) -> Case:
    """Brush strokes, while the camera rolls by 40 degrees."""
    return _filmed(clip, lambda t: np.exp(0.7j * t))


def zoom_in(clip: Frames) -> Case:
    """Brush strokes, which grow to 1.7 times their size."""
    return _filmed(clip, lambda t: 1.7**-t)


def zoom_out(clip: Frames) -> Case:
    """Brush strokes, until over half of the picture is new."""
    return _filmed(clip, lambda t: 1.5**t)


def occlude(clip: Frames) -> Case:
    """Brush strokes, which a disc in other colours covers and uncovers as it crosses."""
    source, truth, _ = _filmed(clip, lambda t: 1)
    height, width = source[0].shape[:2]
    disc = clip[-1][::-1, :, ::-1].copy()
    textures = disc, _brush(disc, 1, np.random.default_rng(1))
    covers, centred = [], pixel_grid(height, width) - np.array([width, height]) / 2
    for index, x in enumerate(np.linspace(-0.3, 0.3, len(clip)) * width):
        at = centred - [x, 0]
        covers.append(np.clip(0.3 * height - np.linalg.norm(at, axis=2), 0, 1))
        for scene, texture in zip((source, truth), textures, strict=True):
            front = sample(texture, at + np.array(disc.shape[1::-1]) / 2)
            behind = np.float32(scene[index])
            scene[index] = to_uint8(behind + covers[-1][..., None] * (front - behind))
    return Case(source, truth, [(covers[0] < 0.5) | (cover > 0.5) for cover in covers])


def mark(clip: Frames) -> Case:
    """Lettering on the two moving layers, and nothing else."""

    def letter(layer: np.ndarray, depth: int, _: np.random.Generator) -> np.ndarray:
        layer, scale = layer.copy(), max(layer.shape) / BASE
        corner = (
            (np.array(layer.shape[1::-1]) / 2 + scale * np.array([-32, 9])).astype(int).tolist()
        )
        text, colour = (
            ("", "WARP", "paint")[depth],
            ((0, 0, 0), (235, 20, 200), (20, 235, 235))[depth],
        )
        cv2.putText(layer, text, corner, 0, 0.85 * scale, colour, round(3 * scale), cv2.LINE_AA)
        return layer

    return _layered(clip, letter)


def recolour(clip: Frames) -> Case:
    """One layer in other colours, while an untouched look-alike passes in front of it."""
    return _layered(clip, lambda layer, depth, _: tinted(layer) if depth == 1 else layer)


def exposure(clip: Frames) -> Case:
    """`painted`, while the exposure falls by a stop and a half."""
    case, gains = painted(clip), np.linspace(1, 0.6, len(clip))
    dimmed = ([to_uint8(f * gain) for f, gain in zip(c, gains, strict=True)] for c in case[:2])
    return Case(*dimmed, case.known)


def large(clip: Frames) -> Case:
    """`painted` at 1080p's width, with strokes and motion scaled to match."""
    scale = 1920 / max(clip[0].shape)
    ends = [
        cv2.resize(f, None, fx=scale, fy=scale, interpolation=cv2.INTER_CUBIC)
        for f in (clip[0], clip[-1])
    ]
    return painted(ends, len(clip))


def long(clip: Frames) -> Case:
    """`painted`, with the same motion spread over 300 frames."""
    return painted(clip, 300)


def _brush(layer: np.ndarray, _: int, rng: np.random.Generator) -> np.ndarray:
    """Repaint a layer with short strokes in shifted colours, and sign it."""
    scale = max(layer.shape) / BASE
    height, width = (round(side / scale) for side in layer.shape[:2])
    tones = np.roll(blur(layer, 2 * scale), -rng.integers(1, 3), axis=2)
    canvas = to_uint8(tones)
    for _ in range(height * width // 40):
        x, y = int(scale * rng.integers(width)), int(scale * rng.integers(height))
        dx, dy = (int(scale * int(d)) for d in rng.normal(0, 4, 2))
        colour = np.clip(
            tones[y, x] + rng.normal(0, 14) + rng.normal(0, 6, 3)[::-1], 0, 255
        ).tolist()
        cv2.line(
            canvas,
            (x - dx, y - dy),
            (x + dx, y + dy),
            colour,
            max(1, round(3 * scale)),
            cv2.LINE_AA,
        )
    centre = layer.shape[1] // 2, layer.shape[0] // 2
    cv2.circle(canvas, centre, round(16 * scale), (250, 220, 30), round(4 * scale), cv2.LINE_AA)
    return canvas


def _filmed(clip: Frames, camera: Callable[[float], complex]) -> Case:
    """The middle of the first frame, its coordinates multiplied by `camera(t)` for t up to 1."""
    textures = clip[0], _brush(clip[0], 0, np.random.default_rng(0))
    whole = np.array(clip[0].shape[1::-1])
    view = whole // 3 * 2
    centred = (pixel_grid(*view[::-1]) - view / 2) @ [1, 1j]
    seen = (centred * camera(t) for t in np.linspace(0, 1, len(clip)))
    places = [np.dstack([at.real, at.imag]) for at in seen]
    scenes = ([sample(texture, at + whole / 2) for at in places] for texture in textures)
    return Case(*scenes, [(np.abs(at) <= view / 2).all(2) for at in places])


def _layered(clip: Frames, repaint: Repaint, length: int | None = None) -> Case:
    length, (height, width) = length or len(clip), clip[0].shape[:2]
    scale = max(height, width) / BASE
    rng = np.random.default_rng(
        zlib.crc32(f"{round(height / scale)}x{round(width / scale)}".encode())
    )
    centred = pixel_grid(height, width) - np.array([width, height]) / 2
    radius = np.linalg.norm(centred, axis=2) / min(height, width)
    bearing = np.arctan2(centred[..., 1], centred[..., 0])
    scenes = np.zeros((2, length, height, width, 3), np.float32)
    known, layers = np.zeros((length, height, width), bool), []
    for depth, still in enumerate([clip[0], clip[-1][::-1].copy(), clip[0][:, ::-1].copy()]):
        outline = 0.22 + 0.05 * np.sin(3 * bearing + depth) if depth else np.inf
        textures = still, repaint(still, depth, rng)
        layers.append(
            (blur(radius < outline, 0.7 * scale), textures, [*_places(centred, depth, length, rng)])
        )
    for depth, (alpha, textures, places) in enumerate(layers):
        exposed = np.ones((height, width), bool)
        for other, _, at in layers[depth + 1 :]:
            exposed &= sample(other, at[0]) < 0.5
        x, y = np.rint(places[0][exposed]).astype(int).T + height
        shown = np.zeros((3 * height, width + 2 * height), np.uint8)
        shown[y.clip(0, shown.shape[0] - 1), x.clip(0, shown.shape[1] - 1)] = 1
        for index, at in enumerate(places):
            cover = np.clip(sample(alpha, at), 0, 1)[..., None]
            for scene, texture in zip(scenes, textures, strict=True):
                scene[index] += cover * (sample(texture, at) - scene[index])
            seen = cv2.remap(shown, at + height, None, cv2.INTER_NEAREST) > 0
            np.copyto(known[index], seen, where=cover[..., 0] > 0.5)
    return Case(*([to_uint8(frame) for frame in scene] for scene in scenes), list(known))


def _places(
    centred: np.ndarray, depth: int, length: int, rng: np.random.Generator
) -> Iterator[np.ndarray]:
    """For each frame, where its pixels lie on a layer that travels, turns, zooms and bends."""
    size = np.array(centred.shape[1::-1])
    side, scale = (0, -1, 1)[depth], max(size) / BASE
    start, travel = side * 0.22 * size, rng.normal(0, 0.06, 2) * size - side * 0.25 * size
    turn, zoom = rng.normal(0, 0.35 if depth else 0.05), rng.normal(0, 0.1)
    for t in np.linspace(0, 1, length):
        cos, sin = np.cos(turn * t), np.sin(turn * t)
        at = (centred - start - travel * t) @ np.array([[cos, -sin], [sin, cos]])
        bend = 4 * scale * np.sin(5 * t) * np.sin(at[..., ::-1] / (35 * scale))
        yield np.float32(at * np.exp(zoom * t) + bend + size / 2)


STANDARD = [colourise, retexture, cartoon, pencil, painted]
HARDER = [mark, recolour, exposure, large, long, turn, zoom_in, zoom_out, occlude]
