"""Gather, for each frame, every way in which its paint could be derived from the keyframe.

Paint is handled as a change: what is added to the source. The analogy predicts the part that
follows the picture. The rest, the residual, sticks to surfaces and travels along the flow.
"""

from typing import NamedTuple

import cv2
import numpy as np

from warpaint.bookmarks import Stage
from warpaint.images import Field, Image, planar, to_field
from warpaint.models.builtin.analogy import Analogy, Fit
from warpaint.models.builtin.borrower import Borrower
from warpaint.models.builtin.decals import Decals, one_off_marks, solid_islands
from warpaint.models.builtin.extent import Extent, touched
from warpaint.tracking.fields import (
    difference,
    grey,
    grow,
    mean,
    padded,
    shrink,
    slopes,
    soften,
    stretch,
)
from warpaint.tracking.flow import magnitude, pixel_grid, sample
from warpaint.tracking.track import Track

STROKE = 9  # the window that parts the residual's fine texture from its broad colour


class Evidence(NamedTuple):
    """Arrays for one frame, channels first; `Denoiser` takes them as batched tensors."""

    analogy: Field  # (3, h, w)
    amendments: Field  # (9, 3, h, w): what may be added to the analogy, as named in `Witness`
    hints: Field  # (7, h, w): how far the tracking can be trusted; the first is `revealed`
    to_previous: Field  # (2, h, w)


class Testimony(NamedTuple):
    evidence: Evidence
    alpha: Field | None  # the edit's opacity, unless it covers everything
    to_lender: Field


class Witness(Stage):
    """Call it with each frame, at the keyframe's exposure, and its track in turn."""

    REMEMBERS = ("previous_colour", "previous_analogy")

    def __init__(self, source: Image, painted: Image, fit: Fit) -> None:
        self.key, self.key_colour = padded(source), to_field(source)
        look = to_field(painted)
        self.change = change = look - self.key_colour
        edited = touched(change)
        self.extent = None if edited.all() else Extent(edited)
        # The analogy also learns what the touched pixels look like, as a fourth value.
        self.likeness_scale = float(np.sqrt(np.square(change).mean())) + 1e-3
        wanted = np.dstack([change, edited * np.float32(self.likeness_scale)])
        solid = solid_islands(self.key_colour, look, self.key_colour, edited, core=0)
        wanted[solid] = 0  # or a red logo would tint whatever looks like the skin beneath it
        self.analogy = Analogy(source, wanted, fit if wanted.any() else fit._replace(steps=0))
        self.key_analogy, _ = self._guess(source, self.key_colour)
        residual = change - self.key_analogy
        self.broad = soften(residual, STROKE)
        self.fine = residual - self.broad
        private = one_off_marks(residual, edited & ~solid)
        # On top of a whole painting, a mark needs some body to tell it from the analogy's slips.
        self.marks = solid | solid_islands(self.key_colour, look, look - residual, private, core=60)
        private |= solid
        public = (~private)[..., None].astype(np.float32)
        self.public_broad = soften(residual * public, STROKE)
        self.public_fine = (residual - self.public_broad) * public
        self.decals = Decals(self.key_colour, change, self.marks) if self.marks.any() else None
        self.borrower = Borrower(source, private, fit.seed)
        self.previous_colour, self.previous_analogy = self.key_colour, self.key_analogy

    def __call__(self, frame: Image, track: Track) -> Testimony:
        colour = to_field(frame)
        analogy, likeness = self._guess(frame, colour)
        to_lender = self.borrower(frame, track)
        grid = pixel_grid(*frame.shape[:2])
        key, lender, before = (grid + f for f in (track.to_key, to_lender, track.to_previous))
        from_key = [
            _sharply(self.key_analogy, key) - analogy,  # the analogy as it was in the keyframe
            _sharply(self.key_colour, key) - colour,  # the source as it was: opaque paint
            _sharply(self.fine, key),
            sample(self.broad, key),
        ]
        # Where the track is lost, more than in a thin seam, these would scatter specks of marks.
        usable = shrink(grow(track.tracked.view(np.uint8), 5), 5)
        amendments = [
            mean(analogy, 5) - analogy,  # calm the analogy
            *(cv2.copyTo(layer, usable) for layer in from_key),
            _sharply(self.public_fine, lender),
            soften(sample(self.public_broad, lender), STROKE),
            analogy - _sharply(self.previous_analogy, before),  # these two amend the previous frame
            _sharply(self.previous_colour, before) - colour,
        ]
        hints = [
            track.revealed,
            track.tracked,
            track.mismatch / 127.5,
            stretch(track.to_key) / 4,
            difference(padded(frame), sample(self.key, lender), 5) / 127.5,
            magnitude(*slopes(grey(colour))),
            magnitude(*slopes(grey(colour + analogy))),
        ]
        self.previous_colour, self.previous_analogy = colour, analogy
        evidence = Evidence(
            planar(analogy),
            planar(*amendments).reshape(-1, 3, *frame.shape[:2]),
            np.stack(hints, dtype=np.float32),
            planar(track.to_previous),
        )
        alpha = self.extent(track, likeness) if self.extent else None
        return Testimony(evidence, alpha, to_lender)

    def _guess(self, frame: Image, colour: Field) -> tuple[Field, Field]:
        values = self.analogy(frame)
        painted = np.clip(colour + cv2.cvtColor(values, cv2.COLOR_RGBA2RGB), -1, 1)
        return painted - colour, mean(values[..., 3] / self.likeness_scale, 3)


def _sharply(layer: Field, at: Field) -> Field:
    return sample(layer, at, cv2.INTER_CUBIC)
