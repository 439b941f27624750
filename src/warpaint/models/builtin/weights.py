"""The built-in model's file: safetensors, with its format version and config inside."""

import json
from dataclasses import asdict
from pathlib import Path

from safetensors import SafetensorError, safe_open
from safetensors.torch import load_file, save_file

from warpaint.errors import WarpaintError
from warpaint.models.builtin.denoiser import Config, Denoiser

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
    if header["version"] not in ("1", VERSION):
        raise WarpaintError(f"{path}: has format version {header['version']}; upgrade warpaint")
    denoiser = Denoiser(Config(tuple(json.loads(header["config"])["widths"])))
    tensors = load_file(path)
    if header["version"] == "1":  # its first layer took each pixel's cues, not each block's
        tensors["down1.0.weight"] = tensors["down1.0.weight"].sum((2, 3), keepdim=True)
    denoiser.load_state_dict(tensors)
    return denoiser.eval().requires_grad_(False)
