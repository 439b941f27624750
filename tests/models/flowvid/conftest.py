"""Stable Diffusion's real classes at toy width, with random weights, saved as a user's would be."""

import string

import numpy as np
import pytest
import torch
from diffusers import (
    AutoencoderKL,
    ControlNetModel,
    StableDiffusionControlNetImg2ImgPipeline,
    UNet2DConditionModel,
)
from transformers import CLIPTextConfig, CLIPTextModel, CLIPTokenizer

from benchmarks.flowvid.miniature_networks import new_scheduler
from warpaint.composite.layers import Layer
from warpaint.models.flowvid.loading.checkpoint import Origin, save_checkpoint
from warpaint.models.flowvid.loading.load import load
from warpaint.models.flowvid.loading.weights import Weights
from warpaint.models.flowvid.network.video_net import VideoNet
from warpaint.models.flowvid.options import PromptOptions
from warpaint.models.protocol import Model


def wake(module):
    """Give random values to the layers that start at zero, so that they show in the output."""
    generator = torch.Generator().manual_seed(1)
    with torch.no_grad():
        for weight in module.parameters():
            noise = torch.randn(weight.shape, generator=generator)
            weight += 0.05 * noise * (weight == 0)
    return module


def toy_pipeline():
    torch.manual_seed(0)
    letters = [*string.ascii_lowercase, *(f"{letter}</w>" for letter in string.ascii_lowercase)]
    vocabulary = {word: i for i, word in enumerate([*letters, "<|startoftext|>", "<|endoftext|>"])}
    text = CLIPTextConfig(
        vocab_size=len(vocabulary),
        hidden_size=16,
        intermediate_size=16,
        num_hidden_layers=1,
        num_attention_heads=2,
        max_position_embeddings=12,
        bos_token_id=52,
        eos_token_id=53,
    )
    unet = UNet2DConditionModel(
        sample_size=8,
        block_out_channels=(8, 16),
        layers_per_block=1,
        down_block_types=("CrossAttnDownBlock2D", "DownBlock2D"),
        up_block_types=("UpBlock2D", "CrossAttnUpBlock2D"),
        cross_attention_dim=16,
        attention_head_dim=2,
        norm_num_groups=4,
    )
    vae = AutoencoderKL(
        block_out_channels=(8, 8, 8),
        down_block_types=("DownEncoderBlock2D",) * 3,
        up_block_types=("UpDecoderBlock2D",) * 3,
        norm_num_groups=4,
    )
    return StableDiffusionControlNetImg2ImgPipeline(
        vae=vae,
        text_encoder=CLIPTextModel(text),
        tokenizer=CLIPTokenizer(vocab=vocabulary, merges=[], model_max_length=12),
        unet=unet,
        controlnet=wake(
            ControlNetModel.from_unet(unet, conditioning_embedding_out_channels=(4, 4, 8))
        ),
        scheduler=new_scheduler(),
        safety_checker=None,
        feature_extractor=None,
        requires_safety_checker=False,
    )


@pytest.fixture(name="wake")
def wake_fixture():
    return wake


@pytest.fixture
def pipeline():
    """diffusers' own pipeline, with the weights that `toy` holds."""
    pipeline = toy_pipeline()
    pipeline.set_progress_bar_config(disable=True)
    return pipeline


@pytest.fixture(scope="session")
def toy(tmp_path_factory):
    """A folder with the model in base/ and its ControlNet in canny/."""
    folder, pipeline = tmp_path_factory.mktemp("toy"), toy_pipeline()
    pipeline.controlnet.save_pretrained(folder / "canny")
    pipeline.register_modules(controlnet=None)
    pipeline.save_pretrained(folder / "base")
    return folder


@pytest.fixture
def options(toy):
    def build(**changes):
        given = {"prompt": "ink", "model": str(toy / "base"), "controlnet": str(toy / "canny")}
        return PromptOptions(**given | changes)

    return build


@pytest.fixture
def parts(options):
    return Weights.find(options()).load(torch.float32)


@pytest.fixture
def pan():
    """Frames of a smooth texture that slides one pixel to the left each frame."""

    def frames(count, height=32, width=32):
        coarse = torch.rand(1, 3, 6, 12, generator=torch.Generator().manual_seed(0))
        scene = torch.nn.functional.interpolate(coarse, (height, width + count), mode="bicubic")
        scene = (scene[0].permute(1, 2, 0).clamp(0, 1) * 255).byte().numpy()
        return [np.ascontiguousarray(scene[:, x : x + width]) for x in range(count)]

    return frames


@pytest.fixture
def loaded(options):
    def build(builtin=None, steps=4, seed=0, **changes):
        device = torch.device("cpu")
        return load(options(**changes), builtin or Adder(), steps=steps, seed=seed, device=device)

    return build


@pytest.fixture(scope="session")
def trained(toy):
    """A checkpoint whose temporal layers and flow channels are live."""
    origin = Origin(base=str(toy / "base"), controlnet=str(toy / "canny"), control="canny")
    pipeline = toy_pipeline()
    net = wake(VideoNet(pipeline.unet, pipeline.controlnet).inflate())
    return str(save_checkpoint(net, origin, toy / "video"))


@pytest.fixture(autouse=True)
def float32(monkeypatch):
    """Parity to 1e-4 is a claim about float32, also on processors that have bfloat16."""
    monkeypatch.setattr(
        "warpaint.models.flowvid.loading.load.fast_dtype", lambda device: torch.float32
    )


class Adder(Model):
    """The simplest `Model`: it adds the keyframe's edit to each frame, and trusts the left half."""

    def propagate(self, keyframe, frames):
        for frame in frames:
            image = frame.astype(int) + keyframe.painted - keyframe.source
            yield Layer(image.clip(0, 255).astype(np.uint8), np.float32([[1, 0]]))
