"""Carry paint from the working size onto a larger frame.

A guess is made at full size, from the frame's own detail and the keyframe's own strokes. The
network's result then replaces all of it that the working size can hold.
"""

from collections.abc import Callable

import cv2
import numpy as np

from warpaint.images import Field, Image, to_field
from warpaint.models.builtin.evidence import STROKE
from warpaint.motion.fields import mean, resize, soften, stretch
from warpaint.motion.flow import warp

WORTHWHILE = 0.7  # a full-size analogy is slow, so it must leave less than this share of the error


class Enlarger:
    """`fit` makes an analogy at full size, for looks that depend on fine detail, such as ink."""

    def __init__(
        self,
        source: Image,
        painted: Image,
        small_analogy: Field,
        fit: Callable[[Image, Field], Callable[[Image], Field]] | None,
    ) -> None:
        self.small = small_analogy.shape
        colour = to_field(source)
        change = to_field(painted) - colour
        detail, wanted = self._detail(colour), self._detail(change)
        self.gain = _local_slope(*(resize(detail * x, self.small) for x in (detail, wanted)))
        self.analogy: Callable[[Image], Field] | None = None
        rest = change - self._guess(source, colour, self.gain, small_analogy)
        error = np.square(self._detail(rest)).mean()
        if fit and error > (1.5 / 127.5) ** 2:
            analogy = fit(source, change)
            other = change - analogy(source)
            if np.square(self._detail(other)).mean() < WORTHWHILE * error:
                self.analogy, rest = analogy, other
        self.strokes = rest - resize(soften(resize(rest, self.small), STROKE), rest.shape)

    def __call__(
        self, frame: Image, change: Field, analogy: Field, to_key: Field, share: Field
    ) -> Field:
        """The change at full size. All but `frame` are small; `share` weighs the strokes."""
        guess = self._guess(frame, to_field(frame), warp(self.gain, to_key), analogy)
        scale = frame.shape[1] / self.small[1], frame.shape[0] / self.small[0]
        flow = resize(cv2.multiply(to_key, scale), frame.shape)
        # Enlarged, a seam between two patches sweeps across the keyframe and would draw streaks.
        share = share * (stretch(to_key) < 1)
        strokes = warp(self.strokes, flow, cv2.INTER_CUBIC)
        cv2.accumulateProduct(strokes, resize(cv2.merge([share] * 3), frame.shape), guess)
        guess += resize(change - resize(guess, self.small), frame.shape, cv2.INTER_CUBIC)
        return guess

    def _guess(self, frame: Image, colour: Field, gain: Field, small_analogy: Field) -> Field:
        if self.analogy:
            return self.analogy(frame)
        offset = small_analogy - gain * to_field(resize(frame, self.small))
        guess = resize(offset, frame.shape, cv2.INTER_CUBIC)
        return cv2.accumulateProduct(resize(gain, frame.shape), colour, guess)

    def _detail(self, image: Field) -> Field:
        return image - resize(resize(image, self.small), image.shape, cv2.INTER_CUBIC)


def _local_slope(xx: Field, xy: Field) -> Field:
    """Regression in a small window, which leans on a wide one where it has little to go on."""
    slope = xy.mean((0, 1)) / (xx.mean((0, 1)) + 1e-7)
    for window in (31, 5):
        slope = (mean(xy, window) + 3e-4 * slope) / (mean(xx, window) + 3e-4)
    return soften(slope, 3)
