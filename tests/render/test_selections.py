"""Points and boxes as masks, mattes alone, and things removed without a painting."""

import json
from pathlib import Path

import cv2
import numpy as np
import pytest

import warpaint
from tests.films import HEIGHT, WIDTH, Rigid, dab, error, laid, load, pan, save, scene, tinted
from tests.footage import texture
from warpaint.cli import main
from warpaint.media.stills import read_image, write_image

GROUND = texture(0, 128, 192, tint=(70, 110, 70), contrast=0.3)
FRAMES = np.stack(pan(scene(0), 4))


def ball(x, y=40):
    return cv2.circle(np.zeros(GROUND.shape[:2], np.uint8), (x, y), 18, 255, -1) > 0


def rolling(count=4, step=8):
    """A red ball rolls to the right, and a blue one below it to the left."""
    frames = np.stack([GROUND] * count)
    for index, frame in enumerate(frames):
        frame[ball(40 + step * index)] = 230, 40, 30
        frame[ball(150 - step * index, 95)] = 40, 60, 240
    return frames


def overlap(a, b):
    return (a & b).sum() / (a | b).sum()


@pytest.fixture(autouse=True)
def elsewhere(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_a_point_and_a_box_join_and_are_followed_both_ways():
    save(rolling(), Path("source"))
    main(["matte", "source", "--mask", "1=48,40", "--mask", "1=122,75,162,115", "-o", "out/"])
    for index, matte in enumerate(load("out")[..., 0]):
        assert overlap(matte > 127, ball(40 + 8 * index) | ball(150 - 8 * index, 95)) > 0.9


def test_paint_keeps_to_a_selected_object():
    frames = rolling(3)
    result = warpaint.restyle_frames(frames, 255 - frames[0], mask=(40, 40), model=Rigid())
    for index, frame in enumerate(result):
        assert overlap((frame != frames[index]).any(2), ball(40 + 8 * index)) > 0.8


def test_a_matte_for_each_frame_is_written_as_it_is_over_a_range_and_inverted():
    masks = np.stack([dab(10 * index, 20, 255)[..., 3] for index in range(4)])
    warpaint.matte(FRAMES, masks, output="out/", start=1, end=2, invert_mask=True)
    assert np.array_equal(load("out")[..., 0], 255 - masks[1:3])


def test_a_removed_ball_leaves_the_ground_that_other_frames_show():
    frames = rolling(4, step=16)
    save(frames, Path("source"))
    main(["restyle", "source", "--remove", "3=68,20,108,60", "-o", "out/"])
    for index, frame in enumerate(load("out")):
        assert error(frame[ball(40 + 16 * index)], GROUND[ball(40 + 16 * index)]) < 4
        assert np.array_equal(frame[75:], frames[index][75:])
    # The gap is filled from frames beyond the range too.
    (last,) = warpaint.restyle_frames("source", remove={3: (68, 20, 108, 60)}, start=3)
    assert np.array_equal(last, load("out")[3])


def test_a_mark_lies_on_top_of_a_removal():
    frames = [laid(FRAMES[0], dab(40, 20, (255, 255, 255, 255)))] * 3
    remove, mark = dab(40, 20, 255)[..., 3], dab(46, 26, (255, 0, 0, 255))
    *_, alone = warpaint.restyle_frames(frames, remove=remove)
    *_, both = warpaint.restyle_frames(frames, {1: mark}, remove=remove, model=Rigid())
    assert alone[20:32, 40:52].max() < 230
    assert np.abs(np.int16(both) - laid(alone, mark)).max() <= 2


def test_a_project_keeps_selections_and_new_ones_replace_those_of_their_frame():
    save(FRAMES, Path("source"))
    left, right = (dab(x, 20, 255)[..., 3] for x in (10, 60))
    write_image(Path("m.png"), left)
    masks, removals = {0: (5, 6), 2: [(7, 8.5), "m.png"]}, {1: [left, right], 3: (1, 2, 30, 40)}
    warpaint.Project("source", masks=masks, removals=removals).save("saved")
    main(["project", "saved", "--mask", "9,9", "--mask", "20,20,30,30", "--remove", "3=4,5"])
    record = json.loads(Path("saved/project.json").read_text())
    assert record["masks"] == {"0": ["9,9", "20,20,30,30"], "2": ["mask-0002.png", "7,8.5"]}
    assert record["removals"] == {"1": "removal-0001.png", "3": "4,5"}
    assert np.array_equal(read_image("saved/removal-0001.png")[..., 0], left | right)


def test_each_keyframes_kind_is_said():
    class Telling(Rigid):
        def describe(self, keyframe):
            return "a mark" if np.mean(keyframe.painted == keyframe.source) > 0.5 else None

    said, keys = [], {0: tinted(FRAMES[0]), 3: laid(FRAMES[3], dab(40, 20, (255, 0, 0, 255)))}
    next(warpaint.restyle_frames(FRAMES, keys, model=Telling(), notify=said.append))
    assert said == ["keyframe 3 is taken as a mark; --kind overrides that"]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"mask": "97,20"}, "mask 97,20: lies outside the frame, which is 96x64"),
        ({"mask": {2: (10, -1)}}, "mask 2=10,-1: lies outside"),
        ({"mask": (10, 10, 20)}, "give a point as x,y or a box"),
        ({"mask": "30,10,20,40"}, "this one is empty"),
        ({"mask": "4=10,10"}, "mask 4=10,10: is for frame 4"),
        ({"mask": [np.ones((4, HEIGHT, WIDTH), bool), (10, 10)]}, "cannot join"),
        ({"remove": (10, 10, 20, 65)}, "remove 10,10,20,65: lies outside"),
        ({"remove": np.ones((4, HEIGHT, WIDTH), bool)}, "no mask for each frame"),
        ({"remove": (10, 10)}, "keyframe 0: a look .* remove it first"),
        ({"remove": (10, 10), "prompt": "ink"}, "a prompt .* remove it first"),
    ],
)
def test_a_bad_selection_names_its_cause(options, cause):
    with pytest.raises(warpaint.WarpaintError, match=cause):
        warpaint.restyle(FRAMES, tinted(FRAMES[0]), output="out/", **options)
    assert not Path("out").exists()


def test_a_matte_needs_a_mask():
    with pytest.raises(warpaint.WarpaintError, match="give a mask"):
        warpaint.matte(FRAMES, output="out/")


def test_a_range_with_no_edit_in_its_shot_gives_the_source():
    remove = {0: dab(40, 20, 255)[..., 3]}
    output = warpaint.restyle_frames(FRAMES[:4], remove=remove, cuts=[2], start=2)
    assert np.array_equal([*output], FRAMES[2:4])
