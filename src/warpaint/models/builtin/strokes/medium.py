"""Show the canvas: the painting's own strokes, in the tones that each frame asks for."""

from typing import NamedTuple

import cv2
import numpy as np

from warpaint.bookmarks import Stage
from warpaint.composite.enlarge import GREY, matched
from warpaint.composite.sampling import Magnified
from warpaint.images import Field, Image, resize
from warpaint.models.builtin.look import Look
from warpaint.models.builtin.strokes.canvas import Canvas
from warpaint.models.builtin.strokes.guide import WINDOW, stroke_strength
from warpaint.models.builtin.strokes.origins import enlarged_origins
from warpaint.models.builtin.strokes.patches import Sheet
from warpaint.models.builtin.strokes.source import PatchSource, Wish
from warpaint.models.protocol import Keyframe
from warpaint.tracking.fields import (
    difference,
    doubled,
    halved,
    mean,
    padded,
    paste,
    scaled,
    soften,
)
from warpaint.tracking.flow import sample, warp
from warpaint.tracking.track import Track

SEAM_BLUR = 0.4  # pixels
SETTLED = 0.8  # levels: tracked paint whose footage matches this well has no jitter to hide
UNCHANGED = 5.0  # levels: where the footage differs less from the keyframe's, so does the paint
BROAD_PULL, BROAD_WINDOW = 0.8, 5  # how far a patch's broad colour gives way, and over what blocks
CARRY = 0.75  # the previous frame's share, which hides jitter and fades new patches in
CARRY_LIMIT = 15.0  # levels of change in the footage, at which that share has fallen to a third
RESERVE = 0.07  # stops by which strokes may stay under the wanted strength, since gain adds flicker
GAINS = 0.9, 1.25  # the limits of one frame's step towards the wanted strength of strokes


class Plan(NamedTuple):
    frame: Image
    wish: Wish
    sheet: Sheet
    back: Field
    carry: Field


class Strokes(Stage):
    REMEMBERS = ("previous",)

    def __init__(self, look: Look, keyframe: Keyframe) -> None:
        self.source = PatchSource(look)
        self.canvas = Canvas(look.source, self.source.painting, look.fit.seed)
        self.stages = [self.canvas, self.canvas.backdrop], [self]
        self.footage = padded(look.source)
        self.previous = look.painted.astype(np.float32)
        self.small = Magnified(look.painted)
        if look.painted.shape != keyframe.painted.shape:
            # Without its tones, which would meet as sharp steps at every seam.
            tones = resize(cv2.convertScaleAbs(soften(look.painted, 3)), keyframe.painted.shape)
            self.full = Magnified(cv2.addWeighted(keyframe.painted, 1, tones, -1, GREY))
        extremes = np.quantile(self.previous[::2, ::2], (0.001, 0.999), (0, 1))
        self.darkest, self.lightest = map(tuple, extremes.tolist())

    def plan(self, frame: Image, track: Track) -> tuple[Plan, Field]:
        wish = self.source.wish(frame)
        sheet, back, changed = self.canvas(frame, wish.guide, track)
        carry = CARRY * np.exp(-np.square(changed / CARRY_LIMIT)) * ~track.revealed
        return Plan(frame, wish, sheet, back, carry), doubled(wish.likeness, frame.shape)

    def paint(self, plan: Plan) -> tuple[Sheet, Field]:
        frame, wish, sheet, back, carry = plan
        at = sheet.origins[..., None].view(np.float32)
        generated = mean((sheet.labels > 0).view(np.uint8), 3)
        unlike = np.square(difference(padded(frame), sample(self.footage, at), 3))
        changed, unsettled = (
            np.maximum(generated, cv2.divide(unlike, unlike + level**2))
            for level in (UNCHANGED, SETTLED)
        )
        picture = self._tinted(sheet, at, wish.tone, changed, generated)
        own = stroke_strength(picture)
        wanted = own + halved(changed) * (wish.strength - own)
        picture += scaled(warp(self.previous, back, cv2.INTER_CUBIC) - picture, carry * unsettled)
        picture = _strengthened(picture, wish.tone, wanted, unsettled)
        # Never lighter than the paper, nor darker than the ink.
        picture = cv2.max(picture, cv2.min(wish.tone, self.darkest))
        self.previous = picture = cv2.min(picture, cv2.max(wish.tone, self.lightest))
        return sheet, (picture - frame) * np.float32(1 / 127.5)

    def _tinted(
        self, sheet: Sheet, at: Field, tone: Field, changed: Field, generated: Field
    ) -> Field:
        """The painting at each pixel's origin, moved to this frame's tone where that differs."""
        picture = self.small(at) + scaled(tone - sample(self.source.key.tone, at), changed)
        seams = cv2.morphologyEx(sheet.labels, cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8)) > 0
        paste(picture, cv2.GaussianBlur(picture, (3, 3), SEAM_BLUR), seams & (sheet.labels > 0))
        return picture + scaled(_broad(tone - picture), BROAD_PULL * generated)

    def enlarge(
        self, work: Sheet, change: Field, frame: Image, small: Image, light: float
    ) -> Image:
        at = enlarged_origins(work.labels, work.patches, work.origins, *frame.shape[:2])
        strokes = cv2.convertScaleAbs(self.full(at), alpha=light, beta=GREY * (1 - light))
        return matched(strokes, small + 127.5 * change)


def _strengthened(picture: Field, tone: Field, wanted: Field, where: Field) -> Field:
    """Resampling and the previous frame soften strokes, and a patch may be a weak one."""
    lacking = soften(wanted - stroke_strength(picture), WINDOW)
    gain = np.exp2(lacking - lacking.clip(0, RESERVE)).clip(*GAINS)
    texture = picture - tone
    return picture + scaled(texture - _broad(texture), doubled(gain - 1, picture.shape) * where)


def _broad(picture: Field) -> Field:
    return doubled(soften(halved(picture), BROAD_WINDOW), picture.shape)
