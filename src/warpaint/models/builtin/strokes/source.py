"""A painting made ready to give patches, and the guide that asks for them in another frame."""

from typing import NamedTuple

import cv2
import numpy as np

from warpaint.images import Field, Image
from warpaint.models.builtin.analogy import Analogy
from warpaint.models.builtin.look import Look
from warpaint.models.builtin.strokes.guide import direction, guide, stroke_strength
from warpaint.models.builtin.strokes.patches import Painting
from warpaint.tracking.fields import doubled, grey, halved, mean, scaled

FIT_STEPS = 200
STOP = 0.15  # what one stop of stroke strength counts for in the fit, where white is 2
OWN_SLANT = 0.16  # how far strokes agree on a direction that the footage's contours do not explain
UNUSED = 2.5  # levels of deviation, below which a painting does not use a direction of colour
EDGE = 900.0  # a variance, in levels: weaker detail of the footage stays out of the tone


class Wish(NamedTuple):
    """What a frame's paint should be like."""

    guide: Field
    tone: Field  # in levels, for each pixel
    strength: Field  # in stops, for each block
    likeness: Field  # to the edited pixels, for each block


class PatchSource:
    def __init__(self, look: Look) -> None:
        painted, self.likeness_scale = look.painted.astype(np.float32), look.likeness_scale
        strength = stroke_strength(painted)
        self.gamut = _gamut(painted)
        self.usual = float(strength.mean())
        wanted = np.dstack([halved(look.wanted), STOP * (strength - self.usual)])
        fit = look.fit._replace(steps=min(look.fit.steps, FIT_STEPS))
        self.analogy = Analogy(halved(look.source), wanted, fit)
        # By their real strength, or the search would settle on the painting's flattest patches.
        self.key = self.wish(look.source, strength)
        texture = painted - self.key.tone
        self.painting = Painting(self.key.guide, ~look.unique, _turns(texture, look.source))

    def wish(self, frame: Image, measured: Field | None = None) -> Wish:
        values = self.analogy(blocks := halved(frame))
        tone = cv2.transform((blocks + 127.5 * values[..., :3]).clip(0, 255), self.gamut)
        likeness = mean(values[..., 3] / self.likeness_scale, 3)
        strength = mean(values[..., 4], 3) / STOP + self.usual if measured is None else measured
        return Wish(
            guide(blocks, tone, strength, likeness), _outlined(tone, frame), strength, likeness
        )


def _outlined(tone: Field, frame: Image) -> Field:
    """For each pixel, and as crisp as the footage at strong edges only: a guided filter."""
    light = grey(cv2.medianBlur(frame, 3)).astype(np.float32)
    blocks = halved(light)
    usual, usual_tone = mean(blocks, 3), mean(tone, 3)
    covariance = mean(scaled(tone, blocks), 3) - scaled(usual_tone, usual)
    slope = scaled(covariance, np.reciprocal(mean(blocks * blocks, 3) - usual * usual + EDGE))
    slope, tone, blocks = (cv2.GaussianBlur(x, (3, 3), 0) for x in (slope, tone, blocks))
    detail = cv2.merge([light - doubled(blocks, frame.shape)] * 3)
    return cv2.accumulateProduct(doubled(slope, frame.shape), detail, doubled(tone, frame.shape))


def _gamut(painted: Field) -> Field:
    """An affine map that leaves out the hues which a painting lacks, as a pen drawing does."""
    colours = painted[::2, ::2].reshape(-1, 3)
    variances, axes = np.linalg.eigh(np.cov(colours.T))
    used = axes[:, (variances > UNUSED**2) | (variances == variances.max())]
    return np.c_[used @ used.T, colours.mean(0) - used @ used.T @ colours.mean(0)]


def _turns(texture: Field, source: Image) -> bool:
    """Strokes may turn, unless they have one slant whatever the footage, as hatching has."""
    strokes = halved(direction(cv2.GaussianBlur(grey(texture), (3, 3), 0))).reshape(-1, 2)
    contours = direction(grey(halved(source)).astype(np.float32)).reshape(-1, 2)
    varying = contours - contours.mean(0)
    following = (strokes * varying).sum() / (np.square(varying).sum() + 1e-3)
    return bool(np.hypot(*(strokes - following * contours).mean(0)) < OWN_SLANT)
