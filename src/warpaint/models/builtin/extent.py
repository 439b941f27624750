"""Where an edit is. Everywhere else the source is copied exactly."""

import cv2
import numpy as np

from warpaint.bookmarks import Stage
from warpaint.images import Field
from warpaint.tracking.fields import grow, grown, mean, paste, shrink, size
from warpaint.tracking.flow import Mask
from warpaint.tracking.track import Track

NOISE = 3.5 / 127.5  # saving as JPEG changes a neighbourhood by about this much
EXACT = 1e-4
TINT = 0.8 / 127.5
LOCAL = 0.1  # of the picture
GAP = 11  # pixels: narrower gaps between strokes belong to the edit
SMALLEST_UNTOUCHED = 0.015  # of the picture: smaller areas came out unchanged by chance


def touched(change: Field) -> Mask:
    """The pixels that an edit covers."""
    changed = plainly_changed(change)
    if changed.mean() > LOCAL:  # noise averages out, but the pale parts of a whole look do not
        changed |= size(mean(change * ~changed[..., None], GAP)) > 3 * TINT
    closed = shrink(grow(changed.view(np.uint8), GAP + 2), GAP)
    _, areas, stats, _ = cv2.connectedComponentsWithStats(1 - closed)
    small = stats[:, cv2.CC_STAT_AREA] < SMALLEST_UNTOUCHED * changed.size
    return (closed > 0) | small[areas]


def plainly_changed(change: Field) -> Mask:
    """Tell paint from the noise that saving or resizing a keyframe leaves all over it."""
    amount = mean(size(change), 3) / np.float32(3)
    plain = amount > np.clip(2.5 * np.median(amount), NOISE, 2 * NOISE)
    noise = np.median(amount[~plain]) if not plain.all() else 0
    if noise < EXACT:
        return amount > EXACT
    # A subtle look changes most of the picture by no more than noise does, and all of it counts.
    if not plain.any() or amount[plain].mean() < max(3 * NOISE, 8 * noise):
        return np.ones_like(plain)
    count, strokes = cv2.connectedComponents(plain.view(np.uint8))
    strong = np.bincount(strokes[amount > 3 * NOISE], minlength=count) > 0
    return plain & strong[strokes]


class Extent(Stage):
    """Follows the touched pixels, and spreads them to newly revealed parts of the same things."""

    REMEMBERS = ("previous",)

    def __init__(self, in_key: Mask) -> None:
        self.in_key = self.previous = in_key.astype(np.float32)
        self.most_of_it = in_key.mean() > 0.5

    def __call__(self, track: Track, likeness: Field) -> Field:
        """The edit's opacity. `likeness` is near 1 on what looks like the touched pixels."""
        alpha = track.carried(self.in_key, self.previous)
        before = alpha > 0.5
        beside = self.most_of_it | grown(before, 9)
        guess = (beside & (likeness > 0.5)) | (before & ~track.revealed & (likeness > 0.25))
        paste(alpha, guess.astype(np.float32), ~track.tracked)
        self.previous = alpha
        return alpha
