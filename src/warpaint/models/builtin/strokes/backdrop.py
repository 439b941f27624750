"""Remember which patch lay on each part of the backdrop, while that is hidden or out of view."""

import cv2
import numpy as np

from warpaint.bookmarks import Stage
from warpaint.models.builtin.strokes.patches import Labels, Points
from warpaint.tracking.fields import grow, shrink, shrunk
from warpaint.tracking.flow import Mask

SPAN = 2  # frames each way, after which the memory wraps round
MARGIN = 9  # pixels: the window round a moving thing in which paint is that of its outline
SPARE = 0.25  # of the labels: with fewer free, the memory is given up


class Backdrop(Stage):
    """A `camera` is a patch that leads from the frame to the memory."""

    REMEMBERS = ("labels",)

    def __init__(self, shape: tuple[int, ...]) -> None:
        self.labels: Labels = np.zeros((SPAN * shape[0], SPAN * shape[1]), np.uint16)

    def recall(self, present: Labels, camera: Points, backdrop: Mask, bare: Mask) -> Labels:
        """The label that each pixel once had, or 0 if it has that or a neighbour's still."""
        (turn, shift), flags = camera, cv2.INTER_NEAREST | cv2.WARP_INVERSE_MAP
        height, width = self.labels.shape
        x, y = shift.real % width, shift.imag % height
        matrix = np.array([[turn.real, -turn.imag, x], [turn.imag, turn.real, y]])
        known = cv2.warpAffine(
            self.labels, matrix, present.shape[::-1], None, flags, cv2.BORDER_WRAP
        )
        differs = (grow(known, 3) != present) & (shrink(known, 3) != present)
        return known * (bare | (differs & _clear(backdrop)))

    def remember(self, labels: Labels, camera: Points, backdrop: Mask) -> None:
        y, x = np.nonzero(_clear(backdrop) & (labels > 0))
        if len(y):
            at = camera[0] * (x + 1j * y).astype(np.complex64) + camera[1]
            self.labels = self.labels.copy()
            rows, columns = (np.rint(part).astype(np.intp) for part in (at.imag, at.real))
            self.labels[rows % len(self.labels), columns % self.labels.shape[1]] = labels[y, x]

    def free_labels(self, shown: Labels, count: int) -> Labels:
        in_view, kept = (
            cv2.calcHist([x], [0], None, [count], [0, count]).ravel() > 0
            for x in (shown, self.labels)
        )
        if np.count_nonzero(in_view | kept) > (1 - SPARE) * count:
            self.labels, kept = np.zeros_like(self.labels), in_view
        return (1 + np.flatnonzero(~(in_view | kept)[1:])).astype(np.uint16)


def _clear(backdrop: Mask) -> Mask:
    return shrunk(backdrop, MARGIN)
