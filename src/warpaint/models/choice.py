"""Load the model and the trackers that the options ask for.

Marks need no network, so torch is imported only once something else does.
"""

from collections.abc import Mapping
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from warpaint.models.edits.model import EditsModel
from warpaint.models.flowvid.options import PromptOptions
from warpaint.models.options import ModelOptions
from warpaint.models.protocol import Model
from warpaint.notices import Notify, log
from warpaint.tracking.flow import DIS
from warpaint.tracking.objects.segmenter import Segmenter
from warpaint.tracking.trackers import Shared, Trackers

if TYPE_CHECKING:
    import torch

    from warpaint.models.builtin.model import BuiltinModel


def load_trackers(
    options: Mapping[str, Any], gpu: int = 0, *, shared: bool = False, notify: Notify = log
) -> Trackers:
    chosen, flows = ModelOptions.among(options), DIS
    device = partial(_device, chosen, gpu)
    if chosen.device != "auto":  # so that one which is missing is refused before any work
        device()
    if chosen.flow == "raft":
        from warpaint.tracking.raft import raft_flows

        flows = raft_flows(device())
    return Trackers(
        chosen.resolution, flows, Shared() if shared else None, Segmenter(device, notify)
    )


def load_model(
    options: Mapping[str, Any], trackers: Trackers = Trackers(), frames: int = 1, gpu: int = 0
) -> Model:
    """For a video of so many `frames`, which tells whether compiling will pay."""
    chosen, prompted = ModelOptions.among(options), PromptOptions.among(options)
    if prompted.prompt is None:
        look = cache(lambda: replace(_builtin(chosen, trackers, gpu), steps=chosen.steps or 1))
        if chosen.weights:  # so that bad ones are refused before any work
            look()
        return EditsModel(look, trackers, chosen.kind, chosen.stick or 0)
    from warpaint.models.flowvid.loading.load import load

    # Stable Diffusion hands over a new keyframe every few frames: too often for a slow fit.
    return load(
        prompted,
        replace(_builtin(chosen, trackers, gpu), fit_steps=0),
        steps=chosen.steps,
        seed=chosen.seed,
        device=_device(chosen, gpu),
        frames=frames,
        flows=trackers.flows,
        merge=chosen.merge,
    )


def _builtin(options: ModelOptions, trackers: Trackers, gpu: int) -> "BuiltinModel":
    from warpaint.models.builtin.model import BuiltinModel
    from warpaint.models.builtin.weights import SHIPPED

    return replace(
        BuiltinModel.load(_device(options, gpu), Path(options.weights or SHIPPED)),
        trackers=trackers,
        seed=options.seed,
        stick=options.stick,
        merge=options.merge,
    )


def _device(options: ModelOptions, gpu: int) -> "torch.device":
    import torch

    from warpaint.devices import pick_device

    device = pick_device(options.device)
    if gpu and device.type == "cuda":  # named, since the current device is each thread's own
        return torch.device("cuda", gpu % torch.cuda.device_count())
    return device
