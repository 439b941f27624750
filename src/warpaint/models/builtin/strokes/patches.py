"""Lay patches of the painting where a frame needs paint.

A point is a complex number, x + iy. A patch is two of them, (turn, shift), and shows at each point
z the painting's turn * z + shift. So it may move and turn, but its strokes never bend. The search
is PatchMatch's (Barnes et al. 2009): random places, nearer and nearer ones, and the neighbours'.
Costs are squared distances between guides.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from warpaint.compiled import compiled
from warpaint.images import Field
from warpaint.models.builtin.strokes.guide import DIRECTION
from warpaint.tracking.flow import Mask

Points = NDArray[np.complex64]
Labels = NDArray[np.uint16]

POOR = 3000.0  # a cost from which paint is worth replacing
WORST = 4 * POOR  # the most that one pixel counts for
BARE, KEPT = 1e6, -1.0  # the costs of a pixel with no paint, and of one that must keep its own
TRIES, REFINEMENTS = 100, 30
REACH, NEARER = 24.0, 0.88  # pixels for the first refinement, and a factor for each next one
TURN_REACH = 0.025  # radians for each pixel of reach
CONTEXT = 0.4  # the weight of a neighbour that needs no paint
RETINTED = 0.4  # the share of a patch's mean error of tone that is forgiven
LOYALTY, NOVELTY = 0.6, 100.0  # a new patch must cost this share of a neighbour's, less this much

_spiral = np.arange(40)
SAMPLES = np.sqrt((_spiral + 0.5) / 28) * np.exp(1j * np.pi * (3 - 5**0.5) * _spiral)  # in radii


class Painting(NamedTuple):
    guide: Field
    usable: Mask
    turns: bool  # its strokes follow the footage's contours, and have no slant of their own


class Sheet(NamedTuple):
    """One frame's paint."""

    guide: Field
    labels: Labels  # the patch at each pixel; 0 is the keyframe's paint, carried by the flow
    patches: Points  # (labels, 2)
    origins: Points  # each pixel's place in the painting
    cost: Field


class Brush(NamedTuple):
    radius: int  # pixels
    toll: float  # the cost that each repainted pixel must save, since a change shows as flicker
    slack: float  # by how much a pixel may get worse, to keep a patch in one piece
    tolerance: float  # the highest cost at which it paints


@compiled
def _pixel(usable: Mask, at: complex) -> tuple[int, int]:
    """The row and column of a place in the painting, or -1 for both if it cannot be used."""
    v, u = int(at.imag + 0.5), int(at.real + 0.5)
    if 0 < v < usable.shape[0] - 1 and 0 < u < usable.shape[1] - 1 and usable[v, u]:
        return v, u
    return -1, -1


@compiled
def _price(
    painting: Painting, samples: Field, turn: complex, shift: complex, bound: float
) -> float:
    """A sample is its x, y and weight, and then its guide."""
    guides, usable, _ = painting
    total = red = green = blue = weights = 0.0
    for i in range(len(samples)):
        weight = samples[i, 2]
        v, u = _pixel(usable, turn * complex(samples[i, 0], samples[i, 1]) + shift)
        if v < 0:
            total += weight * 2 * POOR
            continue
        y, x = v >> 1, u >> 1
        turned = turn * turn * complex(samples[i, 3 + DIRECTION], samples[i, 4 + DIRECTION])
        astray = turned - complex(guides[y, x, DIRECTION], guides[y, x, DIRECTION + 1])
        total += weight * (astray.real**2 + astray.imag**2)
        for c in range(DIRECTION):
            total += weight * (samples[i, 3 + c] - guides[y, x, c]) ** 2
        red += weight * (samples[i, 3] - guides[y, x, 0])
        green += weight * (samples[i, 4] - guides[y, x, 1])
        blue += weight * (samples[i, 5] - guides[y, x, 2])
        weights += weight
        if total * (1 - RETINTED) > bound:
            return total
    return total - RETINTED * (red**2 + green**2 + blue**2) / (weights + 1e-3)


@compiled
def _sample(sheet: Sheet, z: complex, radius: int, samples: Field) -> int:
    """Describe the place round a point, and return how many samples that took."""
    guides, cost, count = sheet.guide, sheet.cost, 0
    for offset in SAMPLES:
        at = z + radius * offset
        y, x = int(at.imag), int(at.real)
        if 0 <= y < cost.shape[0] and 0 <= x < cost.shape[1]:
            samples[count, 0], samples[count, 1] = x, y
            samples[count, 2] = CONTEXT if cost[y, x] <= POOR else 1.0
            for c in range(DIRECTION + 2):
                samples[count, 3 + c] = guides[y >> 1, x >> 1, c]
            count += 1
    return count


@compiled
def _search(
    painting: Painting, samples: Field, z: complex, dice: Field
) -> tuple[float, complex, complex]:
    """The best new patch for a point, with its price first."""
    guides, usable, turns = painting
    own = np.arctan2(samples[0, 4 + DIRECTION], samples[0, 3 + DIRECTION])
    lowest, best, best_angle, reach = 1e30, 0j, 0.0, REACH
    for i in range(TRIES + REFINEMENTS):
        a, b, c = dice[i, 0], dice[i, 1], dice[i, 2]
        if i < TRIES:  # upside down, a patch keeps its slant
            at, angle = complex(a * usable.shape[1], b * usable.shape[0]), np.pi * (c > 0.5)
        else:
            at = best + reach * complex(2 * a - 1, 2 * b - 1)
            angle, reach = best_angle + turns * TURN_REACH * reach * (2 * c - 1), reach * NEARER
        v, u = _pixel(usable, at)
        if v >= 0:
            if turns and i < TRIES:
                y, x = v >> 1, u >> 1
                angle += (
                    np.arctan2(guides[y, x, DIRECTION + 1], guides[y, x, DIRECTION]) - own
                ) / 2
            turn = complex(np.cos(angle), np.sin(angle))
            price = _price(painting, samples, turn, complex(u, v) - turn * z, lowest)
            if price < lowest:
                lowest, best, best_angle = price, complex(u, v), angle
    turn = complex(np.cos(best_angle), np.sin(best_angle))
    return lowest, turn, best - turn * z


@compiled
def _stamp(
    painting: Painting, sheet: Sheet, brush: Brush, z: complex, patch: tuple, label: int
) -> float:
    """What a patch would save round a point. With a `label` above 0, it is also laid."""
    (key, usable, _), (guides, labels, _, origins, cost) = painting, sheet
    turn, shift = patch
    row, column, radius, saving = int(z.imag), int(z.real), brush.radius, 0.0
    for y in range(max(row - radius, 0), min(row + radius + 1, cost.shape[0])):
        half = int(np.sqrt(radius**2 - (y - row) ** 2))
        for x in range(max(column - half, 0), min(column + half + 1, cost.shape[1])):
            origin, old, new = turn * complex(x, y) + shift, cost[y, x], 0.0
            v, u = _pixel(usable, origin)
            if old < 0 or v < 0:
                continue
            for c in range(DIRECTION):
                new += (guides[y >> 1, x >> 1, c] - key[v >> 1, u >> 1, c]) ** 2
            if new < min(old + brush.slack, brush.tolerance):
                saving += WORST if old == BARE else min(old, WORST) - min(new, WORST) - brush.toll
                if label:
                    labels[y, x], origins[y, x], cost[y, x] = label, origin, 0
    return saving


@compiled
def lay(
    painting: Painting, sheet: Sheet, brush: Brush, seeds: Points, free: Labels, dice: Field
) -> int:
    """Repaint round each seed that still needs it. Returns how many `free` labels it took."""
    _, labels, patches, origins, cost = sheet
    room, taken = np.empty((len(SAMPLES), 5 + DIRECTION), np.float32), 0
    for number in range(len(seeds)):
        z = complex(seeds[number])
        row, column = int(z.imag), int(z.real)
        if cost[row, column] <= POOR or taken == len(free):
            continue
        samples = room[: _sample(sheet, z, brush.radius, room)]
        lowest, turn, shift = _search(painting, samples, z, dice[number % len(dice)])
        lowest, chosen, last = lowest / LOYALTY + NOVELTY * len(samples) * CONTEXT, 0, 0
        present = labels[row, column] * (cost[row, column] != BARE)
        for i in range(len(samples)):
            y, x = int(samples[i, 1]), int(samples[i, 0])
            label = int(labels[y, x])
            if cost[y, x] == BARE or (label in (last, chosen, present) if label else i % 3 > 0):
                continue
            last, a, b = label, 1 + 0j, origins[y, x] - complex(x, y)
            if label:
                a, b = complex(patches[label, 0]), complex(patches[label, 1])
            if _pixel(painting.usable, a * z + b)[0] >= 0:
                price = _price(painting, samples, a, b, lowest)
                if price < lowest:
                    lowest, turn, shift, chosen = price, a, b, label
        for label in (0, chosen if chosen else int(free[taken])):
            if _stamp(painting, sheet, brush, z, (turn, shift), label) <= 0:
                break
            if label and not chosen:
                patches[label, 0], patches[label, 1], taken = turn, shift, taken + 1
    return taken
