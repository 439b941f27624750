"""Train the built-in model, from nothing or from earlier weights."""

from pathlib import Path

import torch

from warpaint.diffusion.checkpoints import FILE, read_checkpoint
from warpaint.diffusion.loop import History, Settings, launched, train
from warpaint.errors import WarpaintError
from warpaint.models.builtin.filters.denoiser import Config, Denoiser
from warpaint.models.builtin.weights import load_denoiser, save_denoiser
from warpaint.staging import staged
from warpaint.training.builtin.examples import Examples
from warpaint.training.builtin.objective import loss

CLIPS = 4  # in a batch


def train_builtin(
    output: Path,
    settings: Settings,
    *,
    scenes: int = 700,
    start: Path | None = None,
    device: str = "auto",
) -> History:
    """Write `weights.safetensors` into a folder, which also keeps the scenes and a checkpoint."""
    if scenes < 1:
        raise WarpaintError(f"scenes must be at least 1, not {scenes}")
    weights, checkpoints = output / "weights.safetensors", output / "checkpoints"
    if weights.exists() and not checkpoints.exists():
        raise WarpaintError(f"{weights}: already exists; choose another folder")
    accelerator = launched(device)
    with accelerator.main_process_first():
        config = _resumed_config(checkpoints / FILE) if (checkpoints / FILE).exists() else Config()
    with torch.random.fork_rng([]):
        torch.default_generator.manual_seed(settings.seed)
        denoiser = load_denoiser(start).requires_grad_() if start else Denoiser(config)
    denoiser.to(memory_format=torch.channels_last)  # type: ignore[call-overload]
    history = train(
        denoiser,
        lambda batch: loss(denoiser, batch.to(accelerator.device)),
        settings,
        draw=Examples(output / "scenes", scenes, CLIPS),
        checkpoints=checkpoints,
        accelerator=accelerator,
        label="Training",
    )
    if accelerator.is_main_process:
        with staged(weights, overwrite=True) as draft:
            save_denoiser(denoiser, draft)
    return history


def _resumed_config(checkpoint: Path) -> Config:
    """The widths that a run began with."""
    tensors = read_checkpoint(checkpoint)[1]
    if "weights/down3.0.weight" not in tensors:
        return Config()  # another network's, which the loop refuses
    half, quarter, eighth = (len(tensors[f"weights/down{level}.0.weight"]) for level in (1, 2, 3))
    return Config((half, quarter, eighth))
