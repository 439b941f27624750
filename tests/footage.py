"""Small synthetic clips whose motion is known exactly."""

import cv2
import numpy as np

HEIGHT, WIDTH = 72, 112


def texture(seed, height=HEIGHT, width=WIDTH, tint=(128, 128, 128), contrast=1.0):
    rng = np.random.default_rng(seed)
    octaves = (
        cv2.resize(
            rng.normal(size=(height // cell + 2, width // cell + 2, 3)),
            (width, height),
            interpolation=cv2.INTER_CUBIC,
        )
        for cell in (3, 7, 19)
    )
    return (np.array(tint) + 22 * contrast * sum(octaves)).clip(0, 255).astype(np.uint8)


def pan(picture, count, step=(2, 0), size=(HEIGHT, WIDTH)):
    """A camera that moves by whole pixels over a larger picture."""
    corners = [(t * step[0], t * step[1]) for t in range(count)]
    return [picture[y : y + size[0], x : x + size[1]].copy() for x, y in corners]


def crossing(backdrop, sprite, lefts, top=16):
    """A square thing in front of a still backdrop, with its left edge at each of `lefts`."""
    frames = [backdrop.copy() for _ in lefts]
    for frame, left in zip(frames, lefts, strict=True):
        frame[top : top + sprite.shape[0], left : left + sprite.shape[1]] = sprite
    return frames


def strokes(picture, seed=0):
    """Short lines, a little lighter or darker than what they cover."""
    rng, canvas = np.random.default_rng(seed), picture.copy()
    for start in rng.integers(picture.shape[1::-1], size=(picture.size // 90, 2)):
        shade = picture[start[1], start[0]] + rng.normal(0, 18)
        end = start + rng.integers(-6, 7, 2)
        cv2.line(canvas, start.tolist(), end.tolist(), shade.tolist(), 2, cv2.LINE_AA)
    return canvas


def error(a, b):
    return np.abs(np.float32(a) - np.float32(b)).mean()
