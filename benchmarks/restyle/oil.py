"""Repaint a frame in procedural oil strokes. Run as a module, it makes the demo's keyframe."""

import cv2
import numpy as np
import PIL.Image

from warpaint.api import CLIP, KEYFRAME
from warpaint.images import Image
from warpaint.media.read import frame_at, open_clip

CANVAS = 1280  # pixels on the long side while painting
BRUSHES = ((9, 0), (5, 17), (3, 26))  # radius, and the error above which that brush is used


def oil(frame: Image, seed: int = 0) -> Image:
    """Broad strokes along the picture's contours, then finer ones where those missed it."""
    rng = np.random.default_rng(seed)
    scale = CANVAS / max(frame.shape[:2])
    model = _vivid(cv2.resize(frame, None, fx=scale, fy=scale, interpolation=cv2.INTER_CUBIC))
    canvas = cv2.GaussianBlur(model, (0, 0), 8)
    for radius, tolerance in BRUSHES:
        colours = cv2.GaussianBlur(model, (0, 0), radius / 2)
        heading = _contours(colours, 2.5 * radius)
        error = cv2.blur(cv2.absdiff(canvas, colours).max(2), (radius, radius))
        starts = rng.integers(error.shape[::-1], size=(error.size // (3 * radius**2), 2))
        for start in starts[error[starts[:, 1], starts[:, 0]] >= tolerance]:
            _stroke(canvas, start, colours, heading, radius, rng)
    return cv2.resize(canvas, frame.shape[1::-1], interpolation=cv2.INTER_AREA)


def _vivid(image: Image) -> Image:
    """Blue shadows and warm lights."""
    light = image.mean(2, keepdims=True) / 255
    tint = (1 - light) ** 3 * np.array([10, 22, 85]) + light * np.array([26, 8, -14])
    return (255 * light + 1.2 * (image - 255 * light) + tint).clip(0, 255).astype(np.uint8)


def _contours(image: Image, sigma: float) -> np.ndarray:
    """The angle along which the picture changes least."""
    x, y = (cv2.Sobel(image.mean(2), -1, *axis) for axis in ((1, 0), (0, 1)))
    cos, sin = (cv2.GaussianBlur(part, (0, 0), sigma) for part in (x * x - y * y, 2 * x * y))
    return np.arctan2(sin, cos) / 2 + np.pi / 2


def _stroke(canvas, start, colours, heading, radius, rng) -> None:
    colour = colours[start[1], start[0]].astype(float)
    points, direction = [start.astype(float)], rng.normal(size=2)
    for _ in range(rng.integers(3, 7)):
        x, y = points[-1].astype(int).clip(0, np.array(heading.shape[::-1]) - 1)
        if np.abs(colours[y, x] - colour).max() > 35:
            break
        along = np.array([np.cos(heading[y, x]), np.sin(heading[y, x])])
        direction = along * np.sign(along @ direction)
        points.append(points[-1] + radius * direction)
    colour += rng.normal(0, 11) + rng.normal(0, 8, 3)
    across = np.array([-direction[1], direction[0]]) / np.linalg.norm(direction)
    for offset in np.linspace(-0.7, 0.7, 4) * radius:  # bristles
        line = np.rint([*points, points[-1]] + offset * across).astype(np.int32)
        shade = colour + rng.normal(0, 5) + 9 * offset / radius
        cv2.polylines(canvas, [line], False, shade.tolist(), max(2, radius // 2), cv2.LINE_AA)


if __name__ == "__main__":
    PIL.Image.fromarray(oil(frame_at(open_clip(CLIP), 0))).save(KEYFRAME, quality=95, subsampling=0)
