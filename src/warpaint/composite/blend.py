"""Mix what two keyframes make of one frame.

Two paintings' strokes differ, and their average is a double exposure that lacks contrast.
Far apart, each pixel therefore takes one of them, and strokes change hands one by one. A few frames
apart that would flicker, so those fade, and each band of detail is brought back to strength.
"""

from collections.abc import Sequence

import cv2
import numpy as np

from warpaint.composite.layers import Layer
from warpaint.composite.morph import morphed
from warpaint.images import Field, Image, resize
from warpaint.tracking.fields import grey, halved, mean, reduced, scaled, soften

GUESSED = 0.04  # the weight of paint that was not tracked, beside 1 for paint that was
CHANGING = 0.3  # about the share of the picture that is changing hands at any time
TURNS_RESOLUTION = 384
WINDOW = 7  # over which a band's strength is measured, in pixels of the next coarser band
COARSEST = 48  # pixels on the long side: what is broader than this grid is colour, not strokes
MOST_GAIN = 1.6
FAINT = 0.2  # levels
TOP_YIELD = 0.85  # of what is added to the narrow top band, the share that stays in it


def fade(early: Layer, late: Layer, time: float) -> Layer:
    """At a `time` from 0 at the one keyframe to 1 at the other."""
    return _mixed(early, late, _late_share(early, late, time))[0]


def cross_fade(early: Layer | None, late: Layer | None, time: float) -> Layer:
    """Evenly, as one shot dissolves into another. One of them may have no paint."""
    own = early or late
    assert own
    clear = own._replace(opacity=np.zeros(own.colour.shape[:2], np.uint8))
    return _mixed(early or clear, late or clear, np.full(own.colour.shape[:2], time, np.float32))[0]


def dissolve(early: Layer, late: Layer, time: float) -> Layer:
    """Each stroke changes hands when the later keyframe's share passes its turn."""
    early, late, marks = morphed(early, late, time)
    share = _late_share(early, late, time)
    chosen = (share * (1 + CHANGING) - _turns(early.colour, late.colour)) / np.float32(CHANGING)
    for box in marks:  # their strokes coincide, and would only look patchy if they took turns
        chosen[box] = share[box]
    return _mixed(early, late, chosen.clip(0, 1))[0]


def sharp_fade(early: Layer, late: Layer, time: float, originals: Sequence[Image]) -> Layer:
    """As sharp as the two keyframes' paintings, the `originals`, were before they were warped."""
    mixed, share = _mixed(early, late, _late_share(early, late, time))
    images = [mixed.colour, early.colour, late.colour, *originals]
    # Warping takes most from the top half of the finest octave.
    blurs = [cv2.GaussianBlur(image, (3, 3), 0) for image in images]
    lacking = _lacking(blurs, share, time) + _in_band(images, blurs, share, time) / TOP_YIELD
    return mixed._replace(colour=cv2.add(mixed.colour, lacking, dtype=cv2.CV_8U))


def _late_share(early: Layer, late: Layer, time: float) -> Field:
    shape = max(early.confidence.shape, late.confidence.shape)
    before, after = (soften(resize(x.confidence, shape), 3) ** 2 + GUESSED for x in (early, late))
    return resize(time * after / ((1 - time) * before + time * after), early.colour.shape)


def _turns(early: Image, late: Image) -> Field:
    """From 0 to 1, evenly spread. Taken from the paint, so that they move with it; and from the sum
    of the two, so that neither the lighter nor the darker is favoured."""
    shape = reduced(early.shape, TURNS_RESOLUTION)
    light = cv2.add(*(resize(grey(image), shape) for image in (early, late)), dtype=cv2.CV_32F)
    band = soften(light, 3) - soften(light, 9)
    usual = soften(np.abs(band), 15) + FAINT
    return resize(0.5 + 0.5 * np.tanh(0.7 * band / usual), early.shape)


def _mixed(early: Layer, late: Layer, share: Field) -> tuple[Layer, Field]:
    """With the later keyframe's share of each pixel's colour."""
    opacity = None
    if early.opacity is not None or late.opacity is not None:
        before, after = (
            weight * (np.float32(255) if side.opacity is None else side.opacity + np.float32(0.01))
            for side, weight in ((early, 1 - share), (late, share))
        )
        opacity, share = cv2.convertScaleAbs(before + after), after / (before + after)
    shape = max(early.confidence.shape, late.confidence.shape)
    confidence = np.maximum(*(resize(side.confidence, shape) for side in (early, late)))
    colour = cv2.blendLinear(early.colour, late.colour, 1 - share, share)
    return Layer(colour, confidence, opacity), share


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
    got, early, late, first, last = (
        halved(grey(band).astype(np.float32)) for band in map(cv2.absdiff, images, blurs)
    )
    share = resize(share, got.shape)
    wanted = early + share * (late - early)
    gain = ((mean(wanted, WINDOW) + FAINT) / (mean(got, WINDOW) + FAINT)).clip(1, MOST_GAIN)
    # Things have moved since the originals, so those compare only over wide areas.
    unwarped, wide = (1 - time) * first + time * last, max(got.shape) // 4 | 1
    gain *= ((mean(unwarped, wide) + FAINT) / (mean(wanted, wide) + FAINT)).clip(1, MOST_GAIN)
    band = cv2.subtract(images[0], blurs[0], dtype=cv2.CV_32F)
    return scaled(band, resize(gain - 1, band.shape))
