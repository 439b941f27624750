import numpy as np
import pytest

from tests.footage import error, pan, texture
from warpaint.tracking.fields import chain, doubled_flow, halved, magnification, moved, stretch
from warpaint.tracking.flow import dis_flow, length, occluded, pixel_grid, warp
from warpaint.tracking.surfaces import dominant_motion, fit_patches


def affine(matrix, offset=(0, 0), shape=(64, 96)):
    grid = pixel_grid(*shape)
    return np.float32(grid @ np.array(matrix).T + offset - grid)


def test_flow_points_from_start_to_end():
    first, second = pan(texture(0, 90, 130), 2, (3, 1))
    flow = dis_flow(first, second)
    assert np.median(flow, (0, 1)) == pytest.approx([-3, -1], abs=0.1)
    assert error(warp(second, flow)[4:-4, 4:-4], first[4:-4, 4:-4]) < 1


@pytest.mark.parametrize("shape", [(8, 8), (16, 400), (400, 16), (33, 47)])
def test_flow_takes_any_shape(shape):
    picture = texture(1, *shape)
    assert np.abs(dis_flow(picture, picture)).max() < 0.01


def test_occlusion_is_where_the_round_trip_fails():
    there = np.full((20, 20, 2), (2, 0), np.float32)
    back = -there
    back[:, 10:] = 0
    assert occluded(there, back).all(0).tolist() == [False] * 8 + [True] * 12


def test_chained_flows_compose_and_keep_their_seams():
    first, second = affine(np.eye(2), (0.5, 0)), np.zeros((64, 96, 2), np.float32)
    second[:, 48:, 0] = 20
    assert set(chain(first, second)[..., 0].ravel()) == {0.5, 20.5}


def test_turning_is_no_stretch_but_smearing_is():
    turned, smeared = affine([[0.8, -0.6], [0.6, 0.8]]), affine([[0.5, 0], [0, 1]])
    assert stretch(turned)[32, 48] == pytest.approx(0, abs=1e-4)
    assert magnification(turned)[32, 48] == pytest.approx(1, abs=1e-4)
    assert stretch(smeared)[32, 48] == pytest.approx(0.5)
    assert magnification(smeared)[32, 48] == pytest.approx(2)


def test_moved_looks_along_the_offset():
    assert moved(np.float32([[0, 1, 2, 3]]), 2, 0).tolist() == [[2, 3, 3, 3]]


@pytest.mark.parametrize("seed", range(5))
def test_patches_continue_an_affine_motion_into_a_gap(seed):
    rng = np.random.default_rng(seed)
    true = affine(np.eye(2) + rng.normal(0, 0.1, (2, 2)), rng.normal(0, 5, 2))
    flow, weight = true.copy(), np.ones((32, 48), np.float32)
    flow[:, 48:], weight[:, 24:] = 99, 0
    continued, misfit = fit_patches(flow, weight, 7).continued_from(-4, 0)
    assert continued[:, 25] == pytest.approx(true[:, 50:52].reshape(32, 4, 2).mean(1), abs=0.05)
    assert misfit[:, 25].max() < 0.2 < 50 < misfit[:, 47].min()


@pytest.mark.parametrize("seed", range(5))
def test_a_flow_comes_back_from_blocks_with_its_seam(seed):
    rng = np.random.default_rng(seed)
    height, width = rng.integers(21, 60, 2)
    flow = affine(np.eye(2) + rng.normal(0, 0.1, (2, 2)), rng.normal(0, 5, 2))[:height, :width]
    flow[:, 10:] += 20
    missed = length(doubled_flow(halved(flow) / 2, flow.shape) - flow)
    assert missed.max() < 0.3
    assert missed[2:-2, 12:-2].max() < 1e-3


def test_dominant_motion_ignores_a_minority():
    camera = affine([[1.02, 0.01], [-0.01, 1.02]], (1, -2))
    flow = camera.copy()
    flow[10:40, 20:60] += 6
    assert dominant_motion(flow, np.ones((64, 96), np.float32), 0.4) == pytest.approx(
        camera, abs=0.02
    )
