"""A trained FlowVid: one safetensors file, which names the stock models that it grew from."""

import json
import os
from dataclasses import asdict, dataclass, replace
from pathlib import Path

import torch
from safetensors import safe_open
from safetensors.torch import load_file, save_file

from warpaint.diffusion.schedules import Prediction
from warpaint.errors import WarpaintError
from warpaint.models.flowvid.loading.sources import blaming, names_in
from warpaint.models.flowvid.network.video_net import GATE, VideoNet, is_new
from warpaint.models.flowvid.options import Control
from warpaint.staging import staged

FILE = "flowvid.safetensors"
FORMAT = "warpaint.flowvid"
PAPER, GATED = 1, 2  # the versions: the second adds the gate, and is shown other warped frames
LORA_DOWN, LORA_UP = ".lora_A.default.weight", ".lora_B.default.weight"


@dataclass(frozen=True, kw_only=True)
class Origin:
    """What a checkpoint was trained from, and to predict."""

    base: str
    controlnet: str
    control: Control
    prediction: Prediction = "v_prediction"


def save_checkpoint(
    net: VideoNet, origin: Origin, folder: Path, dtype: torch.dtype = torch.float32
) -> Path:
    """Write or replace a folder's checkpoint: all weights, or a light net's LoRA and new layers."""
    weights = net.state_dict()
    if any(LORA_UP in name for name in weights):
        weights = {name: x for name, x in weights.items() if is_new(name) or ".lora_" in name}
    base, controlnet = (_relative(name, folder) for name in (origin.base, origin.controlnet))
    version = GATED if net.gated else PAPER
    header = {"version": version, **asdict(replace(origin, base=base, controlnet=controlnet))}
    with staged(folder / FILE, overwrite=True) as draft:
        weights = {name: x.to("cpu", dtype).contiguous() for name, x in weights.items()}
        save_file(weights, draft, {FORMAT: json.dumps(header)})
    return folder / FILE


def read_origin(file: Path) -> Origin | None:
    """None if these are not weights of ours."""
    with blaming(file), safe_open(file, "pt") as opened:
        if FORMAT not in (opened.metadata() or {}):
            return None
        header = json.loads(opened.metadata()[FORMAT])
        if (version := header.pop("version")) not in (PAPER, GATED):
            raise WarpaintError(
                f"{file}: has format {version}, and this warpaint reads up to {GATED}"
            )
        for key in ("base", "controlnet"):
            if header[key].startswith("./"):
                header[key] = os.path.normpath(file.parent.resolve() / header[key])
        return Origin(**header)


def holds_gate(file: Path) -> bool:
    """Of a model, or of the state that a run resumes from."""
    return any(GATE in name for name in names_in(file))


@torch.no_grad()
def load_checkpoint(net: VideoNet, file: Path) -> None:
    """Put trained weights into a freshly inflated network. A LoRA is folded into its layers."""
    with blaming(file):
        trained = load_file(file)
        if holds_gate(file):
            net.add_gate()
        weights = net.state_dict()
        light = [name.removesuffix(LORA_UP) for name in trained if name.endswith(LORA_UP)]
        for layer in light:
            up, down = (trained.pop(layer + end).float() for end in (LORA_UP, LORA_DOWN))
            trained[f"{layer}.weight"] = weights[f"{layer}.weight"].float().cpu() + up @ down
        stock = {name: x for name, x in weights.items() if light and not is_new(name)}
        net.load_state_dict(stock | trained)


def _relative(name: str, folder: Path) -> str:
    """A local model is named from the checkpoint, so that the two can be moved together."""
    path = Path(name).expanduser()
    if not path.exists():
        return name
    try:
        return "./" + Path(os.path.relpath(path.resolve(), folder.resolve())).as_posix()
    except ValueError:  # Windows has no path from one drive to another
        return str(path.resolve())
