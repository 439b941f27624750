"""Decide each pixel's fill, from its colour in the footage and from what was tracked there.

Wherever that agrees with the keyframe, the painter's own drawing is shown. The rest is drawn anew.
"""

from typing import NamedTuple

import cv2
import numpy as np

from warpaint.bookmarks import Stage
from warpaint.composite.enlarge import enlarged_flow, matched
from warpaint.composite.sampling import Magnified
from warpaint.images import Field, Image, resize
from warpaint.models.builtin.fills.drawing import draw
from warpaint.models.builtin.fills.palette import Cel
from warpaint.models.builtin.look import Look
from warpaint.models.protocol import Keyframe
from warpaint.tracking.fields import (
    difference,
    doubled,
    doubled_flow,
    grow,
    halved,
    mean,
    shrink,
    stretch,
)
from warpaint.tracking.flow import pixel_grid, sample, warp
from warpaint.tracking.track import Track

POOLED = 0.6  # how far each fill's spread of colour is taken to be the usual one
NOISE = 2.0  # a variance, in levels
AREA_WEIGHT = 0.5  # the power of a fill's area in its odds
CARRY = 0.65  # the previous frame's share, which keeps edges from jittering
CARRY_LIMIT = 15.0  # levels of change in the footage, at which that share has fallen to a third
TORN = 0.5  # a stretch of the track at which it no longer holds a drawing
AGREES, TRUSTED = 0.35, 0.4  # the most that shares may differ, and the least confidence, to copy
SCRAP = 7  # pixels: a narrower piece of the drawing would show as specks of ink


class Plan(NamedTuple):
    frame: Image
    shares: Field
    to_key: Field
    copied: Field  # how much of the painter's own drawing shows


class Odds:
    """Each fill's chance, given the footage's colour: a Gaussian for each, from the keyframe."""

    def __init__(self, source: Image, shares: Field) -> None:
        colours = _flattened(source).reshape(-1, 3).astype(np.float64)
        weights = shares[::2, ::2].reshape(-1, shares.shape[2]) ** 2 + 1e-9
        areas = weights.sum(0)
        centres = weights.T @ colours / areas[:, None]
        spreads = np.stack([np.cov(colours.T, aweights=w, bias=True) for w in weights.T])
        spreads += POOLED * (np.average(spreads, 0, areas) - spreads) + NOISE * np.eye(3)
        precisions = np.linalg.inv(spreads)
        linear = np.einsum("kij,kj->ki", precisions, centres)
        constant = (
            AREA_WEIGHT * np.log(areas)
            - (np.linalg.slogdet(spreads)[1] + (linear * centres).sum(1)) / 2
        )
        self.weights = np.c_[-precisions.reshape(-1, 9) / 2, linear, constant].astype(np.float32)

    def __call__(self, frame: Image, softness: float) -> Field:
        colours = _flattened(frame).astype(np.float32).transpose(2, 0, 1)
        x = colours.reshape(3, -1)
        logits = self.weights @ np.concatenate(
            [(x[:, None] * x).reshape(9, -1), x, np.ones_like(x[:1])]
        )
        odds = np.exp(np.maximum(logits - logits.max(0), -30))
        chances = cv2.merge((odds / odds.sum(0)).reshape(-1, *colours.shape[1:]))
        return doubled(cv2.GaussianBlur(chances, (0, 0), softness / 2), frame.shape)


class Fills(Stage):
    REMEMBERS = ("previous", "shares")

    def __init__(self, look: Look, keyframe: Keyframe, cel: Cel) -> None:
        self.cel, self.odds = cel, Odds(look.source, cel.shares)
        self.stages = [self], list[Stage]()
        self.previous, self.shares = look.source, cel.shares
        # What the painter chose that the footage's colours do not explain.
        self.residual = cel.shares - self.odds(look.source, cel.softness)
        self.small = self.full = Magnified(look.painted, ringing=False)
        if look.painted.shape != keyframe.painted.shape:
            self.full = Magnified(keyframe.painted, ringing=False)

    def plan(self, frame: Image, track: Track) -> tuple[Plan, Field]:
        grid = pixel_grid(*frame.shape[:2])
        back, at = doubled_flow(halved(track.to_previous) / 2, frame.shape), grid + track.to_key
        trust = mean(track.confidence.astype(np.float32), 5) * (
            mean(stretch(track.to_key), 3) < TORN
        )
        shares = self.odds(frame, self.cel.softness)
        shares += mean(trust, 3)[..., None] * sample(self.residual, at)
        changed = difference(frame, warp(self.previous, back), 3)
        carry = CARRY * np.exp(-np.square(changed / CARRY_LIMIT)) * ~track.revealed
        shares += mean(carry, 3)[..., None] * (warp(self.shares, back) - shares)
        self.previous, self.shares = frame, shares
        apart = cv2.absdiff(shares, sample(self.cel.shares, at)) @ np.full(
            shares.shape[2], 0.5, np.float32
        )
        agrees = ((grow(mean(apart, 3), 3) < AGREES) & (trust > TRUSTED)).view(np.uint8)
        copied = mean(grow(shrink(agrees, SCRAP), SCRAP), 3)
        smooth = cv2.GaussianBlur(shares, (3, 3), 0)
        return Plan(frame, smooth, track.to_key, copied), np.ones_like(copied)

    def paint(self, plan: Plan) -> tuple[tuple[Plan, Image], Field]:
        picture = self._drawn(plan, self.small, plan.to_key)
        return (plan, picture), cv2.subtract(picture, plan.frame, dtype=cv2.CV_32F) / 127.5

    def enlarge(
        self, work: tuple[Plan, Image], change: Field, frame: Image, small: Image, light: float
    ) -> Image:
        plan, drawn = work
        picture = self._drawn(plan, self.full, enlarged_flow(plan.to_key, frame.shape))
        # Only what was done to the small drawing since, or its edges would ring in the fills.
        return matched(
            cv2.convertScaleAbs(picture, alpha=light),
            small + 127.5 * change,
            light * drawn.astype(np.float32),
        )

    def _drawn(self, plan: Plan, painting: Magnified, to_key: Field) -> Image:
        own = painting(pixel_grid(*to_key.shape[:2]) + to_key)
        return draw(plan.shares, self.cel.style, own, resize(1 - plan.copied, own.shape))


def _flattened(frame: Image) -> Image:
    """Blocks without their texture, but with their edges."""
    return cv2.bilateralFilter(cv2.bilateralFilter(halved(frame), 5, 40, 3), 5, 20, 3)
