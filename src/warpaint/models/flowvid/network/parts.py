"""A loaded Stable Diffusion, and the ways in and out of its latent space."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import torch
from diffusers import AutoencoderKL, DDIMScheduler
from torch import Tensor

from warpaint.diffusion.schedules import Prediction
from warpaint.digests import digest
from warpaint.errors import WarpaintError
from warpaint.models.fingerprints import weights_digest
from warpaint.models.flowvid.network.video_net import VideoNet

VAE_PIXELS = 2 * 512 * 512  # in one call: more would need more memory than the U-Net does

MOST_EXTRA_AREA = 1.1  # past this, a frame is squeezed a little, so that memory stays bounded


@dataclass
class Parts:
    net: VideoNet
    vae: AutoencoderKL
    text_encoder: Any
    tokenizer: Any
    scheduler: DDIMScheduler  # only as a table of timesteps and noise levels

    @property
    def vae_scale(self) -> int:
        return 2 ** (len(self.vae.config.block_out_channels) - 1)

    @property
    def native_size(self) -> int:
        sides = self.net.unet.config.sample_size or 64
        side = sides if isinstance(sides, int) else round(math.sqrt(math.prod(sides)))
        return side * self.vae_scale

    @property
    def size_multiple(self) -> int:
        """Sides that are multiples of this pass through every level without a remainder."""
        return self.vae_scale * 2**self.net.unet.num_upsamplers

    def digest(self) -> str:
        schedule = sorted(item for item in self.scheduler.config.items() if item[0][0] != "_")
        return digest(schedule, weights_digest(self.net, self.vae, self.text_encoder))

    def to(self, device: torch.device) -> "Parts":
        for module in (self.net, self.vae, self.text_encoder):
            module.to(device)
        return self

    @torch.no_grad()
    def embed(self, prompts: Sequence[str]) -> Tensor:
        tokens = self.tokenizer([*prompts], padding="max_length", truncation=True).input_ids
        return self.text_encoder(torch.tensor(tokens, device=self.text_encoder.device))[0]

    @torch.no_grad()
    def encode(self, images: Tensor) -> Tensor:
        """Latents in float32, without the VAE's own noise, which would flicker."""
        chunks = images.split(max(1, VAE_PIXELS // images[0, 0].numel()))
        means = [
            self.vae.encode(chunk.to(self.vae.device, self.vae.dtype)).latent_dist.mode()
            for chunk in chunks
        ]
        return torch.cat(means).float() * self.vae.config.scaling_factor

    @torch.no_grad()
    def decode(self, latents: Tensor) -> Tensor:
        scaled = (latents / self.vae.config.scaling_factor).to(self.vae.dtype)
        chunks = scaled.split(max(1, VAE_PIXELS // (scaled[0, 0].numel() * self.vae_scale**2)))
        images = torch.cat([self.vae.decode(chunk).sample for chunk in chunks])
        if not images.isfinite().all():
            raise WarpaintError(f"the model overflowed in {self.vae.dtype}; its result is no image")
        return images


def ddim_table(config: Any, prediction: Prediction | None = None) -> DDIMScheduler:
    """Any scheduler's config as DDIM's, with zero terminal SNR if, and only if, it predicts v."""
    prediction = prediction or config.get("prediction_type", "epsilon")
    predicts_v = prediction == "v_prediction"
    return DDIMScheduler.from_config(
        config,
        prediction_type=prediction,
        rescale_betas_zero_snr=predicts_v,
        **({"timestep_spacing": "trailing"} if predicts_v else {}),
    )


def working_shape(shape: tuple[int, ...], side: int, multiple: int) -> tuple[int, int]:
    """A height and width of about `side` squared pixels, in about the same proportion."""
    height, width = shape[:2]
    cells, aspect = (side / multiple) ** 2, max(width, height) / min(width, height)
    short = max(1, round((cells / aspect) ** 0.5))
    long = max(short, round(min(short * aspect, MOST_EXTRA_AREA * cells / short)))
    rows, columns = (short, long) if width >= height else (long, short)
    return rows * multiple, columns * multiple
