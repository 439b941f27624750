"""The flow of each block to the frame before, cleaned of its usual faults."""

from typing import NamedTuple

import cv2
import numpy as np

from warpaint.images import Field, Image, resize
from warpaint.tracking.alignment import aligned
from warpaint.tracking.fields import (
    cheapest,
    difference,
    doubled,
    ease,
    grey,
    halved,
    inside,
    mean,
    mismatch,
    moved,
    padded,
    paste,
    size,
)
from warpaint.tracking.flow import Flows, Mask, warp
from warpaint.tracking.light import overall_gain
from warpaint.tracking.surfaces import dominant_motion, telling

HALO = 4  # how far DIS spreads an object's motion past its outline
OUTLIER = 25  # levels
STILL = 0.2  # motion this close to the camera's is the camera's


class Step(NamedTuple):
    to_previous: Field
    revealed: Mask  # not seen in the previous frame
    backdrop: Mask  # moves with the camera


def step_back(frame: Image, previous: Image, contrast: Field, flows: Flows) -> Step:
    step = _between_blocks(halved(frame), halved(previous), contrast, flows)
    now, before = (grey(image).astype(np.float32) for image in (frame, previous))
    seen = doubled(~step.revealed, frame.shape)
    return step._replace(to_previous=aligned(step.to_previous, now, before, seen, OUTLIER))


def _between_blocks(frame: Image, previous: Image, contrast: Field, flows: Flows) -> Step:
    # On a shaded wall, any change of exposure would pass for motion.
    previous = cv2.convertScaleAbs(previous, alpha=overall_gain(grey(frame), grey(previous)))
    flow, onward = flows.step(frame, previous), flows.check(previous, frame)
    failed = size(flow + warp(onward, flow)) > 0.7 + 0.1 * size(flow)
    frame, previous = padded(frame), padded(previous)
    flow = _sharpened(flow, frame, previous)
    # Blurred, or interpolation would average noise away and make any motion look better than none.
    frame, previous = (cv2.GaussianBlur(image, (3, 3), 0) for image in (frame, previous))
    cost = difference(frame, warp(previous, flow), 3)
    camera, camera_cost = np.zeros_like(flow), difference(frame, previous, 3)
    moving = dominant_motion(flow, telling(contrast) * _rim(*contrast.shape), STILL)
    if moving is not None:
        moving_cost = difference(frame, warp(previous, moving), 3)
        gain = camera_cost - moving_cost
        beyond_noise = np.abs(gain) > 0.15 * (camera_cost + moving_cost) + 0.05
        if _spans_the_picture(np.clip(gain, -0.3, 0.3) * beyond_noise):
            camera, camera_cost = moving, moving_cost
    noise = np.quantile(cost[::3, ::3], 0.25)
    fits = camera_cost < 1.1 * cost + noise + 0.12
    backdrop = fits & (_share_of_colour(frame, fits) > 0.75)
    paste(flow, camera, backdrop & (size(flow - camera) > 1))
    ease(flow, camera, backdrop, 7)
    return Step(flow, (failed & ~backdrop) | ~inside(flow), backdrop)


def _spans_the_picture(gain: Field) -> bool:
    """A moving camera shows at opposite edges; a subject in front of a blank wall does not."""
    columns, rows = (resize(gain, shape).ravel() for shape in ((1, 5), (5, 1)))
    return gain.mean() > 0.01 and any(min(ends[0], ends[-1]) > 0.03 for ends in (columns, rows))


def _rim(height: int, width: int) -> Field:
    """Weights that grow towards the picture's edge, where the backdrop usually is."""
    x, y = (np.linspace(-1, 1, side, dtype=np.float32) ** 2 for side in (width, height))
    return np.maximum(x, y[:, None], dtype=np.float32) + np.float32(0.1)


def _sharpened(flow: Field, frame: Image, previous: Image) -> Field:
    """Let pixels near an outline take a neighbour's motion."""
    rivals = (moved(flow, dx, dy) for dx, dy in ((HALO, 0), (-HALO, 0), (0, HALO), (0, -HALO)))
    priced = ((rival, 1.2 * mismatch(frame, warp(previous, rival)) + 0.5) for rival in rivals)
    return cheapest(flow, mismatch(frame, warp(previous, flow)), priced)[0]


def _share_of_colour(frame: Image, chosen: Mask) -> Field:
    """How much of each pixel's colour is in `chosen`.

    A blank wall fits any motion, so flow near a moving object drags it along. What tells the two
    apart is that most pixels of the wall's colour stand still.
    """
    levels = np.uint16(frame >> 5)
    bins = cv2.transform(levels, np.array([[64, 8, 1, 0]], np.float32))
    sparse = bins[::2, ::2].ravel()
    everyone = np.bincount(sparse, None, 512) + 1
    share = np.bincount(sparse, chosen[::2, ::2].ravel(), 512) / everyone
    return mean(share.astype(np.float32).take(bins), 3)
