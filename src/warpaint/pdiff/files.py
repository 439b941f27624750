"""Other programs' checkpoint files: finding, reading and writing them."""

import json
import re
import zipfile
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import load_file, save_file
from torch import Tensor

from warpaint.errors import WarpaintError
from warpaint.pdiff.layout import State

SUFFIXES = (".safetensors", ".pt", ".pth", ".ckpt", ".bin")
STEMS = (
    "adapter_model",
    "pytorch_lora_weights",
    "model",
    "diffusion_pytorch_model",
    "pytorch_model",
)
WRAPPERS = ("state_dict", "model_state_dict", "model", "model_state", "net", "module")
ADAPTER_CONFIG = "adapter_config.json"
DIFFUSERS_CONFIG = "lora_adapter_metadata"
PEFT_PREFIX = "base_model.model."
UNET_BLOCKS = tuple(PEFT_PREFIX + block for block in ("down_blocks.", "mid_block.", "up_blocks."))
GENERATOR_FORMAT = "warpaint-pdiff-"


@dataclass(frozen=True)
class Packaging:
    """What it takes to write a sample in the form that its checkpoints had."""

    adapter: dict[str, Any] | None = None  # PEFT's configuration
    renames: dict[str, str] = field(default_factory=dict)
    metadata: dict[str, str] = field(default_factory=dict)

    @property
    def suffix(self) -> str:
        return ".safetensors" if self.adapter is None else ""

    def write(self, state: Mapping[str, Tensor], path: Path) -> None:
        """Write a safetensors file, or a PEFT folder."""
        tensors = {self.renames.get(name, name): tensor.clone() for name, tensor in state.items()}
        if self.adapter is None:
            write_safetensors(tensors, path, {"format": "pt", **self.metadata})
            return
        path.mkdir()
        (path / ADAPTER_CONFIG).write_text(json.dumps(self.adapter, indent=2), encoding="utf-8")
        write_safetensors(tensors, path / "adapter_model.safetensors", {"format": "pt"})
        if any(name.startswith(UNET_BLOCKS) for name in tensors):
            # Diffusers' pipelines do not read PEFT's files, so a U-Net's adapter gets theirs too.
            config = json.dumps({f"unet.{key}": value for key, value in self.adapter.items()})
            renamed = {"unet." + n.removeprefix(PEFT_PREFIX): t for n, t in tensors.items()}
            notes = {"format": "pt", DIFFUSERS_CONFIG: config}
            write_safetensors(renamed, path / "pytorch_lora_weights.safetensors", notes)


def find_checkpoints(folder: Path) -> dict[Path, Path]:
    """Each checkpoint in a folder, be it a file or a subfolder, with its file of weights."""
    if not folder.is_dir():
        raise WarpaintError(f"{folder}: is not a folder of checkpoints")
    entries = sorted(folder.glob("[!.]*"), key=_natural)
    found = {entry: file for entry in entries if (file := _weights_file(entry))}
    # Trainers leave their arguments and optimiser beside the checkpoints, as users do generators.
    found = {entry: file for entry, file in found.items() if not _is_companion(file)}
    if len(found) < 2:
        raise WarpaintError(
            f"{folder}: holds {len(found)} checkpoints ({', '.join(SUFFIXES)}, or folders "
            "from save_pretrained); at least 2 are needed"
        )
    return found


def is_safetensors(path: Path) -> bool:
    return path.suffix.lower() == ".safetensors"


def read_metadata(path: Path) -> dict[str, str]:
    try:
        with safe_open(path, "pt") as file:
            return file.metadata() or {}
    except (OSError, SafetensorError) as error:
        raise WarpaintError(f"{path}: is not a readable safetensors file ({error})") from error


def read_safetensors(path: Path) -> State:
    read_metadata(path)
    return load_file(path)


@dataclass(frozen=True)
class Location:
    """Where a safetensors file keeps each tensor. The library cannot read part of a flat one."""

    path: Path
    offsets: dict[str, int]

    @classmethod
    def of(cls, path: Path) -> "Location":
        with path.open("rb") as file:
            length = int.from_bytes(file.read(8), "little")
            header = json.loads(file.read(length))
        header.pop("__metadata__", None)
        offsets = {name: 8 + length + entry["data_offsets"][0] for name, entry in header.items()}
        return cls(path.resolve(), offsets)

    def read(self, name: str, start: int, into: Tensor) -> Tensor:
        try:
            with self.path.open("rb") as file:
                file.seek(self.offsets[name] + start * into.itemsize)
                if file.readinto(into.view(torch.uint8).numpy().data) == into.nbytes:
                    return into
        except OSError as error:
            raise WarpaintError(f"{self.path}: is no longer readable ({error.strerror})") from error
        raise WarpaintError(f"{self.path}: changed while it was in use")


def write_safetensors(tensors: State, path: Path, metadata: dict[str, str]) -> None:
    try:
        save_file({name: tensor.contiguous() for name, tensor in tensors.items()}, path, metadata)
    except (OSError, SafetensorError) as error:
        raise WarpaintError(f"{path.name}: cannot be written ({error})") from error


def as_folder(path: str | Path) -> Path:
    if Path(path).exists() and not Path(path).is_dir():
        raise WarpaintError(f"{path}: is a file, where a folder is needed")
    return Path(path)


def as_file(path: str | Path) -> Path:
    if Path(path).is_dir():
        raise WarpaintError(f"{path}: is a folder, where a file is needed")
    return Path(path)


def read_weights(path: Path) -> State:
    """The tensors in a file. No code in it is ever run."""
    if is_safetensors(path):
        return read_safetensors(path)
    try:
        content = torch.load(path, "cpu", weights_only=True, mmap=zipfile.is_zipfile(path))
    except Exception as error:  # a damaged file can raise nearly anything
        raise WarpaintError(
            f"{path}: is damaged, or holds more than weights; save model.state_dict() alone"
        ) from error
    while isinstance(content, Mapping):
        inner = [content[key] for key in WRAPPERS if isinstance(content.get(key), Mapping)]
        tensors = {str(name): t for name, t in content.items() if isinstance(t, Tensor)}
        if tensors and not inner:
            return tensors
        content = inner[0] if inner else None
    raise WarpaintError(f"{path}: holds no state dict, at its top or under {', '.join(WRAPPERS)}")


def read_json(path: Path) -> dict[str, Any]:
    try:
        content = json.loads(path.read_bytes())
    except (OSError, ValueError) as error:
        raise WarpaintError(f"{path}: is not readable JSON ({error})") from error
    if not isinstance(content, dict):
        raise WarpaintError(f"{path}: must hold a JSON object")
    return content


def read_packaging(path: Path) -> Packaging:
    config = path.with_name(ADAPTER_CONFIG)
    metadata = read_metadata(path) if is_safetensors(path) else {}
    # Diffusers keeps a LoRA's alpha here. Other notes, such as hashes, are untrue of a sample.
    kept = {key: text for key, text in metadata.items() if key == DIFFUSERS_CONFIG}
    return Packaging(read_json(config) if config.is_file() else None, metadata=kept)


def _weights_file(entry: Path) -> Path | None:
    if not entry.is_dir():
        return entry if entry.suffix.lower() in SUFFIXES else None
    if any(entry.glob("*.index.json")):
        raise WarpaintError(f"{entry}: is split into shards; save each checkpoint as one file")
    files = (entry / (stem + suffix) for stem in STEMS for suffix in SUFFIXES)
    return next((file for file in files if file.is_file()), None)


def _is_companion(path: Path) -> bool:
    if is_safetensors(path):
        return read_metadata(path).get("format", "").startswith(GENERATOR_FORMAT)
    return path.stem in ("training_args", "optimizer", "scheduler", "scaler", "rng_state")


def _natural(path: Path) -> list[str]:
    return [part.zfill(20) for part in re.split(r"(\d+)", path.name.lower())]
