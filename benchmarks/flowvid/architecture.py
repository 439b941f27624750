"""Stable Diffusion 1.5 and its ControlNet, layer for layer, with random weights."""

import string
from pathlib import Path

import torch
from diffusers import (
    AutoencoderKL,
    ControlNetModel,
    PNDMScheduler,
    StableDiffusionPipeline,
    UNet2DConditionModel,
)
from torch import nn
from transformers import CLIPTextConfig, CLIPTextModel, CLIPTokenizer

BUILDERS = {
    "unet": lambda: UNet2DConditionModel(sample_size=64, cross_attention_dim=768),
    "controlnet": lambda: ControlNetModel(cross_attention_dim=768),
    "vae": lambda: AutoencoderKL(
        down_block_types=("DownEncoderBlock2D",) * 4,
        up_block_types=("UpDecoderBlock2D",) * 4,
        block_out_channels=(128, 256, 512, 512),
        layers_per_block=2,
        sample_size=512,
    ),
    "text_encoder": lambda: CLIPTextModel(
        CLIPTextConfig(hidden_size=768, intermediate_size=3072, num_attention_heads=12)
    ),
}


def skeleton(part: str) -> nn.Module:
    """Shapes without weights."""
    with torch.device("meta"):
        return BUILDERS[part]().eval().requires_grad_(False)


def randomised(part: str, device: torch.device, dtype: torch.dtype) -> nn.Module:
    """Cut from one pool of noise, since drawing a billion numbers takes longer than the timing."""
    module = skeleton(part)
    pool = torch.randn(1_000_003, generator=torch.Generator().manual_seed(0)).to(device, dtype)
    weights = {}
    for name, weight in module.state_dict().items():
        noise = pool.roll(len(weights)).repeat(weight.numel() // len(pool) + 1)[: weight.numel()]
        if weight.ndim > 1:
            weights[name] = noise.view(weight.shape) * weight[0].numel() ** -0.5
        else:
            weights[name] = 0.02 * noise + name.endswith("weight")
    module.load_state_dict(weights, assign=True)
    return module


def save(folder: Path) -> None:
    """As the Hub has them, in folder/base and folder/controlnet."""
    parts = {part: randomised(part, torch.device("cpu"), torch.float16) for part in BUILDERS}
    parts.pop("controlnet").save_pretrained(folder / "controlnet", variant="fp16")
    words = [letter + end for letter in string.ascii_lowercase for end in ("", "</w>")]
    vocabulary = {word: i for i, word in enumerate([*words, "<|startoftext|>", "<|endoftext|>"])}
    StableDiffusionPipeline(
        **parts,
        tokenizer=CLIPTokenizer(vocab=vocabulary, merges=[], model_max_length=77),
        scheduler=PNDMScheduler(1000, 0.00085, 0.012, "scaled_linear", steps_offset=1),
        safety_checker=None,
        feature_extractor=None,
        requires_safety_checker=False,
    ).save_pretrained(folder / "base", variant="fp16")
