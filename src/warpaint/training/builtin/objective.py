"""The built-in model's loss: accurate, crisp and steady over a short run of frames."""

import torch
import torch.nn.functional as F
from torch import Tensor

from warpaint.diffusion.schedules import add_noise
from warpaint.models.builtin.filters.denoiser import Conditions, Denoiser, Hint, Memory, Term
from warpaint.training.builtin.examples import PLANES

CRISPNESS = 20
DETAIL = 8
STEADINESS = 2
NOISY_SHARE = 0.12  # of the clips; the others start from pure noise: zero terminal SNR


def pull(image: Tensor, flow: Tensor) -> Tensor:
    """`warp`, with gradients: (batch, channels, h, w) along (batch, xy, h, w)."""
    height, width = image.shape[2:]
    x, y = (torch.arange(side, device=flow.device) + 0.5 for side in (width, height))
    across = ((x + flow[:, 0]) * (2 / width) - 1).clamp(-1, 1)
    down = ((y[:, None] + flow[:, 1]) * (2 / height) - 1).clamp(-1, 1)
    grid = torch.stack([across, down], 3)
    return F.grid_sample(image, grid, "bicubic", "reflection", align_corners=False)


def roughness(image: Tensor) -> Tensor:
    """Local contrast of fine texture, wherever exactly its strokes fall."""
    light = image.mean(1, keepdim=True)
    detail = light[..., 2:-2, 2:-2] - F.avg_pool2d(light, 5, 1)
    return (F.avg_pool2d(detail.square(), 12, 6) + 1e-5).sqrt()


def loss(denoiser: Denoiser, batch: Tensor) -> dict[str, Tensor]:
    """Each clip's errors count by their logarithm, so that hard clips do not drown easy ones."""
    analogy, terms, hints, to_previous, change, steady, source = batch.float().split(
        list(PLANES.values()), 2
    )
    terms = terms.unflatten(2, (-1, 3))
    key = Conditions(analogy[0], terms[0], hints[0], change[0])
    memory = Memory(denoiser.remember(key).flatten(1, 2))
    draw = torch.rand(2, len(key.hints), 1, 1, 1, device=batch.device)
    signal = (1 + (0.04 * 25 ** draw[0]).square()).rsqrt() * (draw[1] < NOISY_SHARE)
    # The run starts mid-scene, so a plain guess stands in for the frame before it.
    residual = terms[1, :, Term.TRACKED_FINE] + terms[1, :, Term.TRACKED_BROAD]
    carried = analogy[1] + residual * hints[1, :, Hint.TRACKED, None]
    errors, flickers = [], []
    outputs: list[Tensor] = []
    for t in range(1, len(batch)):
        if outputs:
            carried = pull(outputs[-1], to_previous[t])
        noisy = add_noise(change[t], torch.randn_like(change[t]), signal)
        conditions = Conditions(analogy[t], terms[t], hints[t], carried)
        output = denoiser(conditions, memory, noisy, signal).change
        got, wanted = roughness(source[t] + output), roughness(source[t] + change[t])
        parts = (
            (output - change[t]).square(),
            (got - wanted).square(),
            (got / wanted).log().square(),
        )
        errors.append(torch.stack([_each(part) for part in parts]))
        if outputs:
            before = carried - pull(change[t - 1], to_previous[t])
            flickers.append(_each(steady[t] * (output - change[t] - before).abs()))
        outputs.append(output)
    squared, rough, relative = torch.stack(errors).mean(0)
    accuracy = (squared + CRISPNESS * rough + 1e-4).log().mean()
    flicker = (torch.stack(flickers).mean(0) + 2e-3).log().mean()
    return {
        "loss": accuracy + DETAIL * relative.mean() + STEADINESS * flicker,
        "detail": (got.mean((1, 2, 3)) / wanted.mean((1, 2, 3))).mean(),
        "psnr": 6.02 - 10 * (squared + 4e-5).log10().mean(),
        "flicker": 127.5 * flicker.exp(),
    }


def _each(values: Tensor) -> Tensor:
    return values.flatten(1).mean(1)
