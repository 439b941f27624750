"""The built-in model's file: safetensors, with its format version and config inside."""

import json
from dataclasses import asdict
from pathlib import Path

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import load_file, save_file

from warpaint.errors import WarpaintError
from warpaint.models.builtin.filters.denoiser import Config, Denoiser

FORMAT, VERSION = "warpaint.builtin", "2"
SHIPPED = Path(__file__).with_name("weights.safetensors")


def save_denoiser(denoiser: Denoiser, path: Path) -> None:
    tensors = {name: value.half().contiguous() for name, value in denoiser.state_dict().items()}
    config = json.dumps(asdict(denoiser.config))
    save_file(tensors, path, {"format": FORMAT, "version": VERSION, "config": config})


def load_denoiser(path: Path = SHIPPED) -> Denoiser:
    try:
        with safe_open(path, "pt") as file:
            header = file.metadata() or {}
    except (OSError, SafetensorError) as error:
        raise WarpaintError(f"{path}: is missing, or not a safetensors file") from error
    if header.get("format") != FORMAT:
        raise WarpaintError(f"{path}: holds no weights of the built-in model")
    if header.get("version") != VERSION:
        raise WarpaintError(
            f"{path}: has format version {header.get('version')}, and this warpaint reads {VERSION}"
        )
    try:
        with torch.device("meta"):  # so that a damaged config cannot ask for all of the memory
            denoiser = Denoiser(Config(tuple(json.loads(header["config"])["widths"])))
        tensors = {name: x.float() for name, x in load_file(path).items()}
        denoiser.load_state_dict(tensors, assign=True)
    except (KeyError, TypeError, ValueError, RuntimeError) as error:
        raise WarpaintError(f"{path}: is damaged: its weights do not fit its config") from error
    if not all(x.isfinite().all() for x in tensors.values()):
        raise WarpaintError(
            f"{path}: holds weights that are not finite, as after training diverged"
        )
    return denoiser.eval().requires_grad_(False)
