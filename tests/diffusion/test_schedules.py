import pytest
import torch
from diffusers import DDIMScheduler

from warpaint.diffusion.schedules import add_noise, estimate, signals_from_betas, target


@pytest.mark.parametrize("kind", ["epsilon", "v_prediction", "sample"])
def test_estimate_undoes_target(kind):
    generator = torch.Generator().manual_seed(0)
    clean, noise = torch.randn(2, 50, 3, generator=generator, dtype=torch.float64)
    signal = torch.linspace(0.01, 0.99, 50, dtype=torch.float64)[:, None]
    predicted, noisy = target(clean, noise, signal, kind), add_noise(clean, noise, signal)
    torch.testing.assert_close(tuple(estimate(predicted, noisy, signal, kind)), (clean, noise))


@pytest.mark.parametrize("ends_in_noise", [False, True])
def test_signals_noising_and_v_equal_diffusers(ends_in_noise):
    theirs = DDIMScheduler(rescale_betas_zero_snr=ends_in_noise)
    signals = signals_from_betas(theirs.betas)
    torch.testing.assert_close(signals, theirs.alphas_cumprod.sqrt())
    assert (signals[-1] == 0) == ends_in_noise

    clean, noise = torch.randn(2, 3, 5, generator=torch.Generator().manual_seed(0))
    timesteps = torch.tensor([20, 500, 999])
    signal = signals[timesteps, None]
    ours = add_noise(clean, noise, signal), target(clean, noise, signal, "v_prediction")
    expected = (theirs.add_noise, theirs.get_velocity)
    torch.testing.assert_close(ours, tuple(f(clean, noise, timesteps) for f in expected))
