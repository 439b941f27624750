"""The parts that work on pictures alone: conditions, colour, size and in-betweens."""

import cv2
import numpy as np
import pytest
import torch
from hypothesis import example, given, settings
from hypothesis import strategies as st

from warpaint.composite.blend import sharp_fade
from warpaint.composite.enlarge import detail, lift
from warpaint.composite.layers import Layer
from warpaint.images import resize
from warpaint.models.flowvid.between import Gap, fill, in_between
from warpaint.models.flowvid.colour import Palette
from warpaint.models.flowvid.network.parts import working_shape
from warpaint.models.flowvid.sampling.conditions import (
    flow_conditions,
    keep_only,
    measure_motion,
    warp_first,
)
from warpaint.models.flowvid.warping import Warping
from warpaint.models.protocol import Keyframe
from warpaint.tracking.flow import dis_flow, warp


def texture(seed, shape=(96, 96), blur=0.8):
    noise = np.random.default_rng(seed).normal(size=(*shape, 1)).astype(np.float32)
    grain = cv2.GaussianBlur(noise, (0, 0), blur)
    return (128 + 25 * grain / grain.std()).clip(0, 255).astype(np.uint8)[..., None].repeat(3, 2)


def error(image, truth):
    return np.abs(image.astype(float) - truth).mean()


def sharpness(image):
    return detail(image.astype(np.float32)).std()


def test_the_first_frame_is_warped_and_its_occlusions_are_grey():
    scene = texture(0, (64, 80), blur=1.5)
    first, later = np.ascontiguousarray(scene[:, :64]), scene[:, 3:67].copy()
    motion = measure_motion([first, later], dis_flow)
    warped = warp_first(255 - first, motion)
    assert np.array_equal(warped[0], 255 - first)
    assert error(warped[1, :, :56], 255 - later[:, :56]) < 2

    def disagreeing(start, end):
        flow = np.zeros((64, 64, 2), np.float32)
        flow[:32] = 2 * (start is later)
        return flow

    motion = measure_motion([first, later], disagreeing)
    warped = warp_first(first, motion)
    assert (warped[1, :32] == 128).all() and np.array_equal(warped[1, 32:], first[32:])

    def encode(images):
        return images[:, [0, 1, 2, 0], ::8, ::8]

    conditions = flow_conditions(encode, warped, motion.occlusion)
    assert torch.equal(conditions[1, 4:8], conditions[0, :4])
    assert conditions[:, 8].mean(-1).tolist() == [[0] * 8, [1] * 4 + [0] * 4]
    kept = keep_only(conditions, ["warped", "mask"]).abs().sum((0, 2, 3)) > 0
    assert kept.tolist() == [True] * 4 + [False] * 4 + [True]


def test_calibration_undoes_drift(pan):
    source = pan(1)[0]
    painted = 255 - source[..., ::-1]
    greyed = (0.7 * painted + [50, 40, 25]).astype(np.uint8)
    assert error(Palette(Keyframe(source, painted)).calibrate(greyed, source), painted) < 1


def test_calibration_keeps_a_change_of_light_and_a_grey_edit_grey(pan):
    def ink(image):
        return (255 - image.mean(-1, keepdims=True).repeat(3, -1)).astype(np.uint8)

    noon = pan(1)[0]
    dusk = (noon * [0.8, 0.5, 0.3]).astype(np.uint8)
    calibrated = Palette(Keyframe(noon, ink(noon))).calibrate(ink(dusk), dusk)
    assert error(calibrated, ink(dusk)) < 2
    assert np.ptp(calibrated, axis=-1).max() == 0


def test_calibration_survives_a_blank_keyframe(pan):
    black, frame = np.zeros((32, 32, 3), np.uint8), pan(1)[0]
    assert np.array_equal(Palette(Keyframe(black, black)).calibrate(black, black), black)
    assert Palette(Keyframe(black, black)).calibrate(frame, frame).mean() > 0.8 * frame.mean()


@pytest.mark.parametrize(
    ("shape", "size"),
    [((1080, 1920), (704, 384)), ((1920, 1080), (384, 704)), ((100, 100), (512, 512))],
)
def test_working_sizes(shape, size):
    assert working_shape(shape, 512, 64) == size[::-1]


@settings(derandomize=True, database=None, deadline=None)
@given(st.integers(1, 8000), st.integers(1, 8000))
@example(2, 57)  # the least: a single row of cells, where one and a half would fit
def test_any_shape_costs_about_the_same(height, width):
    rows, columns = working_shape((height, width), 512, 64)
    assert columns % 64 == rows % 64 == 0
    assert 0.43 <= columns * rows / 512**2 <= 1.15


def test_lifting_restores_detail_only_where_the_edit_kept_it():
    source = texture(0, (192, 192))
    small = resize(source, (64, 64))
    painted = np.hstack([255 - small[:, :32], np.full((64, 32, 3), 200, np.uint8)])
    lifted, enlarged = lift(painted, source), resize(painted, (192, 192), cv2.INTER_CUBIC)
    truth = 255 - source[:, :60]
    assert error(lifted[:, :60], truth) < error(enlarged[:, :60], truth) / 5
    assert (lifted[:, 140:] == 200).all()


def test_blending_two_drawings_keeps_their_sharpness_and_leaves_one_alone():
    one, other = (Layer(texture(seed), np.ones((4, 4), np.float32)) for seed in (0, 1))
    warped = one._replace(colour=warp(one.colour, np.full((96, 96, 2), 0.5, np.float32)))
    assert sharpness(warped.colour) < 0.85 * sharpness(one.colour)
    for pair in ((one, other), (warped, warped)):
        blended = sharp_fade(*pair, 0.5, [one.colour] * 2).colour
        assert sharpness(blended) == pytest.approx(sharpness(one.colour), rel=0.06)
    assert np.array_equal(sharp_fade(one, one, 0.5, [one.colour] * 2).colour, one.colour)


def test_in_betweens_fade_by_distance_and_follow_what_is_tracked(loaded):
    source = np.full((8, 8, 3), 100, np.uint8)
    sides = Keyframe(source, source), Keyframe(source, source + 40)
    frames = [source, source + 1, source + 2]
    made = in_between(loaded().builtin, *sides, frames)
    assert [x.mean() for x in made] == [110, 121, 132]
    lost, tracked = (Layer(source + 40 * x, np.full((1, 1), x, np.float32)) for x in (0, 1))
    assert sharp_fade(lost, tracked, 0.5, [source] * 2).colour.min() > 135


@pytest.mark.parametrize("shape", [(64, 96), (400, 900)])
def test_warping_moves_paint_with_the_source_and_doubts_what_enters(shape):
    scene, grain = (texture(seed, (shape[0], shape[1] + 9), blur=2) for seed in (0, 1))
    painted = 127 - scene // 2 + grain // 2
    sources, truth = (
        [x[:, i : i + shape[1]].copy() for i in (0, 3, 6, 9)] for x in (scene, painted)
    )
    *_, last = Warping().propagate(Keyframe(sources[0], truth[0]), sources[1:])
    assert error(last.colour[:, :-16], truth[-1][:, :-16]) < 1
    assert last.confidence[:, :-16].mean() > 0.9 and last.confidence[:, -3:].max() == 0


def test_warping_passes_a_change_of_light_through_the_edit():
    source = texture(0, blur=2)
    (result,) = Warping().propagate(Keyframe(source, 255 - source), [source + 20])
    assert error(result.colour, 235 - source) < 2


def test_a_gap_takes_the_sources_fine_detail_as_its_key_frames_do(loaded):
    source, sure = texture(0, (192, 192)), np.ones((1, 1), np.float32)
    key = Keyframe(source, 255 - resize(source, (64, 64)))
    middle, last = fill(loaded().builtin, Gap(key, [source], key, sure))
    assert np.array_equal(middle.colour, last.colour) and error(last.colour, 255 - source) < 3


def test_a_users_finer_brushwork_fades_over_the_first_gap(loaded):
    source, sure = np.full((192, 192, 3), 128, np.uint8), np.ones((1, 1), np.float32)
    own, drawn = Keyframe(source, texture(0, (192, 192))), Keyframe(source, source[:24, :24])
    results = fill(loaded().builtin, Gap(own, [source] * 3, drawn, sure))
    shares = [sharpness(result.colour) / sharpness(own.painted) for result in results]
    assert shares == pytest.approx([0.75, 0.5, 0.25, 0], abs=0.05)


def test_in_betweens_of_a_large_source_keep_the_models_coarser_strokes(loaded):
    source = np.full((288, 288, 3), 128, np.uint8)
    sides = [
        Keyframe(source, resize(texture(seed), (288, 288), cv2.INTER_CUBIC)) for seed in (0, 1)
    ]
    (middle,) = in_between(loaded().builtin, *sides, [source])
    found, wanted = (sharpness(resize(x, (96, 96))) for x in (middle, sides[0].painted))
    assert found == pytest.approx(wanted, rel=0.08)
