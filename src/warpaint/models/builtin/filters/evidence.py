"""Gather, for each frame, every way in which its paint could be derived from the keyframe.

The analogy predicts the part of the change that follows the picture. The residual sticks to
surfaces: it is tracked from the keyframe, and on new surfaces taken from its patches.
"""

from typing import NamedTuple

import cv2
import numpy as np

from warpaint.bookmarks import Stage
from warpaint.images import Field, Image, planar, to_field
from warpaint.models.builtin.filters.denoiser import Hint, Term
from warpaint.models.builtin.look import Look
from warpaint.models.builtin.strokes.canvas import Canvas
from warpaint.models.builtin.strokes.guide import guide
from warpaint.models.builtin.strokes.patches import Painting
from warpaint.tracking.fields import (
    difference,
    grey,
    grow,
    halved,
    mean,
    padded,
    paste,
    shrink,
    slopes,
    soften,
    stretch,
)
from warpaint.tracking.flow import magnitude, pixel_grid, sample
from warpaint.tracking.track import Track

STROKE = 9  # pixels: the window that parts the residual's fine texture from its broad colour


class Evidence(NamedTuple):
    """Arrays for one frame, channels first; `Denoiser` takes them as batched tensors."""

    analogy: Field  # (3, h, w)
    terms: Field  # (Term, 3, h, w)
    hints: Field  # (Hint, h, w)
    to_previous: Field  # (2, h, w)


class Gatherer(Stage):
    """Call it with each frame, at the keyframe's exposure, and its track in turn."""

    REMEMBERS = ("previous_colour", "previous_analogy")

    def __init__(self, look: Look) -> None:
        self.look, self.key, self.key_colour = look, padded(look.source), to_field(look.source)
        self.broad = soften(look.residual, STROKE)
        self.fine = look.residual - self.broad
        common = (~look.unique)[..., None].astype(np.float32)
        self.common_broad = soften(look.residual * common, STROKE)
        self.common_fine = (look.residual - self.common_broad) * common
        self.previous_colour, self.previous_analogy = self.key_colour, look.draft.change
        self.canvas = None
        if look.is_textured:
            guides = _guide(look.source, *look.draft)
            painting = Painting(guides, ~look.unique, turns=False)
            self.canvas = Canvas(look.source, painting, look.fit.seed)

    def __call__(self, frame: Image, track: Track) -> tuple[Evidence, Field, Field]:
        """With each pixel's likeness to the edited ones, and the flow to its texture."""
        colour, (analogy, likeness) = to_field(frame), self.look.drafted(frame)
        grid, to_texture = pixel_grid(*frame.shape[:2]), track.to_key
        # Where the track is lost, more than in a thin seam, it would scatter specks of marks.
        usable = textured = shrink(grow(track.tracked.view(np.uint8), 5), 5)
        if self.canvas:
            self.canvas(frame, _guide(frame, analogy, likeness), track)
            paste(to_texture := self.canvas.offsets.copy(), track.to_key, track.tracked)
            textured = np.ones_like(usable)
        key, patch, before = (grid + f for f in (track.to_key, to_texture, track.to_previous))
        terms = {
            Term.CALM: mean(analogy, 5) - analogy,
            Term.KEY_ANALOGY: cv2.copyTo(_sharply(self.look.draft.change, key) - analogy, usable),
            Term.KEY_SOURCE: cv2.copyTo(_sharply(self.key_colour, key) - colour, usable),
            Term.TRACKED_FINE: cv2.copyTo(_sharply(self.fine, key), usable),
            Term.TRACKED_BROAD: cv2.copyTo(sample(self.broad, key), usable),
            Term.PATCH_FINE: cv2.copyTo(_sharply(self.common_fine, patch), textured),
            Term.PATCH_BROAD: soften(
                cv2.copyTo(sample(self.common_broad, patch), textured), STROKE
            ),
            Term.NEW_ANALOGY: analogy - _sharply(self.previous_analogy, before),
            Term.OLD_SOURCE: _sharply(self.previous_colour, before) - colour,
        }
        hints = {
            Hint.REVEALED: track.revealed,
            Hint.TRACKED: track.tracked,
            Hint.MISMATCH: track.mismatch / 127.5,
            Hint.STRETCH: stretch(track.to_key) / 4,
            Hint.PATCH_MISMATCH: difference(padded(frame), sample(self.key, patch), 5) / 127.5,
            Hint.SOURCE_EDGES: magnitude(*slopes(grey(colour))),
            Hint.DRAFT_EDGES: magnitude(*slopes(grey(colour + analogy))),
        }
        self.previous_colour, self.previous_analogy = colour, analogy
        evidence = Evidence(
            planar(analogy),
            planar(*(terms[term] for term in Term)).reshape(-1, 3, *frame.shape[:2]),
            np.stack([hints[hint] for hint in Hint], dtype=np.float32),
            planar(track.to_previous),
        )
        return evidence, likeness, to_texture


def _guide(frame: Image, change: Field, likeness: Field) -> Field:
    """A filter's texture follows the footage, so it is asked for no strength of its own."""
    blocks, likeness = halved(frame), halved(likeness)
    return guide(blocks, blocks + 127.5 * halved(change), np.zeros_like(likeness), likeness)


def _sharply(layer: Field, at: Field) -> Field:
    return sample(layer, at, cv2.INTER_CUBIC)
