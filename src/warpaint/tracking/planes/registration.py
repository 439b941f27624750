"""Fit a mesh to a frame: against the keyframe where that still matches, so that it cannot drift,
and against the surface's latest look where it does not."""

from functools import reduce

import cv2
import numpy as np

from warpaint.images import Field
from warpaint.tracking.fields import halved, shrink
from warpaint.tracking.planes.chart import Chart, View, Window
from warpaint.tracking.planes.mesh import CELL, Nodes, Springs, by_cell, evidence, transformed
from warpaint.tracking.planes.textures import FAINT, MATCHING, Texture, ramp

STEP = Springs(bend=150, shear=60, zoom=30, shift=0.05)  # against changes within one frame
SHAPE = Springs(bend=14, shear=2, zoom=0, shift=0)  # against being bent at all
LEVELS = (2, 2, 1, 1, 0, 0)  # for each step of the fit, how often the chart is halved
NATIVE = (0.2, 0.5)  # the known contrast as a share of that seen: from no say to a full one
LEAST_ERROR = 0.04  # a mean squared difference of textures
SETTLED = 0.15  # of a pixel: after a smaller step, no other is taken at that size
COARSE_SAY = 0.5
CORNER_WINDOW = 13  # pixels
CORNER_LEVELS = 2
ASTRAY = 1.2  # pixels between a corner's motion and the surface's
FEWEST_CORNERS = 5
MOST_TURN = 0.25  # radians, or a share of the size, that a surface is not expected to change by
GUESSES = 48


class Reference:
    """What the surface should look like, and how much each pixel of that counts."""

    def __init__(self, texture: Texture, weight: Field, say: float = 1) -> None:
        self.textures = [texture.level(level) for level in range(LEVELS[0] + 1)]
        self.weights, self.say = _pyramid(weight, LEVELS[0]), say

    def native_to(self, key: "Reference") -> "Reference":
        """Without the edges that the keyframe had nothing like."""
        for weight, own, known in zip(self.weights, self.textures, key.textures, strict=True):
            faint = ramp((known.power + FAINT) / (own.power + FAINT), *NATIVE)
            weight *= shrink(_native(known, own) * faint, 3)
        return self

    def amount(self, level: int) -> float:
        return float((self.weights[level] * self.textures[level].power).sum())

    def matched(self, view: View, level: int) -> float:
        """The amount of its texture that a view matches."""
        return float((self._matching(view, level)[0] * self.textures[level].power).sum())

    def agreement(self, view: View, level: int, least: float = 0) -> float:
        """The share that is matched, of its texture or of a `least` amount."""
        return self.matched(view, level) / max(self.amount(level), least, 1e-6)

    def pull(self, view: View, level: int) -> tuple[Field, Field]:
        """The weight of each pixel, and the detail that it should have."""
        wanted, seen = self.textures[level], view.texture.level(level)
        weight, alike = self._matching(view, level)
        error = np.abs((wanted.power + seen.power) * (1 - alike)) + np.float32(LEAST_ERROR)
        return weight * np.float32(self.say * COARSE_SAY**level) / error, wanted.detail

    def _matching(self, view: View, level: int) -> tuple[Field, Field]:
        wanted, seen = self.textures[level], view.texture.level(level)
        alike = wanted.likeness(seen)
        weight = self.weights[level] * ramp(alike, *MATCHING) * _native(wanted, seen)
        if not view.inside.all():
            weight *= _pyramid(shrink(view.inside, 5), level)[-1]
        return weight, alike


def _native(known: Texture, seen: Texture) -> Field:
    """0 at an edge that is far bolder than what was there: a shadow's, or a reflection's."""
    return ramp(known.contrast / seen.contrast, *NATIVE)


class Registration:
    def __init__(self, chart: Chart) -> None:
        self.chart, self.mesh = chart, chart.mesh
        self.step, self.shape = self.mesh.stiffness(STEP), self.mesh.stiffness(SHAPE)
        self.near = chart.near_cells

    def stepped(self, nodes: Nodes, view: View, look: Reference) -> Nodes | None:
        """Moved as most corners near the mark have, given the `view` at those nodes."""
        points = self.mesh.centres.astype(np.float32)
        weight = by_cell(look.weights[0] * look.textures[0].power, self.mesh.cells)
        chosen = np.flatnonzero(weight.ravel() > 0.1 * weight.max())
        if len(chosen) < FEWEST_CORNERS:
            return None
        points, weight = points[chosen], weight.ravel()[chosen] * self.near.ravel()[chosen]
        pair = look.textures[0].image, view.texture.image
        ends, found, error = cv2.calcOpticalFlowPyrLK(
            *pair, points, None, winSize=(CORNER_WINDOW,) * 2, maxLevel=CORNER_LEVELS,
            criteria=(cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 8, 0.05),
        )  # fmt: skip
        found = found.ravel() > 0
        if found.sum() < FEWEST_CORNERS:
            return None
        weight = weight[found] / (1 + np.square(np.square(error.ravel()[found] / 16)))
        motion = _consensus(points[found], ends[found], weight)
        if np.abs(motion[:, :2] - np.eye(2)).max() > MOST_TURN:
            return None
        linear = self.mesh.affine(nodes, self.near)[:, :2]
        return nodes + (transformed(self.mesh.rest, motion) - self.mesh.rest) @ linear.T

    def fitted(self, nodes: Nodes, window: Window, *references: Reference) -> Nodes:
        priors = (self.step, nodes), (self.shape, self.mesh.plane(nodes, self.near))
        settled = None
        for level in LEVELS:
            if level == settled:
                continue
            view = window.view(nodes)
            weights, details = zip(*(each.pull(view, level) for each in references), strict=True)
            # Two pulls add up to one, towards their weighted mean.
            weight = reduce(np.add, weights) + np.float32(1e-9)
            wanted = sum(map(np.multiply, weights, details)) / weight
            seen = view.texture.level(level).detail
            guide = references[-1].textures[level].detail
            sums = evidence(wanted - seen, (guide + seen) / 2, weight, self.mesh.cells)
            before, nodes = nodes, self.mesh.improved(nodes, sums, *priors)
            moved = np.abs(self.mesh.at_cells @ (nodes - before)).sum(1)
            if np.average(moved, weights=self.near.ravel()) < SETTLED * 2**level:
                settled = level
        return nodes


def _pyramid(field: Field, halvings: int) -> list[Field]:
    return [field, *_pyramid(halved(field), halvings - 1)] if halvings else [field]


def _consensus(starts: Field, ends: Field, weight: Field) -> np.ndarray:
    """The turn, zoom and shift that most weight agrees on, as a 2 by 3 matrix."""
    a, b = (points @ np.array([1, 1j]) for points in (starts, ends))
    odds = np.float64(weight) + 1e-9
    i, j = np.random.default_rng(0).choice(len(a), (2, GUESSES), p=odds / odds.sum())
    span = a[i] - a[j]
    turns = np.where(abs(span) > 2 * CELL, (b[i] - b[j]) / np.where(span == 0, 1, span), 1)
    missed = abs(turns[:, None] * (a - a[i, None]) + b[i, None] - b)
    missed = missed[(np.exp(-np.square(missed / ASTRAY)) @ odds).argmax()]
    for _ in range(3):
        say = odds * np.exp(-np.square(missed / ASTRAY)) + 1e-12
        start, end = (np.average(points, weights=say) for points in (a, b))
        damping = CELL**2 * say.sum()  # a few corners close together say nothing of a turn
        spread = say @ np.square(abs(a - start))
        turn = (say @ ((b - end) * (a - start).conj()) + damping / 16) / (spread + damping / 16)
        shift = end - turn * start
        missed = abs(turn * a + shift - b)
    return np.array([[turn.real, -turn.imag, shift.real], [turn.imag, turn.real, shift.imag]])
