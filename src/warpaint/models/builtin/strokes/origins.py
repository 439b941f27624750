"""Where each pixel of a large frame lies in the large painting."""

import numpy as np

from warpaint.compiled import compiled
from warpaint.images import Field, resize
from warpaint.models.builtin.strokes.patches import Labels, Points

APART = 2.0  # pixels between two guesses that belong to different pieces of paint


def enlarged_origins(
    labels: Labels, patches: Points, origins: Points, height: int, width: int
) -> Field:
    """Interpolated, but not across a seam, which would sweep through the painting in streaks."""
    scale = np.array([width, height], np.float32) / np.array(labels.shape[::-1], np.float32)
    result = resize((origins[..., None].view(np.float32) + 0.5) * scale - 0.5, (height, width))
    turns = np.where(labels > 0, patches[labels, 0], np.complex64(1))
    _mend_seams(result, origins, turns)
    return result


@compiled
def _mend_seams(result: Field, origins: Points, turns: Points) -> None:
    """Each of a cell's corners continues its own paint, and the piece that weighs most wins."""
    (rows, columns), (height, width, _) = origins.shape, result.shape
    across, down = width / columns, height / rows
    starts, guesses, weights = np.empty(4, np.complex128), np.empty(4, np.complex128), np.empty(4)
    pieces = np.empty(4, np.int64)  # for each corner, the first one with the same paint
    for top in range(rows - 1):
        for left in range(columns - 1):
            for i in range(4):
                row, column = top + i // 2, left + i % 2
                starts[i] = origins[row, column] - turns[row, column] * complex(i % 2, i // 2)
                for j in range(i, -1, -1):
                    gap = starts[j] - starts[i]
                    if abs(gap.real) + abs(gap.imag) < APART:
                        pieces[i] = j if j == i else pieces[j]
            inner = 0 < top < rows - 2 and 0 < left < columns - 2
            if inner and pieces[1] + pieces[2] + pieces[3] == 0:
                continue
            for y in _within(top, rows, height):
                v = (y + 0.5) / down - 0.5 - top
                for x in _within(left, columns, width):
                    u = (x + 0.5) / across - 0.5 - left
                    guesses[:], weights[:], best = 0, 0, 0
                    for i in range(4):
                        weight = max((1 - abs(u - i % 2)) * (1 - abs(v - i // 2)), 1e-3)
                        guess = starts[i] + turns[top + i // 2, left + i % 2] * complex(u, v)
                        guesses[pieces[i]] += weight * guess
                        weights[pieces[i]] += weight
                        best = pieces[i] if weights[pieces[i]] > weights[best] else best
                    result[y, x, 0] = (guesses[best].real / weights[best] + 0.5) * across - 0.5
                    result[y, x, 1] = (guesses[best].imag / weights[best] + 0.5) * down - 0.5


@compiled
def _within(cell: int, small: int, large: int) -> range:
    """The large pixels between two small ones' centres. The outermost cells reach the border."""
    start = int(np.ceil((cell + 0.5) * large / small - 0.5))
    stop = int(np.ceil((cell + 1.5) * large / small - 0.5))
    return range(start if cell else 0, stop if cell < small - 2 else large)
