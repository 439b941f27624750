"""Train the miniature Stable Diffusion: python -m benchmarks.flowvid.miniature FOLDER [STAGE ...]

Each stage reads the results of those before it from FOLDER, and resumes if it was stopped.
"""

import re
import sys
import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import torch
import torch.nn.functional as F
from diffusers import AutoencoderKL, StableDiffusionPipeline
from torch import Tensor, nn

from benchmarks.flowvid import miniature_networks as networks
from benchmarks.flowvid.miniature_clips import LOOKS, SIZE, Scene, write_clip
from warpaint.diffusion.loop import Settings, train
from warpaint.diffusion.schedules import add_noise, signals_from_betas
from warpaint.models.flowvid.loading.checkpoint import Origin, save_checkpoint
from warpaint.models.flowvid.loading.weights import Weights
from warpaint.models.flowvid.options import PromptOptions
from warpaint.models.flowvid.sampling.hints import canny_hints
from warpaint.tensors import to_tensor
from warpaint.training.recipe import Recipe
from warpaint.training.stable import train_stable

STILLS, CLIPS = 6000, 1200
BATCH = 12
RECIPE = Settings(
    steps=1, learning_rate=2e-3, warmup=100, cooldown=0.5, betas=(0.9, 0.98), save_every=500
)
VIDEO = Recipe(
    frames=4,
    intervals=(1, 2, 4),
    condition_dropout=0.25,
    steps=1500,
    batches=1,
    clips=3,
    learning_rate=1e-3,
    warmup=30,
    cooldown=0.6,
    ema=0.99,
    gradient_checkpointing=False,
    save_every=100,
    validate_every=500,
    gate=False,
)
GATED = replace(VIDEO, gate=True, steps=600, condition_dropout=0)


def stills() -> np.ndarray:
    return np.stack([Scene(seed).frame(0) for seed in range(STILLS)])


def train_vae(folder: Path) -> None:
    vae, images = networks.new_vae().to(memory_format=torch.channels_last), stills()

    def loss(_: int, count: int, side: int) -> Tensor:
        top, left = torch.randint(SIZE - side + 1, (2,)).tolist()
        chosen = torch.randint(STILLS, (count,)).numpy()
        batch = to_tensor(images[chosen, top : top + side, left : left + side])
        latents = vae.encode(batch).latent_dist.mean
        decoded = vae.decode(latents + 0.06 * torch.randn_like(latents)).sample
        # Left alone, so small a network hides one of the three colours in a faint direction.
        anchor = F.pad(2 * F.avg_pool2d(batch, 4), (0, 0, 0, 0, 0, 1))
        strays = (latents - anchor).square().mean((0, 2, 3))
        return F.mse_loss(decoded, batch) + 0.01 * strays[:3].sum() + 3e-4 * strays[3]

    # Crops are cheap, but group norms must then see whole pictures.
    crops = replace(RECIPE, steps=4000, cooldown=0.2)
    whole = replace(RECIPE, steps=1500, learning_rate=1.2e-3, cooldown=0.9)
    for name, settings, count, side in [("crops", crops, 8, 32), ("whole", whole, 4, SIZE)]:
        objective = partial(loss, count=count, side=side)
        train(vae, objective, settings, checkpoints=folder / "runs" / name, label=name)
    standardise(vae, images[:500])
    vae.to(memory_format=torch.contiguous_format).save_pretrained(folder / "runs" / "vae")


@torch.no_grad()
def standardise(vae: AutoencoderKL, images: np.ndarray) -> None:
    """Give the scaled latents' channels zero mean and unit deviation, and the posterior none."""
    latents = encode(vae, images)
    deviation, mean = torch.std_mean(latents, (0, 2, 3))
    mean /= vae.config.scaling_factor
    into, out = vae.quant_conv, vae.post_quant_conv
    into.weight[:4] /= deviation.view(4, 1, 1, 1)
    into.bias[:4] = (into.bias[:4] - mean) / deviation
    into.weight[4:], into.bias[4:] = 0, -30
    out.bias += out.weight.flatten(1) @ mean
    out.weight *= deviation.view(1, 4, 1, 1)


@torch.no_grad()
def encode(vae: AutoencoderKL, images: np.ndarray) -> Tensor:
    vae.to(memory_format=torch.channels_last)
    batches = np.array_split(images, len(images) // 20)
    latents = [vae.encode(to_tensor(batch)).latent_dist.mean for batch in batches]
    vae.to(memory_format=torch.contiguous_format)
    return torch.cat(latents) * vae.config.scaling_factor


class NoiseObjective:
    """Stock Stable Diffusion's training on stills, with or without a ControlNet."""

    def __init__(self, pipe: StableDiffusionPipeline, controlnet: nn.Module | None = None) -> None:
        self.pipe, self.controlnet, self.images = pipe, controlnet, stills()
        self.latents = encode(pipe.vae, self.images)
        self.signals = signals_from_betas(pipe.scheduler.betas)

    def __call__(self, seed: int) -> Tensor:
        rng = np.random.default_rng(seed)
        chosen = rng.integers(STILLS, size=BATCH).tolist()
        captions = [self._caption(Scene(index), rng) for index in chosen]
        tokens = self.pipe.tokenizer(captions, padding="max_length", return_tensors="pt")
        text = self.pipe.text_encoder(tokens.input_ids)[0]
        timesteps = ((torch.arange(BATCH) + torch.rand(BATCH)) * 999.9 / BATCH).long()
        signal = self.signals[timesteps].view(-1, 1, 1, 1)
        clean = self.latents[chosen]
        # Offset noise hides the mean colour, which must come from the caption.
        noise = torch.randn_like(clean) + 0.1 * torch.randn(BATCH, 4, 1, 1)
        noisy = add_noise(clean, noise, signal)
        down = middle = None
        if self.controlnet:
            hints = torch.cat([self._hint(index, rng) for index in chosen])
            down, middle = self.controlnet(noisy, timesteps, text, hints, return_dict=False)
        predicted = self.pipe.unet(
            noisy,
            timesteps,
            text,
            down_block_additional_residuals=down,
            mid_block_additional_residual=middle,
        ).sample
        # Layout and colour are decided at high noise, which the plain loss all but ignores.
        return ((predicted - noise).square() / (signal**2 + 0.02)).mean()

    def _caption(self, scene: Scene, rng: np.random.Generator) -> str:
        words = [word for word in scene.look.caption.split() if rng.random() > 0.05]
        return " ".join(words) if rng.random() > 0.1 else ""

    def _hint(self, index: int, rng: np.random.Generator) -> Tensor:
        """One ControlNet reads both kinds, so that comparing them compares nothing else."""
        if rng.random() < 0.5:
            return (to_tensor(Scene(index).depth(0)) + 1) / 2
        return canny_hints([self.images[index]])


def train_base(folder: Path) -> None:
    tokenizer = networks.new_tokenizer(word for look in LOOKS for word in look.caption.split())
    pipe = StableDiffusionPipeline(
        vae=AutoencoderKL.from_pretrained(folder / "runs" / "vae"),
        text_encoder=networks.new_text_encoder(tokenizer),
        tokenizer=tokenizer,
        unet=networks.new_unet(),
        scheduler=networks.new_scheduler(),
        safety_checker=None,
        feature_extractor=None,
        requires_safety_checker=False,
    )
    trained = nn.ModuleList([pipe.unet, pipe.text_encoder])
    settings = replace(RECIPE, steps=3600, ema=0.995)
    train(trained, NoiseObjective(pipe), settings, checkpoints=folder / "runs/base", label="base")
    for network in (pipe.vae, pipe.unet):
        network.half()
    pipe.save_pretrained(folder / "base")


def train_controlnet(folder: Path) -> None:
    pipe = StableDiffusionPipeline.from_pretrained(folder / "base", dtype=torch.float32)
    controlnet = networks.new_controlnet(pipe.unet)
    nn.ModuleList([pipe.unet, pipe.text_encoder]).requires_grad_(False)
    settings = replace(RECIPE, steps=1500, ema=0.99)
    objective = NoiseObjective(pipe, controlnet)
    train(controlnet, objective, settings, checkpoints=folder / "runs/control", label="controlnet")
    controlnet.half().save_pretrained(folder / "controlnet")


def write_clips(folder: Path) -> None:
    """Every second clip brings its true depth as its hint; training finds the others' edges."""
    for seed in range(CLIPS):
        write_clip(folder / "runs/clips", Scene(seed), f"{seed:04}", depth=seed % 2 == 1)


def train_video(folder: Path, name: str, start: str, recipe: Recipe) -> None:
    run, controlnet = folder / "runs" / name, str(folder / "controlnet")
    recipe = replace(recipe, model=str(folder / start), controlnet=controlnet)
    train_stable(folder / "runs/clips", run, recipe, device="cpu", progress=True)
    trained = Weights.find(PromptOptions(model=str(run))).load(torch.float32)
    origin = Origin(base=str(folder / "base"), controlnet=controlnet, control="canny")
    save_checkpoint(trained.net, origin, folder / name, torch.float16)


STAGES: dict[str, Callable[[Path], None]] = {
    "vae": train_vae,
    "base": train_base,
    "controlnet": train_controlnet,
    "clips": write_clips,
    "video": partial(train_video, name="video", start="base", recipe=VIDEO),
    "gated": partial(train_video, name="gated", start="video", recipe=GATED),
}


def main(folder: str, *stages: str) -> None:
    for name in stages or STAGES:
        torch.manual_seed(0)
        began = time.process_time()
        STAGES[name](Path(folder))
        for config in Path(folder).glob("[bc]*/**/config.json"):  # drop where it was loaded from
            config.write_text(re.sub(r' *"_name_or_path".*\n', "", config.read_text()))
        print(f"{name}: {(time.process_time() - began) / 60:.1f} core-minutes", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
