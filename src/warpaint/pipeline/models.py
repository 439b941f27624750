"""Choose and load the model that the options ask for, and say what its results depend on."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import fields, replace
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import Any

import torch

from warpaint import tome
from warpaint.devices import fast_dtype, pick_device
from warpaint.digests import code_digest, digest
from warpaint.images import Image
from warpaint.models.builtin.model import BuiltinModel
from warpaint.models.builtin.weights import SHIPPED
from warpaint.models.protocol import Model
from warpaint.pipeline.options import LookOptions, Options
from warpaint.pipeline.steady import Steady

Paint = Callable[[Image], Image]

# These change no rendered frame, or count by what they stand for.
ASIDE = {"quality", "prores", "fps", "overwrite", "weights", "device", "resolution"}


def load_model(options: Options, frames: int, gpu: int = 0) -> tuple[Model, Paint]:
    """The model for a video of this length, and the prompt's edit of a frame, if there is one."""
    device = pick_device(options.device)
    if gpu and device.type == "cuda":  # named, since the current device is each thread's own
        device = torch.device("cuda", gpu % torch.cuda.device_count())
    builtin = replace(
        BuiltinModel.load(device, Path(options.weights or SHIPPED)),
        seed=options.seed,
        resolution=options.working_resolution,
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
        tome.apply_patch(model, ratio=options.merge, mode="keys")  # "auto" would skip 512 px
    return model, model.paint


class Artist:
    """A loaded model, with digests of all that its frames depend on besides their inputs."""

    def __init__(self, options: Options, frames: int, gpu: int = 0) -> None:
        self.model: Any
        self.model, paint = load_model(options, frames, gpu)
        self.paint = paint if options.prompt else None
        device = pick_device(options.device)
        self.recipe = digest(
            *(code_digest(kind.__module__) for kind in (type(self.model), BuiltinModel, Steady)),
            torch.__version__,
            [getattr(options, f.name) for f in fields(LookOptions) if f.name not in ASIDE],
            (options.working_resolution, device.type, fast_dtype(device)),
            *_weights(getattr(self.model, "builtin", self.model).denoiser),
        )
        if self.paint:
            depth = getattr(self.model.hints, "estimator", torch.nn.Identity())
            self.recipe = digest(self.recipe, _parts_digest(self.model.parts), *_weights(depth))

    @cached_property
    def paint_recipe(self) -> str:
        trained = self.model.parts.net.inflated
        return digest(self.recipe, _parts_digest(self.model.base())) if trained else self.recipe


def _parts_digest(parts: Any) -> str:
    """Of the weights as loaded, whichever folders, files and LoRAs they came from."""
    schedule = {name: x for name, x in parts.scheduler.config.items() if not name.startswith("_")}
    modules = parts.net, parts.vae, parts.text_encoder
    return digest(sorted(schedule.items()), *(part for m in modules for part in _weights(m)))


def _weights(module: torch.nn.Module) -> list[str]:
    """Hashed on every core, since one takes seconds over Stable Diffusion."""
    digests: list[str] = []
    arrays = (
        x.flatten().cpu().contiguous().view(torch.uint8).numpy()
        for x in module.state_dict().values()
    )
    with ThreadPoolExecutor() as pool:
        while some := [*islice(arrays, 32)]:
            digests += pool.map(digest, some)
    return digests
