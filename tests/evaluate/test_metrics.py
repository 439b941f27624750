import math

import numpy as np
import pytest
import scipy.linalg
import torch
from skimage.metrics import peak_signal_noise_ratio, structural_similarity

from warpaint.evaluate import metrics
from warpaint.evaluate.memory import PeakMemory


@pytest.mark.parametrize("height", [11, 23, 74, 75, 150])
def test_pictures_score_as_in_scikit_image(height):
    a = np.random.default_rng(0).integers(0, 256, (height, 31, 3), dtype=np.uint8)
    b = a // 2 + np.roll(a, 1, 0) // 3
    wang = {"gaussian_weights": True, "use_sample_covariance": False, "channel_axis": 2}
    assert metrics.ssim(a, b) == pytest.approx(structural_similarity(a, b, **wang))
    assert metrics.psnr(a, b) == pytest.approx(peak_signal_noise_ratio(a, b))
    assert (metrics.mse(a, a), metrics.psnr(a, a)) == (0, math.inf)
    assert metrics.mse(0 * a, 0 * a + 255) == 255**2


def test_frechet_follows_the_textbook_formula():
    rng = np.random.default_rng(0)
    a, b = rng.normal(size=(40, 5)), rng.normal(1, size=(30, 5)) @ rng.normal(size=(5, 5))
    first, second = np.cov(a.T), np.cov(b.T)
    spread = np.trace(first + second - 2 * scipy.linalg.sqrtm(first @ second).real)
    assert metrics.frechet(a, b) == pytest.approx(np.square(a.mean(0) - b.mean(0)).sum() + spread)


def test_frechet_sees_a_shift_but_no_shuffle_even_in_few_samples():
    a = np.random.default_rng(0).normal(size=(4, 50))
    assert metrics.frechet(a, a[::-1]) == pytest.approx(0, abs=1e-9)
    assert metrics.frechet(a, a + 2) == pytest.approx(200)


def test_peak_memory_counts_live_tensors_but_not_views_or_weights():
    weights = torch.ones(1000)
    with PeakMemory() as memory:
        for _ in range(3):
            (weights.view(10, 100) * 2).add_(1).T.exp()
    assert (memory.peak, memory.held) == (8000, 0)
