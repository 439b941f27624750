"""Learn from one keyframe that "where the source looks like this, the edit does that"."""

import itertools
from collections.abc import Iterator
from typing import NamedTuple

import cv2
import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor
from torch.optim.adam import adam

from warpaint.images import Field, Image, planar, to_field
from warpaint.tracking.fields import grey, grow, mean, shrink, soften
from warpaint.tracking.flow import magnitude

FIT_STEPS = 400
FIT_PIXELS = 160_000
PIXELS_PER_STEP = 100  # a small picture would only be learned by heart in more steps
RIDGE_PIXELS = 40_000
BATCH = 640
WIDTHS = (48, 24)
RIDGE = 2e-4
CONSTANT = 16  # a large one, so that the ridge hardly shrinks the offset
STRIP_PIXELS = 400_000  # described at once, which bounds memory at any size
CONTEXT = 36  # rows that `describe` looks beyond a pixel
CHUNK = 8192  # pixels whose activations stay in a CPU's cache


def describe(image: Image) -> Field:
    """(features, height, width): colour, its bands of detail, slopes, extremes and roughness."""
    colour = to_field(image)
    blurs = [colour, *(cv2.GaussianBlur(colour, (0, 0), sigma) for sigma in (0.8, 1.6))]
    blurs += [soften(blurs[-1], 7), soften(colour, 17)]
    bands = [cv2.addWeighted(a, 4, b, -4, 0) for a, b in itertools.pairwise(blurs)]
    planes = []
    sharp, fine, soft, wide = (grey(blurs[level]) for level in (0, 1, 2, 4))
    for light in (sharp, soft):
        along_x, along_y = cv2.Sobel(light, -1, 1, 0), cv2.Sobel(light, -1, 0, 1)
        planes += [along_x, along_y, magnitude(along_x, along_y)]
    planes += [
        grow(sharp, 5) - sharp,
        sharp - shrink(sharp, 5),
        8 * mean(cv2.absdiff(sharp, soft), 9),
        cv2.Sobel(fine, -1, 1, 1, scale=4),
        cv2.Sobel(fine, -1, 2, 0) - cv2.Sobel(fine, -1, 0, 2),
        2 * (mean(wide, 41) - wide),
    ]
    return planar(colour, *bands, *planes)


def _described_strips(image: Image) -> Iterator[Tensor]:
    """(features, pixels) of each band of rows."""
    height, width = image.shape[:2]
    rows = max(STRIP_PIXELS // width, 4 * CONTEXT)
    for top in range(0, height, rows):
        above = min(top, CONTEXT)
        features = describe(image[top - above : top + rows + CONTEXT])
        yield torch.from_numpy(features[:, above : above + rows]).flatten(1)


def _described_at(image: Image, pixels: Tensor) -> Tensor:
    """(pixels, features)"""
    ordered, order = pixels.sort()
    described, start = [], 0
    for strip in _described_strips(image):
        first, last = torch.searchsorted(ordered, torch.tensor([start, start + strip.shape[1]]))
        described.append(strip[:, ordered[first:last] - start].T)
        start += strip.shape[1]
    return torch.cat(described).index_select(0, order.argsort())


class Fit(NamedTuple):
    steps: int
    seed: int
    device: torch.device


class Analogy:
    """A small perceptron from a pixel's description to any values, fitted to one image.

    Gradient steps shape the hidden layers; ridge regression then solves for the last, which also
    sees the description itself. So a linear edit is exact, and no steps at all still give a fit.
    """

    def __init__(self, source: Image, wanted: Field, fit: Fit) -> None:
        steps, seed, device = fit
        self.device = device
        random = torch.Generator().manual_seed(seed)
        targets = torch.from_numpy(wanted).flatten(0, 1)
        steps = min(steps, len(targets) // PIXELS_PER_STEP)
        count = min(len(targets), FIT_PIXELS, max(steps * BATCH, RIDGE_PIXELS))
        chosen = torch.tensor(
            np.random.default_rng(seed).choice(len(targets), count, replace=False)
        )
        x, y = _described_at(source, chosen).to(device), targets[chosen].to(device)
        self.low, self.high = x.amin(0)[:, None], x.amax(0)[:, None]
        self.layers = _fit_hidden_layers(x, y, steps, random)
        x, y = x[:RIDGE_PIXELS].T, y[:RIDGE_PIXELS].T
        basis = [x, self._hidden(x), torch.full_like(x[:1], CONSTANT)]
        self.last = _robust_ridge(torch.cat(basis), y).split([len(part) for part in basis], 1)

    def __call__(self, image: Image) -> Field:
        """(height, width, values)"""
        chunk = CHUNK if self.device.type == "cpu" else STRIP_PIXELS
        values = [
            self._predict(part)
            for strip in _described_strips(image)
            for part in strip.to(self.device).split(chunk, 1)
        ]
        return cv2.merge(torch.cat(values, 1).view(-1, *image.shape[:2]).cpu().numpy())

    def _predict(self, features: Tensor) -> Tensor:
        linear, learned, constant = self.last
        values = torch.addmm(constant, linear, features, beta=CONSTANT)
        return values.addmm_(learned, self._hidden(features))

    def _hidden(self, features: Tensor) -> Tensor:
        # Only the linear part may extrapolate: the hidden layers would invent colours.
        hidden = features.clamp(self.low, self.high)
        for weight, bias in self.layers:
            hidden = F.hardswish(torch.addmm(bias[:, None], weight, hidden), inplace=True)
        return hidden


def _fit_hidden_layers(
    x: Tensor, y: Tensor, steps: int, random: torch.Generator
) -> list[tuple[Tensor, Tensor]]:
    centre, scale = x[:8192].mean(0), x[:8192].std(0, correction=0) + 0.05
    x, y = (x - centre) / scale, y / y[:, :3].square().mean().sqrt().clamp(min=1e-3)
    widths = (x.shape[1], *WIDTHS, y.shape[1])
    layers = [
        tuple(
            ((2 * torch.rand(shape, generator=random) - 1) / inputs**0.5).to(x).requires_grad_()
            for shape in ((outputs, inputs), (outputs,))
        )
        for inputs, outputs in itertools.pairwise(widths)
    ]
    weights = [tensor for layer in layers for tensor in layer]
    means, squares = ([torch.zeros_like(tensor) for tensor in weights] for _ in range(2))
    counts = [x.new_zeros(()) for _ in weights]
    for step in range(steps):
        start = step * BATCH % max(len(x) - BATCH, 1)  # the pixels come shuffled
        with torch.enable_grad():
            hidden = x[start : start + BATCH]
            for layer in layers[:-1]:
                hidden = F.hardswish(F.linear(hidden, *layer))
            loss = F.smooth_l1_loss(
                F.linear(hidden, *layers[-1]), y[start : start + BATCH], beta=0.2
            )
        # An optimiser object would import the compiler, which takes 4.7 s to this fit's 0.5.
        with torch.no_grad():
            adam(
                weights,
                list(torch.autograd.grad(loss, weights)),
                means,
                squares,
                [],
                counts,
                fused=True,
                amsgrad=False,
                beta1=0.9,
                beta2=0.95,
                weight_decay=0,
                eps=1e-8,
                maximize=False,
                lr=0.05 * min(1, 2 * (1 - step / steps)),
            )
    (weight, bias), *others = [(weight.detach(), bias.detach()) for weight, bias in layers[:-1]]
    return [(weight / scale, bias - weight @ (centre / scale)), *others]


def _robust_ridge(basis: Tensor, wanted: Tensor) -> Tensor:
    """Least squares, and again with less weight on what it missed by far, such as a signature."""
    weight = torch.ones_like(wanted[0])
    for _ in range(2):
        weighted = basis * (weight / weight.sum())
        # On the CPU, because MPS lacks float64. The ridge keeps the matrix invertible.
        gram, moments = ((weighted @ part.T).cpu().double() for part in (basis, wanted))
        last = torch.linalg.solve(gram + RIDGE * torch.eye(len(gram)), moments).T.float().to(basis)
        error = (last @ basis - wanted)[:3].square().sum(0)
        weight = 1 / (1 + error / (9 * error.mean() + 1e-8))
    return last
