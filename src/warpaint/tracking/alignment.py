"""The last fraction of a pixel, which keeps chained flow from drifting."""

import cv2
import numpy as np

from warpaint.images import Field
from warpaint.tracking.fields import doubled_flow, halved, mean, slopes
from warpaint.tracking.flow import Mask, warp


def aligned(flow: Field, start: Field, end: Field, where: Mask, outlier: Field | float) -> Field:
    """A flow of blocks after one Lucas-Kanade step on the pixels of two grey images.

    The step discounts `outlier` errors, and is damped by the error that it cannot explain, so
    noise does not move a blank wall.
    """
    seen = warp(end, doubled_flow(flow, start.shape), cv2.INTER_CUBIC)
    error = start - seen
    error -= mean(error * where, 15)
    weight = where / (1 + np.square(3 * error / outlier))
    gx, gy = slopes(0.5 * (start + seen))
    wx, wy = weight * gx, weight * gy
    xx, xy, yy, ex, ey, ee = (
        mean(halved(product), 5)
        for product in (wx * gx, wx * gy, wy * gy, wx * error, wy * error, weight * error * error)
    )
    damping = 0.1 + 0.2 * ee
    xx, yy = xx + damping, yy + damping
    determinant = xx * yy - xy * xy
    change = cv2.merge([(yy * ex - xy * ey) / determinant, (xx * ey - xy * ex) / determinant])
    return flow + np.float32(0.5) * change
