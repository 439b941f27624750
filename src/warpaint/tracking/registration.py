"""Fit a mesh to a frame: against the keyframe where that still matches, so that it cannot drift,
and against the surface's latest look where it does not."""

from typing import NamedTuple

import cv2
import numpy as np

from warpaint.images import Field
from warpaint.tracking.chart import Chart, View, Window, as_bytes, likeness, ramp, texture
from warpaint.tracking.fields import grey, halved, shrink
from warpaint.tracking.mesh import CELL, Nodes, Springs, by_cell, evidence, transformed

STEP = Springs(bend=150, shear=60, zoom=30, shift=0.05)  # against changes within one frame
SHAPE = Springs(bend=8, shear=0, zoom=0, shift=0)  # against being bent at all
LEVELS = (1, 1, 0, 0, 0)  # for each step of the fit, how often the chart is halved
MATCHING = (0.45, 0.85)  # correlations: from no say to a full one
LEAST_ERROR = 0.04  # a mean squared difference of textures
LOOK_SAY = 0.3  # beside 1 for the keyframe
COARSE_SAY = 0.5
CORNER_WINDOW = 13  # pixels
CORNER_LEVELS = 2
ASTRAY = 1.2  # pixels between a corner's motion and the surface's
FEWEST_CORNERS = 5
GUESSES = 48

Pyramid = tuple[Field, Field]  # at the chart's size, and halved


class Reference(NamedTuple):
    """What the surface should look like, and how much each pixel of that counts."""

    textures: Pyramid
    weights: Pyramid

    @classmethod
    def of(cls, colour: Field, weight: Field) -> "Reference":
        light = grey(colour)
        return cls((texture(light), texture(halved(light))), (weight, halved(weight)))

    def weighted(self, weight: Field) -> "Reference":
        return self._replace(weights=(weight, halved(weight)))

    def agreement(self, view: View, level: int) -> float:
        """The share of its texture that a view matches."""
        seen, inside = _textured(view, level)
        wanted = self.textures[level]
        say = self.weights[level] * np.square(wanted)
        matching = ramp(likeness(wanted, seen)[0], *MATCHING) * inside
        return float((say * matching).sum() / (say.sum() + 1e-6))


class Registration:
    def __init__(self, chart: Chart) -> None:
        self.chart, self.mesh = chart, chart.mesh
        self.step, self.shape = self.mesh.stiffness(STEP), self.mesh.stiffness(SHAPE)
        self.near = chart.near_cells

    def stepped(self, nodes: Nodes, view: View, look: Reference) -> Nodes | None:
        """Moved as most corners near the mark have, given the `view` at those nodes."""
        points = self.mesh.centres.astype(np.float32)
        weight = by_cell(look.weights[0] * ramp(np.abs(look.textures[0]), 0, 0.5), self.mesh.cells)
        chosen = np.flatnonzero(weight.ravel() > 0.1 * weight.max())
        if len(chosen) < FEWEST_CORNERS:
            return None
        points, weight = points[chosen], weight.ravel()[chosen] * self.near.ravel()[chosen]
        pair = as_bytes(look.textures[0]), as_bytes(_textured(view, 0)[0])
        ends, found, error = cv2.calcOpticalFlowPyrLK(
            *pair, points, None, winSize=(CORNER_WINDOW,) * 2, maxLevel=CORNER_LEVELS,
            criteria=(cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 8, 0.05),
        )  # fmt: skip
        found = found.ravel() > 0
        if found.sum() < FEWEST_CORNERS:
            return None
        weight = weight[found] / (1 + np.square(np.square(error.ravel()[found] / 16)))
        motion = _consensus(points[found], ends[found], weight)
        linear = self.mesh.affine(nodes, self.near)[:, :2]
        return nodes + (transformed(self.mesh.rest, motion) - self.mesh.rest) @ linear.T

    def fitted(self, nodes: Nodes, window: Window, key: Reference, look: Reference | None) -> Nodes:
        priors = (self.step, nodes), (self.shape, self.mesh.plane(nodes, self.near))
        references = [(key, 1.0), *([(look, LOOK_SAY)] if look else [])]
        for level in LEVELS:
            seen, inside = _textured(window.view(nodes), level)
            sums = np.zeros((*self.mesh.cells, 5), np.float32)
            for (textures, weights), say in references:
                alike, power = likeness(textures[level], seen)
                error = (2 * power * (1 - alike)).clip(0) + np.float32(LEAST_ERROR)
                weight = weights[level] * inside * ramp(alike, *MATCHING) / error
                say *= COARSE_SAY**level
                sums += say * evidence(textures[level], seen, weight, self.mesh.cells)
            nodes = self.mesh.improved(nodes, sums, *priors)
        return nodes


def _textured(view: View, level: int) -> tuple[Field, Field]:
    light, inside = grey(view.colour), shrink(view.inside, 5)
    return (texture(halved(light)), halved(inside)) if level else (texture(light), inside)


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
