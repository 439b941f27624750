"""FlowVid's temporal conditions: the first frame, warped along the source's imperfect flow."""

from collections.abc import Callable, Collection, Sequence
from typing import NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from warpaint.composite.layers import over
from warpaint.images import Field, Image, resize
from warpaint.models.flowvid.colour import Palette
from warpaint.models.flowvid.options import Condition
from warpaint.models.flowvid.warping import Warping
from warpaint.models.protocol import Keyframe, Model
from warpaint.tensors import to_tensor
from warpaint.tracking.flow import Flow, occluded, warp

GREY = 128
QUICK = Warping()  # training needs a carrier with no network
MISFIT = 20.0  # an edit this far from a plain recolouring, in 8-bit levels, halves the mask
TRACKED_SHARE = 0.25  # of the mask that is left where the flow is sure


class Motion(NamedTuple):
    """How each frame of a clip relates to the first: stacks, with the first frame included."""

    to_first: Field
    occlusion: Field  # 1 where the first frame does not show this pixel


class Warped(NamedTuple):
    """The first frame's paint in each frame of a clip: stacks, with the first frame included."""

    images: Image
    mask: Field  # 1 where the image is not to be believed
    tracked: Field  # 1 where the first frame's own paint reaches


def measure_motion(sources: Sequence[Image] | Image, flow: Flow) -> Motion:
    """Flow straight between each frame and the first, checked against its reverse."""
    first, *later = sources
    to_first = np.zeros((len(sources), *first.shape[:2], 2), np.float32)
    occlusion = np.zeros(to_first.shape[:3], np.float32)
    for index, frame in enumerate(later, 1):
        to_first[index] = flow(frame, first)
        occlusion[index] = occluded(to_first[index], flow(first, frame))
    return Motion(to_first, occlusion)


def warp_first(first: Image, motion: Motion) -> Image:
    """The first frame as each frame would show it, and grey where it is occluded."""
    warped = np.stack([warp(first, flow) for flow in motion.to_first])
    warped[motion.occlusion > 0] = GREY
    return warped


def carry_first(first: Image, sources: Image, carrier: Model = QUICK) -> Warped:
    """For the gated network: tracked paint, and a guess from the source in place of grey.

    Flow straight to the first frame loses far more than is occluded, and a VAE spreads the grey
    over the latents that were not.
    """
    key = Keyframe(sources[0], first)
    layers = [*carrier.propagate(key, sources[1:])]
    whole = np.ones(first.shape[:2], np.float32)
    tracked = np.stack([whole, *(resize(x.confidence, whole.shape) for x in layers)])
    unexplained = first - key.source @ Palette(key).edit
    misfit = float(unexplained.var((0, 1)).mean()) ** 0.5
    mask = (1 - (1 - TRACKED_SHARE) * tracked) * (misfit / (misfit + MISFIT))
    return Warped(np.stack([first, *map(over, layers, sources[1:])]), mask, tracked)


def flow_conditions(encode: Callable[[Tensor], Tensor], warped: Image, occlusion: Field) -> Tensor:
    """The added channels, (frames, 9, h, w): warped latent, first latent, occlusion mask."""
    latents = encode(to_tensor(warped))
    mask = F.avg_pool2d(torch.from_numpy(occlusion)[:, None], warped.shape[1] // latents.shape[2])
    return torch.cat([latents, latents[:1].expand_as(latents), mask.to(latents)], dim=1)


def keep_only(conditions: Tensor, kept: Collection[Condition]) -> Tensor:
    """Zero the channels of the other conditions."""
    latent = conditions.shape[-3] // 2
    names = ["warped"] * latent + ["first"] * latent + ["mask"]
    return conditions * conditions.new_tensor([name in kept for name in names]).view(-1, 1, 1)
