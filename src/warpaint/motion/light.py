"""Take changes of exposure and lighting out of a frame, so that it compares with the keyframe."""

import cv2
import numpy as np

from warpaint.images import Field, Image
from warpaint.motion.fields import coarse, covered, mean, resize, size
from warpaint.motion.flow import Mask

BLACK = 12  # levels added before taking ratios, which noise would rule in the dark


def relit(frame: Image, reference: Image, same_surface: Mask) -> Image:
    """The frame in the reference's light, by a gain that varies slowly across the picture."""
    known = covered(same_surface)
    if not known.any():
        return frame
    now, then = (coarse(image).astype(np.float32) + BLACK for image in (frame, reference))
    gain = np.log(then / now)
    overall = np.median(
        gain[::2, ::2][known[::2, ::2]] if known.sum() > known.size / 2 else gain[known], 0
    )
    gain -= overall
    weight = cv2.merge([known / (1 + (size(gain) / 0.4) ** 4)] * 3)
    gain = np.exp(overall + mean(weight * gain, 11) / (mean(weight, 11) + 0.1))
    lit = cv2.multiply(frame + np.float32(BLACK), resize(gain, frame.shape))
    return cv2.subtract(lit, (BLACK,) * 3, dtype=cv2.CV_8U)


def exposure(frame: Image, lit: Image) -> float:
    """How much brighter a frame is than its relit version."""
    return (sum(cv2.mean(frame)) + 1) / (sum(cv2.mean(lit)) + 1)


def in_light_of(frame: Image, lit: Image, painted: Field, share: float) -> Field:
    """Give a painting of the relit frame, in levels, this share of the light that was taken out."""
    now, then = (mean(image, 5) + BLACK for image in (frame, lit))
    return (painted + BLACK) * (now / then) ** share - BLACK
