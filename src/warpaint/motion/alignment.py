"""The last fraction of a pixel, which keeps chained flow from drifting."""

import cv2
import numpy as np

from warpaint.images import Field
from warpaint.motion.fields import mean, resize, slopes
from warpaint.motion.flow import Mask, warp


def aligned(flow: Field, start: Field, end: Field, where: Mask, outlier: Field) -> Field:
    """A flow between grey images after one Lucas-Kanade step, which discounts `outlier` errors.

    The step is damped by the error that it cannot explain, so noise does not move a blank wall.
    """
    seen = warp(end, flow, cv2.INTER_CUBIC)
    error = start - seen
    error -= mean(error * where, 15)
    weight = where / (1 + np.square(3 * error / outlier))
    gx, gy = slopes(0.5 * (start + seen))
    wx, wy = weight * gx, weight * gy
    half = (start.shape[0] + 1) // 2, (start.shape[1] + 1) // 2
    xx, xy, yy, ex, ey, ee = (
        mean(resize(product, half, cv2.INTER_LINEAR), 5)
        for product in (wx * gx, wx * gy, wy * gy, wx * error, wy * error, weight * error * error)
    )
    damping = 0.1 + 0.4 * ee
    xx, yy = xx + damping, yy + damping
    determinant = xx * yy - xy * xy
    change = cv2.merge([(yy * ex - xy * ey) / determinant, (xx * ey - xy * ex) / determinant])
    return flow + resize(change, start.shape)
