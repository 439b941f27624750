import numpy as np
import pytest
import torch

from tests.footage import error
from warpaint.diffusion.settings import Settings
from warpaint.errors import WarpaintError
from warpaint.models.builtin.filters.denoiser import Config, Denoiser
from warpaint.models.builtin.weights import load_denoiser, save_denoiser
from warpaint.tracking.flow import sample
from warpaint.training.builtin.edits import random_edit
from warpaint.training.builtin.examples import Examples
from warpaint.training.builtin.objective import loss
from warpaint.training.builtin.scenes import SIZE, scene
from warpaint.training.builtin.train import train_builtin


@pytest.mark.parametrize("seed", range(6))
def test_scenes_are_seeded(seed):
    def make():
        rng = np.random.default_rng(seed)
        return random_edit(rng, scene(rng, 3))

    source, edit = make()
    assert np.array_equal([source, edit], make())
    assert source.shape == edit.shape == (3, SIZE, SIZE, 3)


def test_a_scene_knows_where_its_pixels_came_from():
    ratios = []
    for seed in range(6):
        frames, layer, place = scene(np.random.default_rng(seed), 2)
        at = place[1] - SIZE / 2
        same = (sample(layer[0], at, 0) == layer[1]) & ((at > 0) & (at < SIZE - 1)).all(2)
        ratios.append(error(sample(frames[0], at)[same], frames[1][same]) / error(*frames))
    assert np.median(ratios) < 0.5


def test_training_learns_and_is_still_behind_the_shipped_weights(tmp_path):
    history = train_builtin(
        tmp_path, Settings(steps=12, learning_rate=3e-3), scenes=2, device="cpu"
    )
    assert np.mean(history["psnr"][-3:]) > np.mean(history["psnr"][:3])
    batch = torch.from_numpy(Examples(tmp_path / "scenes", 2, 6)(0))
    new, shipped = (
        loss(d, batch)["loss"]
        for d in (load_denoiser(tmp_path / "weights.safetensors"), load_denoiser())
    )
    assert shipped < new


def test_a_run_goes_on_at_its_own_width(tmp_path):
    start, run = tmp_path / "start", tmp_path / "run"
    save_denoiser(Denoiser(Config((8, 8, 16))), start)
    train_builtin(run, Settings(steps=1, learning_rate=1e-9), scenes=1, start=start, device="cpu")
    history = train_builtin(run, Settings(steps=2, learning_rate=1e-9), scenes=1, device="cpu")
    assert len(history["loss"]) == 2
    torch.testing.assert_close(
        *(load_denoiser(path).state_dict() for path in (start, run / "weights.safetensors"))
    )


def test_weights_that_are_not_the_runs_own_are_kept(tmp_path):
    (tmp_path / "weights.safetensors").write_text("mine")
    with pytest.raises(WarpaintError, match="already exists"):
        train_builtin(tmp_path, Settings(steps=1, learning_rate=1e-3))
