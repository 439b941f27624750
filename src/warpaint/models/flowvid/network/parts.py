"""A loaded Stable Diffusion, and the ways in and out of its latent space."""

import math
import re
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
CLIP_WIDTH = 768  # of Stable Diffusion 1.x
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
        # Early fine-tunes of Stable Diffusion 1.x say 32, and were trained at 64 all the same.
        is_early = self.net.unet.config.cross_attention_dim == CLIP_WIDTH and side == 32
        return side * self.vae_scale * (2 if is_early else 1)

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
    def embed(self, prompts: Sequence[str], clip_skip: int = 1) -> Tensor:
        """A long prompt is read in pieces, which then stand side by side."""
        pieces = [piece for own in in_pieces(self.tokenizer, prompts) for piece in own]
        tokens = self.tokenizer(pieces, padding="max_length", truncation=True).input_ids
        encoder = self.text_encoder
        layers = encoder(torch.tensor(tokens, device=encoder.device), output_hidden_states=True)
        text = encoder.final_layer_norm(layers.hidden_states[-clip_skip])
        return text.view(len(prompts), -1, text.shape[-1])

    @torch.no_grad()
    def encode(self, images: Tensor) -> Tensor:
        """Latents in float32, without the VAE's own noise, which would flicker."""
        chunks = images.split(max(1, VAE_PIXELS // images[0, 0].numel()))
        means = [
            self.vae.encode(chunk.to(self.vae.device, self.vae.dtype)).latent_dist.mode()
            for chunk in chunks
        ]
        latents = torch.cat(means).float() * self.vae.config.scaling_factor
        return self.encode(images) if self._overflowed(latents) else latents

    @torch.no_grad()
    def decode(self, latents: Tensor) -> Tensor:
        scaled = (latents / self.vae.config.scaling_factor).to(self.vae.dtype)
        chunks = scaled.split(max(1, VAE_PIXELS // (scaled[0, 0].numel() * self.vae_scale**2)))
        images = torch.cat([self.vae.decode(chunk).sample for chunk in chunks])
        return self.decode(latents) if self._overflowed(images) else images

    def _overflowed(self, result: Tensor) -> bool:
        """Many a VAE does in float16. It then goes on in float32."""
        if result.isfinite().all():
            return False
        if self.vae.dtype != torch.float16:
            raise WarpaintError("the model overflowed, and its result is no image")
        self.vae.float()
        return True


def in_pieces(tokenizer: Any, prompts: Sequence[str]) -> list[list[str]]:
    """Each prompt in equally many pieces that the text encoder reads whole, cut between words."""

    def fits(text: str) -> bool:
        return len(tokenizer(text, verbose=False).input_ids) <= tokenizer.model_max_length

    found = [[""] for _ in prompts]
    for pieces, prompt in zip(found, prompts, strict=True):
        for word in re.findall(r"\s*\S+", prompt):
            for part in [word] if fits(word) else word:  # some languages have no spaces
                if not fits(pieces[-1] + part):
                    pieces.append("")
                pieces[-1] += part
    return [pieces + [""] * (max(map(len, found)) - len(pieces)) for pieces in found]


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
