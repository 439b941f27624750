"""Paint that owes nothing to the picture beneath it, such as a logo: it only has to be moved."""

import cv2
import numpy as np

from warpaint.images import Field
from warpaint.tracking.fields import grown, mean, scaled, shrink, size
from warpaint.tracking.flow import Mask, pixel_grid, sample
from warpaint.tracking.track import Track

SMALL = 0.1  # of the picture
STRONG = 0.1  # a change that is plainly paint, on a scale of -1 to 1


def solid_islands(source: Field, painted: Field, base: Field, candidates: Mask, core: int) -> Mask:
    """The small, separate candidates through which the source does not show.

    Paint is what differs plainly from `base`. An island needs `core` pixels clear of its edges.
    """
    count, islands, stats, _ = cv2.connectedComponentsWithStats(candidates.view(np.uint8))
    strong = (size(painted - base) > 3 * STRONG).view(np.uint8)
    solid = np.zeros(count, bool)
    for island, (x, y, width, height, area) in enumerate(stats):
        box = np.s_[y : y + height, x : x + width]
        paint = strong[box] & (islands[box] == island)
        if island and area < SMALL * candidates.size and paint.any():
            inner = shrink(paint, 3).view(bool)
            showing = _shows_through(source[box][inner], painted[box][inner])
            solid[island] = inner.sum() >= core and not showing
    return solid[islands]


def _shows_through(source: Field, painted: Field) -> bool:
    """Whether painted colours vary with the source's, as on a recoloured object."""
    if len(source) < 30:
        return False
    x, y = source - source.mean(0), painted - painted.mean(0)
    explained = np.square(x @ np.linalg.lstsq(x, y)[0]).mean()
    return bool(explained > max(0.4 * np.square(y).mean(), 0.05 * np.square(x).mean()))


def one_off_marks(residual: Field, edited: Mask) -> Mask:
    """Paint that is far stronger than the edit's usual texture, such as a signature."""
    amount = size(mean(residual, 3)) / 3
    usual = np.quantile(amount[edited], 0.8) if edited.mean() >= SMALL else 0
    return grown(amount > 3.5 * usual + STRONG, 7)


class Decals:
    def __init__(self, source: Field, change: Field, where: Mask) -> None:
        self.where = where.astype(np.float32)
        opacity = cv2.merge([np.minimum(size(change) / (6 * STRONG), 1)] * 3)
        # What is drawn is change + opacity * (source - frame), from 0 rather than -1 for black.
        self.paint, self.opacity = change + opacity * (source + 1), opacity

    def draw(self, change: Field, frame: Field, track: Track) -> Field:
        """Replace a frame's change wherever a decal is held."""
        x, y, width, height = cv2.boundingRect(track.held.view(np.uint8))
        if not width:
            return change
        box = np.s_[y : y + height, x : x + width]
        at = pixel_grid(*track.held.shape)[box] + track.to_key[box]
        sharp, soft = (
            sample(self.paint, at, kind) - sample(self.opacity, at, kind) * (frame[box] + 1)
            for kind in (cv2.INTER_CUBIC, cv2.INTER_LINEAR)
        )
        # Sharp interpolation rings, which would show as a halo round the decal.
        drawn = sharp.clip(np.minimum(1.5 * soft, 0), np.maximum(1.5 * soft, 0))
        share = sample(self.where, at) * track.held[box]
        change = change.copy()
        change[box] += scaled(drawn - change[box], share)
        return change
