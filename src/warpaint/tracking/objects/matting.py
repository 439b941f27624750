"""From an object's rough mask to a soft matte at full size."""

from typing import NamedTuple

import cv2
import numpy as np

from warpaint.compiled import compiled
from warpaint.images import Field, Image, resize
from warpaint.tracking.fields import (
    dot,
    grow,
    mean,
    rim_share,
    scaled,
    shrunk,
    signed_distance,
    spread,
)
from warpaint.tracking.flow import Mask

REACH = 20  # pixels from the rough outline, within which colour may overrule it
CORE = 2.0  # pixels from it, beyond which a pixel's colour stands for its side
FIRMNESS = 2.0  # the rough mask's say in log odds, for each e-fold of distance from its outline
KNOWN = 5.0  # the say of a trusted track, in log odds
GAP = 0.25  # log odds for each pixel of depth: a colour so unlike its side may be a gap in it
ALIKE = 12.0  # levels between two colours of one surface
RARE = 0.008  # the share that any colour is granted on either side
EDGE = 5  # pixels: the window across an outline in which colours mix
HAIR = 5  # pixels: the window in which a hair is outvoted by what lies behind it
FAINT = 50.0  # levels between the two sides, below which their mix cannot be read
PLAIN = 0.08  # of that contrast: the deviation of a side against which single hairs show
SURROUNDS = 0.25  # of the picture's border, that a side has if it is the surroundings
CLEAR = 0.08  # an opacity that is only noise

_turns = np.arange(1, 97)
NEIGHBOURS = np.rint(0.5 * _turns * np.exp(1j * np.pi * (3 - 5**0.5) * _turns))


class Matte(NamedTuple):
    opacity: Field  # at full size
    front: Field  # the object's colour near each pixel, in levels, at the mask's size
    back: Field
    exposure: float = 1  # of the frame, where the keyframe's is 1

    def colours(self, frame: Image) -> Field:
        """The object's own in each pixel, which at an edge is only a share of the frame's."""
        front, back = (resize(side, frame.shape) for side in (self.front, self.back))
        unexplained = frame - back - scaled(front - back, self.opacity)
        return front + scaled(
            unexplained, self.opacity / (self.opacity**2 + (1 - self.opacity) ** 2)
        )


class Known(NamedTuple):
    """What else says where the object is, at the mask's size."""

    opacity: Field
    trust: Field


def soft_matte(frame: Image, mask: Image, known: Known | None = None) -> Matte:
    """Colours decide each pixel's side near the outline, and then how much of each it shows."""
    small, inside = resize(frame, mask.shape), mask > 127
    colours = small.astype(np.float32)
    own, trust = known or (np.zeros(mask.shape, np.float32),) * 2
    inside = np.where(trust > 0.5, own > 0.5, inside)
    if inside.all() or not inside.any():
        return Matte(np.full(frame.shape[:2], inside.all(), np.float32), colours, colours)
    depth = signed_distance(inside)
    by_colour = _colour_odds(small, depth)
    odds = FIRMNESS * np.sign(depth) * np.log1p(np.abs(depth)) + by_colour
    inside = cv2.GaussianBlur(odds + KNOWN * trust * (2 * own - 1), (3, 3), 0) > 0
    # Where the inside is a backdrop, it shows through gaps in hair that the mask has closed.
    gaps = (by_colour > GAP * np.abs(depth)) & (rim_share(inside) > SURROUNDS)
    sure = [shrunk(inside, EDGE), shrunk(~inside & ~gaps, EDGE)]
    bare = cv2.medianBlur(small, HAIR).astype(np.float32)
    front, back = (
        spread(bare, side if side.any() else rough)
        for side, rough in zip(sure, (depth > 0, depth < 0), strict=True)
    )
    readable = _readable(colours, inside, sure, front, back)
    readable *= 1 - trust / 2
    rough = cv2.GaussianBlur(inside.astype(np.float32), (3, 3), 0)
    rough += mean(trust, 3) * (own - rough)
    return Matte(_opacity(frame, rough, readable, front, back), front, back)


@compiled
def _colour_odds(frame: Image, depth: Field) -> Field:
    """Log odds of the inside, by how common each pixel's colour is on both sides nearby."""
    (height, width), odds = depth.shape, np.zeros_like(depth)
    for y in range(height):
        for x in range(width):
            if abs(depth[y, x]) > REACH:
                continue
            within = without = like_within = like_without = 0.0
            for offset in NEIGHBOURS:
                v, u = y + int(offset.imag), x + int(offset.real)
                if not (0 <= v < height and 0 <= u < width) or abs(depth[v, u]) <= CORE:
                    continue
                apart = 0.0
                for c in range(3):
                    apart += (float(frame[y, x, c]) - float(frame[v, u, c])) ** 2
                weight = min(abs(depth[v, u]), REACH)
                like = weight / (1 + apart / (3 * ALIKE**2)) ** 3
                if depth[v, u] > 0:
                    within, like_within = within + weight, like_within + like
                else:
                    without, like_without = without + weight, like_without + like
            if within and without:
                odds[y, x] = np.log((like_within / within + RARE) / (like_without / without + RARE))
    return odds


def _readable(colours: Field, inside: Mask, sure: list[Mask], front: Field, back: Field) -> Field:
    """How far a pixel's colour tells its mix: at the outline, and further out on a plain side."""
    contrast = dot(front - back, front - back)
    own = np.where(inside[..., None], front, back)
    deviation = np.sqrt(dot(*[colours - own] * 2) / (contrast + 1))
    plain = mean((deviation < PLAIN).view(np.uint8), 2 * REACH + 1)
    # Hairs stand out against surroundings. On a plain object, the like is only a highlight.
    plain *= np.where(inside, rim_share(inside), rim_share(~inside)) > SURROUNDS
    near = mean(grow((~(sure[0] | sure[1])).view(np.uint8), REACH), 5)
    where = np.maximum(~(sure[0] | sure[1]), near * (4 * plain - 2).clip(0, 1))
    return where * np.square(contrast) / (np.square(contrast) + FAINT**4)


def _opacity(frame: Image, rough: Field, readable: Field, front: Field, back: Field) -> Field:
    """Where a pixel's colour lies on the line from the one side's to the other's."""
    axis = scaled(front - back, np.reciprocal(dot(front - back, front - back) + 1))
    offset = rough * (1 - readable) - readable * dot(axis, back)
    opacity = dot(resize(scaled(axis, readable), frame.shape), frame) + resize(offset, frame.shape)
    return ((opacity - CLEAR) / (1 - 2 * CLEAR)).clip(0, 1)
