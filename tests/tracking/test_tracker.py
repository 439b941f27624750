import cv2
import numpy as np
import pytest

from tests.footage import HEIGHT, WIDTH, crossing, pan, texture
from warpaint.tracking.flow import length, warp
from warpaint.tracking.trackers import Trackers

RED_THING = texture(2, 36, 28, tint=(200, 60, 50), contrast=0.6)


def last_track(frames):
    return [*map(Trackers().dense(frames[0]), frames[1:])][-1]


@pytest.mark.parametrize("seed", range(3))
def test_a_pan_does_not_drift(seed):
    step = np.random.default_rng(seed).integers(1, 3, 2)
    track = last_track(pan(texture(seed, 130, 170), 16, step))
    x, y = 15 * step
    assert track.tracked[: HEIGHT - y - 2, : WIDTH - x - 2].mean() > 0.99
    assert np.quantile(length(track.to_key - np.float32([x, y]))[track.tracked], 0.95) < 0.2
    assert track.tracked[:, WIDTH - x + 3 :].mean() < 0.01


def test_surfaces_reappear_behind_a_passing_thing_but_hidden_ones_are_lost():
    track = last_track(crossing(texture(0), RED_THING, range(4, 80, 4)))
    passed_over, hidden, thing = np.s_[20:48, 38:70], np.s_[20:48, 8:28], np.s_[20:48, 80:100]
    assert track.tracked[passed_over].mean() > 0.95
    assert np.median(length(track.to_key)[passed_over]) < 0.1
    assert track.tracked[hidden].mean() < 0.05
    assert np.median(track.to_key[thing], (0, 1)) == pytest.approx([-72, 0], abs=0.2)


def test_a_blank_wall_stands_still_beside_a_moving_thing():
    rng, wall = np.random.default_rng(0), np.full((HEIGHT, WIDTH, 3), 200, np.uint8)
    frames = crossing(wall, RED_THING, range(10, 50, 2))
    track = last_track(
        [np.uint8(f + rng.normal(0, 1, f.shape).clip(-3, 3).round()) for f in frames]
    )
    # The thing moved 38 pixels, and passed within 8 of the top rows.
    assert np.median(length(track.to_key)[:8]) < 2
    assert np.median(length(track.to_key)[:, 92:]) < 1


def test_a_change_of_exposure_keeps_the_track():
    frames = pan(texture(3, 80, 140), 10)
    track = last_track(
        [np.uint8(f * gain) for f, gain in zip(frames, np.linspace(1, 0.4, 10), strict=True)]
    )
    assert track.tracked[:, :90].mean() > 0.99
    assert np.median(track.to_key[:, :90], (0, 1)) == pytest.approx([18, 0], abs=0.1)


def test_a_change_of_exposure_does_not_move_a_shaded_wall():
    wall = np.linspace(150, 200, WIDTH)[:, None] + np.random.default_rng(0).normal(
        0, 0.4, (12, HEIGHT, WIDTH, 3)
    )
    frames = np.uint8((wall * np.linspace(1, 1.2, 12).reshape(-1, 1, 1, 1)).round())
    frames[:, 20:56, 40:68] = RED_THING * np.linspace(1, 1.2, 12).reshape(-1, 1, 1, 1) * 0.7
    track = last_track(frames)
    assert np.quantile(length(track.to_key), 0.9) < 1
    assert track.exposure == pytest.approx(1.2, abs=0.02)


def test_the_exposure_recovers_when_the_light_comes_back_on_another_view():
    dimming = [np.uint8(texture(3) * gain) for gain in np.linspace(1, 0.2, 8)]
    assert last_track(dimming).exposure == pytest.approx(0.2, abs=0.03)
    assert last_track([*dimming, *[texture(4)] * 3]).exposure == pytest.approx(1, abs=0.05)


@pytest.mark.parametrize("seed", range(2))
def test_a_slow_thing_covers_a_mark_and_does_not_push_it(seed):
    backdrop, thing = texture(3 + seed, contrast=0.4), texture(14 + seed, 56, 40, contrast=0.4)
    (start,), frames = crossing(backdrop, thing, [2], top=8), []
    for time in range(110):
        slid = cv2.getRectSubPix(start, (WIDTH, HEIGHT), (55.5 - time / 3, 35.5))
        left = 2 + round(time / 3)
        frames += crossing(backdrop, slid[8:64, left : left + 40], [left], top=8)
    mark = np.zeros((HEIGHT, WIDTH), np.uint8)
    mark[28:44, 48:68] = 1
    track = [*map(Trackers().dense(frames[0], mark > 0), frames[1:])][-1]
    assert (warp(mark, track.to_key) * track.tracked).sum() < 10
