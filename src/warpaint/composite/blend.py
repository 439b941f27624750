"""Mix what two keyframes make of one frame.

An average of two paintings whose strokes differ has less contrast than either, and would pulse
between keyframes. So each band of detail is brought back to the strength of its two sources.
"""

from collections.abc import Sequence

import cv2
import numpy as np

from warpaint.composite.layers import Layer
from warpaint.images import Field, Image, resize
from warpaint.tracking.fields import grey, halved, mean, nudged, scaled, soften

GUESSED = 0.04  # the weight of paint that was not tracked, beside 1 for paint that was
WINDOW = 7  # over which a band's strength is measured, in pixels of the next coarser band
COARSEST = 48  # pixels on the long side: what is broader than this grid is colour, not strokes
MOST_GAIN = 1.6
FAINT = 0.2  # levels
TOP_YIELD = 0.85  # of what is added to the narrow top band, the share that stays in it


def fade(early: Layer, late: Layer, time: float) -> Layer:
    """At a `time` from 0 at the one keyframe to 1 at the other."""
    return _mixed(early, late, time)[0]


def blend(early: Layer, late: Layer, time: float, originals: Sequence[Image] = ()) -> Layer:
    """Given the two paintings as `originals`, it also restores what warping them has softened."""
    mixed, share = _mixed(early, late, time)
    images = [mixed.colour, early.colour, late.colour, *originals]
    if originals:  # warping takes most from the top half of the finest octave
        blurs = [cv2.GaussianBlur(image, (3, 3), 0) for image in images]
        lacking = _lacking(blurs, share, time) + _in_band(images, blurs, share, time) / TOP_YIELD
        return mixed._replace(colour=cv2.add(mixed.colour, lacking, dtype=cv2.CV_8U))
    lacking = _lacking(images, share, time)
    disagreement = cv2.absdiff(early.colour, late.colour)  # elsewhere, nothing was lost
    return mixed._replace(colour=nudged(mixed.colour, lacking, disagreement))


def _mixed(early: Layer, late: Layer, time: float) -> tuple[Layer, Field]:
    """With the later keyframe's share of each pixel's colour."""
    shape = max(early.confidence.shape, late.confidence.shape)
    confidences = [resize(side.confidence, shape) for side in (early, late)]
    before, after = (soften(confidence, 3) ** 2 + GUESSED for confidence in confidences)
    share = resize(time * after / ((1 - time) * before + time * after), early.colour.shape)
    opacity = None
    if early.opacity is not None or late.opacity is not None:
        before, after = (
            weight * (np.float32(255) if side.opacity is None else side.opacity + np.float32(0.01))
            for side, weight in ((early, 1 - share), (late, share))
        )
        opacity, share = cv2.convertScaleAbs(before + after), after / (before + after)
    colour = cv2.blendLinear(early.colour, late.colour, 1 - share, share)
    return Layer(colour, np.maximum(*confidences), opacity), share


def _lacking(images: list[Image], share: Field, time: float) -> Field:
    """What the first image, a mix of the next two, lacks in all bands of detail."""
    mixed = images[0]
    if max(mixed.shape) <= COARSEST:
        return np.zeros(mixed.shape, np.float32)
    extent = mixed.shape[1::-1]
    coarser = [*map(cv2.pyrDown, images)]
    blurs = [cv2.pyrUp(image, dstsize=extent) for image in coarser]
    broader = cv2.pyrUp(_lacking(coarser, share, time), dstsize=extent)
    return cv2.accumulate(_in_band(images, blurs, share, time), broader)


def _in_band(images: list[Image], blurs: list[Image], share: Field, time: float) -> Field:
    """What the mix lacks in the band between these images and their blurs."""
    got, early, late, *originals = (
        halved(grey(band).astype(np.float32)) for band in map(cv2.absdiff, images, blurs)
    )
    share = resize(share, got.shape)
    wanted = early + share * (late - early)
    gain = ((mean(wanted, WINDOW) + FAINT) / (mean(got, WINDOW) + FAINT)).clip(1, MOST_GAIN)
    if originals:  # things have moved since, so those compare only over wide areas
        unwarped, wide = (1 - time) * originals[0] + time * originals[1], max(got.shape) // 4 | 1
        gain *= ((mean(unwarped, wide) + FAINT) / (mean(wanted, wide) + FAINT)).clip(1, MOST_GAIN)
    band = cv2.subtract(images[0], blurs[0], dtype=cv2.CV_32F)
    return scaled(band, resize(gain - 1, band.shape))
