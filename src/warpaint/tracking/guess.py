"""A frame's chained flow to the keyframe, and how far it can be trusted. All in blocks."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from warpaint.images import Field
from warpaint.tracking.fields import covered, halved, magnification, mean, stretch
from warpaint.tracking.flow import Mask
from warpaint.tracking.step import Step
from warpaint.tracking.surfaces import Patches, dominant_motion, fit_patches, telling

PATCH_CELLS = 5
STRETCH_COST = 8

Price = Callable[[Field], Field]  # of any flow from this frame to the keyframe, in 8-bit levels


class Guess(NamedTuple):
    step: Step
    flow: Field
    price: Price
    cost: Field
    close: Field  # a cost below this is a good match
    far: Field  # and one above this is no match
    followed: Mask  # tracked a frame ago
    tracked: Mask
    patches: Patches  # smooth motions that were fitted to the flow
    camera: Field | None


def judge(step: Step, flow: Field, price: Price, followed: Mask, contrast: Field) -> Guess:
    # Where there is contrast, a fraction of a pixel is already a large difference.
    close, far = 3 + 0.35 * contrast, 22 + 0.5 * contrast
    error = price(flow)
    cost = error + STRETCH_COST * mean(stretch(flow) ** 2, 3)
    tracked = followed & (cost < far) & (~step.revealed | (cost < 2 * close))
    # A revealed surface often matches a smear of the one beside it.
    tracked &= (mean(magnification(flow), 3) < 2.1) | (error < 0.3 * contrast)
    tracked &= mean(tracked.view(np.uint8), 3) > 0.4
    weight = tracked * telling(contrast) / (1 + np.square(np.square(cost / close)))
    patches = fit_patches(flow, halved(weight) * covered(tracked), PATCH_CELLS)
    camera = dominant_motion(flow, weight * step.backdrop, 0.5)
    return Guess(step, flow, price, cost, close, far, followed, tracked, patches, camera)
