"""Find texture for surfaces that the keyframe does not show.

Such a surface borrows from a part of the keyframe that looks like it, and the loan then moves with
the surface. Loans grow from their edges, so that a borrowed patch is larger than a brush stroke.
Loans are kept for blocks, and searched for on cells; costs are in 8-bit levels.
"""

from collections.abc import Iterator

import cv2
import numpy as np

from warpaint.bookmarks import Stage
from warpaint.images import Field, Image
from warpaint.tracking.fields import (
    chain,
    cheapest,
    doubled,
    doubled_flow,
    halved,
    inside,
    magnification,
    mean,
    moved,
    padded,
    paste,
    shrink,
    stretch,
)
from warpaint.tracking.flow import Mask, pixel_grid
from warpaint.tracking.track import Track

WINDOW = 7  # cells
TRIES = 10  # random places offered on each frame
REFUSED = 60  # the cost of a place that may not be borrowed, or of a smeared loan
NEW_PATCH = 4  # the cost of starting a patch rather than growing one
PRICES = np.array([[0.299, 0.587, 0.114, REFUSED / 255]], np.float32)  # of a level in each channel


class Borrower(Stage):
    """Call it with each frame and its track in turn. It never lends the `private` pixels."""

    REMEMBERS = ("to_lender", "count")

    def __init__(self, key: Image, private: Mask, seed: int) -> None:
        self.key = padded(halved(halved(key)))
        # Transparent, like all that is outside the picture, where it may not be borrowed.
        self.key[halved(halved(private.astype(np.float32))) > 0, 3] = 0
        self.seed, self.count = seed, np.array(0)
        self.to_lender = np.zeros((*halved(key).shape[:2], 2), np.float32)

    def __call__(self, frame: Image, track: Track) -> Field:
        """The flow to each pixel's lender; a tracked pixel lends to itself."""
        to_key, to_previous = (halved(flow) / 2 for flow in (track.to_key, track.to_previous))
        loan, lost = chain(to_previous, self.to_lender), ~track.tracked[::2, ::2]
        paste(loan, to_key, ~lost)
        if lost.any():
            torn = shrink(stretch(loan), 3) > 0.6  # wider than the seam between two patches
            fresh = lost & (track.revealed[::2, ::2] | ~inside(loan) | torn)
            best, better = self._search(padded(halved(halved(frame))), loan, lost, fresh)
            changes = fresh | (lost & doubled(better, loan.shape))
            paste(loan, doubled(2 * best, loan.shape, cv2.INTER_NEAREST), changes)
        self.to_lender, self.count = loan, np.array(self.count + 1)
        to_lender = doubled_flow(loan, frame.shape)
        paste(to_lender, track.to_key, track.tracked)
        return to_lender

    def _search(self, frame: Image, loan: Field, lost: Mask, fresh: Mask) -> tuple[Field, Mask]:
        """Each cell's best new loan, and where that is worth giving up the present one."""
        present = np.asarray(loan[::2, ::2] / 2, np.float32)
        blurred = np.maximum(halved(shrink(magnification(loan), 3)) - 1.25, 0)
        shredded = np.maximum(mean(halved(stretch(loan)), 3) - 0.35, 0)
        smear = REFUSED * (blurred / 2 + shredded)
        weight = halved(lost.astype(np.float32)) + 0.02
        unsettled = np.float32(REFUSED) * (halved(fresh.astype(np.float32)) > 0)
        # A tracked neighbour's flow, continued, would repeat the very paint next to it.
        doubt = smear + unsettled + np.float32(NEW_PATCH) * (weight < 0.5)
        rivals, factors, penalties = zip(*self._rivals(present, doubt), strict=True)
        kept, *prices = self._prices(frame, [present, *rivals], weight)
        costs = map(cv2.scaleAdd, prices, factors, penalties)
        best, lowest = cheapest(
            present, np.full_like(smear, np.inf), zip(rivals, costs, strict=True)
        )
        return best, 1.5 * lowest + 2 * NEW_PATCH < kept + 2 * mean(smear, 3)

    def _prices(self, frame: Image, loans: list[Field], weight: Field) -> Field:
        """For each loan, how unlike a cell's lender is, also over the lost cells around it."""
        grid = pixel_grid(*weight.shape)
        lent = np.stack(
            [cv2.remap(self.key, grid + loan, None, cv2.INTER_LINEAR) for loan in loans]
        )
        gaps = cv2.absdiff(lent.reshape(-1, *frame.shape[1:]), np.concatenate([frame] * len(loans)))
        costs = cv2.transform(gaps.astype(np.float32), PRICES).reshape(-1, *weight.shape)
        around = np.stack([mean(cost, WINDOW) for cost in weight * costs]) / mean(weight, WINDOW)
        return (around + 0.2 * costs) / 1.2

    def _rivals(self, present: Field, doubt: Field) -> Iterator[tuple[Field, float, Field]]:
        """Loans, each with a factor on its cost and a penalty."""
        for reach in (1, 3):
            for dx, dy in ((reach, 0), (-reach, 0), (0, reach), (0, -reach)):
                yield moved(present, dx, dy), 1, moved(doubt, dx, dy) + 0.2 * reach
        grid = pixel_grid(*doubt.shape)
        random = np.random.default_rng([self.seed, int(self.count)])
        for reach in np.geomspace(0.06, 0.5, TRIES).tolist():
            jump = np.rint(random.normal(0, reach * min(doubt.shape), 2)).astype(int)
            yield (
                np.roll(grid, jump, (1, 0)) - grid,
                1.3,
                np.full_like(doubt, NEW_PATCH + 4 * reach),
            )
