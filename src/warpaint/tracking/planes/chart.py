"""A mark's surroundings laid flat: a small picture in which its surface stands still."""

import cv2
import numpy as np

from warpaint.images import Field, Image
from warpaint.tracking.fields import grey, grow, mean, padded, slopes
from warpaint.tracking.flow import sample
from warpaint.tracking.planes.colours import binned, histogram
from warpaint.tracking.planes.mesh import CELL, Mesh, Nodes, by_cell
from warpaint.tracking.planes.pieces import Box, corner, extent, widened
from warpaint.tracking.planes.textures import WINDOW, Texture, ramp

RESOLUTION = 160  # a chart has at most about this many pixels squared
MARGINS = (1, 2, 4)  # times the least margin: wider ones are for surfaces that are blank nearby
MARGIN = 0.5  # of the mark's mean side
PICTURE_MARGIN = 0.09  # of the picture's mean side
LEAST_MARGIN = 20  # pixels
ENOUGH_TEXTURE = 0.06  # a mean squared texture, in its weaker direction's share
KIN = 0.3  # a colour that is this common under the mark, beside around it, is its surface's
STRANGER = 0.1  # the say of any other
ALIASING = 1.4  # pixels of a frame for each of the chart's, above which it is shrunk first


class View:
    """A frame as it lies on the chart."""

    def __init__(self, colour: Field, inside: Field) -> None:
        self.colour, self.inside = colour, inside  # 1 where it is within the frame
        self.texture = Texture(grey(colour))


class Chart:
    """Its mesh's nodes are in its own pixels, so that they are at rest in the keyframe."""

    def __init__(self, key: Image, box: Box, paint: Image, margin: float) -> None:
        sides = np.array(extent(box)) + 2 * margin
        self.step = max(float(sides.prod() ** 0.5) / RESOLUTION, 1)  # the keyframe's pixels
        height, width = (int(np.ceil(side / self.step / CELL)) * CELL for side in sides)
        self.mesh = Mesh((height, width))
        spare = self.step * np.array([width, height]) - extent(box)[::-1]
        self.origin = corner(box) - spare // 2 + (self.step - 1) / 2
        self.key = self.view(key, self.mesh.rest)
        self.mark = self._outline(box, paint)
        self.away = cv2.distanceTransform(1 - self.mark, cv2.DIST_L2, 5)  # from the mark
        self.near = np.reciprocal(1 + np.square(self.away * np.float32(2 * self.step / margin)))
        self.own = self.near * self._kinship()  # each pixel's say in the surface's motion
        self.near_cells = by_cell(self.near, self.mesh.cells)

    @classmethod
    def around(cls, key: Image, box: Box, paint: Image) -> "Chart":
        """The smallest that has enough to hold on to."""
        mark, picture = (np.prod(shape) ** 0.5 for shape in (paint.shape, key.shape[:2]))
        least = max(MARGIN * mark, PICTURE_MARGIN * picture, LEAST_MARGIN)
        for times in MARGINS:
            chart = cls(key, box, paint, times * least)
            if _grip(chart) > ENOUGH_TEXTURE or times * least > picture / 3:
                break
        return chart

    def in_frame(self, places: np.ndarray) -> np.ndarray:
        return places * places.dtype.type(self.step) + self.origin.astype(places.dtype)

    def from_frame(self, places: np.ndarray) -> np.ndarray:
        return (places - self.origin) / self.step

    def view(self, frame: Image, nodes: Nodes) -> View:
        return Window(self, frame, nodes).view(nodes)

    def _kinship(self) -> Field:
        """Colours that lie under the mark are more likely on its surface, up to their outlines."""
        bins = binned(self.key.colour)
        under, around = (histogram(bins, x / x.sum())[bins] for x in (self.mark, self.near))
        kin = ramp(mean(under / (around + np.float32(1e-9)), 3), 0, KIN)
        return STRANGER + (1 - STRANGER) * mean(grow(kin, WINDOW), 3)

    def _outline(self, box: Box, paint: Image) -> Image:
        """1 within the convex hull of the paint."""
        hull = self.from_frame(cv2.convexHull(cv2.findNonZero(paint))[:, 0] + corner(box))
        return cv2.fillConvexPoly(np.zeros(self.mesh.shape, np.uint8), np.int32(hull.round()), 1)


class Window:
    """The part of a frame that lies around a mesh, at about the chart's scale."""

    def __init__(self, chart: Chart, frame: Image, nodes: Nodes) -> None:
        self.chart, self.last = chart, np.array(frame.shape[1::-1]) - 0.5
        places = chart.in_frame(nodes).clip(0, self.last)
        (left, top), (right, bottom) = places.min(0).astype(int), places.max(0).astype(int) + 1
        box = widened(np.s_[top:bottom, left:right], round(4 * CELL * chart.step), frame.shape)
        zoom = np.median(np.abs(np.linalg.det(chart.mesh.jacobians(nodes)))) ** 0.5
        self.image, self.corner = frame[box], corner(box)
        if (shrinking := zoom * chart.step) > ALIASING:
            self.image = _shrunk(self.image, shrinking)
        self.scale = np.divide(self.image.shape[1::-1], extent(box)[::-1])
        self.image = padded(self.image)
        self.views: dict[bytes, View] = {}  # a fit starts from a guess that was seen before

    def view(self, nodes: Nodes) -> View:
        if (name := nodes.tobytes()) not in self.views:
            self.views[name] = self._sampled(nodes)
        return self.views[name]

    def _sampled(self, nodes: Nodes) -> View:
        in_window = (self.chart.in_frame(nodes) - self.corner + 0.5) * self.scale - 0.5
        places = self.chart.mesh.places(in_window)
        height, width = self.image.shape[:2]
        inside = cv2.inRange(places, (-0.6, -0.6), (width - 0.4, height - 0.4))
        colour = cv2.cvtColor(sample(self.image, places, cv2.INTER_CUBIC), cv2.COLOR_RGBA2RGB)
        return View(colour.astype(np.float32), inside * np.float32(1 / 255))


def _shrunk(image: Image, times: float) -> Image:
    """Whole halvings first, which are far quicker than any other ratio."""
    shape = [max(round(side / times), 1) for side in image.shape[:2]]
    halvings = int(np.log2(times))
    image = cv2.resize(image, [side << halvings for side in shape[::-1]])
    for _ in range(halvings):
        image = cv2.resize(image, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
    return image


def _grip(chart: Chart) -> float:
    """How well the texture near a mark holds it, in the direction where that is least."""
    gradient = np.stack(slopes(chart.key.texture.detail)).reshape(2, -1)
    weight = (chart.near * chart.key.inside).ravel()
    return 10 * np.linalg.eigvalsh((gradient * weight) @ gradient.T / weight.sum())[0]
