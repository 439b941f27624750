"""The two methods' sizes and step counts."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from warpaint.errors import WarpaintError


@dataclass(frozen=True, kw_only=True)
class Fast:
    """Exact PCA, then a small diffusion model on the leading coordinates."""

    latent: int = 16
    """Coordinates that diffusion models. The rest are Gaussian."""
    width: int = 128
    steps: int = 400
    batch: int = 128
    learning_rate: float = 6e-3
    temperature: float = 0.2

    def __post_init__(self) -> None:
        _refuse_bad_numbers(self)


@dataclass(frozen=True, kw_only=True)
class Paper:
    """A 1-D CNN autoencoder, then a DDPM on its latents (Wang et al. 2024)."""

    channels: Sequence[int] = (8, 16, 32, 64)
    """Of each of the encoder's stages. The decoder mirrors them."""
    stride: int = 5
    kernel: int = 5
    latent: int = 12
    input_noise: float = 0.001
    latent_noise: float = 0.1
    autoencoder_steps: int = 500
    denoiser_channels: Sequence[int] = (16, 32, 16)
    steps: int = 1000
    batch: int = 50
    learning_rate: float = 2e-3
    temperature: float = 1.0

    def __post_init__(self) -> None:
        _refuse_bad_numbers(self)
        if self.kernel % 2 == 0 or self.kernel < self.stride:
            raise WarpaintError(f"kernel must be odd and at least the stride, not {self.kernel}")

    @classmethod
    def later(cls) -> "Paper":
        """The sizes of the paper's later version, which want a GPU."""
        return cls(
            channels=(64, 128, 256, 256, 32),
            stride=2,
            kernel=7,
            latent=128,
            denoiser_channels=(64, 128, 256, 512, 256, 128, 64),
            learning_rate=2e-4,
        )


Recipe = Fast | Paper

METHODS: dict[str, type[Recipe]] = {"fast": Fast, "paper": Paper}


def as_recipe(method: str | Recipe) -> Recipe:
    if isinstance(method, Fast | Paper):
        return method
    if method not in METHODS:
        raise WarpaintError(f"method must be {' or '.join(METHODS)}, not {method!r}")
    return METHODS[method]()


def _refuse_bad_numbers(recipe: Recipe) -> None:
    for name, value in vars(recipe).items():
        may_be_zero = name.endswith(("noise", "temperature"))
        for number in (value or [0]) if isinstance(value, Sequence) else [value]:
            if not (0 < number < math.inf or (may_be_zero and number == 0)):
                rule = "0 or more" if may_be_zero else "above 0"
                raise WarpaintError(f"{name} must be {rule}, not {value}")
