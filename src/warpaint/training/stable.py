"""A training run of FlowVid: from a folder of videos to one that `warpaint restyle` loads."""

import math
import os
import tempfile
import zlib
from dataclasses import asdict, fields, replace
from pathlib import Path

import numpy as np
import PIL.Image
import torch

from warpaint.diffusion import checkpoints
from warpaint.diffusion.loop import History, Settings, launched, train
from warpaint.errors import WarpaintError, needs_extra
from warpaint.images import Image
from warpaint.models.flowvid.memory import fitting_in_memory
from warpaint.staging import staged
from warpaint.training.captions import find_videos
from warpaint.training.recipe import GPU_WORKERS, Recipe

with needs_extra("train"):
    import peft  # noqa: F401  (the light mode would ask for it only after the download)

    from warpaint.models.flowvid.loading import checkpoint
    from warpaint.models.flowvid.loading.weights import Weights
    from warpaint.models.flowvid.network.parts import Parts, ddim_table
    from warpaint.models.flowvid.sampling.hints import DepthHints, canny_hints
    from warpaint.training.clips import Clips
    from warpaint.training.disguises import DisguisedClips
    from warpaint.training.flowvid import Objective

PAPER = Recipe()
# Where things are kept, and how memory is saved, may change when a run resumes.
MAY_CHANGE = {"model", "controlnet", "depth_model", "gradient_checkpointing"}


def train_stable(
    videos: str | Path,
    output: str | Path,
    recipe: Recipe = PAPER,
    *,
    validation: str | Path | None = None,
    device: str = "auto",
    overwrite: bool = False,
    progress: bool = False,
) -> History:
    """Train on a folder of captioned videos, or resume the run that `output` holds.

    A clip from the folder `validation`, or else from `videos`, is rendered as training goes.
    `overwrite` starts again from step 0. Returns each step's "loss", whether it was "skipped" as
    not finite, and how many "broken" videos each of its batches passed over.
    """
    output = Path(output).expanduser()
    found = find_videos(Path(videos).expanduser())
    held_out = find_videos(Path(validation).expanduser()) if validation else found
    weights = Weights.find(recipe.options())
    if recipe.light and weights.trained:
        raise WarpaintError(f"{recipe.model}: is already trained; light starts from stock weights")
    size = _checked_size(recipe, weights)
    recipe = replace(recipe, gate=_gated(recipe, weights, None if overwrite else output))
    kind = DisguisedClips if recipe.gate else Clips
    clips, rng = kind(found, recipe, size), np.random.default_rng(recipe.seed)
    clips.example(rng)  # a folder with no usable video should fail before the models load
    shown = kind(held_out, recipe, size).example(rng)
    _check_output(output, weights, overwrite)

    accelerator = launched(device)
    settings = _settings(recipe, accelerator.device)
    with fitting_in_memory(advice="train on a larger one"):
        parts = load_for_training(weights, recipe).to(accelerator.device)
    estimated = weights.control == "depth" and not all(v.hint for v in [*found, *held_out])
    hints = DepthHints(recipe.depth_model, accelerator.device) if estimated else canny_hints
    objective = Objective(parts, hints, recipe)
    origin = checkpoint.Origin(
        base=str(weights.base_file or weights.base.name),
        controlnet=weights.controlnet.name,
        control=weights.control,
    )

    def validate(step: int) -> None:
        if step < settings.steps:
            checkpoint.save_checkpoint(parts.net, origin, output)
        columns = [shown.frames, shown.warped, objective.rebuild(shown)]
        _write_animation(output / "validation" / f"{step:06}.webp", np.concatenate(columns, axis=2))

    if overwrite and accelerator.is_main_process:
        (output / checkpoints.FILE).unlink(missing_ok=True)
    accelerator.wait_for_everyone()
    loops = {field.name for field in fields(Settings)}
    about = {k: v for k, v in asdict(recipe).items() if k not in loops | MAY_CHANGE}
    about |= {"size": size, "control": weights.control}
    about["gate"] = recipe.gate or None  # runs from before the gate do not mention it
    about["model"] = _fingerprint(parts.net.unet.conv_out)
    about["controlnet"] = _fingerprint(parts.net.hint_encoder.conv_in)
    with fitting_in_memory("training", "pass --light, or lower --frames or --size"):
        history = train(
            parts.net,
            objective.loss,
            settings,
            draw=clips.draw,
            checkpoints=output,
            about=about,
            validate=validate,
            accelerator=accelerator,
            label="Training" if progress else None,
        )
    if accelerator.is_main_process:
        checkpoint.save_checkpoint(parts.net, origin, output)
        if progress:
            batches = math.ceil(settings.batches / accelerator.num_processes)
            broken = round(sum(history["broken"]) * batches * accelerator.num_processes)
            print(
                f"Wrote {output / checkpoint.FILE} after {settings.steps} steps; skipped {broken} "
                f"broken clips and {sum(history['skipped']):.0f} non-finite steps"
            )
    return history


def load_for_training(weights: Weights, recipe: Recipe) -> Parts:
    parts = weights.load(torch.float32)
    parts.scheduler = ddim_table(parts.scheduler.config, "v_prediction")
    with torch.random.fork_rng([]):
        torch.default_generator.manual_seed(recipe.seed)
        if not parts.net.inflated:
            parts.net.inflate()
        if recipe.gate and not parts.net.gated:
            parts.net.add_gate()
        if recipe.light:
            parts.net.train_lightly(recipe.rank)
        else:
            parts.net.requires_grad_(True)
    if recipe.gradient_checkpointing:
        parts.net.enable_gradient_checkpointing()
    parts.net.to(memory_format=torch.channels_last)  # type: ignore[call-overload]
    return parts


def _gated(recipe: Recipe, weights: Weights, resumed: Path | None) -> bool:
    """As asked; or else as the run that is resumed, or the model that is trained further."""
    if recipe.gate is False and weights.trained and checkpoint.holds_gate(weights.trained):
        raise WarpaintError(f"{recipe.model}: has a gate, which cannot be taken out")
    if recipe.gate is not None:
        return recipe.gate
    state = resumed / checkpoints.FILE if resumed else None
    earlier = state if state and state.exists() else weights.trained
    return earlier is None or checkpoint.holds_gate(earlier)


def _fingerprint(layer: torch.nn.Conv2d) -> str:
    """Tells one model from another, wherever it is kept."""
    return f"#{zlib.crc32(layer.weight.detach().cpu().numpy().tobytes()):08x}"


def _settings(recipe: Recipe, device: torch.device) -> Settings:
    asked = os.environ.get("ACCELERATE_MIXED_PRECISION")  # accelerate launch --mixed_precision
    if device.type != "cuda":
        return recipe.settings(asked if asked in ("bf16", "fp16") else "fp32", 0)
    native = "bf16" if torch.cuda.is_bf16_supported(including_emulation=False) else "fp16"
    return recipe.settings(asked if asked in ("bf16", "fp16") else native, GPU_WORKERS)


def _checked_size(recipe: Recipe, weights: Weights) -> int:
    """From the configs, which are at hand long before the weights."""
    unet, vae = (weights.base.config(f"{part}/config.json") for part in ("unet", "vae"))
    scale = 2 ** (len(vae["block_out_channels"]) - 1)
    multiple = scale * 2 ** (len(unet["block_out_channels"]) - 1)
    size = recipe.size or scale * int(np.min(unet.get("sample_size") or 64))
    if size % multiple:
        raise WarpaintError(f"size must be a multiple of {multiple} for this model, not {size}")
    return size


def _check_output(output: Path, weights: Weights, overwrite: bool) -> None:
    result = output / checkpoint.FILE
    if weights.trained and result.exists() and result.samefile(weights.trained):
        raise WarpaintError(f"{output}: is also the model to start from; choose another output")
    if result.exists() and not (output / checkpoints.FILE).exists() and not overwrite:
        raise WarpaintError(f"{result}: has no run to resume; pass --overwrite to replace it")
    try:
        output.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=output).close()
    except OSError as error:
        raise WarpaintError(f"{output}: cannot be written ({error.strerror})") from error


def _write_animation(path: Path, frames: Image) -> None:
    first, *rest = map(PIL.Image.fromarray, frames)
    with staged(path, overwrite=True) as draft:
        first.save(draft, save_all=True, append_images=rest, duration=125, quality=95)
