"""The benchmark's five architectures, narrow enough to train on one core.

Each is a flat `nn.Sequential`, so the activations ahead of the generated layers can be cached.
"""

from itertools import pairwise

import torch
from torch import Tensor, nn


class Residual(nn.Module):
    def __init__(self, *layers: nn.Module, shortcut: nn.Module | None = None) -> None:
        super().__init__()
        self.shortcut = shortcut or nn.Identity()
        self.body = nn.Sequential(*layers)

    def forward(self, x: Tensor) -> Tensor:
        return self.shortcut(x) + self.body(x)


class Apply(nn.Module):
    def __init__(self, function) -> None:
        super().__init__()
        self.forward = function


class Tokens(nn.Module):
    """Patches of 7 pixels, behind a class token."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.embed = nn.Conv2d(1, width, 7, 7)
        self.position = nn.Parameter(0.2 * torch.randn(17, width))

    def forward(self, images: Tensor) -> Tensor:
        return nn.functional.pad(self.embed(images).flatten(2).mT, (0, 0, 1, 0)) + self.position


class Attention(nn.MultiheadAttention):
    def forward(self, x: Tensor) -> Tensor:
        return super().forward(x, x, x, need_weights=False)[0]


def conv_norm(before: int, after: int, kernel: int, stride: int) -> list[nn.Module]:
    conv = nn.Conv2d(before, after, kernel, stride, kernel // 2, bias=False)
    return [conv, nn.BatchNorm2d(after)]


def feed_forward(width: int, hidden: int) -> list[nn.Module]:
    return [nn.LayerNorm(width), nn.Linear(width, hidden), nn.GELU(), nn.Linear(hidden, width)]


def mlp() -> nn.Sequential:
    hidden = [nn.Linear(784, 50), nn.ReLU(), nn.Linear(50, 25), nn.ReLU()]
    return nn.Sequential(nn.Flatten(), *hidden, nn.Linear(25, 10))


def convnet() -> nn.Sequential:
    layers = []
    for before, after, kernel, stride in [(1, 16, 5, 4), (16, 16, 3, 2), (16, 32, 3, 2)]:
        layers += [*conv_norm(before, after, kernel, stride), nn.ReLU()]
    return nn.Sequential(*layers, nn.Flatten(), nn.Linear(128, 10))


def resnet18(width: int = 8) -> nn.Sequential:
    layers = [*conv_norm(1, width, 7, 2), nn.ReLU(), nn.MaxPool2d(3, 2, 1)]
    for before, after in pairwise(width * n for n in (1, 1, 1, 2, 2, 4, 4, 8, 8)):
        stride = after // before
        body = [*conv_norm(before, after, 3, stride), nn.ReLU(), *conv_norm(after, after, 3, 1)]
        shortcut = nn.Sequential(*conv_norm(before, after, 1, 2)) if stride > 1 else None
        layers += [Residual(*body, shortcut=shortcut), nn.ReLU()]
    return nn.Sequential(*layers, nn.Flatten(), nn.Linear(8 * width, 10))


def vit(width: int = 32) -> nn.Sequential:
    layers: list[nn.Module] = [Tokens(width)]
    for _ in range(3):
        layers.append(Residual(nn.LayerNorm(width), Attention(width, 2, batch_first=True)))
        layers.append(Residual(*feed_forward(width, 2 * width)))
    layers.insert(-1, Apply(lambda tokens: tokens[:, 0]))  # nothing later mixes the tokens
    return nn.Sequential(*layers, nn.LayerNorm(width), nn.Linear(width, 10))


def convnext() -> nn.Sequential:
    """Three stages of one block each. Between convolutions the channels come last."""

    def conv(*sizes: int, **options: int) -> nn.Sequential:
        first, last = Apply(lambda x: x.movedim(-1, 1)), Apply(lambda x: x.movedim(1, -1))
        return nn.Sequential(first, nn.Conv2d(*sizes, **options), last)

    def block(width: int) -> Residual:
        return Residual(conv(width, width, 3, 1, 1, groups=width), *feed_forward(width, 4 * width))

    layers = [Apply(lambda x: x.movedim(1, -1)), conv(1, 16, 4, 4), nn.LayerNorm(16), block(16)]
    layers += [nn.LayerNorm(16), conv(16, 32, 2, 2, 1), block(32)]
    layers += [nn.LayerNorm(32), conv(32, 48, 2, 2), block(48)]
    pool = Apply(lambda x: x.mean((1, 2)))
    return nn.Sequential(*layers, pool, nn.LayerNorm(48), nn.Linear(48, 10))


NETWORKS = {network.__name__: network for network in (mlp, convnet, resnet18, vit, convnext)}
