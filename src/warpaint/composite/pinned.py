"""Move one piece of a layer's paint, so that some of its points come to lie on others."""

from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from warpaint.composite.layers import Layer, stacked
from warpaint.composite.morph import resampled, straight
from warpaint.images import Image
from warpaint.tracking.flow import pixel_grid
from warpaint.tracking.planes.pieces import Box, corner, pieces

Points = NDArray[np.float64]  # (count, 2), x and y

VISIBLE = 24  # of 255: fainter paint cannot be pinned
REACH = 0.015  # of the picture's mean side: how far a pin may miss its paint
LEAST_REACH = 4  # pixels
RIM = 2  # pixels of fainter paint round a piece, which move with it
FLAT = 0.1  # the breadth of points over their length, below which they lie on a line
MOST_ZOOM = 4.0  # along any direction, in or out


class Piece(NamedTuple):
    box: Box
    paint: Image  # nonzero where it is, within the box

    def distance(self, point: Points) -> float:
        places = np.argwhere(self.paint)[:, ::-1] + corner(self.box)
        return float(np.linalg.norm(places - point, axis=1).min())

    def area(self, shape: tuple[int, ...]) -> Image:
        """255 where it is, in a whole picture."""
        whole = np.zeros(shape[:2], np.uint8)
        whole[self.box] = cv2.compare(self.paint, 0, cv2.CMP_GT)
        return cv2.dilate(whole, np.ones((2 * RIM + 1,) * 2, np.uint8))


def pieces_at(layer: Layer, points: Points) -> list[Piece | None]:
    """The piece that each point touches, or lies within."""
    found = [Piece(*piece) for piece in pieces((layer.cover > VISIBLE).view(np.uint8))]
    reach = max(REACH * layer.cover.size**0.5, LEAST_REACH)

    def touched(point: Points) -> Piece | None:
        for piece in sorted(found, key=lambda piece: piece.distance(point)):
            hull = cv2.convexHull(cv2.findNonZero(piece.paint) + corner(piece.box).astype(np.int32))
            if cv2.pointPolygonTest(hull, point.tolist(), True) >= -reach:
                return piece
        return None

    return [*map(touched, points)]


def fitted(shows: Points, belongs: Points, box: Box) -> NDArray[np.float64] | None:
    """A homography, as free as the points allow; None if it would ruin what is in a box."""
    spread = np.linalg.svd(shows - shows.mean(0), compute_uv=False)
    matrix = np.eye(3)
    if len(shows) < 3 or spread[1] < FLAT * spread[0]:
        start, end = ((x - x.mean(0)) @ [1, 1j] for x in (shows, belongs))
        turn = np.vdot(start, end) / np.vdot(start, start) if len(shows) > 1 else 1 + 0j
        matrix[:2, :2] = [[turn.real, -turn.imag], [turn.imag, turn.real]]
        matrix[:2, 2] = belongs.mean(0) - matrix[:2, :2] @ shows.mean(0)
    else:
        matrix[:2] = np.linalg.lstsq(np.column_stack([shows, np.ones(len(shows))]), belongs)[0].T
        if len(shows) > 3 and _keeps_shape(free := cv2.findHomography(shows, belongs)[0], box):
            return free
    return matrix if _keeps_shape(matrix, box) else None


def _keeps_shape(matrix: NDArray[np.float64] | None, box: Box) -> bool:
    """Whether a box is neither mirrored, folded nor zoomed out of all proportion."""
    if matrix is None:
        return False
    for x in (box[1].start, box[1].stop):
        for y in (box[0].start, box[0].stop):
            *place, depth = matrix @ (x, y, 1)
            slopes = (matrix[:2, :2] - np.outer(place, matrix[2, :2]) / depth) / depth
            most, least = np.linalg.svd(slopes, compute_uv=False)
            if np.linalg.det(slopes) <= 0 or max(most, 1 / least) > MOST_ZOOM:
                return False
    return True


def moved(layer: Layer, moves: list[tuple[Piece, NDArray[np.float64]]]) -> Layer:
    """Each piece goes where its homography takes it, above the paint that stays."""
    shape = layer.cover.shape
    areas = [piece.area(shape) for piece, _ in moves]
    result = layer.through(~np.bitwise_or.reduce(areas))
    for area, (_, matrix) in zip(areas, moves, strict=True):
        origins = cv2.perspectiveTransform(pixel_grid(*shape), np.linalg.inv(matrix))
        alpha = (layer.cover & area)[..., None] / np.float32(255)
        colour, opacity = straight(resampled(np.dstack([layer.colour * alpha, alpha]), origins))
        result = stacked(result, Layer(colour, opacity=opacity))
    return result
