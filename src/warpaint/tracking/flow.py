"""Optical flow. A flow from A to B says where each pixel of A lies in B, as (x, y) offsets."""

from collections.abc import Callable
from functools import lru_cache, partial
from typing import Any, NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from warpaint.images import Field, Image

Flow = Callable[[Image, Image], Field]
Mask = NDArray[np.bool_]

DIS_SMALLEST_SIDE = 32  # DIS raises, or crashes, on images with no room for its pyramid


@lru_cache(maxsize=8)
def pixel_grid(height: int, width: int) -> Field:
    """Each pixel's own (x, y). Shared between callers, so read-only."""
    grid = np.dstack(np.meshgrid(np.arange(width), np.arange(height))).astype(np.float32)
    grid.flags.writeable = False
    return grid


def sample(image: NDArray[Any], at: Field, kind: int = cv2.INTER_LINEAR) -> NDArray[Any]:
    return cv2.remap(image, at, None, kind, borderMode=cv2.BORDER_REPLICATE)


def warp(image: NDArray[Any], flow: Field, kind: int = cv2.INTER_LINEAR) -> NDArray[Any]:
    """Given the flow from A to B, pull an image of B into the shape of A."""
    return sample(image, pixel_grid(*flow.shape[:2]) + flow, kind)


def magnitude(x: Field, y: Field) -> Field:
    """Not OpenCV's, whose last bit depends on where in memory the arrays happen to lie."""
    return np.sqrt(x * x + y * y)


def length(flow: Field) -> Field:
    return magnitude(*cv2.split(flow))


def occluded(flow: Field, reverse_flow: Field) -> Mask:
    """Pixels that do not return from a round trip, by UniMatch's test."""
    missed_by = length(flow + warp(reverse_flow, flow))
    return missed_by > 0.01 * (length(flow) + length(reverse_flow)) + 0.5


def dis_flow(
    start: Image, end: Image, *, finest_scale: int = 1, stride: int = 3, refinements: int = 5
) -> Field:
    """Dense inverse search (Kroeger et al. 2016), on colour or grey images."""
    dis = cv2.DISOpticalFlow_create(cv2.DISOPTICAL_FLOW_PRESET_MEDIUM)
    dis.setFinestScale(finest_scale)
    dis.setPatchStride(stride)
    dis.setGradientDescentIterations(12)
    dis.setVariationalRefinementIterations(refinements)
    height, width = start.shape[:2]
    below, right = (max(0, DIS_SMALLEST_SIDE - side) for side in (height, width))
    greys = (cv2.cvtColor(i, cv2.COLOR_RGB2GRAY) if i.ndim == 3 else i for i in (start, end))
    padded = (cv2.copyMakeBorder(grey, 0, below, 0, right, cv2.BORDER_REPLICATE) for grey in greys)
    return np.ascontiguousarray(dis.calc(*padded, None)[:height, :width])


class Flows(NamedTuple):
    """One method, at the effort that each of its uses is worth."""

    name: str
    fine: Flow  # between two pictures, as well as it can
    step: Flow  # from a frame's blocks to those of the frame before
    check: Flow  # back again, only to find occlusions
    direct: Flow  # from a frame's blocks to the keyframe's, only to find what was lost


DIS = Flows(
    "dis",
    dis_flow,
    partial(dis_flow, finest_scale=0, stride=5, refinements=4),
    partial(dis_flow, finest_scale=0, stride=6, refinements=0),
    partial(dis_flow, finest_scale=0, stride=5, refinements=0),
)
