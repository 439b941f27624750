import json

import pytest
import torch
from diffusers import UNet2DConditionModel
from peft import LoraConfig, PeftModel, get_peft_model
from torch import nn

from tests.models.flowvid.conftest import toy_pipeline
from warpaint import pdiff
from warpaint.errors import WarpaintError
from warpaint.models.flowvid.loading.weights import Weights
from warpaint.models.flowvid.options import PromptOptions


def plain():
    torch.manual_seed(0)
    return nn.Sequential(nn.Linear(6, 8), nn.ReLU(), nn.Linear(8, 3))


@pytest.mark.parametrize("options", [{}, {"use_dora": True}, {"modules_to_save": ["2"]}])
def test_peft_loads_a_recorded_adapters_sample(options, wander, quick, tmp_path):
    config = LoraConfig(r=2, lora_alpha=6, target_modules=["0"], **options)
    model = get_peft_model(plain(), config, adapter_name="ink")
    recorder = wander(model, "lora")
    assert len(recorder.parameters()) == sum(p.requires_grad for p in model.parameters())
    samples = pdiff.fit(recorder, method=quick).sample()
    assert not model.load_state_dict(samples[0], strict=False).unexpected_keys
    samples.save(tmp_path)
    (folder,) = samples.save(tmp_path, overwrite=True)
    inputs = torch.rand(4, 6)
    torch.testing.assert_close(PeftModel.from_pretrained(plain(), folder)(inputs), model(inputs))
    assert not torch.allclose(model(inputs), plain()(inputs), atol=1e-3)


def test_a_folder_of_adapters_gives_adapters(wander, quick, tmp_path):
    model = get_peft_model(plain(), LoraConfig(r=2, lora_alpha=6, target_modules=["0"]))
    for step, state in enumerate(wander(model, "lora")):
        pdiff.apply(model, state)
        model.save_pretrained(tmp_path / f"in/checkpoint-{step}")
    pdiff.fit(tmp_path / "in", method=quick).save(tmp_path / "generator")
    samples = pdiff.Generator.load(tmp_path / "generator").sample()
    pdiff.apply(model, samples[0])
    loaded = PeftModel.from_pretrained(plain(), samples.save(tmp_path / "out")[0])
    inputs = torch.rand(4, 6)
    torch.testing.assert_close(loaded(inputs), model(inputs))

    config = tmp_path / "in/checkpoint-3/adapter_config.json"
    config.write_text(json.dumps(json.loads(config.read_text()) | {"lora_alpha": 1}))
    with pytest.raises(WarpaintError, match=r"checkpoint-3.*lora_alpha 1"):
        pdiff.fit(tmp_path / "in")


def test_restyle_loads_a_generated_adapter_at_its_own_scale(wander, quick, tmp_path):
    pipeline = toy_pipeline()
    pipeline.controlnet.save_pretrained(tmp_path / "canny")
    pipeline.register_modules(controlnet=None)
    pipeline.save_pretrained(tmp_path / "base")
    pipeline.unet.add_adapter(LoraConfig(r=2, lora_alpha=6, target_modules=["to_q", "to_v"]))
    (adapter,) = (
        pdiff.fit(wander(pipeline.unet, "lora"), method=quick).sample().save(tmp_path / "out")
    )

    paths = {"model": tmp_path / "base", "controlnet": tmp_path / "canny", "lora": adapter}
    options = PromptOptions(prompt="ink", **{name: str(path) for name, path in paths.items()})
    fused = Weights.find(options).load(torch.float32).net.unet.state_dict()
    stock = UNet2DConditionModel.from_pretrained(tmp_path / "base/unet")
    name = "mid_block.attentions.0.transformer_blocks.0.attn1.to_q.weight"
    assert not torch.allclose(fused[name], stock.state_dict()[name], atol=1e-3)
    merged = PeftModel.from_pretrained(stock, adapter).merge_and_unload()
    torch.testing.assert_close(fused[name], merged.state_dict()[name])
