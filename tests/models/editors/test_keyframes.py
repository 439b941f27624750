"""An editor's keyframes: the first, and those that are added where the look grows weak."""

import cv2
import numpy as np
import PIL.Image
import PIL.ImageOps
import pytest

import warpaint
from tests.footage import error, texture
from warpaint.errors import WarpaintError
from warpaint.render import forecast

SCENE = np.hstack([texture(seed, 64, 100) for seed in range(4)])
PAN = [SCENE[:, x : x + 96] for x in range(0, 240, 4)]


def restyled(frames, editor, keyframe=None, **options):
    said = []
    output = warpaint.restyle_frames(frames, keyframe, model=editor, notify=said.append, **options)
    return [*output], " ".join(said)


def negative(picture):
    return PIL.ImageOps.invert(PIL.Image.fromarray(picture))


def test_any_function_is_an_editor_and_its_look_is_never_applied_twice():
    output, said = restyled(PAN, negative)
    assert "more keyframes: 16, 32, 48" in said and "reused" not in said
    for index in (0, 16, 32, 48):
        assert error(output[index], 255 - PAN[index]) < 2
    assert max(map(error, output, (255 - frame for frame in PAN))) < 8


def test_without_rework_no_keyframes_are_added():
    assert "more keyframes" not in restyled(PAN[:24], negative, rework=0)[1]
    assert "more keyframes: 16" in restyled(PAN[:24], negative)[1]


def test_a_still_shot_needs_one_picture(tmp_path):
    calls = []
    _, said = restyled([PAN[0]] * 30, lambda x: calls.append(1) or 255 - x)
    assert len(calls) == 1 and "more keyframes" not in said
    path = warpaint.export_frame(PAN, 5, model=negative, output=tmp_path / "look.png")
    assert np.array_equal(PIL.Image.open(path), 255 - PAN[5])


@pytest.mark.parametrize("key", [0, 39])
def test_an_editor_with_a_strength_reworks_the_result_so_far(key):
    calls = []

    def editor(picture, strength):
        calls.append((picture, strength))
        return picture

    _, said = restyled(PAN[:40], editor, {key: 255 - PAN[key]})
    added = [abs(key - 16), abs(key - 32)]
    assert f"more keyframes: {min(added)}, {max(added)}" in said
    assert [strength for _, strength in calls] == [0.4, 0.4]
    for (picture, _), index in zip(calls, added, strict=True):
        assert error(picture, 255 - PAN[index]) < 0.2 * error(picture, PAN[index])


def test_a_mask_limits_an_editor():
    mask = cv2.circle(np.zeros((64, 96), np.uint8), (60, 32), 16, 255, -1)
    last = restyled(PAN[:4], negative, mask=mask)[0][3]
    assert error(last[28:36, 44:52], 255 - PAN[3][28:36, 44:52]) < 4
    assert np.array_equal(last[:, 72:], PAN[3][:, 72:])


def test_a_slow_editor_s_time_is_said_once(monkeypatch):
    clock = iter(range(0, 10**4, 100))
    monkeypatch.setattr(forecast, "monotonic", lambda: next(clock))
    said = restyled(PAN, negative)[1]
    assert said.count("a picture took 100 seconds, so the other 3 may take up to 5 minutes") == 1


@pytest.mark.parametrize(
    ("editor", "options", "message"),
    [
        (lambda x: x / 255, {}, "must return an RGB picture of bytes.* not float64"),
        (lambda x: None, {}, "must return an RGB picture"),
        (negative, {"prompt": "ink"}, "prompt has no effect on a function"),
    ],
)
def test_a_wrong_editor_gets_one_line(editor, options, message):
    with pytest.raises(WarpaintError, match=message):
        restyled(PAN[:2], editor, **options)
