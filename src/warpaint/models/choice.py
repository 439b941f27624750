"""Load the model and the trackers that the options ask for.

Marks need no network, so torch is imported only once something else does.
"""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from warpaint.errors import WarpaintError
from warpaint.models.editors.model import Editor, EditorModel, FunctionEditor
from warpaint.models.edits.model import EditsModel
from warpaint.models.flowvid.options import FOR_ANY_EDITOR, FOR_FLOWVID, PromptOptions
from warpaint.models.options import ModelOptions
from warpaint.models.protocol import Model
from warpaint.notices import Notify, log
from warpaint.tracking.flow import DIS
from warpaint.tracking.objects.segmenter import Segmenter
from warpaint.tracking.trackers import Shared, Trackers

if TYPE_CHECKING:
    import torch

    from warpaint.models.builtin.model import BuiltinModel

FLOWVID_BYTES = 7.5e9  # a GPU that is sold as 8 GB reports a little less

Own = Model | Callable[..., Any] | None  # a user's model, editing function or diffusers pipeline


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
    options: Mapping[str, Any],
    trackers: Trackers = Trackers(),
    frames: int = 1,
    gpu: int = 0,
    *,
    own: Own = None,
    notify: Notify = log,
) -> Model:
    """For a video of so many `frames`, which tells whether compiling will pay."""
    if isinstance(own, Model):
        return own
    chosen, prompted = ModelOptions.among(options), PromptOptions.among(options)
    if own is None and prompted.prompt is None:
        return _carrier(chosen, trackers, gpu)
    editor = _editor(own, chosen, prompted, trackers, frames, gpu)
    if isinstance(editor, Model) and _by_flowvid(editor, notify):
        return editor
    carrier = _carrier(replace(chosen, steps=None, merge=0), trackers, gpu)
    return EditorModel(
        editor=editor,
        carrier=carrier,
        seed=chosen.seed,
        lightly=prompted.rework,
        calibration=prompted.calibration,
    )


def _carrier(chosen: ModelOptions, trackers: Trackers, gpu: int) -> Model:
    look = cache(lambda: replace(_builtin(chosen, trackers, gpu), steps=chosen.steps or 1))
    if chosen.weights:  # so that bad ones are refused before any work
        look()
    return EditsModel(look, trackers, chosen.kind, chosen.stick or 0)


def _editor(
    own: Any,
    chosen: ModelOptions,
    prompted: PromptOptions,
    trackers: Trackers,
    frames: int,
    gpu: int,
) -> Editor:
    if own is not None and not hasattr(own, "components"):  # as a diffusers pipeline has
        for name in sorted(prompted.changed().keys() - FOR_ANY_EDITOR):
            raise WarpaintError(f"{name} has no effect on a function")
        return FunctionEditor(own)
    from warpaint.models.flowvid.loading.load import load  # which says if the extra is missing

    # isort: split
    from warpaint.models.editors.loading import named_editor, own_editor
    from warpaint.models.flowvid.loading.weights import is_stable

    device = _device(chosen, gpu)
    shared: dict[str, Any] = {"steps": chosen.steps, "merge": chosen.merge}
    if own is not None or not (prompted.route == "flowvid" or is_stable(prompted)):
        return (
            own_editor(own, prompted, **shared) if own else named_editor(prompted, device, **shared)
        )
    # Stable Diffusion hands over a new keyframe every few frames: too often for a slow fit.
    builtin = replace(_builtin(chosen, trackers, gpu), fit_steps=0)
    return load(
        prompted,
        builtin,
        seed=chosen.seed,
        device=device,
        frames=frames,
        flows=trackers.flows,
        **shared,
    )


def _by_flowvid(model: Any, notify: Notify) -> bool:
    """Where it is asked for, by name or by an option that only it has, and where it is quick."""
    import torch

    options, device = model.options, model.unet.device
    if model.parts.net.inflated and (options.route == "keyframes" or "rework" in options.changed()):
        raise WarpaintError(f"{options.model}: was trained for the route flowvid")
    if options.route != "auto" or "rework" in options.changed():
        return bool(options.route == "flowvid")
    if model.parts.net.inflated or FOR_FLOWVID & options.changed().keys():
        return True
    if device.type == "cuda" and torch.cuda.mem_get_info(device)[1] > FLOWVID_BYTES:
        return True
    notify(
        "with no GPU of 8 GB, Stable Diffusion paints only keyframes, and the built-in model "
        "carries them; --route flowvid draws more"
    )
    return False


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
