"""Mix what two keyframes make of one frame.

An average of two paintings whose strokes differ has less contrast than either, and would pulse
between keyframes. So each band of detail is brought back to the strength of its two sources.
"""

import cv2
import numpy as np

from warpaint.images import Field
from warpaint.models.protocol import Rendered
from warpaint.motion.fields import grow, mean, resize, size, soften

GUESSED = 0.04  # the weight of paint that was not tracked, beside 1 for paint that was
WINDOW = 7  # over which a band's strength is measured, in pixels of the next coarser band
COARSEST = 48  # pixels on the long side: what is broader than this grid is colour, not strokes
MOST_GAIN = 1.6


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
    lacking = _lacking([side.image.astype(np.float32) for side in (early, late, mixed)], share)
    # Where the two agree, as they do outside a local edit, nothing was lost.
    room = grow(cv2.absdiff(early.image, late.image), 3).astype(np.float32)
    restored = cv2.add(mixed.image, np.clip(lacking, -room, room), dtype=cv2.CV_8U)
    return mixed._replace(image=restored)


def _mix(early: Rendered, late: Rendered, share: Field) -> Rendered:
    full = resize(share, early.image.shape)
    confidence = np.maximum(*(resize(side.confidence, share.shape) for side in (early, late)))
    return Rendered(cv2.blendLinear(early.image, late.image, 1 - full, full), confidence)


def _lacking(images: list[Field], share: Field) -> Field:
    """What the last image, a mix of the other two, lacks in this band of detail and coarser."""
    mixed = images[-1]
    if max(mixed.shape) <= COARSEST:
        return np.zeros_like(mixed)
    extent = mixed.shape[1::-1]
    coarser, strengths = [], []
    for image in images:
        coarser.append(cv2.pyrDown(image))
        band = image - cv2.pyrUp(coarser[-1], dstsize=extent)
        strengths.append(resize(size(band), coarser[-1].shape))
    weight = resize(share, coarser[0].shape)
    wanted = strengths[0] + weight * (strengths[1] - strengths[0])
    gain = ((mean(wanted, WINDOW) + 0.5) / (mean(strengths[2], WINDOW) + 0.5)).clip(1, MOST_GAIN)
    band *= resize(cv2.merge([gain - 1] * 3), band.shape)
    return band + cv2.pyrUp(_lacking(coarser, share), dstsize=extent)
