import cv2
import numpy as np
import pytest

from tests.films import error, pan, restyled, save, scene, tinted
from warpaint.tracking.shots import find_cuts

WARM, COOL = (1.2, 1, 0.6), (0.6, 1, 1.2)


@pytest.mark.parametrize("lengths", [(9,), (6, 6), (1, 7, 1), (6, 2, 6), (1, 1)])
@pytest.mark.parametrize("grey", [False, True])
def test_cuts_are_found_at_any_place(lengths, grey):
    frames = [frame for seed, length in enumerate(lengths) for frame in pan(scene(seed), length)]
    if grey:
        frames = [frame[..., [1, 1, 1]] for frame in frames]
    assert find_cuts(frames) == np.cumsum(lengths)[:-1].tolist()


@pytest.mark.parametrize("event", ["flash", "lamp", "jolt", "fade"])
def test_a_sudden_change_within_a_shot_is_no_cut(event):
    frames = pan(scene(0), 14)
    if event == "flash":
        frames[6] = frames[7] = np.full_like(frames[0], 255)
    elif event == "lamp":
        frames[6:] = [cv2.convertScaleAbs(frame, alpha=0.4) for frame in frames[6:]]
    elif event == "jolt":
        frames[6:] = pan(scene(0)[:, 30:], 8)
    else:
        frames = [cv2.convertScaleAbs(f, alpha=min(1, i / 8)) for i, f in enumerate(frames)]
    assert find_cuts(frames) == []


def test_a_shot_takes_the_look_of_the_most_similar_but_none_of_its_marks(tmp_path):
    shots = [pan(scene(seed, tint=tint), 4) for seed, tint in enumerate([WARM, COOL, WARM])]
    source, said = save([*shots[0], *shots[1], *shots[2]], tmp_path / "source"), []
    marked = cv2.circle(tinted(shots[0][0], (-30, 40, 0)), (48, 32), 7, (255, 0, 255), -1)
    result = restyled(source, {0: marked, 7: tinted(shots[1][3])}, notify=said.append)
    assert said == [
        "shot 3 (frames 8 to 11) has no painted keyframe, and takes the look of keyframe 0"
    ]
    assert error(result[4:8], tinted(np.stack(shots[1]))) < 3
    assert error(result[8:], tinted(np.stack(shots[2]), (-30, 40, 0))) < 6
    assert result[3, ..., 1].min() < 30 < result[4:, ..., 1].min()  # the mark has no green


def test_a_mark_on_a_blank_wall_does_not_cross_a_cut(tmp_path):
    first, second = pan(scene(0), 3, speed=0), pan(scene(1), 3, speed=0)
    for frame in first + second:
        frame[:24] = 180
    marked = cv2.circle(first[0].copy(), (48, 11), 6, (255, 0, 0), -1)
    result = restyled(save(first + second, tmp_path / "source"), marked, cuts="3")
    assert error(result[2], marked) < 1
    assert np.array_equal(result[3:], second)
