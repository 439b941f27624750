"""Any diffusers pipeline paints the keyframes. Random weights show parity, and not quality."""

import json
import shutil

import diffusers as d
import numpy as np
import PIL.Image
import pytest
import torch
from peft import LoraConfig, get_peft_model_state_dict

import warpaint
from tests.footage import error, texture
from warpaint.errors import WarpaintError
from warpaint.models.choice import load_model
from warpaint.models.editors.loading import offloading

FRAME = texture(0, 32, 32)
SQUARE = {"height": 32, "width": 32}
BY_HAND = {
    "sdxl": (d.StableDiffusionXLImg2ImgPipeline, {"strength": 0.5}),
    "sd3": (d.StableDiffusion3Img2ImgPipeline, {"strength": 0.65, **SQUARE}),
    "flux": (d.FluxImg2ImgPipeline, {"strength": 0.75, "guidance_scale": 3.5, **SQUARE}),
    "kontext": (d.FluxKontextPipeline, {"max_area": 32**2, "_auto_resize": False, **SQUARE}),
    "instruct": (d.StableDiffusionInstructPix2PixPipeline, {}),
}


def edited(model, **options):
    options = {"prompt": "ink", "steps": 4, "size": 32, "device": "cpu"} | options
    if callable(model):
        return load_model(options, own=model).edit(FRAME, None)
    return load_model(options | {"model": str(model)}).edit(FRAME, None)


def by_hand(pipeline, steps=4, **arguments):
    seeded = {"generator": torch.Generator().manual_seed(0), "num_inference_steps": steps}
    return np.array(
        pipeline(prompt="ink", image=PIL.Image.fromarray(FRAME), **seeded, **arguments)[0][0]
    )


def same(a, b):
    return np.abs(a.astype(int) - b).max() <= 1


@pytest.mark.parametrize("family", BY_HAND)
def test_each_family_gives_what_its_own_pipeline_does(saved, family):
    kind, arguments = BY_HAND[family]
    pipeline = kind.from_pretrained(saved(family))
    expected = by_hand(pipeline, **arguments)
    assert same(edited(saved(family)), expected)
    assert same(edited(pipeline), expected)
    for change in ({"seed": 1}, {"negative_prompt": "red"}, {"merge": 0.5}, {"guidance_scale": 30}):
        assert not np.array_equal(edited(pipeline, **change), edited(pipeline)), change


def test_qwen_gives_what_its_own_pipeline_does(qwen):
    expected = by_hand(qwen, 2, negative_prompt=" ", **SQUARE)
    assert same(edited(qwen, steps=2), expected)


def test_a_turbo_model_takes_four_unguided_steps(saved):
    pipeline = d.StableDiffusionXLImg2ImgPipeline.from_pretrained(saved("sdxl"))
    expected = by_hand(pipeline, strength=0.5, guidance_scale=0)
    assert same(edited(saved("sdxl-turbo"), steps=None), expected)
    assert same(edited(saved("sdxl"), steps=None, fast=True), expected)
    assert error(edited(saved("sdxl-turbo"), steps=1, strength=0.1), FRAME) > 1


@pytest.mark.parametrize("family", BY_HAND)
def test_the_end_of_a_long_prompt_counts(saved, family):
    pictures = [
        edited(saved(family), prompt="a long old tale " * 3 + end) for end in ("red", "sky")
    ]
    assert not np.array_equal(*pictures)


@pytest.mark.parametrize(("family", "part"), [("sdxl", "unet"), ("flux", "transformer")])
def test_a_lora_is_applied_at_its_scale(saved, tmp_path, family, part):
    kind, arguments = BY_HAND[family]
    pipeline = kind.from_pretrained(saved(family))
    network = getattr(pipeline, part)
    network.add_adapter(
        LoraConfig(r=2, lora_alpha=2, target_modules=["to_v"], init_lora_weights=False)
    )
    pipeline.save_lora_weights(
        tmp_path, **{f"{part}_lora_layers": get_peft_model_state_dict(network)}
    )
    network.set_adapters("default", 3.0)
    got = edited(saved(family), lora=str(tmp_path), lora_scale=3)
    assert same(got, by_hand(pipeline, **arguments)) and not same(got, edited(saved(family)))


def test_a_film_in_any_shape_is_painted_and_its_keyframe_is_kept(saved):
    frames, said = [texture(1, 45, 90)[:, x : x + 77] for x in range(4)], []
    given = {"model": str(saved("kontext")), "prompt": "ink", "steps": 2, "size": 32}
    first = [*warpaint.restyle_frames(frames, **given)]
    assert first[0].shape == frames[0].shape
    assert error(first[3][:, :-3], first[0][:, 3:]) < 0.3 * error(first[0], frames[0])
    assert np.array_equal([*warpaint.restyle_frames(frames, notify=said.append, **given)], first)
    assert "rendered 0" in said[-1]


@pytest.mark.parametrize(
    ("family", "options", "message"),
    [
        ("kontext", {"strength": 0.4}, "strength has no effect on a FluxKontextPipeline"),
        ("sdxl", {"interval": 2}, "interval has no effect on a StableDiffusionXLImg2ImgPipeline"),
        ("sdxl", {"route": "flowvid", "controlnet": "."}, "has no config.json|not of the Stable"),
        ("flux", {"prompt": "abc " * 200}, "a prompt of 600 tokens is more than 512"),
    ],
)
def test_what_would_be_ignored_is_refused(saved, family, options, message):
    with pytest.raises(WarpaintError, match=message):
        edited(saved(family), **options)


def test_a_model_s_own_code_and_pickles_never_run(saved, tmp_path):
    folder = shutil.copytree(saved("sdxl"), tmp_path / "model")
    index = json.loads((folder / "model_index.json").read_text())
    (folder / "model_index.json").write_text(json.dumps(index | {"scheduler": ["own", "Steps"]}))
    (folder / "scheduler/own.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    with pytest.raises(WarpaintError, match="cannot be loaded"):
        edited(folder)
    assert not (tmp_path / "ran").exists()
    weights = folder / "unet/diffusion_pytorch_model.safetensors"
    weights.rename(weights.with_suffix(".bin"))
    with pytest.raises(WarpaintError, match="pickles are not read"):
        edited(folder)


@pytest.mark.parametrize(("free", "way"), [(40e9, None), (30e9, "model"), (16e9, "sequential")])
def test_weights_are_offloaded_only_as_far_as_they_must_be(free, way):
    assert offloading([24e9, 9.5e9, 0.3e9], free) == way
