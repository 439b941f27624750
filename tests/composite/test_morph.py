import cv2
import numpy as np
import pytest

from warpaint.composite.blend import dissolve
from warpaint.composite.layers import Layer
from warpaint.composite.morph import aligned

SHAPE = 240, 320


def word(x, y, text="MARK", colour=(20, 30, 160), size=0.9):
    opacity = cv2.putText(np.zeros(SHAPE, np.uint8), text, (x, y), 0, size, 255, 2, cv2.LINE_AA)
    return Layer(np.uint8((opacity > 0)[..., None] * colour), opacity=opacity)


def both(a, b):
    return Layer(np.maximum(a.colour, b.colour), opacity=np.maximum(a.opacity, b.opacity))


def overlap(a, b):
    return np.minimum(a.opacity, b.opacity).sum() / np.maximum(a.opacity, b.opacity).sum()


@pytest.mark.parametrize("time", [0, 0.25, 0.5, 1])
def test_both_move_to_the_place_between(time):
    wanted = word(100 + int(12 * time), 120 - int(8 * time))
    for layer in aligned(word(100, 120), word(112, 112), time):
        assert overlap(layer, wanted) > 0.93


def test_each_mark_moves_its_own_way():
    early = both(word(30, 50), word(180, 190, "1994"))
    late = both(word(38, 50), word(176, 200, "1994"))
    wanted = both(word(34, 50), word(178, 195, "1994"))
    assert overlap(dissolve(early, late, 0.5), wanted) > 0.93


def test_the_mix_of_two_sizes_is_one_opaque_mark_of_the_same_colour():
    early, late = word(100, 120), word(103, 126, size=1.0)
    mixed = dissolve(early, late, 0.5)
    assert (mixed.opacity > 200).sum() > 0.9 * (early.opacity > 200).sum()
    assert (mixed.opacity > 60).sum() < 1.1 * (late.opacity > 60).sum()
    assert np.abs(mixed.colour[mixed.opacity > 30] - np.array([20, 30, 160])).max() <= 3


@pytest.mark.parametrize("hidden", [0, 1])
def test_a_part_may_be_hidden_in_one(hidden):
    layers = [word(100, 120), word(108, 126)]
    layers[hidden].opacity[:, 145:] = 0
    assert overlap(aligned(*layers, 0.5)[1 - hidden], word(104, 123)) > 0.85


@pytest.mark.parametrize(
    "late",
    [
        word(104, 122, "over"),
        word(104, 122, colour=(250, 220, 0)),
        word(200, 30),
        word(100, 120),
        word(104, 122)._replace(opacity=None),
        word(104, 122, ""),
    ],
    ids=["other letters", "other colour", "far away", "aligned", "opaque", "clear"],
)
def test_all_else_is_left_alone(late):
    early = word(100, 120)
    first, second = aligned(early, late, 0.5)
    assert first is early
    assert second is late


def test_a_sheared_version_of_a_mark_is_aligned():
    opacity = cv2.circle(np.zeros((300, 400), np.uint8), (200, 130), 30, 255, 2, cv2.LINE_AA)
    cv2.putText(opacity, "VERITAS", (160, 190), 0, 0.6, 255, 2, cv2.LINE_AA)
    sheared = cv2.warpAffine(opacity, np.float32([[0.8, -0.4, 112], [0, 0.85, 25]]), (400, 300))
    layers = [Layer(np.zeros((300, 400, 3), np.uint8), opacity=x) for x in (opacity, sheared)]
    before, after = (
        cv2.absdiff(a.opacity, b.opacity).sum() for a, b in (layers, aligned(*layers, 0.5))
    )
    assert after < 0.3 * before


@pytest.mark.parametrize(("time", "shown"), [(0.4, 0), (0.6, 1)])
def test_of_strokes_that_differ_only_the_nearer_keyframe_s_show(time, shown):
    extras = word(175, 120, "/"), word(185, 120, "o")
    mixed = dissolve(both(word(90, 120), extras[0]), both(word(94, 120), extras[1]), time)
    got, wanted = mixed.opacity[:, 172:], extras[shown].opacity
    assert got.sum() / wanted.sum() == pytest.approx(1, abs=0.15)
    assert got.max() > 240
    assert (got > 60).sum() < 1.25 * (wanted > 60).sum()
