import warnings

import pytest
import torch

from warpaint import devices
from warpaint.devices import has_kernels, pick_device
from warpaint.errors import WarpaintError

CUDA_13 = ["sm_75", "sm_80", "sm_86", "sm_90", "sm_100", "sm_120"]


@pytest.fixture
def machine(monkeypatch):
    """Pretend to a GPU of some compute capability, or to none that torch can see."""

    def machine(capability=None, *, built=True, driver=True):
        def get_capability():
            if not has_kernels(capability, CUDA_13):  # as torch does when it first looks
                warnings.warn("\nGPU with CUDA capability sm_61 is not compatible", stacklevel=1)
            return capability

        monkeypatch.setattr(torch.cuda, "is_available", lambda: capability is not None)
        monkeypatch.setattr(torch.cuda, "get_device_capability", get_capability)
        monkeypatch.setattr(torch.cuda, "get_device_name", lambda: "GeForce")
        monkeypatch.setattr(torch.cuda, "get_arch_list", lambda: CUDA_13)
        monkeypatch.setattr(torch.mps, "is_available", lambda: False)
        monkeypatch.setattr(torch.backends.cuda, "is_built", lambda: built)
        monkeypatch.setattr("shutil.which", lambda name: name if driver else None)

    devices._fastest.cache_clear()
    yield machine
    devices._fastest.cache_clear()


@pytest.mark.parametrize(
    ("architectures", "run", "fail"),
    [
        (CUDA_13, [(7, 5), (8, 9), (9, 0), (10, 3), (12, 1)], [(6, 0), (6, 1), (7, 0), (13, 0)]),
        (["sm_86"], [(8, 6), (8, 9)], [(8, 0), (9, 0)]),
        (["sm_80", "compute_90"], [(8, 6), (9, 0), (12, 0)], [(7, 5)]),
        (["sm_100a", "compute_100a"], [(10, 0)], [(10, 3), (12, 0)]),
        (["compute_100f"], [(10, 0), (10, 3)], [(12, 0)]),
        (["gfx90a", "gfx1100"], [(11, 0)], []),
        ([], [(6, 1)], []),
    ],
)
def test_which_gpus_a_build_has_kernels_for(architectures, run, fail):
    assert [gpu for gpu in run + fail if has_kernels(gpu, architectures)] == run


def test_a_gpu_with_kernels_is_taken_in_silence(machine, recwarn):
    machine((8, 9))
    assert pick_device().type == pick_device("cuda").type == "cuda"
    assert not recwarn


def test_auto_passes_over_a_gpu_without_kernels_and_says_so_once(machine):
    machine((6, 1))
    with pytest.warns(UserWarning, match="using the CPU.*GeForce.*6.1.*CUDA 12.6") as said:
        assert pick_device().type == pick_device().type == "cpu"
    assert len(said) == 1


@pytest.mark.parametrize(
    ("state", "message"),
    [
        ({"capability": (7, 0)}, "no kernels for the GeForce.*install a build for CUDA 12.6"),
        ({"capability": (13, 0)}, "install a build for a newer CUDA"),
        ({"built": False}, "built for the CPU only; install a build for CUDA"),
        ({"built": False, "driver": False}, "not available on this machine"),
        ({}, "not available on this machine"),
    ],
)
def test_cuda_by_name_says_what_is_missing(machine, recwarn, state, message):
    machine(**state)
    with pytest.raises(WarpaintError, match=message):
        pick_device("cuda")
    assert pick_device("cpu").type == "cpu"
    assert not recwarn


def test_an_unknown_device_is_refused():
    with pytest.raises(WarpaintError, match="must be auto, cpu, cuda or mps"):
        pick_device("tpu")
