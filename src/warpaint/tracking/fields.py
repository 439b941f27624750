"""Small operations on images and flows, which the tracker is built from.

It works on *blocks* of two by two pixels, and searches on *cells* of two by two blocks.
"""

from collections.abc import Callable, Iterable
from functools import partial, reduce
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from warpaint.images import Field, Image
from warpaint.tracking.flow import Mask, magnitude, pixel_grid, sample

SEAM = 0.8  # pixels: a larger gap between neighbouring offsets is not one surface
ZOOM_DISTORTS = 0.7  # how much an even zoom counts for, beside an uneven one


def reduced(shape: tuple[int, ...], resolution: int) -> tuple[int, int]:
    """A height and width of about `resolution` squared pixels, or fewer."""
    scale = resolution / (shape[0] * shape[1]) ** 0.5
    if scale > 0.85:  # shrinking by a little would cost more than it saves
        return shape[0], shape[1]
    return max(round(shape[0] * scale), 8), max(round(shape[1] * scale), 8)


def halved(image: NDArray[Any]) -> NDArray[Any]:
    """The mean of each two by two values, also where a side is odd."""
    height, width = image.shape[:2]
    if height % 2 or width % 2:
        image = cv2.copyMakeBorder(image, 0, height % 2, 0, width % 2, cv2.BORDER_REPLICATE)
    return cv2.resize(image, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)


def doubled(
    image: NDArray[Any], shape: tuple[int, ...], kind: int = cv2.INTER_LINEAR
) -> NDArray[Any]:
    """Back to the shape that was halved. A mask stays a mask."""
    if image.dtype == bool:
        return doubled(image.view(np.uint8), shape, cv2.INTER_NEAREST).view(bool)
    large = cv2.resize(image, None, fx=2, fy=2, interpolation=kind)
    return np.ascontiguousarray(large[: shape[0], : shape[1]])


def doubled_flow(flow: Field, shape: tuple[int, ...]) -> Field:
    return _unblended(partial(doubled, 2 * flow, shape), SEAM)


def padded(image: NDArray[Any]) -> NDArray[Any]:
    """With a fourth channel: OpenCV warps four in half the time that it takes for three."""
    return cv2.cvtColor(image, cv2.COLOR_RGB2RGBA)


def mean(image: NDArray[Any], window: int) -> Field:
    return cv2.boxFilter(image, cv2.CV_32F, (window, window))


def grow(image: NDArray[Any], window: int) -> NDArray[Any]:
    return cv2.dilate(image, np.ones((window, window), np.uint8))


def shrink(image: NDArray[Any], window: int) -> NDArray[Any]:
    return cv2.erode(image, np.ones((window, window), np.uint8))


def grown(mask: Mask, window: int) -> Mask:
    return grow(mask.view(np.uint8), window).view(bool)


def shrunk(mask: Mask, window: int) -> Mask:
    return shrink(mask.view(np.uint8), window).view(bool)


def grey(image: NDArray[Any]) -> NDArray[Any]:
    return cv2.cvtColor(image, cv2.COLOR_RGB2GRAY)


def difference(a: Image, b: Image, window: int) -> Field:
    """Mean absolute difference around each pixel, in 8-bit levels."""
    return mean(grey(cv2.absdiff(a, b)), window)


def mismatch(a: Image, b: Image, window: int = 3) -> Field:
    """Mostly the difference in each pixel's best window, which keeps to its side of an outline."""
    centred = difference(a, b, window)
    return cv2.addWeighted(shrink(centred, window), 0.7, centred, 0.4, 0)


def largest(field: NDArray[Any]) -> NDArray[Any]:
    """Of each pixel's channels."""
    return np.maximum.reduce(cv2.split(field))


def size(field: Field) -> Field:
    """Sum of each pixel's absolute values."""
    return reduce(np.add, np.abs(field).transpose(2, 0, 1))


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


def distortion(flow: Field) -> Field:
    """By what share a flow stretches or squeezes a shape, in the worst direction. Seams aside."""
    (ux, vx), (uy, vy) = (cv2.split(slope) for slope in slopes(flow))
    scale, shear = magnitude(2 + ux + vy, vx - uy) / 2, magnitude(ux - vy, uy + vx) / 2
    uneven = np.minimum(2 * shear / np.maximum(scale, shear + 1e-3), 1.5)
    zoom = np.abs(np.log(scale + 1e-3)).clip(0, 1.5) * np.float32(ZOOM_DISTORTS)
    return mean(shrink(uneven + zoom, 3), 3)


def moved(field: NDArray[Any], dx: int, dy: int) -> NDArray[Any]:
    """What lies at an offset from each pixel, with the border repeated."""
    height, width = field.shape[:2]
    pads = max(-dy, 0), max(dy, 0), max(-dx, 0), max(dx, 0)
    bordered = cv2.copyMakeBorder(field, *pads, cv2.BORDER_REPLICATE)
    return bordered[pads[1] : pads[1] + height, pads[3] : pads[3] + width]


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
    return first + _unblended(partial(sample, second, at), SEAM / 2)


def _unblended(resample: Callable[[int], Field], seam: float) -> Field:
    smooth, nearest = resample(cv2.INTER_LINEAR), resample(cv2.INTER_NEAREST)
    paste(smooth, nearest, size(smooth - nearest) > seam)
    return smooth


def inside(flow: Field) -> Mask:
    """Pixels that the flow keeps within the picture."""
    height, width = flow.shape[:2]
    at = pixel_grid(height, width) + flow
    return cv2.inRange(at, (-0.75, -0.75), (width - 0.25, height - 0.25)) > 0


def scaled(field: Field, weight: Field) -> Field:
    """Every channel times one weight for each pixel, which NumPy would broadcast slowly."""
    return field * cv2.merge([weight] * field.shape[2]).reshape(field.shape)


def ease(flow: Field, towards: Field, where: Mask, window: int, rate: float = 1) -> None:
    """Move a flow towards another, less near the edge of `where`, which would leave a crack."""
    weight = where * (rate * (2.5 * (mean(where.view(np.uint8), window) - 0.5)).clip(0, 1))
    flow += scaled(towards - flow, weight)


def covered(mask: Mask) -> Mask:
    """The cells that lie wholly in a mask of blocks."""
    return halved(mask.view(np.uint8) * 255) > 250


def soften(image: NDArray[Any], window: int) -> Field:
    """Two box blurs: nearly a Gaussian of 0.4 windows, at a cost that ignores the window."""
    return mean(mean(image, window), window)


def beyond(image: Field, reference: Field) -> Field:
    """Levels outside the range of the reference's neighbours, which blur and slips stay within."""
    outside = np.maximum(image - grow(reference, 3), shrink(reference, 3) - image)
    return largest(outside).clip(0)


def dot(a: Field, b: Field | Image) -> Field:
    """Of each pixel's three channels."""
    return cv2.transform(cv2.multiply(a, b, dtype=cv2.CV_32F), np.ones((1, 3), np.float32))


def signed_distance(inside: Mask) -> Field:
    """From a mask's outline, negative outside."""
    within, without = (
        cv2.distanceTransform(side.view(np.uint8), cv2.DIST_L2, 3) for side in (inside, ~inside)
    )
    return within - without


def local_mean(field: Field, weight: NDArray[Any], window: int) -> Field:
    """A weighted mean of what lies near, or 0 where nothing does."""
    weight = weight.astype(np.float32)
    share = np.reciprocal(mean(weight, window).clip(0) + np.float32(1e-4))
    if field.ndim == 2:
        return mean(field * weight, window) * share
    return scaled(mean(scaled(field, weight), window), share)


def spread(values: Field, known: Mask | Field) -> Field:
    """Continue (height, width, channels) smoothly from where they are known: push and pull."""
    weight = known.astype(np.float32)
    return _pulled(scaled(values, weight), weight)


def _pulled(weighted: Field, weight: Field) -> Field:
    own = scaled(weighted, np.reciprocal(np.maximum(weight, 1e-12)))
    if max(weight.shape) == 1:
        return own
    weighted, coarser = (4 * halved(cv2.GaussianBlur(x, (3, 3), 0)) for x in (weighted, weight))
    coarse = _pulled(np.atleast_3d(weighted), coarser)
    coarse = doubled(coarse, weight.shape).reshape(own.shape)
    return coarse + scaled(own - coarse, np.minimum(weight, 1))


def interior(mask: Mask, window: int = 5) -> Mask:
    """Clear of its outline, unless that would leave next to nothing."""
    inner = shrunk(mask, window)
    return inner if inner.sum() > 0.1 * mask.sum() else mask


def rim_share(mask: Mask) -> float:
    """How much of the picture's border a mask covers."""
    return float(np.concatenate([mask[0], mask[-1], mask[:, 0], mask[:, -1]]).mean())
