from pathlib import Path

import tomesd
import torch
from diffusers import StableDiffusionPipeline

from warpaint import tome

MINIATURE = Path(__file__).parents[1] / "fixtures/miniature/base"


@torch.no_grad()
def test_trained_predictions_stay_closer_than_with_tomesd():
    pipeline = StableDiffusionPipeline.from_pretrained(MINIATURE, dtype=torch.float32)
    prompts = ["red shapes", "white striped shapes on navy"] * 4
    torch.manual_seed(0)
    clean = pipeline(prompts, num_inference_steps=5, guidance_scale=1, output_type="latent").images
    timesteps = torch.linspace(200, 900, 8).long()
    noisy = pipeline.scheduler.add_noise(clean, torch.randn_like(clean), timesteps)
    inputs = noisy, timesteps, pipeline.encode_prompt(prompts, "cpu", 1, False)[0]
    whole = pipeline.unet(*inputs).sample

    def error(library, ratio):
        library.apply_patch(pipeline, ratio)
        merged = pipeline.unet(*inputs).sample
        library.remove_patch(pipeline)
        return (merged - whole).square().mean()

    for ratio in (0.1, 0.25, 0.5, 0.75):
        assert 0 < error(tome, ratio) < error(tomesd, ratio)
