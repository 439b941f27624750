"""Where the networks run, and at what precision."""

import torch

from warpaint.errors import WarpaintError


def pick_device(name: str = "auto") -> torch.device:
    """The named device, or for `auto` the fastest one present."""
    present = {"cuda": torch.cuda.is_available(), "mps": torch.mps.is_available(), "cpu": True}
    if name == "auto":
        return torch.device(next(kind for kind, there in present.items() if there))
    if name not in present:
        raise WarpaintError(f"device must be auto, cpu, cuda or mps, not {name!r}")
    if not present[name]:
        raise WarpaintError(f"device {name} is not available on this machine")
    return torch.device(name)


def takes_threads(device: torch.device) -> bool:
    """Whether several threads may give it work at once. MPS has one command queue for all."""
    return device.type != "mps"


def fast_dtype(device: torch.device) -> torch.dtype:
    """Half precision where the hardware computes in it; emulated, it is slower than float32."""
    if device.type != "cpu":
        return torch.float16
    return torch.bfloat16 if torch.cpu.get_capabilities().get("avx512_bf16") else torch.float32
