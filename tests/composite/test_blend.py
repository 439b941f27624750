import cv2
import numpy as np
import pytest

from tests.films import error, scene
from warpaint.composite.blend import dissolve
from warpaint.composite.layers import Layer

SURE = np.ones((64, 400), np.float32)


def strokes(seed):
    noise = cv2.GaussianBlur(np.random.default_rng(seed).normal(size=(64, 400, 3)), (0, 0), 1.5)
    return np.uint8(128 + 20 * noise / noise.std())


@pytest.mark.parametrize("time", [0.2, 0.5, 0.7])
def test_different_strokes_keep_their_contrast(time):
    mixed = dissolve(Layer(strokes(0), SURE), Layer(strokes(1), SURE), time).colour
    assert mixed.std() == pytest.approx(20, rel=0.07)  # a plain average falls to 14


def test_there_is_no_pop_from_one_keyframe_to_the_other():
    early, late = Layer(strokes(0), SURE), Layer(strokes(1), SURE)
    film = [
        early.colour,
        *(dissolve(early, late, i / 20).colour for i in range(1, 20)),
        late.colour,
    ]
    assert max(map(error, film, film[1:])) < 0.13 * error(early.colour, late.colour)


def test_each_pixel_takes_the_side_that_tracked_it():
    left = SURE * (np.arange(400) < 200)
    mixed = dissolve(Layer(strokes(0), left), Layer(strokes(1), 1 - left), 0.5).colour
    assert error(mixed[:, :190], strokes(0)[:, :190]) < 1.5
    assert error(mixed[:, 210:], strokes(1)[:, 210:]) < 1.5


def test_what_neither_keyframe_touched_is_unchanged():
    early, late = scene(0), scene(0)
    early[:, :50], late[:, :50] = strokes(0)[:, :50], strokes(1)[:, :50]
    mixed = dissolve(Layer(early, SURE), Layer(late, SURE[:1, :1]), 0.4).colour
    assert np.array_equal(mixed[:, 51:], scene(0)[:, 51:])


def test_halfway_most_pixels_show_one_stroke_and_not_both():
    early, late = strokes(0), strokes(1)
    mixed = dissolve(Layer(early, SURE), Layer(late, SURE), 0.5).colour
    shares = [(mixed == side).all(2).mean() for side in (early, late)]
    assert shares == pytest.approx([0.35, 0.35], abs=0.1)
