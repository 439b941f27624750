"""Models in the forms that users have them."""

import json
import re
import shutil

import numpy as np
import pytest
import torch
from peft import LoraConfig, get_peft_model, get_peft_model_state_dict
from safetensors.torch import load_file, save_file
from transformers import DepthAnythingConfig, DepthAnythingForDepthEstimation, Dinov2Config

from warpaint.errors import WarpaintError
from warpaint.models.choice import load_model
from warpaint.models.flowvid.loading.weights import Weights

UNET = "unet/diffusion_pytorch_model.safetensors"


@pytest.fixture
def base(toy, tmp_path):
    """A copy of the model that a test may damage."""
    return shutil.copytree(toy / "base", tmp_path / "base")


def edit_json(file, **changes):
    file.write_text(json.dumps(json.loads(file.read_text()) | changes))


def original_name(part, name):
    """A toy weight's name in the layout of Stability's own checkpoints."""
    resnet = {
        "norm1": "in_layers.0",
        "conv1": "in_layers.2",
        "norm2": "out_layers.0",
        "conv2": "out_layers.3",
        "time_emb_proj": "emb_layers.1",
        "conv_shortcut": "skip_connection",
    }
    slot = {"resnets": 0, "attentions": 1}
    rules = {
        "unet": {
            r"(?<=resnets\.\d\.)\w+": lambda m: resnet[m[0]],
            r"time_embedding.linear_(\d)": lambda m: f"time_embed.{2 * int(m[1]) - 2}",
            "^conv_in": "input_blocks.0.0",
            "^conv_norm_out": "out.0",
            "^conv_out": "out.2",
            "down_blocks.0.downsamplers.0.conv": "input_blocks.2.0.op",
            "up_blocks.0.upsamplers.0": "output_blocks.1.1",
            r"down_blocks.(\d).(\w+).0": lambda m: f"input_blocks.{2 * int(m[1]) + 1}.{slot[m[2]]}",
            r"up_blocks.(\d).(\w+).(\d)": lambda m: (
                f"output_blocks.{2 * int(m[1]) + int(m[3])}.{slot[m[2]]}"
            ),
            r"mid_block.(\w+).(\d)": lambda m: f"middle_block.{2 * int(m[2]) + slot[m[1]]}",
            "^": "model.diffusion_model.",
        },
        "vae": {
            "conv_shortcut": "nin_shortcut",
            "conv_norm_out": "norm_out",
            r"mid_block.resnets.(\d)": lambda m: f"mid.block_{int(m[1]) + 1}",
            "mid_block.attentions.0": "mid.attn_1",
            "group_norm": "norm",
            "to_out.0": "proj_out",
            "to_": "",
            "down_blocks": "down",
            r"up_blocks.(\d)": lambda m: f"up.{2 - int(m[1])}",
            "resnets": "block",
            "samplers.0": "sample",
            "^": "first_stage_model.",
        },
        "text_encoder": {"^(text_model.)?": "cond_stage_model.transformer.text_model."},
    }
    for pattern, replacement in rules[part].items():
        name = re.sub(pattern, replacement, name, count=1)
    return name


def test_a_single_file_equals_its_folder(pipeline, loaded, options, toy, tmp_path, pan):
    weights = {
        original_name(part, name): weight.contiguous()
        for part in ("unet", "vae", "text_encoder")
        for name, weight in pipeline.components[part].state_dict().items()
    }
    file = tmp_path / "fine tune.safetensors"
    given = {"model": str(file), "base": str(toy / "base")}
    save_file(weights, file)
    ours, expected = loaded(**given), loaded()
    for part in ("net", "vae", "text_encoder"):
        found, wanted = (getattr(model.parts, part).state_dict() for model in (ours, expected))
        torch.testing.assert_close(found, wanted, atol=0, rtol=0)
    np.testing.assert_allclose(ours.edit(pan(1)[0]), expected.edit(pan(1)[0]), atol=1)

    save_file({name.replace("text_model.", ""): x for name, x in weights.items()}, file)
    older = loaded(**given).parts.text_encoder.state_dict()
    torch.testing.assert_close(older, expected.parts.text_encoder.state_dict(), atol=0, rtol=0)

    save_file(weights | {"v_pred": torch.zeros(0)}, file)
    assert Weights.find(options(**given)).prediction == "v_prediction"
    with pytest.raises(WarpaintError, match="the LoRA of fast predicts noise"):
        Weights.find(options(fast=True, **given))

    del weights["model.diffusion_model.middle_block.1.proj_in.weight"]
    save_file(weights, file)
    with pytest.raises(WarpaintError, match="fine tune"):
        loaded(**given)


@pytest.mark.parametrize("name", ["folder", "file.safetensors"])
def test_another_vae_replaces_the_model_s_own(pipeline, loaded, tmp_path, name):
    torch.nn.init.normal_(pipeline.vae.decoder.conv_out.weight)
    pipeline.vae.save_pretrained(tmp_path / "folder")
    weights = {
        original_name("vae", key).removeprefix("first_stage_model."): x.contiguous()
        for key, x in pipeline.vae.state_dict().items()
    }
    save_file(weights, tmp_path / "file.safetensors")
    found = loaded(vae=str(tmp_path / name)).parts.vae
    assert torch.equal(found.decoder.conv_out.weight, pipeline.vae.decoder.conv_out.weight)


def test_a_vae_that_overflows_in_half_precision_goes_on_in_single(parts):
    latents = torch.ones(1, 4, 8, 8)
    parts.vae.requires_grad_(False).decoder.conv_in.weight.mul_(1e5)
    parts.vae.half().float()
    expected = parts.decode(latents)
    parts.vae.half()
    assert torch.equal(parts.decode(latents), expected) and parts.vae.dtype == torch.float32


def test_an_early_fine_tune_that_says_32_works_at_64(parts):
    parts.net.unet.register_to_config(sample_size=32, cross_attention_dim=768)
    assert parts.native_size == 64 * parts.vae_scale


def test_a_long_prompt_is_read_in_pieces(parts):
    whole, short = parts.embed(["an old tale of ink", "red"])
    assert torch.allclose(whole, parts.embed(["an old tale", "of ink"]).flatten(0, 1), atol=1e-6)
    assert torch.allclose(short, parts.embed(["red", ""]).flatten(0, 1), atol=1e-6)


def test_clip_skip_counts_layers_from_the_last(pipeline, parts):
    config = pipeline.text_encoder.config
    config.num_hidden_layers = 3
    parts.text_encoder = type(pipeline.text_encoder)(config)
    whole, skipping = parts.embed(["ink"]), parts.embed(["ink"], 2)
    del parts.text_encoder.encoder.layers[-1]
    assert torch.equal(skipping, parts.embed(["ink"])) and not torch.equal(skipping, whole)


@pytest.mark.parametrize(
    ("options", "keyframes", "says"),
    [
        ({}, True, True),
        ({"route": "keyframes"}, True, False),
        ({"route": "flowvid"}, False, False),
        ({"interval": 2}, False, False),
    ],
)
def test_on_a_cpu_stock_weights_paint_keyframes_and_say_so(toy, options, keyframes, says):
    given, said = {"model": str(toy / "base"), "controlnet": str(toy / "canny")}, []
    model = load_model({"prompt": "ink", "device": "cpu", **given, **options}, notify=said.append)
    assert (model.reworks, "paints only keyframes" in "".join(said)) == (keyframes, says)


def test_a_folder_of_half_precision_variants_loads(pipeline, options, tmp_path):
    expected = pipeline.unet.conv_in.weight.half().float()
    pipeline.to(torch.float16).save_pretrained(tmp_path, variant="fp16")
    given = options(model=str(tmp_path), controlnet=str(tmp_path / "controlnet"))
    assert torch.equal(Weights.find(given).load(torch.float32).net.unet.conv_in.weight, expected)


@pytest.mark.parametrize("kohya", [False, True])
def test_a_lora_is_folded_in_at_its_scale(pipeline, options, trained, tmp_path, kohya):
    config = LoraConfig(
        r=2, lora_alpha=2, target_modules=["to_q", "conv1"], init_lora_weights=False
    )
    pipeline.unet.add_adapter(config)
    lora = get_peft_model_state_dict(pipeline.unet)
    if kohya:
        renamed = {}
        for name, weight in lora.items():
            layer, half = name.removesuffix(".weight").split(".lora_")
            layer = "lora_unet_" + layer.replace(".", "_")
            renamed[f"{layer}.lora_{'down' if half == 'A' else 'up'}.weight"] = weight
            renamed[f"{layer}.alpha"] = torch.tensor(2.0)
        save_file(renamed, tmp_path / "style.safetensors")
    else:
        pipeline.save_lora_weights(tmp_path, unet_lora_layers=lora)
    pipeline.unet.fuse_lora(0.5)
    pipeline.unet.unload_lora()

    given = options(model=trained, lora=str(tmp_path), lora_scale=0.5)
    weights = Weights.find(given).load(torch.float32).net.unet.state_dict()
    changed = {name.split(".lora_")[0] + ".weight" for name in lora}
    for name in changed:
        torch.testing.assert_close(weights[name], pipeline.unet.state_dict()[name])
    assert "mid_block.resnets.0.conv1.temporal.conv.weight" in weights


@pytest.mark.parametrize("extra", [{}, {"use_rslora": True, "rank_pattern": {"conv1": 3}}])
def test_a_folder_saved_by_peft_is_folded_in(pipeline, options, trained, tmp_path, extra):
    stock = {name: x.clone() for name, x in pipeline.unet.state_dict().items()}
    layers = {"target_modules": ["to_q", "conv1"], "init_lora_weights": False}
    adapted = get_peft_model(pipeline.unet, LoraConfig(r=2, lora_alpha=6, **layers, **extra))
    adapted.save_pretrained(tmp_path)
    merged = adapted.merge_and_unload().state_dict()

    given = options(model=trained, lora=str(tmp_path), lora_scale=0.5)
    weights = Weights.find(given).load(torch.float32).net.unet.state_dict()
    changed = [name for name in stock if not torch.equal(stock[name], merged[name])]
    assert changed
    for name in changed:
        torch.testing.assert_close(weights[name], (stock[name] + merged[name]) / 2)

    (tmp_path / "adapter_config.json").unlink()
    with pytest.raises(WarpaintError, match="needs the adapter_config"):
        Weights.find(given)


def test_pefts_adapter_for_another_network_is_refused(loaded, tmp_path):
    other = torch.nn.ModuleDict({"to_q": torch.nn.Linear(2, 2)})
    get_peft_model(other, LoraConfig(target_modules=["to_q"])).save_pretrained(tmp_path)
    with pytest.raises(WarpaintError, match="LoRA for another kind of model"):
        loaded(lora=str(tmp_path))


def test_a_lora_for_another_model_is_refused(loaded, tmp_path):
    file = tmp_path / "flux.safetensors"
    halves = {f"transformer.blocks.0.to_q.lora_{half}.weight": torch.ones(2, 2) for half in "AB"}
    save_file(halves, file)
    with pytest.raises(WarpaintError, match="LoRA for another kind of model"):
        loaded(lora=str(file))
    save_file(halves | {"to_q.dora_scale": torch.ones(2)}, file)
    with pytest.raises(WarpaintError, match="is a DoRA"):
        loaded(lora=str(file))


def test_depth_control_runs_a_depth_estimator(loaded, tmp_path, pan):
    backbone = Dinov2Config(
        hidden_size=8,
        num_hidden_layers=2,
        num_attention_heads=1,
        image_size=56,
        out_indices=[1, 2],
        reshape_hidden_states=False,
    )
    config = DepthAnythingConfig(
        backbone_config=backbone,
        reassemble_hidden_size=8,
        reassemble_factors=[2, 1],
        neck_hidden_sizes=[8, 8],
        fusion_hidden_size=8,
        initializer_range=0.3,
    )
    torch.manual_seed(0)
    DepthAnythingForDepthEstimation(config).save_pretrained(tmp_path)
    processor = {
        "image_processor_type": "DPTImageProcessor",
        "size": {"height": 56, "width": 56},
        "keep_aspect_ratio": True,
        "ensure_multiple_of": 14,
    }
    (tmp_path / "preprocessor_config.json").write_text(json.dumps(processor))
    model, frames = loaded(control="depth", depth_model=str(tmp_path)), pan(2, 24, 40)
    hints = model.hints(frames)
    assert hints.shape == (2, 3, 24, 40)
    assert hints.amin((1, 2, 3)).tolist() == [0, 0] and hints.amax((1, 2, 3)).tolist() == [1, 1]
    assert not np.array_equal(model.edit(frames[0]), loaded().edit(frames[0]))


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"addition_embed_type": "text_time"}, "not of the Stable Diffusion 1.5 family"),
        ({"in_channels": 9}, "inpainting"),
        ({"cross_attention_dim": 1024}, "canny: does not fit .* cross_attention_dim is 16"),
    ],
)
def test_misfits_are_refused_from_their_configs_alone(loaded, base, changes, message):
    edit_json(base / "unet/config.json", **changes)
    (base / UNET).unlink()
    with pytest.raises(WarpaintError, match=message):
        loaded(model=str(base))


def drop_a_weight(file):
    save_file({k: x.clone() for k, x in load_file(file).items() if k != "conv_in.bias"}, file)


@pytest.mark.parametrize(
    ("file", "damage", "message"),
    [
        (UNET, drop_a_weight, "unet: lacks 1 weights, such as conv_in.bias"),
        (UNET, lambda file: file.write_bytes(file.read_bytes()[:999]), "unet: cannot be loaded"),
        (UNET, lambda file: file.rename(file.with_suffix(".bin")), "pickles are not read"),
        ("vae/config.json", lambda file: file.write_text("{"), "config.json: cannot be loaded"),
        ("tokenizer", shutil.rmtree, "has no tokenizer/"),
        ("tokenizer/tokenizer.json", lambda file: file.unlink(), "tokenizer: has no vocabulary"),
    ],
)
def test_damage_gets_one_line(loaded, base, file, damage, message):
    damage(base / file)
    with pytest.raises(WarpaintError, match=message) as raised:
        loaded(model=str(base))
    assert "\n" not in str(raised.value)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"model": "./nowhere"}, "no such file or folder"),
        ({"model": "models/gone.safetensors"}, "no such file"),
        ({"model": "models/old.CKPT"}, "is a pickle"),
        ({"model": "{toy}/canny"}, "has no unet/config.json"),
        ({"model": "{toy}/base/" + UNET}, "holds no U-Net"),
        ({"controlnet": "{toy}/base/unet"}, "is not a ControlNet"),
        ({"lora": "{toy}/canny"}, "is not a LoRA"),
        ({"prompt": "long " * 900}, "prompt is longer than 4000 characters"),
        ({"clip_skip": 2}, "clip_skip must be a whole number from 1 to 1"),
        ({"vae": "{toy}/canny"}, "canny: does not fit"),
        ({"route": "keyframes", "interval": 2}, "interval is for the route flowvid"),
        ({"base": "{toy}/base"}, "base would have no effect"),
        ({"steps": 1000}, "steps must be from 1 to 999"),
    ],
)
def test_wrong_names_and_settings_are_explained(loaded, toy, changes, message):
    changes = {k: v.format(toy=toy) if isinstance(v, str) else v for k, v in changes.items()}
    with pytest.raises(WarpaintError, match=message):
        loaded(**changes)


def test_a_controlnet_named_for_depth_is_given_depth(options, toy, tmp_path):
    named = str(shutil.copytree(toy / "canny", tmp_path / "control_sd15_Depth"))
    assert Weights.find(options(controlnet=named)).control == "depth"
    assert Weights.find(options(controlnet=named, control="canny")).control == "canny"


def test_weights_in_shards_load(pipeline, loaded, base):
    (base / UNET).unlink()
    pipeline.unet.save_pretrained(base / "unet", max_shard_size="100KB")
    assert len([*base.glob("unet/*.safetensors")]) > 1
    assert torch.equal(loaded(model=str(base)).unet.conv_out.weight, pipeline.unet.conv_out.weight)
