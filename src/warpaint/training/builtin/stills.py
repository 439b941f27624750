"""Pictures to cut scenes and paint from: openly licensed photos, collages and brush textures."""

from functools import cache

import cv2
import numpy as np
from numpy.random import Generator

from warpaint.errors import needs_extra
from warpaint.images import Field, Image

SIDE = 256
# scikit-image ships these; each is in the public domain or under CC0.
PHOTOS = 3 * ["astronaut", "chelsea", "coffee"] + 2 * ["rocket", "camera"]
PHOTOS += ["brick", "grass", "gravel", "coins", "immunohistochemistry"]


@cache
def photo(name: str) -> Image:
    with needs_extra("train"):
        import skimage.data
    return np.atleast_3d(getattr(skimage.data, name)()) * np.ones(3, np.uint8)


def smooth_noise(rng: Generator, cells: int, channels: int, side: int = SIDE) -> Field:
    noise = rng.standard_normal((cells, cells, channels), np.float32)
    return cv2.resize(noise, (side, side), interpolation=cv2.INTER_CUBIC).reshape(side, side, -1)


def photo_crop(rng: Generator) -> Field:
    """A turned and tinted square of a photo, in 8-bit levels."""
    whole = photo(PHOTOS[rng.integers(len(PHOTOS))])
    side = int(min(whole.shape[:2]) * rng.uniform(0.35, 1))
    y, x = (rng.integers(extent - side + 1) for extent in whole.shape[:2])
    crop = np.rot90(whole[y : y + side, x : x + side], int(rng.integers(4)))
    crop = cv2.resize(crop, (SIDE, SIDE), interpolation=cv2.INTER_AREA)
    tint = np.eye(3) * rng.uniform(0.6, 1.2) + rng.normal(0, 0.1, (3, 3))
    tint = tint[rng.permutation(3)] if rng.random() < 0.3 else tint
    return cv2.transform(crop, tint).astype(np.float32)


def collage(rng: Generator) -> Field:
    """Overlapping tinted, textured shapes of all sizes, which have a photo's statistics."""
    palette = rng.uniform(20, 235, (rng.integers(2, 6), 1))
    palette = palette + rng.normal(0, rng.uniform(8, 55), (len(palette), 3))
    crops = [photo_crop(rng) for _ in palette]
    fills = [
        (c - c.mean()) * rng.uniform(0.05, 0.9) + p
        for c, p in zip(crops, palette.astype(np.float32), strict=True)
    ]
    canvas = fills[0].copy()
    for radius in np.sort(4 / rng.uniform(0.03, 1, rng.integers(10, 120)))[::-1]:
        mask = np.zeros((SIDE, SIDE), np.uint8)
        centre, axes = rng.integers(SIDE, size=2), (int(radius), int(radius * rng.uniform(0.1, 1)))
        cv2.ellipse(mask, centre.tolist(), axes, rng.uniform(0, 180), 0, 360, 1, -1)
        cv2.add(fills[rng.integers(len(fills))], (rng.normal(0, 15),) * 3, canvas, mask)
    return cv2.GaussianBlur(canvas, (0, 0), rng.uniform(0.5, 1.5))


def still(rng: Generator) -> Field:
    return collage(rng) if rng.random() < 0.35 else photo_crop(rng)


def paint_texture(rng: Generator) -> Field:
    """Four channels that stick to a surface: signed colour, and the coverage of sparse marks."""
    if rng.random() < 0.7:
        canvas = np.full((SIDE, SIDE, 3), 128, np.uint8)
        width, reach, tint = int(rng.integers(1, 7)), rng.uniform(2, 14), rng.uniform(0, 30)
        count = min(int(SIDE * SIDE / width / reach), 6000)
        starts = rng.integers(SIDE, size=(count, 2))
        lean = rng.normal(0, reach, 2) * rng.integers(2)
        ends = (starts + lean + rng.normal(0, reach, (count, 2))).astype(int)
        shades = 128 + rng.normal(0, 35, (count, 1)) + rng.normal(0, tint, (count, 3))
        for start, end, shade in zip(starts.tolist(), ends.tolist(), shades.tolist(), strict=True):
            cv2.line(canvas, start, end, shade, width, cv2.LINE_AA)
        colour: np.ndarray = canvas / 64 - 2
    elif rng.random() < 0.5:
        colour = smooth_noise(rng, int(rng.integers(8, 170)), rng.choice([1, 3])) * np.full(3, 0.5)
    else:
        colour = photo_crop(rng) / 128 - 1
    marks = np.zeros((SIDE, SIDE), np.uint8)
    for _ in range(rng.integers(3, 16)):
        centre, axes = rng.integers(SIDE, size=2).tolist(), rng.integers(2, 25, 2).tolist()
        turn, arc, thickness = rng.uniform(0, 180), rng.uniform(90, 500), rng.choice([-1, 1, 2, 4])
        cv2.ellipse(marks, centre, axes, turn, 0, arc, 255, int(thickness), cv2.LINE_AA)
    return np.dstack([colour, marks / 255]).astype(np.float32)
