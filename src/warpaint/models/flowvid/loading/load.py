"""The way in: options to a model that is ready to run."""

from functools import cache

import torch

from warpaint import tome
from warpaint.devices import fast_dtype
from warpaint.errors import WarpaintError, needs_extra
from warpaint.models.flowvid.memory import fitting_in_memory
from warpaint.models.flowvid.options import FAST_STEPS, STEPS, PromptOptions
from warpaint.models.flowvid.warping import Warping
from warpaint.models.protocol import Model
from warpaint.tracking.flow import DIS, Flows

with needs_extra("stable"):
    import peft  # noqa: F401  (diffusers would ask for it only after the download)

    from warpaint.models.flowvid.loading.weights import Weights
    from warpaint.models.flowvid.model import StableModel
    from warpaint.models.flowvid.network.tuning import Compiler, tune
    from warpaint.models.flowvid.sampling.denoise import Steps
    from warpaint.models.flowvid.sampling.hints import DepthHints, Hints, canny_hints


def load(
    options: PromptOptions,
    builtin: Model,
    *,
    steps: int | None,
    seed: int,
    device: torch.device,
    frames: int = 0,
    flows: Flows = DIS,
    merge: float = 0,
    hints: Hints | None = None,
) -> StableModel:
    """Check everything that is cheap to check, then download and load the weights.

    `frames`, the video's length if known, tells whether compiling will pay. `hints` replaces
    the ControlNet's own kind of hint.
    """
    if options.prompt is None:
        raise WarpaintError("Stable Diffusion needs a prompt")
    if steps is None:
        steps = FAST_STEPS if options.fast else STEPS
    weights, dtype = Weights.find(options), fast_dtype(device)
    Steps.plan(weights.scheduler(), steps, fast=options.fast)
    with fitting_in_memory():
        if hints is None:
            depth = weights.control == "depth"
            hints = DepthHints(options.depth_model, device) if depth else canny_hints
        parts = tune(weights.load(dtype).to(device))
    between = options.between or ("flow" if options.fast else "builtin")
    model = StableModel(
        options=options,
        parts=parts,
        base=cache(lambda: tune(weights.load(dtype, stock=True))),
        builtin=builtin,
        carrier=Warping() if between == "flow" else builtin,
        hints=hints,
        flow=flows.fine,
        merge=merge,
        steps=steps,
        seed=seed,
        compiler=Compiler(parts.net, options.compile, frames),
    )
    if merge:
        tome.apply_patch(model, ratio=merge, mode="keys")  # "auto" would skip 512 px
    return model
