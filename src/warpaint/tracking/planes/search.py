"""Look for a lost surface in the whole frame."""

from collections.abc import Iterator
from functools import cached_property

import cv2
import numpy as np

from warpaint.images import Field, Image, resize
from warpaint.tracking.fields import grey, reduced
from warpaint.tracking.landmarks import Landmarks
from warpaint.tracking.planes.chart import Chart
from warpaint.tracking.planes.mesh import Nodes, transformed
from warpaint.tracking.planes.textures import Texture

RESOLUTION = 384  # frames are searched on at most about this many pixels squared
SMALLEST_TEMPLATE = 64  # pixels on its mean side: a larger chart is halved
LEAST_IN_VIEW = 0.25  # of the template


class Search:
    def __init__(self, chart: Chart) -> None:
        self.chart = chart

    def by_template(self, frame: Image, nodes: Nodes) -> Iterator[Nodes]:
        """Where the surface lies if it has only shifted, since it was at these nodes."""
        chart, mesh = self.chart, self.chart.mesh
        linear = mesh.affine(nodes, np.ones(mesh.cells, np.float32))[:, :2]
        scale = 0.5 if chart.mark.size > SMALLEST_TEMPLATE**2 else 1
        corners = np.array([[0, 0], [1, 0], [0, 1], [1, 1]]) * mesh.shape[::-1] @ linear.T * scale
        to_template = np.c_[linear * scale, -corners.min(0)]
        extent = np.ceil(np.ptp(corners, axis=0)).astype(int).clip(1, RESOLUTION).tolist()
        light = cv2.GaussianBlur(grey(chart.key.colour), (0, 0), 0.4 / scale)
        turned = cv2.warpAffine(light, to_template, extent, borderMode=cv2.BORDER_REPLICATE)
        weight = cv2.warpAffine(chart.near * chart.key.inside, to_template, extent)
        shape = [max(round(side * scale / chart.step), 1) for side in frame.shape[:2]]
        seen = Texture(resize(grey(frame), tuple(shape)).astype(np.float32))
        at = _best_place(Texture(turned).detail, weight, seen.detail)
        found = (transformed(mesh.rest, to_template) + at + 0.5) / shape[::-1]
        yield chart.from_frame(found * frame.shape[1::-1] - 0.5)

    def by_landmarks(self, frame: Image) -> Iterator[Nodes]:
        """Where it lies however it has turned or grown."""
        small = resize(frame, reduced(frame.shape, RESOLUTION))
        to_chart = self._landmarks.find(small, np.ones(small.shape[:2], bool))
        if to_chart is not None:
            x, y, origin = (to_chart[at] + at[::-1] for at in ((0, 1), (1, 0), (0, 0)))
            to_small = cv2.invertAffineTransform(np.column_stack([x - origin, y - origin, origin]))
            found = (transformed(self.chart.mesh.rest, to_small) + 0.5) / small.shape[1::-1]
            yield self.chart.from_frame(found * frame.shape[1::-1] - 0.5)

    @cached_property
    def _landmarks(self) -> Landmarks:
        return Landmarks(self.chart.key.colour.astype(np.uint8))


def _best_place(wanted: Field, weight: Field, seen: Field) -> np.ndarray:
    """The template's corner, which may lie outside the picture."""
    height, width = wanted.shape
    around = cv2.copyMakeBorder(seen, height, height, width, width, cv2.BORDER_CONSTANT)
    product = cv2.matchTemplate(around, wanted * weight, cv2.TM_CCORR)
    power = cv2.matchTemplate(around * around, weight, cv2.TM_CCORR)
    least = LEAST_IN_VIEW * float((weight * wanted * wanted).sum()) + 1e-3
    return np.array(cv2.minMaxLoc(product / np.sqrt(power.clip(least)))[3]) - (width, height)
