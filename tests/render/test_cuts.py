import cv2
import numpy as np
import pytest

import warpaint
from tests.films import QUICK, dab, error, pan, restyled, save, scene, tinted
from tests.plates import Still
from warpaint.tracking.shots import find_cuts, find_transitions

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
    assert find_transitions(frames) == ([], [])


def dissolving(first, second, length):
    """With the second's share of each frame."""
    shares = np.r_[
        [0] * (len(first) - length),
        np.arange(1, length + 1) / (length + 1),
        [1] * (len(second) - length),
    ]
    pad = [0 * first[0]] * (len(shares) - len(first)), [0 * first[0]] * (len(shares) - len(second))
    frames = zip([*first, *pad[0]], [*pad[1], *second], shares, strict=True)
    return [np.uint8(np.rint((1 - t) * a + t * b)) for a, b, t in frames], shares


@pytest.mark.parametrize("length", [2, 7, 24, 50])
def test_a_dissolve_is_found(length):
    frames, _ = dissolving(pan(scene(0), length + 5), pan(scene(1), length + 3, 1), length)
    (cut,), (mixed,) = find_transitions(frames)
    assert cut == pytest.approx(5 + length / 2, abs=1.5)
    assert len(mixed) == pytest.approx(length, abs=max(1, length / 10))


@pytest.mark.parametrize("seed", [0, 1])
def test_a_fade_through_black_is_a_cut_only_between_two_scenes(seed):
    black = [np.zeros((64, 96, 3), np.uint8)] * 14
    frames, _ = dissolving(pan(scene(0), 12, 0), black, 8)
    frames, _ = dissolving(frames, pan(scene(seed), 12, 0), 4)
    cuts, dissolves = find_transitions(frames)
    assert not dissolves and len(cuts) == seed
    assert all(not frames[cut].any() for cut in cuts)


@pytest.mark.parametrize("options", [{}, {"cuts": "5-12"}, {"start": 10, "end": 11}])
def test_each_side_of_a_dissolve_keeps_its_look(options):
    frames, shares = dissolving(pan(scene(0), 13), pan(scene(1), 13), 8)
    looks = np.array([[30, 0, -20], [-20, 30, 0]])
    keys = {0: tinted(frames[0], looks[0]), 17: tinted(frames[17], looks[1])}
    result = [*warpaint.restyle_frames(frames, keys, **QUICK | options)]
    for index, frame in enumerate(result, options.get("start", 0)):
        assert error(frame, tinted(frames[index], [1 - shares[index], shares[index]] @ looks)) < 4


def test_a_mark_fades_with_its_shot():
    frames, shares = dissolving(pan(scene(0), 13, 0), pan(scene(1), 13, 0), 8)
    keys = {0: dab(10, 10, (255, 0, 0, 255)), 2: dab(60, 40, (0, 0, 255, 255))}  # and a touch-up
    layers = [*warpaint.restyle_layers(frames, keys, model=Still())]
    for place in (15, 15), (45, 65):
        assert [x.opacity[place] / 255 for x in layers] == pytest.approx(1 - shares, abs=0.01)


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
