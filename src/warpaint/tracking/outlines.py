"""How well a painting's outlines lie on a frame's, whatever its colours and strokes."""

import cv2
import numpy as np

from warpaint.images import Field, Image, resize
from warpaint.tracking.fields import mean

FAINT = 2.0  # levels a pixel: a gentler slope counts for little
TILES = 10, 16  # rows and columns, each of which is one piece of evidence
LEAST_FIT = 0.11  # unrelated footage reaches about 0.09, and the loosest paintings 0.15
LEAST_SIGNIFICANCE = 4.0  # standard errors


def outlines(image: Image) -> Field:
    """A unit vector of each edge's direction, as a doubled angle, so that its sign has no say."""
    smooth = cv2.GaussianBlur(image.astype(np.float32), (0, 0), 0.6)
    x, y = (cv2.Scharr(smooth, -1, *axis, scale=1 / 32) for axis in ((1, 0), (0, 1)))
    channels = np.ones((1, image.shape[2]), np.float32)
    xx, yy, xy = (cv2.transform(a * b, channels) for a, b in ((x, x), (y, y), (x, y)))
    strength = (xx + yy + mean(xx + yy, 9)) / 2 + FAINT**2
    directions = cv2.merge([(xx - yy) / strength, 2 * xy / strength])
    directions -= mean(directions, 21)  # any two pictures of rooms have many upright edges
    return directions / np.float32(np.linalg.norm(directions) + 1e-3)


def agreement(a: Field, b: Field) -> Field:
    """Each tile's part in the correlation of two pictures' outlines."""
    return tiled(cv2.transform(a * b, np.ones((1, 2), np.float32)))


def tiled(values: Field) -> Field:
    return resize(values, TILES, cv2.INTER_AREA) * np.float32(values.size / np.prod(TILES))


def significance(tiles: Field) -> float:
    """By how many standard errors their sum is above zero."""
    return float(tiles.sum() / np.sqrt(np.square(tiles).sum() + 1e-20))


def fits(tiles: Field) -> bool:
    return bool(tiles.sum() > LEAST_FIT) and significance(tiles) > LEAST_SIGNIFICANCE
