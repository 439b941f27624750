"""Draw a mark on its surface, in that surface's light and with its blur."""

from functools import reduce

import cv2
import numpy as np

from warpaint.composite.layers import Layer
from warpaint.composite.morph import resampled, straight
from warpaint.images import Field, Image, resize
from warpaint.models.edits.ink import unmixed
from warpaint.tracking.fields import scaled
from warpaint.tracking.flow import sample
from warpaint.tracking.planes.chart import Chart
from warpaint.tracking.planes.mesh import inverted, scaled_grid, transformed
from warpaint.tracking.planes.pieces import Box, corner, extent, placed, widened
from warpaint.tracking.planes.textures import ramp
from warpaint.tracking.planes.tracker import Pose

BORDER = 4  # clear pixels around the paint
GRID = 2  # pixels of the chart between the places for which the mesh is inverted exactly
EDGE_ON = (0.12, 0.25)  # ratios of a surface's narrowest scale to its widest: from gone to whole
ALIASING = 0.7  # a scale below which paint is blurred before it is sampled
SLIGHT_BLUR = 0.3  # pixels
SLIGHT_SMEAR = 1.0  # pixels
MOST_EXPOSURES = 12

Patch = tuple[Box, Field]  # a part of the picture, and its premultiplied paint


class Decal:
    def __init__(self, source: Image, painted: Image, box: Box, where: Image) -> None:
        self.box = widened(box, BORDER, source.shape)
        self.paint = unmixed(source[self.box], painted[self.box], placed(where, box, self.box))
        self.bordered = cv2.copyMakeBorder(self.paint, *[BORDER] * 4, cv2.BORDER_CONSTANT)

    def drawn(self, chart: Chart, pose: Pose, shape: tuple[int, ...]) -> Patch | None:
        """None if it lies outside the picture."""
        places = chart.in_frame(chart.mesh.places(pose.nodes))
        covered = places[chart.away <= 2]
        (left, top), (right, bottom) = covered.min(0).astype(int), covered.max(0).astype(int) + 1
        blur = chart.step * (3 * pose.defocus + np.abs(pose.smear).max() / 2)
        box = widened(np.s_[top:bottom, left:right], int(blur) + BORDER, shape)
        if min(extent(box)) <= 0:
            return None
        at, solved = _on_chart(chart, places, box)
        scales = np.linalg.svd(jacobians := chart.mesh.jacobians(pose.nodes), compute_uv=False)
        facing = np.sign(np.linalg.det(jacobians)) * scales[:, 1] / (scales[:, 0] + 1e-6)
        facing = resize(
            ramp(facing.astype(np.float32), *EDGE_ON).reshape(chart.mesh.cells), chart.mesh.shape
        )
        paint = self._exposed(chart, pose, at)
        if pose.defocus * chart.step > SLIGHT_BLUR:
            paint = cv2.GaussianBlur(paint, (0, 0), pose.defocus * chart.step)
        gains = cv2.merge([pose.shade, np.ones_like(facing)])
        return box, scaled(paint * sample(gains, at), sample(pose.visible * facing, at) * solved)

    def _exposed(self, chart: Chart, pose: Pose, at: Field) -> Field:
        """The mean of the paint at several moments while the shutter was open."""
        mesh, in_paint = chart.mesh, chart.in_frame(at) - np.float32(corner(self.box) - BORDER)
        linear = mesh.affine(pose.nodes, chart.near_cells)[:, :2]
        inverse = np.linalg.pinv(linear)
        paint = _prefiltered(self.bordered, inverse)
        smear = sample(mesh.places(chart.step * pose.smear @ inverse.T), at)
        longest = float(np.abs(smear).max())
        if longest < SLIGHT_SMEAR:
            return resampled(paint, in_paint)
        count = min(int(longest) + 2, MOST_EXPOSURES)
        moments = (np.arange(count, dtype=np.float32) + 0.5) / count - 0.5
        return (
            reduce(np.add, (sample(paint, in_paint + moment * smear) for moment in moments)) / count
        )


def layer_of(patches: list[Patch], shape: tuple[int, ...]) -> Layer:
    colour, opacity = np.zeros(shape, np.uint8), np.zeros(shape[:2], np.uint8)
    for box, paint in patches:
        own, alpha = straight(paint)
        cv2.copyTo(own, cv2.compare(alpha, opacity[box], cv2.CMP_GT), colour[box])
        np.maximum(opacity[box], alpha, out=opacity[box])
    return Layer(colour, opacity=opacity)


def _on_chart(chart: Chart, places: Field, box: Box) -> tuple[Field, Field]:
    """For each pixel of a box, the point of the chart that lies there, and 1 if any does."""
    step = round(GRID * chart.step)
    height, width = extent(box)
    wanted = scaled_grid((height // step + 3, width // step + 3), corner(box) - step, step)
    known = np.nonzero(chart.away[::4, ::4] <= 4)
    ends = places[::4, ::4][known]
    to_chart = np.linalg.lstsq(np.c_[ends, np.ones(len(ends))], 4 * np.stack(known[::-1], 1))[0]
    start = transformed(wanted, to_chart.T).astype(np.float32)
    fine = (
        cv2.resize(x, None, fx=step, fy=step)[step : step + height, step : step + width]
        for x in inverted(places, wanted, start, chart.step)
    )
    return np.ascontiguousarray(next(fine)), next(fine)


def _prefiltered(paint: Field, to_paint: np.ndarray) -> Field:
    """Blurred as far as it is about to shrink, or thin lines would break up."""
    strides = np.hypot(*to_paint.T).clip(0, 1 / EDGE_ON[0])
    if strides.max() * ALIASING < 1:
        return paint
    across, down = 0.3 * np.sqrt((strides**2 - 1).clip(1e-3))
    return cv2.GaussianBlur(paint, (0, 0), sigmaX=across, sigmaY=down)
