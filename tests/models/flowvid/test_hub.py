"""The real Hub client, against a Hub that lives in this process. No socket is opened."""

import hashlib
import shutil
from pathlib import Path

import httpx2
import huggingface_hub
import numpy as np
import pytest
import torch
from diffusers import StableDiffusionPipeline
from huggingface_hub import constants
from huggingface_hub.utils._http import default_client_factory
from safetensors.torch import save_file

from warpaint.errors import WarpaintError
from warpaint.models.flowvid import options as names
from warpaint.models.flowvid.loading.checkpoint import Origin, save_checkpoint
from warpaint.models.flowvid.loading.weights import Weights

COMMIT = "a" * 40
DEFAULTS = {"model": names.BASE, "controlnet": None}


class Hub:
    def __init__(self, root):
        self.root, self.downloads, self.gated, self.reachable = root, [], False, True

    def __call__(self, request):
        if not self.reachable:
            raise httpx2.ConnectError("no route")
        owner, name, *rest = request.url.path.removeprefix("/api/models").strip("/").split("/")
        repo = self.root / owner / name
        if not repo.is_dir():
            return httpx2.Response(404, headers={"X-Error-Code": "RepoNotFound"})
        files = [self.describe(repo, file) for file in repo.rglob("*") if file.is_file()]
        if rest[:1] == ["tree"]:
            return httpx2.Response(200, json=files)
        if rest[:1] != ["resolve"]:
            siblings = [{"rfilename": file["path"]} for file in files]
            return httpx2.Response(200, json={"id": name, "sha": COMMIT, "siblings": siblings})
        if self.gated:
            return httpx2.Response(403, headers={"X-Error-Code": "GatedRepo"})
        file = repo.joinpath(*rest[2:])
        if request.method == "GET":
            self.downloads.append(file.name)
        headers = {"X-Repo-Commit": COMMIT, "ETag": self.describe(repo, file)["oid"]}
        return httpx2.Response(200, headers=headers, content=file.read_bytes())

    def describe(self, repo, file):
        path, oid = file.relative_to(repo).as_posix(), hashlib.sha1(file.read_bytes()).hexdigest()
        return {"type": "file", "path": path, "size": file.stat().st_size, "oid": oid}

    def weights(self):
        return [name for name in self.downloads if name.endswith((".safetensors", ".bin"))]


@pytest.fixture
def hub(toy, tmp_path, monkeypatch):
    hub = Hub(tmp_path / "hub")
    base = shutil.copytree(toy / "base", hub.root / names.BASE)
    shutil.copytree(toy / "canny", hub.root / names.CONTROLNETS["canny"])
    # Beside the weights that are needed, Stable Diffusion's repository holds 40 GB of others.
    for extra in ("v1-5.safetensors", "unet/diffusion_pytorch_model.non_ema.safetensors"):
        (base / extra).write_text(extra)
    weights = base / "unet/diffusion_pytorch_model.safetensors"
    shutil.copy(weights, weights.with_suffix(".fp16.safetensors"))
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
    monkeypatch.setattr(constants, "HF_HUB_DISABLE_IMPLICIT_TOKEN", True)
    huggingface_hub.set_client_factory(lambda: httpx2.Client(transport=httpx2.MockTransport(hub)))
    yield hub
    huggingface_hub.set_client_factory(default_client_factory)


def test_the_defaults_download_once_and_then_work_offline(hub, loaded, pan):
    expected = loaded().edit(pan(1)[0])
    assert np.array_equal(loaded(**DEFAULTS).edit(pan(1)[0]), expected)
    assert sorted(hub.weights()) == [
        *["diffusion_pytorch_model.safetensors"] * 3,
        "model.safetensors",
    ]
    hub.reachable = False
    assert np.array_equal(loaded(**DEFAULTS).edit(pan(1)[0]), expected)


def test_half_precision_takes_the_smaller_files_and_serves_float32_later(hub, options):
    weights = Weights.find(options(**DEFAULTS))
    assert not hub.weights()
    assert weights.load(torch.float16).net.unet.dtype == torch.float16
    assert "diffusion_pytorch_model.fp16.safetensors" in hub.weights()
    hub.reachable = False
    assert Weights.find(options(**DEFAULTS)).load(torch.float32).net.unet.dtype == torch.float32


def test_fast_fetches_the_lcm_lora_and_takes_four_unguided_steps(hub, loaded, pan):
    layer = "unet.mid_block.attentions.0.transformer_blocks.0.attn1.to_q"
    lora = {
        f"{layer}.lora_A.weight": torch.ones(1, 16),
        f"{layer}.lora_B.weight": torch.ones(16, 1),
    }
    (hub.root / names.LCM_LORA).mkdir(parents=True)
    save_file(lora, hub.root / names.LCM_LORA / "pytorch_lora_weights.safetensors")
    model, calls = loaded(fast=True, steps=None, strength=1), []
    model.unet.register_forward_pre_hook(lambda _, inputs: calls.append(inputs[1].tolist()))
    model.edit(pan(1)[0])
    assert calls == [[999], [759], [499], [259]]
    assert model.unet.get_submodule(layer.removeprefix("unet.")).weight.mean() > 0.9


def test_a_trained_checkpoint_loads_by_its_id(hub, options, toy, trained):
    net = Weights.find(options(model=trained)).load(torch.float32).net
    origin = Origin(base=names.BASE, controlnet=names.CONTROLNETS["canny"], control="canny")
    save_checkpoint(net, origin, hub.root / "someone/flowvid")
    weights = Weights.find(options(model="someone/flowvid", controlnet=None))
    assert weights.load(torch.float32).net.inflated


@pytest.mark.parametrize(
    ("state", "changes", "message"),
    [
        ({"gated": True}, {}, "is gated"),
        ({"reachable": False}, {}, "cannot be downloaded"),
        ({}, {"controlnet": "nobody/nothing"}, "nobody/nothing: is neither a file"),
        ({}, {"lora": "nobody/nothing"}, "nobody/nothing: is neither a file"),
        ({}, {"control": "depth", "controlnet": names.CONTROLNETS["canny"]}, "Depth-Anything"),
    ],
)
def test_what_cannot_be_had_is_named_before_any_weights_come(hub, loaded, state, changes, message):
    vars(hub).update(state)
    with pytest.raises(WarpaintError, match=message):
        loaded(**DEFAULTS | changes)
    assert not hub.weights()


def test_a_cache_that_diffusers_filled_serves_offline(hub, loaded, toy):
    (hub.root / names.BASE / "README.md").write_text("which diffusers does not download")
    StableDiffusionPipeline.download(names.BASE)
    hub.reachable = False
    assert loaded(model=names.BASE).unet.config.sample_size == 8
    shutil.rmtree(next(Path(constants.HF_HUB_CACHE).glob("*/trees")))  # old clients kept no list
    assert loaded(model=names.BASE).unet.config.sample_size == 8


def test_a_repository_of_several_loras_is_not_downloaded(hub, loaded):
    (hub.root / names.BASE / "second.safetensors").touch()
    with pytest.raises(WarpaintError, match="holds 2 safetensors files"):
        loaded(lora=names.BASE)
    assert not hub.weights()
