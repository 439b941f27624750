"""On Gaussian data, whose ideal denoiser is known exactly."""

import math

import pytest
import torch

from warpaint.diffusion.samplers import consistency, ddim, ddim_inversion, ddpm
from warpaint.diffusion.schedules import Estimate, estimate, spread

MEAN, DEVIATION = 2.0, 0.5
SIGNALS = torch.linspace(0, math.pi / 2, 401).sin().tolist()


def variance_at(signal):
    return (signal * DEVIATION) ** 2 + spread(signal) ** 2


def ideal(noisy, step):
    signal = SIGNALS[step]
    surprise = (noisy - signal * MEAN) / variance_at(signal)
    return Estimate(MEAN + signal * DEVIATION**2 * surprise, spread(signal) * surprise)


@pytest.fixture
def generator():
    return torch.Generator().manual_seed(0)


@pytest.fixture
def noise(generator):
    return torch.randn(10_000, generator=generator)


def assert_is_the_data(samples):
    assert samples.mean() == pytest.approx(MEAN, abs=0.02)
    assert samples.std() == pytest.approx(DEVIATION, abs=0.02)


def test_ddim_maps_noise_to_the_same_quantile_of_the_data(noise):
    expected = MEAN + DEVIATION * noise
    torch.testing.assert_close(ddim(ideal, noise, SIGNALS), expected, atol=0.02, rtol=0)


def test_inversion_finds_the_noise_behind_a_sample(noise):
    clean = MEAN + DEVIATION * noise
    found = ddim_inversion(lambda noisy, step: ideal(noisy, step + 1), clean, SIGNALS)
    torch.testing.assert_close(found, noise, atol=0.04, rtol=0)


def test_ddpm_draws_the_data_and_forgets_its_start(noise, generator):
    samples = ddpm(ideal, noise, SIGNALS, generator)
    assert_is_the_data(samples)
    assert torch.corrcoef(torch.stack([samples, noise]))[0, 1].abs() < 0.05


def test_consistency_draws_the_data_in_a_few_steps(noise, generator):
    signals = [0, 0.4, 0.8, 1]

    def jump(noisy, step):
        signal = signals[step]
        clean = MEAN + DEVIATION * (noisy - signal * MEAN) / variance_at(signal) ** 0.5
        return estimate(clean, noisy, signal, "sample")

    fresh = lambda: torch.randn(noise.shape, generator=generator)  # noqa: E731
    assert_is_the_data(consistency(jump, noise, signals, fresh))
