"""Mix what two keyframes make of one frame.

An average of two paintings whose strokes differ has less contrast than either, and would pulse
between keyframes. So each band of detail is brought back to the strength of its two sources.
"""

import cv2
import numpy as np

from warpaint.images import Field, Image
from warpaint.models.protocol import Rendered
from warpaint.motion.fields import grey, halved, mean, nudged, resize, soften

GUESSED = 0.04  # the weight of paint that was not tracked, beside 1 for paint that was
WINDOW = 7  # over which a band's strength is measured, in pixels of the next coarser band
COARSEST = 48  # pixels on the long side: what is broader than this grid is colour, not strokes
MOST_GAIN = 1.6
FAINT = 0.2  # levels


def late_share(early: Rendered, late: Rendered, time: float) -> Field:
    """The later keyframe's share of each pixel, at a `time` from 0 at the one to 1 at the other."""
    shape = max(early.confidence.shape, late.confidence.shape)
    before, after = (
        nearness * (soften(resize(side.confidence, shape), 3) ** 2 + GUESSED)
        for side, nearness in ((early, 1 - time), (late, time))
    )
    return after / (before + after)


def fade(early: Rendered, late: Rendered, time: float) -> Rendered:
    return _mix(early, late, late_share(early, late, time))


def blend(early: Rendered, late: Rendered, time: float) -> Rendered:
    share = late_share(early, late, time)
    mixed = _mix(early, late, share)
    lacking = _lacking([early.image, late.image, mixed.image], share)
    # Where the two agree, as they do outside a local edit, nothing was lost.
    return mixed._replace(image=nudged(mixed.image, lacking, cv2.absdiff(early.image, late.image)))


def _mix(early: Rendered, late: Rendered, share: Field) -> Rendered:
    full = resize(share, early.image.shape)
    confidence = np.maximum(*(resize(side.confidence, share.shape) for side in (early, late)))
    return Rendered(cv2.blendLinear(early.image, late.image, 1 - full, full), confidence)


def _lacking(images: list[Image], share: Field) -> Field:
    """What the last image, a mix of the other two, lacks in this band of detail and coarser."""
    mixed = images[-1]
    if max(mixed.shape) <= COARSEST:
        return np.zeros(mixed.shape, np.float32)
    extent = mixed.shape[1::-1]
    coarser = [*map(cv2.pyrDown, images)]
    blurs = [cv2.pyrUp(image, dstsize=extent) for image in coarser]
    early, late, got = (
        halved(grey(band).astype(np.float32)) for band in map(cv2.absdiff, images, blurs)
    )
    wanted = early + resize(share, got.shape) * (late - early)
    gain = ((mean(wanted, WINDOW) + FAINT) / (mean(got, WINDOW) + FAINT)).clip(1, MOST_GAIN)
    band = cv2.subtract(mixed, blurs[-1], dtype=cv2.CV_32F)
    broader = cv2.pyrUp(_lacking(coarser, share), dstsize=extent)
    return cv2.accumulateProduct(band, cv2.merge([resize(gain - 1, band.shape)] * 3), broader)
