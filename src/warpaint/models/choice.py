"""Load the model and the trackers that the options ask for."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch

from warpaint.devices import pick_device
from warpaint.models.builtin.model import BuiltinModel
from warpaint.models.builtin.weights import SHIPPED
from warpaint.models.edits.model import EditsModel
from warpaint.models.flowvid.options import PromptOptions
from warpaint.models.options import ModelOptions
from warpaint.models.protocol import Model
from warpaint.notices import Notify, log
from warpaint.tracking.flow import DIS
from warpaint.tracking.objects.segmenter import Segmenter
from warpaint.tracking.raft import raft_flows
from warpaint.tracking.trackers import Shared, Trackers


def load_trackers(
    options: Mapping[str, Any], gpu: int = 0, *, shared: bool = False, notify: Notify = log
) -> Trackers:
    chosen = ModelOptions.among(options)
    flows = raft_flows(_device(chosen, gpu)) if chosen.flow == "raft" else DIS
    segmenter = Segmenter(_device(chosen, gpu), notify)
    return Trackers(chosen.resolution, flows, Shared() if shared else None, segmenter)


def load_model(
    options: Mapping[str, Any], trackers: Trackers = Trackers(), frames: int = 1, gpu: int = 0
) -> Model:
    """For a video of so many `frames`, which tells whether compiling will pay."""
    chosen, prompted = ModelOptions.among(options), PromptOptions.among(options)
    device = _device(chosen, gpu)
    builtin = replace(
        BuiltinModel.load(device, Path(chosen.weights or SHIPPED)),
        trackers=trackers,
        seed=chosen.seed,
        stick=chosen.stick,
        merge=chosen.merge,
    )
    if prompted.prompt is None:
        return EditsModel(
            replace(builtin, steps=chosen.steps or 1), trackers, chosen.kind, chosen.stick or 0
        )
    from warpaint.models.flowvid.loading.load import load

    # Stable Diffusion hands over a new keyframe every few frames: too often for a slow fit.
    return load(
        prompted,
        replace(builtin, fit_steps=0),
        steps=chosen.steps,
        seed=chosen.seed,
        device=device,
        frames=frames,
        flows=trackers.flows,
        merge=chosen.merge,
    )


def _device(options: ModelOptions, gpu: int) -> torch.device:
    device = pick_device(options.device)
    if gpu and device.type == "cuda":  # named, since the current device is each thread's own
        return torch.device("cuda", gpu % torch.cuda.device_count())
    return device
