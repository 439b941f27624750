"""The two models of a checkpoint's offset from its centre.

Both learn from offsets of about unit length, given as coordinates along `directions`. Both `draw`
short codes, and `decode` them to full-length offsets only when asked.
"""

import math
from collections.abc import Callable
from typing import Protocol

import torch
from torch import Tensor, nn
from torch.nn.functional import mse_loss

from warpaint.diffusion.samplers import ddpm
from warpaint.diffusion.schedules import (
    Estimate,
    Prediction,
    add_noise,
    estimate,
    signals_from_betas,
    target,
)
from warpaint.pdiff.networks import Autoencoder, ConvDenoiser, DenseDenoiser
from warpaint.pdiff.pca import spectrum
from warpaint.pdiff.recipes import Fast, Paper, Recipe

COSINE = torch.linspace(0, math.pi / 2, 101)[1:].cos().clamp(min=0)
LINEAR = signals_from_betas(torch.linspace(1e-4, 0.02, 1000))


class Trainer(Protocol):
    """Trains a module on a loss of one batch from some tensors' rows."""

    def __call__(
        self, label: str, module: nn.Module, loss: Callable[..., Tensor], steps: int, *data: Tensor
    ) -> None: ...


class FastMethod(nn.Module):
    axes: Tensor  # the offsets' own principal axes, each as long as their deviation along it

    def __init__(self, recipe: Fast, rank: int) -> None:
        super().__init__()
        self.recipe, self.latent = recipe, min(recipe.latent, rank)
        self.register_buffer("axes", torch.zeros(rank, rank))
        self.denoiser = DenseDenoiser(self.latent, recipe.width)

    def learn(self, offsets: Tensor, contexts: Tensor, directions: Tensor, fit: Trainer) -> None:
        lengths, axes = (part.float() for part in spectrum(offsets.T @ offsets / len(offsets)))
        self.axes = (axes * lengths).T.contiguous()
        latents = offsets @ (axes / lengths.clamp(min=1e-3))[:, : self.latent]
        loss = _denoising_loss(self.denoiser, COSINE, "v_prediction")
        fit("diffusion", self.denoiser, loss, self.recipe.steps, latents, contexts)

    def draw(self, contexts: Tensor, rng: torch.Generator) -> Tensor:
        codes = torch.randn(len(contexts), len(self.axes), generator=rng)
        noise = codes[:, : self.latent]
        codes[:, : self.latent] = _sample(
            self.denoiser, COSINE, "v_prediction", noise, contexts, rng, 10.0
        )
        return codes

    def decode(self, codes: Tensor, directions: Tensor) -> Tensor:
        return codes @ self.axes @ directions

    def encode(self, offsets: Tensor, directions: Tensor) -> Tensor:
        return offsets @ directions.T


class PaperMethod(nn.Module):
    def __init__(self, recipe: Paper, size: int) -> None:
        super().__init__()
        self.recipe, self.gain = recipe, math.sqrt(size)  # which gives each value unit variance
        self.autoencoder = Autoencoder(size, recipe)
        self.denoiser = ConvDenoiser(recipe.latent, recipe.denoiser_channels, recipe.kernel)

    def learn(self, offsets: Tensor, contexts: Tensor, directions: Tensor, fit: Trainer) -> None:
        def reconstruction(values: Tensor) -> Tensor:
            latents = self.autoencoder.encode(
                values + recipe.input_noise * torch.randn_like(values)
            )
            latents = latents + recipe.latent_noise * torch.randn_like(latents)
            return mse_loss(self.autoencoder.decode(latents), values)

        recipe = self.recipe
        values = self.gain * offsets @ directions  # the raw values again: PCA lost nothing
        fit("autoencoder", self.autoencoder, reconstruction, recipe.autoencoder_steps, values)
        with torch.no_grad():
            latents = torch.cat([self.autoencoder.encode(v) for v in values.split(recipe.batch)])
        loss = _denoising_loss(self.denoiser, LINEAR, "epsilon")
        fit("diffusion", self.denoiser, loss, recipe.steps, latents, contexts)

    def draw(self, contexts: Tensor, rng: torch.Generator) -> Tensor:
        noise = torch.randn(len(contexts), self.recipe.latent, generator=rng)
        return _sample(self.denoiser, LINEAR, "epsilon", noise, contexts, rng, 1.0)

    def decode(self, codes: Tensor, directions: Tensor) -> Tensor:
        return self.autoencoder.decode(codes) / self.gain

    def encode(self, offsets: Tensor, directions: Tensor) -> Tensor:
        return self.autoencoder.encode(self.gain * offsets)


Method = FastMethod | PaperMethod


def build(recipe: Recipe, directions: Tensor, seed: int = 0) -> Method:
    rank, size = directions.shape
    with torch.random.fork_rng([]):
        torch.default_generator.manual_seed(seed)
        return FastMethod(recipe, rank) if isinstance(recipe, Fast) else PaperMethod(recipe, size)


def _denoising_loss(denoiser: nn.Module, signals: Tensor, kind: Prediction) -> Callable:
    def loss(clean: Tensor, contexts: Tensor) -> Tensor:
        signal = signals[torch.randint(len(signals), (len(clean), 1))].to(clean)
        noise = torch.randn_like(clean)
        predicted = denoiser(add_noise(clean, noise, signal), signal, contexts)
        return mse_loss(predicted, target(clean, noise, signal, kind))

    return loss


def _sample(
    denoiser: nn.Module,
    schedule: Tensor,
    kind: Prediction,
    noise: Tensor,
    contexts: Tensor,
    rng: torch.Generator,
    limit: float,
) -> Tensor:
    """DDPM, with each estimate held within the latents' range so that no sample can run away."""

    def denoise(noisy: Tensor, step: int) -> Estimate:
        predicted = denoiser(noisy, torch.full((len(noisy), 1), signals[step]), contexts)
        clean = estimate(predicted, noisy, signals[step], kind).clean
        return estimate(clean.clamp(-limit, limit), noisy, signals[step], "sample")

    signals = [*schedule.flip(0).tolist(), 1.0]
    return ddpm(denoise, noise, signals, rng)
