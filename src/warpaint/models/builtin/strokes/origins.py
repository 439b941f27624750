"""Where each pixel of a large frame lies in the large painting."""

import numpy as np

from warpaint.compiled import compiled
from warpaint.images import Field
from warpaint.models.builtin.strokes.patches import Labels, Points

APART = 2.0  # pixels between two guesses that belong to different pieces of paint


@compiled
def enlarged_origins(
    labels: Labels, patches: Points, origins: Points, height: int, width: int
) -> Field:
    """Each of the four nearest pixels continues its own paint, and the piece that weighs most wins.

    Interpolating across a seam would sweep through the painting, and draw streaks.
    """
    rows, columns = labels.shape
    across, down = width / columns, height / rows
    result = np.empty((height, width, 2), np.float32)
    guesses, weights = np.empty(4, np.complex128), np.empty(4)
    for y in range(height):
        v = (y + 0.5) / down - 0.5
        top = min(max(int(v), 0), rows - 2)
        for x in range(width):
            u = (x + 0.5) / across - 0.5
            left = min(max(int(u), 0), columns - 2)
            best, spread = 0j, 0.0
            for i in range(4):
                row, column = top + i // 2, left + i % 2
                turn = complex(patches[labels[row, column], 0]) if labels[row, column] else 1 + 0j
                guesses[i] = origins[row, column] + turn * complex(u - column, v - row)
                weights[i] = (1 - abs(u - column)) * (1 - abs(v - row))
                best, gap = best + weights[i] * guesses[i], guesses[i] - guesses[0]
                spread = max(spread, abs(gap.real) + abs(gap.imag))
            if spread >= APART or not (0 <= u <= columns - 1 and 0 <= v <= rows - 1):
                most = 0.0
                for i in range(4):
                    total, mass = 0j, 0.0
                    for j in range(4):
                        gap = guesses[j] - guesses[i]
                        if abs(gap.real) + abs(gap.imag) < APART:
                            weight = max(weights[j], 1e-3)
                            total, mass = total + weight * guesses[j], mass + weight
                    if mass > most:
                        best, most = total / mass, mass
            result[y, x, 0], result[y, x, 1] = (
                (best.real + 0.5) * across - 0.5,
                (best.imag + 0.5) * down - 0.5,
            )
    return result
