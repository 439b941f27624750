"""Tell a thing from any other region, by the edge that the picture has along its outline."""

from typing import NamedTuple

import numpy as np

from warpaint.images import Image
from warpaint.tracking.fields import local_mean, signed_distance
from warpaint.tracking.flow import Mask

OUTLINE, BESIDE = 1.5, 6  # how much more of a step an outline is than a line so many pixels off
FAINT = 3.0  # levels: an edge of less is noise


class Outline(NamedTuple):
    """The step of colour across a region's outline, in levels."""

    step: float
    beside: float  # across lines a little way off, on the plainer side

    @property
    def stands_out(self) -> bool:
        return np.inf > self.step > OUTLINE * self.beside + FAINT


def outline_of(image: Image, region: Mask) -> Outline:
    colours, depth = image.astype(np.float32), signed_distance(region)

    def step(level: float) -> float:
        line = np.abs(depth - level) < 1.01
        sides = (np.abs(depth - level - side) < 1.01 for side in (1.6, -1.6))
        inner, outer = (local_mean(colours, side, 7) for side in sides)
        return float(np.median(np.abs(inner - outer)[line].max(1))) if line.any() else np.inf

    within = step(BESIDE) if depth.max() > 2 * BESIDE else np.inf
    return Outline(step(0), min(within, step(-BESIDE)))
