"""Colour calibration, which stops chained batches from drifting to grey."""

from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from warpaint.images import Image
from warpaint.models.protocol import Keyframe

RIDGE = 25.0  # a variance, in 8-bit levels: colours that vary less than this teach nothing
MOST_GAIN = 2.0
MOST_SAMPLES = 128 * 128


class Moments(NamedTuple):
    """Of an image's three channels."""

    mean: NDArray[np.float64]
    deviation: NDArray[np.float64]


class Palette:
    """Foretells the painted colours of any frame of a shot from its source and one keyframe.

    The paper holds every frame to the keyframe's own moments, which erases changes of light. Here
    the source's changes pass through a linear fit of the edit, so that a grey edit stays grey.
    """

    def __init__(self, keyframe: Keyframe) -> None:
        source, painted = _samples(keyframe.source), _samples(keyframe.painted)
        joint = np.cov(source, painted, rowvar=False, bias=True)
        self.source_mean, self.painted_mean = source.mean(0), painted.mean(0)
        self.contrast = np.trace(joint[:3, :3]) + RIDGE
        # What the keyframe cannot tell is taken to change brightness alike, and never the hue.
        prior = RIDGE * np.full((3, 3), 1 / 3)
        self.edit = np.linalg.solve(joint[:3, :3] + RIDGE * np.eye(3), joint[:3, 3:] + prior)
        self.unexplained = np.maximum(painted.var(0) - (source @ self.edit).var(0), 0)

    def expected(self, source: Image) -> Moments:
        samples = _samples(source)
        mean = self.painted_mean + (samples.mean(0) - self.source_mean) @ self.edit
        fade = min(1, (samples.var(0).sum() + RIDGE) / self.contrast)
        return Moments(mean, np.sqrt((samples @ self.edit).var(0) + fade * self.unexplained))

    def calibrate(self, image: Image, source: Image) -> Image:
        samples, wanted = _samples(image), self.expected(source)
        gain = np.clip((wanted.deviation + 1) / (samples.std(0) + 1), 1 / MOST_GAIN, MOST_GAIN)
        shift = wanted.mean - gain * samples.mean(0)
        return cv2.transform(image, np.column_stack([np.diag(gain), shift]))


def _samples(image: Image) -> NDArray[np.float64]:
    stride = max(1, int((image.shape[0] * image.shape[1] / MOST_SAMPLES) ** 0.5))
    return image[::stride, ::stride].reshape(-1, 3).astype(np.float64)
