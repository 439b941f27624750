"""Pins move a mark in one frame, and so correct its track."""

import json

import cv2
import numpy as np
import pytest

import warpaint
from tests.films import HEIGHT, QUICK, WIDTH, Rigid, dab, error, laid, pan, save, scene, tinted
from warpaint.cli import main
from warpaint.media.stills import write_image

FRAMES = np.stack(pan(scene(0), 9))
RED, BLUE = (255, 0, 0, 255), (0, 0, 255, 255)
MARKS = dab(30, 10, RED) + dab(70, 40, BLUE)


def frames(pin, keyframes=MARKS, source=FRAMES, **options):
    options = {"model": Rigid()} | options
    return np.stack([*warpaint.restyle_frames(source, keyframes, pin=pin, **options)])


def centre(frame):
    """Of the red mark."""
    return np.argwhere((frame[..., 0] > 220) & (frame[..., 1:].max(2) < 40)).mean(0)[::-1]


def test_a_pin_moves_its_mark_alone_and_eases_in():
    result = frames({4: ((26, 15), (30, 23))})
    for index in range(4, 9):
        wanted = laid(FRAMES[index], dab(34 - 2 * index, 18, RED), dab(70 - 2 * index, 40, BLUE))
        assert np.array_equal(result[index], wanted)
    for index in range(4):
        assert centre(result[index]) == pytest.approx([35.5 - index, 15.5 + 2 * index], abs=0.5)
    assert np.array_equal(frames("4=26,15:30,23", start=2, end=3, resume=False), result[2:4])


def test_the_built_in_model_carries_on_from_a_pin():
    result = frames({4: ((26, 15), (30, 21))}, model=None, **QUICK)
    assert centre(result[8]) == pytest.approx([23.5, 21.5], abs=1)


@pytest.mark.parametrize(
    ("count", "matrix"),
    [
        (2, [[1.1, -0.3, 6], [0.3, 1.1, -14], [0, 0, 1]]),
        (3, [[1.0, 0.4, -9], [0.0, 1.2, -4], [0, 0, 1]]),
        (4, [[1.5, 0.0, -2], [0.3, 1.3, -5], [0.009, 0, 1]]),
    ],
)
def test_more_pins_turn_shear_and_tilt_a_whole_word(count, matrix):
    word = dab(26, 24, RED) + dab(42, 24, RED) + dab(58, 24, RED)
    shows = np.float32([[24, 24], [67, 35], [67, 24], [24, 35]])[:count]
    belongs = cv2.perspectiveTransform(shows[None], np.array(matrix))[0]
    result = frames({1: [*zip(shows, belongs, strict=True)]}, word, end=1)[1]
    alpha = cv2.warpPerspective(np.roll(word[..., 3], -2, 1), np.array(matrix), (WIDTH, HEIGHT))
    wanted = laid(FRAMES[1], np.dstack([np.full_like(FRAMES[1], RED[:3]), alpha]))
    assert error(result, wanted) < 0.3


def test_pins_along_a_line_only_turn_and_scale():
    pins = [f"1={x},15:{x},21" for x in (28, 33, 38)]
    assert np.array_equal(frames(pins, end=1), frames(pins[0], end=1))


def test_each_pin_corrects_the_result_of_those_given_before_it():
    first = "8=20,15:20,23"
    assert centre(frames(first)[4]) == pytest.approx([27.5, 19.5], abs=0.5)
    assert centre(frames([first, "4=27,19:27,12"])[4]) == pytest.approx([27.5, 12.5], abs=0.5)


@pytest.mark.parametrize(
    "base", [tinted(FRAMES[0]), dab(22, 4, BLUE, size=36)], ids=["look", "patch"]
)
def test_a_pin_moves_a_touch_up_and_not_what_it_lies_on(base):
    result = frames("4=26,15:30,23", {0: base, 1: dab(28, 10, RED)})
    assert np.array_equal(result[6], laid(frames(None, {0: base})[6], dab(22, 18, RED)))


def test_a_pin_moves_both_layers_of_one_mark():
    result = frames("4=26,15:26,35", {0: dab(30, 10, RED), 8: dab(14, 10, RED)})
    assert np.array_equal(result[4], laid(FRAMES[4], dab(22, 30, RED)))


def test_a_preview_takes_pins_in_the_sources_pixels():
    source = [cv2.resize(FRAMES[0], (960, 640))] * 2
    mark = cv2.resize(dab(30, 10, RED), (960, 640), interpolation=cv2.INTER_NEAREST)
    result = frames("1=350,150:450,350", mark, source, preview=True)
    assert centre(result[1]) == pytest.approx([229.5, 179.5], abs=0.5)


def test_a_project_keeps_pins_in_order_and_new_ones_replace_those_of_their_frame(tmp_path):
    source, saved = save(FRAMES, tmp_path / "source"), tmp_path / "saved"
    write_image(tmp_path / "marks.png", MARKS)
    pins = {4: ((26, 15), (30, 23)), 8: [((60, 45), (60, 40.5))]}
    warpaint.Project(source, tmp_path / "marks.png", pins=pins).save(saved)
    main(["project", str(saved), "--pin", "4=26,15:26,20"])
    wanted = ["8=60,45:60,40.5", "4=26,15:26,20"]
    assert json.loads((saved / "project.json").read_text())["pins"] == wanted
    assert np.array_equal(frames(None, None, saved), frames(wanted))


@pytest.mark.parametrize(
    ("pin", "keyframe", "cause"),
    [
        ("4=50,30:52,30", MARKS, "pin 4=50,30:52,30: touches no paint"),
        ("4=26,15:30,23", tinted(FRAMES[0]), "lies on a look"),
        ("4=26,15:30,23", None, "needs a keyframe"),
        ("26,15:30,23", MARKS, "must give a frame"),
        ("4=26,15", MARKS, "as in 40=120,80:131,95"),
        ("4=26,15:30,x", MARKS, "as in 40=120,80:131,95"),
        ({4: (26, 15, 30, 23)}, MARKS, r"as in \{40: "),
        (((26, 15), (30, 23)), MARKS, r"as in \{40: "),
        ({4: ((26, 15), (np.nan, 23))}, MARKS, "outside the frame"),
        ("4=26,15:30,70", MARKS, "outside the frame, which is 96x64"),
        ("9=26,15:30,23", MARKS, "is for frame 9"),
        (["4=26,15:30,23", "4=26,15:31,23"], MARKS, "shares a point"),
        (["4=23,11:33,11", "4=33,11:23,11", "4=23,21:33,21"], MARKS, "would mirror"),
    ],
)
def test_a_bad_pin_names_its_cause(pin, keyframe, cause):
    with pytest.raises(warpaint.WarpaintError, match=cause):
        frames(pin, keyframe)
