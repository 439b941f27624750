import cv2
import numpy as np
import pytest
import torch
from safetensors.torch import load_file, save_file

from tests.footage import strokes, texture
from warpaint.errors import WarpaintError
from warpaint.images import resize, to_field
from warpaint.models.builtin import analogy
from warpaint.models.builtin.analogy import Fit
from warpaint.models.builtin.extent import touched
from warpaint.models.builtin.filters.denoiser import MOST_KEYS, Conditions
from warpaint.models.builtin.filters.enlarger import Enlarger
from warpaint.models.builtin.weights import SHIPPED, load_denoiser, save_denoiser
from warpaint.tracking.flow import warp
from warpaint.training.builtin.objective import pull

CPU = torch.device("cpu")


def test_gradient_steps_learn_a_filter_that_carries_to_another_picture():
    def ink(picture):
        light = to_field(picture).mean(2, keepdims=True)
        return np.tanh(20 * (light - cv2.GaussianBlur(light, (0, 0), 2)[..., None])).repeat(3, 2)

    seen, unseen = texture(0, 160, 160), texture(1)
    errors = [
        np.abs(analogy.Analogy(seen, ink(seen), Fit(steps, 0, CPU))(unseen) - ink(unseen)).mean()
        for steps in (0, 250)
    ]
    assert errors[1] < min(0.05, errors[0] / 2)


def test_a_subtle_look_covers_the_picture_but_a_faint_stroke_does_not():
    grain = np.random.default_rng(0).normal(0, 1.5 / 127.5, (72, 112, 3)).astype(np.float32)
    grain[:20, :30] *= 5
    assert touched(grain).all()
    stroke = np.zeros_like(grain)
    stroke[30:36, 20:60] = 2 / 127.5
    assert touched(stroke)[30:36, 20:60].all()
    assert touched(stroke).mean() < 0.06


@pytest.mark.parametrize("tint", [0, 3])
def test_the_pale_parts_of_a_strong_look_count_but_noise_beside_it_does_not(tint):
    change = np.random.default_rng(0).normal(0, 1, (72, 112, 3)).astype(np.float32)
    change[:, :40] += 40, -10, -10
    change[:, 40:, 2] += tint
    assert touched(change / 127.5)[:, 44:].mean() == bool(tint)


def test_seams_between_patches_draw_no_streaks_at_full_size():
    wall, flow = np.full((128, 256, 3), 128, np.uint8), np.zeros((32, 64, 2), np.float32)
    painted, nothing = wall.copy(), np.zeros((32, 64, 3), np.float32)
    painted[:, 150:170] = np.random.default_rng(0).integers(256, size=(128, 20, 3))
    flow[:, 32:, 0] = 16  # the seam jumps over the rough paint, so neither side shows it
    enlarged = Enlarger(wall, painted, nothing, Fit(0, 0, CPU))(
        wall, wall[::4, ::4], nothing, nothing, flow, flow[..., 1] + 1
    )
    assert np.abs(enlarged).max() < 0.03


@pytest.mark.parametrize("inked", [True, False])
def test_only_a_look_that_follows_fine_detail_gets_a_full_size_analogy(inked):
    picture = texture(5, 300, 420)
    light = np.float32(picture).mean(2)
    lines = 255 * (light > cv2.GaussianBlur(light, (0, 0), 1.2) - 1)[..., None].repeat(3, 2)
    painted = np.uint8(lines) if inked else strokes(picture)
    small = resize(to_field(painted) - to_field(picture), (100, 140))
    assert bool(Enlarger(picture, painted, small, Fit(120, 0, CPU)).analogy) == inked


def test_strips_leave_no_seams(monkeypatch):
    picture = texture(2, 400, 40)
    fitted = analogy.Analogy(picture, np.square(to_field(picture)), Fit(20, 0, CPU))
    whole = fitted(picture)
    monkeypatch.setattr(analogy, "STRIP_PIXELS", 1000)
    assert fitted(picture) == pytest.approx(whole, abs=1e-4)


def test_training_warps_as_restyling_does():
    picture, flow = to_field(texture(3)), (np.float32(texture(4))[..., :2] - 128) / 40
    pulled = pull(*(torch.from_numpy(x).permute(2, 0, 1)[None] for x in (picture, flow)))
    wanted = warp(picture, flow, cv2.INTER_CUBIC)
    assert pulled[0].permute(1, 2, 0)[6:-6, 6:-6].numpy() == pytest.approx(
        wanted[6:-6, 6:-6], abs=0.02
    )


def test_attention_has_a_bounded_number_of_keys():
    colour = torch.zeros(1, 3, 400, 400)
    key = Conditions(
        colour, colour[:, None].expand(1, 9, 3, -1, -1), torch.zeros(1, 7, 400, 400), colour
    )
    assert 100 < load_denoiser().remember(key)[0, ..., 0].numel() <= MOST_KEYS


def test_weights_survive_a_round_trip(tmp_path):
    save_denoiser(load_denoiser(), tmp_path / "copy")
    torch.testing.assert_close(
        load_denoiser(tmp_path / "copy").state_dict(), load_denoiser().state_dict()
    )


@pytest.mark.parametrize(
    ("header", "cause"),
    [
        ({}, "no weights of the built-in"),
        ({"format": "warpaint.builtin", "version": "3"}, "version 3"),
    ],
)
def test_other_files_are_refused(tmp_path, header, cause):
    save_file(load_file(SHIPPED), tmp_path / "other", header or None)
    with pytest.raises(WarpaintError, match=cause):
        load_denoiser(tmp_path / "other")
