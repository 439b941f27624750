"""Choose and load the model that the options ask for."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from warpaint import tome
from warpaint.devices import pick_device
from warpaint.images import Image
from warpaint.models.builtin.model import BuiltinModel
from warpaint.models.builtin.weights import SHIPPED
from warpaint.models.protocol import Model
from warpaint.pipeline.options import Options

Paint = Callable[[Image], Image]


def load_model(options: Options, frames: int) -> tuple[Model, Paint]:
    """The model for a video of this length, and the prompt's edit of a frame, if there is one."""
    device = pick_device(options.device)
    builtin = replace(
        BuiltinModel.load(device, Path(options.weights or SHIPPED)),
        seed=options.seed,
        resolution=options.resolution,
        stick=options.stick,
        merge=options.merge,
    )
    if options.prompt is None:
        return replace(builtin, steps=options.steps or 1), lambda frame: frame
    from warpaint.models.stable.load import load

    # Stable Diffusion hands over a new keyframe every few frames: too often for a slow fit.
    quick = replace(builtin, fit_steps=0)
    model = load(
        options, quick, steps=options.steps, seed=options.seed, device=device, frames=frames
    )
    if options.merge:
        tome.apply_patch(model, ratio=options.merge)
    return model, model.paint
