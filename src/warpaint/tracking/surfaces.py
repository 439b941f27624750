"""Smooth motions fitted to a noisy flow: of the whole scene, and of each small neighbourhood."""

from typing import NamedTuple

import cv2
import numpy as np

from warpaint.images import Field
from warpaint.tracking.fields import halved, mean, moved
from warpaint.tracking.flow import pixel_grid

SAMPLES = 300


def telling(contrast: Field) -> Field:
    """How much a place says about motion, up to 1."""
    return np.minimum(contrast / 6, 1) ** 2 + 0.02


def dominant_motion(flow: Field, weight: Field, tolerance: float) -> Field | None:
    """The homography, as a flow, that most of the weight agrees with: usually the camera's."""
    grid = pixel_grid(*flow.shape[:2])
    stride = max(1, int((weight.size / SAMPLES / 4) ** 0.5))
    sparse = np.s_[stride // 2 :: stride, stride // 2 :: stride]
    total = weight[sparse].cumsum()
    if np.count_nonzero(weight[sparse]) < 16:
        return None
    chosen = np.unique(
        total.searchsorted(np.linspace(0, total[-1], SAMPLES, endpoint=False), "right")
    )
    starts, offsets = (field[sparse].reshape(-1, 2)[chosen] for field in (grid, flow))
    if len(starts) < 8:
        return None
    matrix, _ = cv2.findHomography(starts, starts + offsets, cv2.RANSAC, tolerance, maxIters=60)
    return None if matrix is None else cv2.perspectiveTransform(grid, matrix) - grid


class Patches(NamedTuple):
    """An affine motion around each cell."""

    flow: Field
    along_x: Field  # the flow's change per cell
    along_y: Field
    misfit: Field  # in blocks; huge where nothing supports the fit

    def continued_from(self, dx: int, dy: int) -> tuple[Field, Field]:
        """Each cell's flow and misfit, if it moves with the patch that lies (dx, dy) cells away."""
        height, width = self.misfit.shape
        flow, along_x, along_y, misfit = (moved(field, dx, dy) for field in self)
        x, y = np.arange(width), np.arange(height)
        reach_x = np.float32((x + dx).clip(0, width - 1) - x).repeat(2).reshape(1, -1, 2)
        reach_y = np.float32((y + dy).clip(0, height - 1) - y).reshape(-1, 1, 1)
        return flow - reach_x * along_x - reach_y * along_y, misfit


def fit_patches(flow: Field, cell_weight: Field, window: int) -> Patches:
    """Weighted least squares in a window of cells, from moments that box filters sum."""
    weight = cell_weight.astype(np.float64)

    def total(values: np.ndarray) -> np.ndarray:
        return cv2.blur(values, (window, window), borderType=cv2.BORDER_CONSTANT)

    support = total(weight) + 1e-9

    def average(values: np.ndarray) -> np.ndarray:
        return total(weight * values) / support

    x, y = cv2.split(pixel_grid(*weight.shape).astype(np.float64))
    mean_x, mean_y = average(x), average(y)
    xx, yy = average(x * x) - mean_x**2 + 0.01, average(y * y) - mean_y**2 + 0.01
    xy = average(x * y) - mean_x * mean_y
    determinant = xx * yy - xy**2
    fits, variance = [], 0
    for u in cv2.split(halved(flow).astype(np.float64)):
        mean_u = average(u)
        ux, uy = average(u * x) - mean_u * mean_x, average(u * y) - mean_u * mean_y
        along_x, along_y = (ux * yy - uy * xy) / determinant, (uy * xx - ux * xy) / determinant
        fits.append((mean_u + along_x * (x - mean_x) + along_y * (y - mean_y), along_x, along_y))
        variance += average(u * u) - mean_u**2 - along_x * ux - along_y * uy
    unsupported = mean((cell_weight > 0).view(np.uint8), window) < 0.25
    misfit = np.sqrt(np.maximum(variance, 0)) + 100 * unsupported
    fields = (cv2.merge(pair).astype(np.float32) for pair in zip(*fits, strict=True))
    flow, along_x, along_y = fields
    return Patches(flow, along_x, along_y, misfit.astype(np.float32))
