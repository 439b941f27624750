"""Find texture for surfaces that the keyframe does not show.

Such a surface borrows from a part of the keyframe that looks like it, and the loan then moves with
the surface. Loans grow from their edges, so that a borrowed patch is larger than a brush stroke.
The search runs on the coarse grid; costs are in 8-bit levels.
"""

from collections.abc import Iterator

import cv2
import numpy as np

from warpaint.bookmarks import Stage
from warpaint.images import Field, Image
from warpaint.motion.fields import (
    CELL,
    chain,
    cheapest,
    coarse,
    difference,
    grow,
    inside,
    magnification,
    mean,
    moved,
    paste,
    resize,
    shrink,
    stretch,
)
from warpaint.motion.flow import Mask, pixel_grid, warp
from warpaint.motion.tracker import Track

WINDOW = 5  # cells
TRIES = 10  # random places offered on each frame
REFUSED = 60  # the cost of a place that may not be borrowed, or of a smeared loan
NEW_PATCH = 3  # the cost of starting a patch rather than growing one


class Borrower(Stage):
    """Call it with each frame and its track in turn. It never lends the `private` pixels."""

    REMEMBERS = ("to_lender", "count")

    def __init__(self, key: Image, private: Mask, seed: int) -> None:
        self.key = coarse(key)
        self.private = REFUSED * (coarse(private.astype(np.float32)) > 0).astype(np.float32)
        self.seed, self.count = seed, np.array(0)
        self.to_lender = np.zeros((*key.shape[:2], 2), np.float32)

    def __call__(self, frame: Image, track: Track) -> Field:
        """The flow to each pixel's lender; a tracked pixel lends to itself."""
        loan, lost = chain(track.to_previous, self.to_lender), ~track.tracked
        paste(loan, track.to_key, track.tracked)
        if lost.any():
            torn = shrink(stretch(loan), 3) > 0.6  # wider than the seam between two patches
            fresh = lost & (track.revealed | ~inside(loan) | torn)
            best, better = self._search(coarse(frame), loan, lost, fresh)
            better = resize(better.view(np.uint8), loan.shape, cv2.INTER_NEAREST).view(bool)
            paste(loan, resize(CELL * best, loan.shape, cv2.INTER_NEAREST), fresh | (lost & better))
        self.to_lender, self.count = loan, np.array(self.count + 1)
        return loan

    def _search(self, frame: Image, loan: Field, lost: Mask, fresh: Mask) -> tuple[Field, Mask]:
        """Each cell's best new loan, and where that is worth giving up the present one."""
        present = resize(loan, frame.shape, cv2.INTER_NEAREST) / CELL
        blurred = np.maximum(coarse(shrink(magnification(loan), 3)) - 1.25, 0)
        shredded = np.maximum(mean(coarse(stretch(loan)), 3) - 0.35, 0)
        smear = REFUSED * (blurred / 2 + shredded)
        weight = coarse(lost.astype(np.float32)) + 0.02
        support = mean(weight, WINDOW)

        def price(flow: Field) -> Field:
            cost = difference(frame, warp(self.key, flow), 1) + warp(self.private, flow)
            cost += np.float32(REFUSED) * ~inside(flow)
            return (mean(weight * cost, WINDOW) / support + 0.2 * cost) / 1.2

        unsettled = np.float32(REFUSED) * (coarse(fresh.astype(np.float32)) > 0)
        # A tracked neighbour's flow, continued, would repeat the very paint next to it.
        rivals = self._rivals(present, smear + unsettled + NEW_PATCH * (weight < 0.5))
        priced = ((rival, factor * price(rival) + penalty) for rival, factor, penalty in rivals)
        best, lowest = cheapest(present, np.full_like(smear, np.inf), priced)
        better = 1.5 * lowest + 2 * NEW_PATCH < price(present) + 2 * mean(smear, 3)
        return best, grow(shrink(better.view(np.uint8), 2), 2).view(bool)

    def _rivals(self, present: Field, doubt: Field) -> Iterator[tuple[Field, float, Field | float]]:
        """Loans, each with a factor on its cost and a penalty."""
        for reach in (1, 3):
            for dx, dy in ((reach, 0), (-reach, 0), (0, reach), (0, -reach)):
                yield moved(present, dx, dy), 1, moved(doubt, dx, dy) + 0.2 * reach
        grid = pixel_grid(*doubt.shape)
        extent = np.array(doubt.shape[::-1], np.float32)
        random = np.random.default_rng([self.seed, int(self.count)])
        for reach in np.geomspace(0.06, 0.5, TRIES):
            jump = np.rint(random.normal(0, reach * extent.min(), 2)).astype(np.float32)
            x, y = (np.arange(side, dtype=np.float32) for side in extent)
            wrapped = np.meshgrid((x + jump[0]) % extent[0], (y + jump[1]) % extent[1])
            yield cv2.merge(wrapped) - grid, 1.3, NEW_PATCH + 4 * float(reach)
