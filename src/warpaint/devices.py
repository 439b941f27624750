"""Where the networks run, and at what precision."""

import re
import shutil
import warnings
from collections.abc import Sequence
from functools import cache

import torch

from warpaint.errors import WarpaintError

_BUILDS = "pytorch.org/get-started/locally"
_OLDEST_IN_CUDA_13 = (7, 5)  # compute capability; torch's builds for CUDA 12.6 go back to 5.0


def pick_device(name: str = "auto") -> torch.device:
    """The named device, or for `auto` the fastest one that works."""
    if name == "auto":
        return torch.device(_fastest())
    if name not in ("cpu", "cuda", "mps"):
        raise WarpaintError(f"device must be auto, cpu, cuda or mps, not {name!r}")
    if not torch.get_device_module(name).is_available():
        if name == "cuda" and not torch.backends.cuda.is_built() and shutil.which("nvidia-smi"):
            raise WarpaintError(
                f"device cuda: this machine has NVIDIA's driver, but torch {torch.__version__} "
                f"is built for the CPU only; install a build for CUDA, as {_BUILDS} shows"
            )
        raise WarpaintError(f"device {name} is not available on this machine")
    if name == "cuda" and (problem := _missing_kernels()):
        raise WarpaintError(f"device cuda: {problem}")
    return torch.device(name)


def has_kernels(capability: tuple[int, int], architectures: Sequence[str]) -> bool:
    """Whether a GPU can run code built for these, as `torch.cuda.get_arch_list` names them.

    Machine code (sm_86) runs on later GPUs of its major version, and PTX (compute_86) on all
    later ones. The suffix f holds either to that major version, and a to the very GPU.
    """

    def runs(architecture: str) -> bool:
        if not (parts := re.fullmatch(r"(sm|compute)_(\d+)([af]?)", architecture)):
            return True  # AMD's, of which this rule knows nothing
        kind, number, suffix = parts.groups()
        built = divmod(int(number), 10)
        if suffix == "a":
            return capability == built
        portable = kind == "compute" and not suffix
        return capability >= built and (portable or capability[0] == built[0])

    return not architectures or any(map(runs, architectures))


@cache  # so that it warns once
def _fastest() -> str:
    if torch.cuda.is_available():
        if not (problem := _missing_kernels()):
            return "cuda"
        warnings.warn(f"using the CPU, since {problem}", stacklevel=3)
    return "mps" if torch.mps.is_available() else "cpu"


def _missing_kernels() -> str | None:
    """Why torch cannot compute on the GPU that it sees, and what to do."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "(?s).*capability")  # torch says it twice, at length
        major, minor = capability = torch.cuda.get_device_capability()
    if has_kernels(capability, torch.cuda.get_arch_list()):
        return None
    build = "CUDA 12.6" if capability < _OLDEST_IN_CUDA_13 else "a newer CUDA"
    return (
        f"torch {torch.__version__} has no kernels for the {torch.cuda.get_device_name()} (compute "
        f"capability {major}.{minor}); install a build for {build}, as {_BUILDS} shows"
    )


def takes_threads(device: torch.device) -> bool:
    """Whether several threads may give it work at once. MPS has one command queue for all."""
    return device.type != "mps"


def fast_dtype(device: torch.device) -> torch.dtype:
    """Half precision where the hardware computes in it; emulated, it is slower than float32."""
    if device.type != "cpu":
        return torch.float16
    return torch.bfloat16 if torch.cpu.get_capabilities().get("avx512_bf16") else torch.float32
