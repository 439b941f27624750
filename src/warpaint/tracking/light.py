"""Take changes of exposure and lighting out of a frame, so that it compares with the keyframe."""

import math

import cv2
import numpy as np

from warpaint.images import Field, Image, resize
from warpaint.tracking.fields import covered, halved, mean, size
from warpaint.tracking.flow import Mask

BLACK = 12  # levels added before taking ratios, which noise would rule in the dark
SLIGHT = 0.08  # stops
BRIGHTEST = 1.5  # paint that was put on a dark frame is not multiplied without end


def relit(frame: Image, reference: Image, same_surface: Mask) -> Image:
    """The frame in the reference's light, by a gain that varies slowly across the picture.

    `reference` and `same_surface` are in blocks.
    """
    known = covered(same_surface)
    if not known.any():
        return frame
    now, then = (halved(x)[..., :3].astype(np.float32) + BLACK for x in (halved(frame), reference))
    gain = np.log(then / now)
    overall = np.median(
        gain[::2, ::2][known[::2, ::2]] if known.sum() > known.size / 2 else gain[known], 0
    )
    gain -= overall
    weight = cv2.merge([known / (1 + (size(gain) / 0.4) ** 4)] * 3)
    gain = np.exp(overall + mean(weight * gain, 11) / (mean(weight, 11) + 0.1))
    lit = cv2.multiply(frame + np.float32(BLACK), resize(gain, frame.shape))
    return cv2.subtract(lit, (BLACK,) * 3, dtype=cv2.CV_8U)


def brightness(image: Image) -> float:
    """Above 0, so that two can be compared."""
    return sum(cv2.mean(image)) + 1


def overall_gain(now: Image, before: Image) -> float:
    """The factor between two grey images that most of their pixels agree on."""
    ratios = (now[::3, ::3] + np.float32(1)) / (before[::3, ::3] + np.float32(1))
    middle = np.quantile(ratios, 0.5, method="lower")
    return float(ratios[np.abs(ratios - middle) < 0.02].mean())


def followed_exposure(before: float, frame: Image, lit: Image, key: Image, tracked: Mask) -> float:
    """How much brighter a frame is than its relit version, while enough is tracked to tell.

    Otherwise it stays as it was, but goes back towards 1 when the picture's brightness does.
    """
    measured, overall = (brightness(frame) / brightness(other) for other in (lit, key))
    guessed = sorted([before, overall, 1])[1]
    return np.interp(tracked.mean(), (0.1, 0.5), (guessed, measured)).item()


def plain_change(exposure: float) -> float:
    """The exposure without slight changes, which a moving subject causes: they would flicker."""
    stops = math.log2(min(exposure, BRIGHTEST))
    return 2 ** (stops**5 / (stops**4 + SLIGHT**4))


def in_light_of(frame: Image, lit: Image, painted: Field, share: float) -> Field:
    """Give a painting of the relit frame, in levels, this share of the light that was taken out."""
    now, then = (mean(image, 5) + BLACK for image in (frame, lit))
    return (painted + BLACK) * (now / then) ** share - BLACK
