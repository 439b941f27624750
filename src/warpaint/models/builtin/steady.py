"""Hold the strength of the brushwork once a shot has left its keyframe behind.

Where it has to guess, a model hedges, and its strokes come out fainter than the painter's. On a
sliver of the picture that is the safer mistake. On most of it, the look would fade.
"""

from functools import cached_property

import cv2
import numpy as np

from warpaint.composite.layers import Layer
from warpaint.images import Field, Image, resize
from warpaint.models.protocol import Keyframe
from warpaint.tracking.fields import nudged, scaled, soften
from warpaint.tracking.light import brightness

FADES_IN = (0.7, 0.45)  # from and to this share of the picture that is tracked
STROKES = 5  # the window that holds a stroke, for each 384 pixels of the long side
MOST_BOOST = 0.7


class Brushwork:
    """A painting's detail is in part its source's, made stronger or weaker, and in part its own."""

    def __init__(self, keyframe: Keyframe) -> None:
        self.keyframe = keyframe

    @cached_property
    def _powers(self) -> tuple[float, float]:
        """The share of the source's detail that shows, and the variance of the painting's own."""
        source, painted = map(_detail, self.keyframe)
        shows = _dot(source, painted) ** 2 / (_dot(source, source) + 0.1) ** 2
        return shows, max(_dot(painted, painted) - shows * _dot(source, source), 0)

    def restore(self, result: Layer, source: Image) -> Image:
        """Strengthen the guessed parts until the whole has as much detail as it should."""
        share = np.interp(result.confidence.mean(), FADES_IN[::-1], (1, 0))
        if not share:
            return result.colour
        (shows, own), seen, detail = self._powers, _detail(source), _detail(result.colour)
        light = min(1, brightness(source) / brightness(self.keyframe.source))  # dims strokes too
        lacking = shows * _dot(seen, seen) + own * light**2 - _dot(detail, detail)
        boost = scaled(detail, resize(soften(1 - result.confidence, 9), source.shape))
        effect = _detail(boost)
        a, b = _dot(effect, effect) + 0.01, _dot(effect, detail)
        amount = min((np.sqrt(b * b + a * max(lacking, 0)) - b) / a, MOST_BOOST)
        boost *= np.float32(share * amount)
        return nudged(
            result.colour, boost, cv2.absdiff(result.colour, source)
        )  # only where painted


def _detail(image: Image | Field) -> Field:
    blurred = soften(image, round(STROKES * max(1, max(image.shape) / 384)) | 1)
    return np.subtract(image, blurred, out=blurred)


def _dot(a: Field, b: Field) -> float:
    return float(np.einsum("yxc,yxc->y", a, b).sum()) / a.size
