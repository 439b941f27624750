"""Clips for the gated network, whose warped frames draw on the source where the flow fails.

If a clip were its own source, those frames would be perfect and teach nothing. So a disguise of
the clip plays the source, and the clip plays its restyling.
"""

from dataclasses import dataclass

import cv2
import numpy as np

from warpaint.images import Image, to_field
from warpaint.models.flowvid.sampling.conditions import carry_first
from warpaint.training.builtin.edits import random_filter
from warpaint.training.clips import Clips, Example

WHOLE = 0.3  # the share of disguises at full strength
FLATTENED = 0.5  # the share of disguises that lack the clip's patterns
WIDEST_PATTERN = 8  # its radius, in pixels


@dataclass(kw_only=True)
class Disguised(Example):
    sources: Image


class DisguisedClips(Clips):
    def example(self, rng: np.random.Generator) -> Disguised:
        plain = super().example(rng)
        sources = disguise(rng, plain.frames)
        plain.warped, plain.occlusion, _ = carry_first(plain.frames[0], sources)
        return Disguised(**vars(plain), sources=sources)


def disguise(rng: np.random.Generator, frames: Image) -> Image:
    """The same shapes and motion in other colours, with patterns taken away or added."""
    plain = to_field(frames)
    if rng.random() < FLATTENED:
        side = 2 * int(rng.integers(1, WIDEST_PATTERN)) + 1
        disc = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (side, side))
        kind = cv2.MORPH_OPEN if rng.random() < 0.5 else cv2.MORPH_CLOSE
        frames = np.stack([cv2.morphologyEx(frame, kind, disc) for frame in frames])
    # Shown only strong ones, the network would learn to doubt good warped frames too.
    strength = min(1, rng.random() / (1 - WHOLE)) ** 2
    disguised = plain + strength * (random_filter(rng, to_field(frames)) - plain)
    return (127.5 * disguised + 128).clip(0, 255).astype(np.uint8)
