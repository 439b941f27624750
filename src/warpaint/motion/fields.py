"""Small operations on images and flows, which the tracker and the borrower are built from."""

from collections.abc import Iterable
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from warpaint.images import Field, Image
from warpaint.motion.flow import Mask, magnitude, pixel_grid, sample

CELL = 4  # pixels per side of the coarse grid
SEAM = 0.8  # pixels: a larger gap between neighbouring offsets is not one surface


def resize(image: NDArray[Any], shape: tuple[int, ...], kind: int | None = None) -> NDArray[Any]:
    """To the height and width of `shape`: by area when shrinking, else bilinearly."""
    if kind is None:
        kind = cv2.INTER_AREA if shape[0] < image.shape[0] else cv2.INTER_LINEAR
    return cv2.resize(image, (shape[1], shape[0]), interpolation=kind)


def coarse(image: NDArray[Any]) -> NDArray[Any]:
    return resize(image, (-(-image.shape[0] // CELL), -(-image.shape[1] // CELL)))


def mean(image: NDArray[Any], window: int) -> Field:
    return cv2.boxFilter(image, cv2.CV_32F, (window, window))


def grow(image: NDArray[Any], window: int) -> NDArray[Any]:
    return cv2.dilate(image, np.ones((window, window), np.uint8))


def shrink(image: NDArray[Any], window: int) -> NDArray[Any]:
    return cv2.erode(image, np.ones((window, window), np.uint8))


def grey(image: NDArray[Any]) -> NDArray[Any]:
    return cv2.cvtColor(image, cv2.COLOR_RGB2GRAY)


def difference(a: Image, b: Image, window: int) -> Field:
    """Mean absolute difference around each pixel, in 8-bit levels."""
    return mean(grey(cv2.absdiff(a, b)), window)


def mismatch(a: Image, b: Image) -> Field:
    """Mostly the difference in each pixel's best window, which keeps to its side of an outline."""
    centred = difference(a, b, 5)
    return cv2.addWeighted(shrink(centred, 5), 0.7, centred, 0.4, 0)


def size(field: Field) -> Field:
    """Sum of each pixel's absolute values."""
    return cv2.transform(np.abs(field), np.ones((1, field.shape[2]), np.float32))


def slopes(image: NDArray[Any]) -> tuple[Field, Field]:
    """Central differences along x and y."""
    along_x = cv2.Sobel(
        image, cv2.CV_32F, 1, 0, ksize=1, scale=0.5, borderType=cv2.BORDER_REPLICATE
    )
    along_y = cv2.Sobel(
        image, cv2.CV_32F, 0, 1, ksize=1, scale=0.5, borderType=cv2.BORDER_REPLICATE
    )
    return along_x, along_y


def stretch(flow: Field) -> Field:
    """0 where a flow only moves, turns or scales evenly; 1 where it tears or smears."""
    (ux, vx), (uy, vy) = (cv2.split(slope) for slope in slopes(flow))
    return np.minimum(magnitude(ux - vy, uy + vx), 1)


def magnification(flow: Field) -> Field:
    """How many times a flow enlarges what it pulls, in the direction where that is most."""
    (ux, vx), (uy, vy) = (cv2.split(slope) for slope in slopes(flow))
    smallest_scale = (magnitude(2 + ux + vy, vx - uy) - magnitude(ux - vy, uy + vx)) / 2
    return np.reciprocal(np.abs(smallest_scale).clip(0.25), dtype=np.float32)


def moved(field: NDArray[Any], dx: int, dy: int) -> NDArray[Any]:
    """What lies at an offset from each pixel, with the border repeated."""
    height, width = field.shape[:2]
    pads = max(-dy, 0), max(dy, 0), max(-dx, 0), max(dx, 0)
    padded = cv2.copyMakeBorder(field, *pads, cv2.BORDER_REPLICATE)
    return padded[pads[1] : pads[1] + height, pads[3] : pads[3] + width]


def paste(onto: NDArray[Any], new: NDArray[Any], where: Mask) -> None:
    cv2.copyTo(new, where.view(np.uint8), onto)


def cheapest(
    flow: Field, cost: Field, rivals: Iterable[tuple[Field, Field]]
) -> tuple[Field, Field]:
    """For each pixel, the flow that costs least, and its cost. Ties go to the earlier one."""
    flow, cost = flow.copy(), cost.copy()
    for rival, price in rivals:
        paste(flow, rival, price < cost)
        np.minimum(cost, price, out=cost)
    return flow, cost


def chain(first: Field, second: Field) -> Field:
    """The flow from A to C, given A to B and B to C, without blending across seams."""
    at = pixel_grid(*first.shape[:2]) + first
    smooth, nearest = sample(second, at), sample(second, at, cv2.INTER_NEAREST)
    paste(smooth, nearest, size(smooth - nearest) > SEAM)
    return first + smooth


def inside(flow: Field) -> Mask:
    """Pixels that the flow keeps within the picture."""
    height, width = flow.shape[:2]
    at = pixel_grid(height, width) + flow
    return cv2.inRange(at, (-1, -1), (width, height)) > 0


def ease(flow: Field, towards: Field, where: Mask, window: int, rate: float = 1) -> None:
    """Move a flow towards another, less near the edge of `where`, which would leave a crack."""
    weight = where * (2 * rate * np.maximum(mean(where.view(np.uint8), window) - 0.5, 0))
    flow += (towards - flow) * cv2.merge([weight, weight])


def covered(mask: Mask) -> Mask:
    """The coarse cells that lie wholly in a mask."""
    return coarse(mask.view(np.uint8) * 255) > 250


def soften(image: Field, window: int) -> Field:
    """Two box blurs: nearly a Gaussian of 0.4 windows, at a cost that ignores the window."""
    return mean(mean(image, window), window)
