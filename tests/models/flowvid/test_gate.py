import numpy as np
import pytest
import torch

from benchmarks.flowvid.ablation_scores import Task
from warpaint.diffusion.schedules import estimate
from warpaint.models.flowvid.sampling.conditions import carry_first, keep_only
from warpaint.models.flowvid.sampling.gate import MASKED_ERROR, SURE_ERROR, through_gate
from warpaint.training.disguises import disguise

OWN, NOISY, WARPED = torch.randn(3, 2, 4, 3, 3, generator=torch.Generator().manual_seed(0))


def gated(signal, gate=0.0, mask=0.0, kept=("warped", "mask")):
    plane = torch.ones(2, 1, 3, 3)
    conditions = keep_only(torch.cat([WARPED, WARPED, mask * plane], 1), kept)
    return through_gate(torch.cat([OWN, gate * plane], 1), NOISY, conditions, signal)


def clean(predicted, signal):
    return estimate(predicted, NOISY, signal, "v_prediction").clean


@pytest.mark.parametrize("signal", [0.0, 0.6, 0.99])
def test_the_gate_weighs_the_warped_latent_against_the_noise(signal):
    own, noise = clean(OWN, signal), 1 - signal**2
    torch.testing.assert_close(clean(gated(signal, gate=-20), signal), WARPED)
    torch.testing.assert_close(gated(signal, gate=20), OWN)
    for mask, error in ((0, SURE_ERROR), (1, MASKED_ERROR)):
        expected = torch.lerp(own, WARPED, noise / (noise + error**2))
        torch.testing.assert_close(clean(gated(signal, mask=mask), signal), expected)


def test_the_gate_is_shut_without_noise_or_without_a_warped_frame():
    assert torch.equal(gated(1.0), OWN)
    assert torch.equal(gated(0.5, kept=["mask"]), OWN)


def test_a_recolouring_is_carried_and_believed_where_the_flow_is_lost():
    task = Task(200)
    inverted = carry_first(255 - task.source[0], task.source)
    lost = inverted.tracked < 0.1
    assert lost.mean() > 0.05
    assert np.abs(inverted.images.astype(int) - (255 - task.source))[lost].mean() < 8
    unrelated = carry_first(Task(201).truth[0], task.source)
    assert inverted.mask[lost].max() < 0.3 < 0.5 < unrelated.mask[lost].min()


def test_disguises_leave_the_network_something_to_mend():
    frames, rng = Task(201).source, np.random.default_rng(0)
    carried = (carry_first(frames[0], disguise(rng, frames)).images for _ in range(12))
    errors = [np.abs(images.astype(int) - frames).mean() for images in carried]
    assert np.abs(carry_first(frames[0], frames).images.astype(int) - frames).mean() < 0.5
    assert min(errors) < 2 < max(errors)
