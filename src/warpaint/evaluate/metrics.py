"""Distances between two pictures, on levels from 0 to 255, and between two sets of features."""

import math

import cv2
import numpy as np
from numpy.typing import NDArray

from warpaint.images import Image

MARGIN = 5  # pixels that SSIM's window reaches
BAND = 64  # rows at a time, since a whole picture's arrays would leave the cache


def mse(a: Image, b: Image) -> float:
    return round(cv2.norm(a, b, cv2.NORM_L2SQR)) / a.size  # a whole number, but for rounding


def psnr(a: Image, b: Image) -> float:
    """In decibels; infinite for equal pictures."""
    error = mse(a, b)
    return 10 * math.log10(255**2 / error) if error else math.inf


def ssim(a: Image, b: Image) -> float:
    """Wang et al. (2004): an 11x11 Gaussian window, averaged over the interior and the channels."""
    bands = (slice(top, top + BAND + 2 * MARGIN) for top in range(0, len(a) - 2 * MARGIN, BAND))
    total = sum(_similarity(a[band] / 255, b[band] / 255).sum() for band in bands)
    return float(total / a[MARGIN:-MARGIN, MARGIN:-MARGIN].size)


def _similarity(x: NDArray, y: NDArray) -> NDArray:
    def mean(values: NDArray) -> NDArray:
        return cv2.GaussianBlur(values, (11, 11), 1.5)[MARGIN:-MARGIN, MARGIN:-MARGIN]

    mean_x, mean_y = mean(x), mean(y)
    product, squares = mean_x * mean_y, mean_x**2 + mean_y**2
    brightness = (2 * product + 0.01**2) / (squares + 0.01**2)
    structure = (2 * (mean(x * y) - product) + 0.03**2) / (mean(x * x + y * y) - squares + 0.03**2)
    return brightness * structure


def frechet(a: NDArray, b: NDArray) -> float:
    """The Frechet distance between Gaussians fitted to two (samples, features) arrays.

    It needs no matrix square root, so it stays exact with fewer samples than features.
    """
    a, b = a.astype(np.float64), b.astype(np.float64)
    root_a, root_b = (np.linalg.qr((x - x.mean(0)) / math.sqrt(len(x) - 1)).R for x in (a, b))
    shared = np.linalg.norm(root_a @ root_b.T, "nuc")
    spread = np.square(root_a).sum() + np.square(root_b).sum() - 2 * shared
    return max(0.0, float(np.square(a.mean(0) - b.mean(0)).sum() + spread))
