"""A smooth mesh: a cubic B-spline that says where each pixel of a flat chart lies in a picture."""

from typing import Any, NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from warpaint.images import Field
from warpaint.tracking.fields import size, slopes
from warpaint.tracking.flow import pixel_grid, sample

Nodes = NDArray[np.float64]  # (count, 2): the (x, y) of each control point
Matrix = NDArray[np.float64]

CELL = 8  # pixels: the evidence in a square of this side counts as one measurement
SPANS = 6  # of the spline, along a square chart
NEWTON_STEPS = 5
UNSOLVED = 0.5  # pixels: a place that is missed by more lies past a fold, or off the chart
FLATTEST = 0.02  # the least ratio of areas that is divided by


class Springs(NamedTuple):
    """The cost of leaving a shape, for each square pixel that nodes move."""

    bend: float
    shear: float  # any stretch but an even zoom
    zoom: float
    shift: float


class Mesh:
    """The chart's sides are whole numbers of cells."""

    def __init__(self, shape: tuple[int, int]) -> None:
        self.shape, self.cells = shape, (shape[0] // CELL, shape[1] // CELL)
        self.spacing = max((shape[0] * shape[1]) ** 0.5 / SPANS, 2 * CELL)
        ys, xs = (_knots(side, self.spacing) for side in shape)
        self.rest: Nodes = np.dstack(np.meshgrid(xs, ys)).reshape(-1, 2)
        self.down, self.across = _basis(np.arange(shape[0]), ys), _basis(np.arange(shape[1]), xs)
        self.at_cells = np.kron(
            *(b.reshape(-1, CELL, b.shape[1]).mean(1) for b in (self.down, self.across))
        )
        self.centres = self.at_cells @ self.rest
        by_place = self.at_cells.reshape(*self.cells, -1)
        self.slopes = np.stack(np.gradient(by_place, CELL, axis=(1, 0))).reshape(
            2, *self.at_cells.shape
        )
        self.energies = _energies(len(ys), len(xs))

    def places(self, nodes: Nodes) -> Field:
        """Where each pixel of the chart lies."""
        planes = nodes.T.reshape(2, self.down.shape[1], -1)
        return cv2.merge([np.float32(self.down @ plane @ self.across.T) for plane in planes])

    def affine(self, nodes: Nodes, weight: Field) -> Matrix:
        """The nearest 2 by 3 matrix, given a weight for each cell."""
        root = np.sqrt(weight.reshape(-1, 1) + 1e-6)
        known = np.c_[self.centres, np.ones(len(root))]
        return np.linalg.lstsq(root * known, root * (self.at_cells @ nodes))[0].T

    def plane(self, nodes: Nodes, weight: Field) -> Nodes:
        """The nearest quadratic that a tilted plane would give, whose bend is only perspective."""

        def terms(points: Nodes) -> Matrix:
            x, y = (points / self.spacing - SPANS / 2).T
            one, nil = np.ones_like(x), np.zeros_like(x)
            for_x = x, y, one, nil, nil, nil, x * x, x * y
            for_y = nil, nil, nil, x, y, one, x * y, y * y
            return np.r_[np.column_stack(for_x), np.column_stack(for_y)]

        linear = self.affine(nodes, weight)[:, :2]
        upright = self.at_cells @ nodes @ np.linalg.pinv(linear).T
        root = np.sqrt(np.tile(weight.ravel(), 2) + 1e-6)
        fit = np.linalg.lstsq(root[:, None] * terms(self.centres), root * upright.T.ravel())[0]
        return (terms(self.rest) @ fit).reshape(2, -1).T @ linear.T

    def stiffness(self, springs: Springs) -> Matrix:
        return np.tensordot(springs, self.energies, 1)

    def jacobians(self, nodes: Nodes) -> Matrix:
        """(cells, 2, 2): how a step on the chart moves in the picture."""
        return (self.slopes @ nodes).transpose(1, 2, 0)

    def improved(self, nodes: Nodes, evidence: Field, *priors: tuple[Matrix, Nodes]) -> Nodes:
        """One Gauss-Newton step. A prior is a `stiffness` and the shape that it pulls towards."""
        a, b, c, d = self.jacobians(nodes).reshape(-1, 4).T
        a, b, c, d = np.array([d, -c, -b, a]) / np.maximum(a * d - b * c, FLATTEST)
        xx, xy, yy, ex, ey = evidence.reshape(-1, 5).T
        products = (
            a * a * xx + 2 * a * b * xy + b * b * yy,
            a * c * xx + (a * d + b * c) * xy + b * d * yy,
            c * c * xx + 2 * c * d * xy + d * d * yy,
        )
        basis = self.at_cells.astype(np.float32)
        xx, xy, yy = ((basis.T * product.astype(np.float32)) @ basis for product in products)
        normal = np.vstack([np.hstack([xx, xy]), np.hstack([xy, yy])], dtype=float)
        pull = (np.array([a * ex + b * ey, c * ex + d * ey]) @ self.at_cells).ravel()
        for stiffness, shape in priors:
            normal += stiffness
            pull += stiffness @ (shape - nodes).T.ravel()
        return nodes + np.linalg.solve(normal, pull).reshape(2, -1).T


def evidence(error: Field, picture: Field, weight: Field, cells: tuple[int, int]) -> Field:
    """Lucas and Kanade's five sums for each cell, from fields of the chart at any one size.

    The `error` is what the picture lacks.
    """
    gx, gy = slopes(picture * np.float32(picture.shape[0] / (cells[0] * CELL)))
    wx, wy = weight * gx, weight * gy
    products = wx * gx, wx * gy, wy * gy, wx * error, wy * error
    return cv2.merge([by_cell(product, cells) for product in products]) * np.float32(CELL**2)


def by_cell(field: Field, cells: tuple[int, int]) -> Field:
    return cv2.resize(field, cells[::-1], interpolation=cv2.INTER_AREA)


def transformed(points: NDArray[Any], matrix: Matrix) -> NDArray[Any]:
    return points @ matrix[:, :2].T + matrix[:, 2]


def inverted(places: Field, wanted: Field, start: Field, pixel: float) -> tuple[Field, Field]:
    """The point of the chart that lies at each `wanted` place, and 1 where there is one.

    A `pixel` is the chart's, measured as the places are.
    """
    along_x, along_y = slopes(places)
    jacobian, at = cv2.merge([along_x, along_y]), start.copy()
    last = np.array(places.shape[1::-1], np.float32) - 1
    for _ in range(NEWTON_STEPS):
        x, y = cv2.split(wanted - sample(places, at))
        a, c, b, d = cv2.split(sample(jacobian, at))
        area = np.maximum(a * d - b * c, FLATTEST * pixel**2)
        at += cv2.merge([(d * x - b * y) / area, (a * y - c * x) / area])
        at = at.clip(0, last)
    return at, (size(wanted - sample(places, at)) < UNSOLVED * pixel).astype(np.float32)


def scaled_grid(shape: tuple[int, ...], corner: Any, step: Any) -> Field:
    """The centres of squares of `step` pixels, from the pixel at `corner` on."""
    return ((pixel_grid(*shape[:2]) + 0.5) * step - 0.5 + np.asarray(corner)).astype(np.float32)


def _knots(side: int, spacing: float) -> NDArray[Any]:
    spans = int(np.ceil(side / spacing))
    return (np.arange(spans + 3) - 1 - spans / 2) * spacing + (side - 1) / 2


def _basis(at: NDArray[Any], knots: NDArray[Any]) -> NDArray[Any]:
    away = np.abs(at[:, None] - knots) / (knots[1] - knots[0])
    return ((2 - away).clip(0) ** 3 - 4 * (1 - away).clip(0) ** 3) / 6


def _energies(rows: int, columns: int) -> Matrix:
    """A quadratic form for each of the `Springs`, of all x and then all y."""

    def derivative(down: int, across: int) -> NDArray[Any]:
        return np.kron(np.diff(np.eye(rows), down, 0), np.diff(np.eye(columns), across, 0))

    def between(count: int) -> NDArray[Any]:
        return np.mean([np.eye(count)[1:], np.eye(count)[:-1]], 0)

    dx = np.kron(between(rows), np.diff(np.eye(columns), axis=0))
    dy = np.kron(np.diff(np.eye(rows), axis=0), between(columns))
    bend = np.r_[derivative(2, 0), 2**0.5 * derivative(1, 1), derivative(0, 2)]
    shear, zoom = np.block([[dx, -dy], [dy, dx]]), np.c_[dx, dy]
    bends = np.kron(np.eye(2), bend.T @ bend)
    return np.stack([bends, shear.T @ shear, zoom.T @ zoom, np.eye(2 * rows * columns)])
