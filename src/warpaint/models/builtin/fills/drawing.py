"""Draw fills and their lines at any size, from each pixel's shares of the fills."""

from typing import NamedTuple

import numpy as np

from warpaint.compiled import compiled
from warpaint.images import Field, Image

UNSEEN = 1e-3  # an opacity
ALONE = 0.93  # a share from which a pixel is far from any edge
TRACE = 0.08  # and one below which a fill is not near
STEEPEST = 0.6  # the slope across a real edge, a pixel; noise that is steeper draws no line


class Style(NamedTuple):
    colours: Field  # (fills, 3)
    inked: Field  # (fills, fills): 1 where a line is drawn between the two
    ink: Field
    width: float  # of a line, in the pixels of the shares


@compiled
def _slope(shares: Field, row: float, column: float, first: int, second: int) -> float:
    """How fast the lead of one fill over another changes, interpolated so that it has no steps."""
    rows, columns, _ = shares.shape
    slope = 0.0
    for corner in range(4):
        v, u = int(row) + corner // 2, int(column) + corner % 2
        up, low, left, right = (
            max(v - 1, 0),
            min(v + 1, rows - 1),
            max(u - 1, 0),
            min(u + 1, columns - 1),
        )
        dx = shares[v, right, first] - shares[v, left, first]
        dx -= shares[v, right, second] - shares[v, left, second]
        dy = shares[low, u, first] - shares[up, u, first]
        dy -= shares[low, u, second] - shares[up, u, second]
        slope += (1 - abs(row - v)) * (1 - abs(column - u)) * np.sqrt(dx * dx + dy * dy) / 2
    return min(slope, STEEPEST) + 1e-3


@compiled
def draw(shares: Field, style: Style, under: Image, cover: Field) -> Image:
    """Over a picture of any size, with the opacity that `cover` gives for each of its pixels.

    An edge runs where two shares are equal, and their slope says how far away that is.
    """
    colours, inked, ink, line = style
    (rows, columns, count), (height, width) = shares.shape, cover.shape
    scale, picture = width / columns, under.copy()
    here, half = np.empty(count, np.float32), scale * line / 2
    first = 0
    for y in range(height):
        row = min(max((y + 0.5) * rows / height - 0.5, 0.0), rows - 1.001)
        v, b = int(row), row - int(row)
        for x in range(width):
            if cover[y, x] < UNSEEN:
                continue
            column = min(max((x + 0.5) / scale - 0.5, 0.0), columns - 1.001)
            u, a = int(column), column - int(column)
            second, mixed, opacity = first, 0.0, 0.0
            if min(shares[v, u, first], shares[v + 1, u + 1, first]) < ALONE:
                for k in range(count):
                    upper = shares[v, u, k] + a * (shares[v, u + 1, k] - shares[v, u, k])
                    lower = shares[v + 1, u, k] + a * (
                        shares[v + 1, u + 1, k] - shares[v + 1, u, k]
                    )
                    here[k] = upper + b * (lower - upper)
                for k in range(count):
                    first = k if here[k] > here[first] else first
                for k in range(count):
                    lead = here[first] - here[k]
                    if k != first and lead < STEEPEST * (line / 2 + 1) and here[k] > TRACE:
                        distance = scale * lead / _slope(shares, row, column, first, k)
                        covered = min(distance + 0.5, half) - max(distance - 0.5, -half)
                        opacity = max(opacity, covered * inked[first, k])
                        if 0.5 - distance > mixed:
                            second, mixed = k, 0.5 - distance
            for c in range(3):
                fill = colours[first, c] + mixed * (colours[second, c] - colours[first, c])
                drawn = fill + opacity * (ink[c] - fill)
                picture[y, x, c] = drawn + (1 - cover[y, x]) * (under[y, x, c] - drawn) + 0.5
    return picture
