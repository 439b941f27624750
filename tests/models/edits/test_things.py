"""Recolouring, removal and backdrops on scenes whose answer is known, with SAM's real weights."""

import io
import os
import subprocess
import sys

import cv2
import numpy as np
import PIL.Image
import pytest
import safetensors.numpy

import warpaint
from benchmarks.restyle import things
from benchmarks.restyle.edits import Case, tinted
from benchmarks.restyle.painters import PAINTERS
from benchmarks.restyle.truth import placement
from tests.films import load, save
from tests.footage import error, pan, texture
from warpaint.composite.layers import over
from warpaint.models.choice import load_model
from warpaint.models.edits.filling import filled
from warpaint.models.edits.kinds import split
from warpaint.models.edits.removal import Thing
from warpaint.models.protocol import Keyframe
from warpaint.render.reel import packed_arrays
from warpaint.tracking.camera import Camera
from warpaint.tracking.objects.matting import soft_matte


@pytest.fixture(scope="module")
def shot():
    return things.crossing(length=11, side=384)


def gradient(height, width):
    levels = np.linspace(0, 1, height)[:, None, None] + np.linspace(0, 0.2, width)[:, None]
    return np.uint8(np.array([30, 60, 170]) + levels**2 * [150, 70, -60])


def painting(shot, kind):
    frame = shot.source[0]
    pictures = {
        "removal": shot.scene[0],
        "recolour": shot.over(shot.scene, [*map(tinted, shot.thing)])[0],
        "backdrop": shot.over([gradient(*frame.shape[:2])] * len(shot.scene), shot.thing)[0],
        "mark": cv2.putText(frame.copy(), "SALE", (250, 60), 0, 0.8, (250, 20, 30), 3),
    }
    return pictures[kind]


def as_jpeg(picture):
    PIL.Image.fromarray(picture).save(file := io.BytesIO(), "JPEG", quality=92)
    return np.array(PIL.Image.open(file))


@pytest.mark.parametrize(
    ("job", "bar"),
    [
        (things.removal, 28),
        (things.removal_unpainted, 28),
        (things.backdrop, 35),
        (things.recolouring, 0.97),
    ],
)
def test_a_cut_out_over_a_panning_scene(shot, job, bar):
    assert job(shot) > bar


@pytest.mark.parametrize("saved", [np.copy, as_jpeg])
@pytest.mark.parametrize("kind", ["mark", "recolour", "removal", "backdrop"])
def test_each_kind_is_recognised(shot, kind, saved):
    edits = split(Keyframe(shot.source[0], saved(painting(shot, kind))))
    assert [edit.kind for edit in edits] == [kind]


@pytest.mark.parametrize("part", ["all", "scene", "thing"])
def test_brushwork_is_a_look_wherever_it_lies(shot, part):
    frame, count = shot.source[0], len(shot.scene)
    oil = [PAINTERS["oil"](frame, frame, np.random.default_rng(0))] * count
    scene, thing = (
        (shot.scene if part == "thing" else oil),
        (shot.thing if part == "scene" else oil),
    )
    assert split(Keyframe(frame, shot.over(scene, thing)[0])) == []


def test_a_drawing_or_a_grade_round_an_untouched_subject_is_a_look(shot):
    frame = shot.source[0]
    for scene in (PAINTERS["hatch"](frame, frame, np.random.default_rng(0)), tinted(frame)):
        assert split(Keyframe(frame, shot.over([scene] * len(shot.scene), shot.thing)[0])) == []


def test_a_faint_tint_beside_a_strong_edit_is_not_taken_for_noise(shot):
    painted = painting(shot, "mark")
    painted[150:190, 250:330] = cv2.add(painted[150:190, 250:330], (36, 0, 0))
    edits = split(Keyframe(shot.source[0], as_jpeg(painted)))
    assert any(edit.where[170, 290] for edit in edits)


def test_two_kinds_in_one_keyframe_are_named_and_can_be_overridden(shot):
    lettered = cv2.putText(painting(shot, "recolour"), "SALE", (250, 60), 0, 0.8, (250, 20, 30), 3)
    keyframe = Keyframe(shot.source[0], lettered)
    assert load_model({}).describe(keyframe) == "a recoloured object and marks"
    assert load_model({"kind": "mark"}).describe(keyframe) == "marks"
    assert load_model({"kind": "look"}).describe(keyframe) is None


def test_a_patch_of_brushwork_and_a_mark_are_both_carried(shot):
    frame, said = shot.source[0], []
    key = frame.copy()
    key[40:150, 30:150] = PAINTERS["oil"](frame, frame, np.random.default_rng(0))[40:150, 30:150]
    cv2.putText(key, "SALE", (250, 60), 0, 0.8, (250, 20, 30), 3)
    output = [*warpaint.restyle_frames([frame] * 3, key, resume=False, notify=said.append)]
    assert "a look and marks" in "".join(said)
    assert error(output[0], key) < 0.02 * error(frame, key)
    assert error(output[2], key) < 0.25 * error(frame, key)


@pytest.mark.parametrize("kind", ["recolour", "removal", "backdrop"])
def test_a_bookmark_goes_on_with_the_same_layers(shot, kind):
    model, keyframe = load_model({}), Keyframe(shot.source[0], painting(shot, kind))
    frames = shot.source[1:6]
    whole = [*model.propagate(keyframe, frames)]
    bookmark = safetensors.numpy.load(packed_arrays(whole[0].bookmark))
    rest = model.propagate(keyframe, frames[1:], bookmark)
    assert np.array_equal([*map(over, rest, frames[1:])], [*map(over, whole[1:], frames[1:])])
    # The last frame has no later one to lean on, so a longer span would paint it otherwise.
    assert [layer.bookmark is not None for layer in whole] == [True, False, False, True, False]


@pytest.mark.parametrize("kind", ["mark", "recolour", "backdrop"])
def test_paint_fades_with_the_picture_unless_it_sticks(shot, kind):
    frame, painted = shot.source[0], painting(shot, kind)
    where = cv2.erode(np.uint8(np.abs(np.int16(painted) - frame).max(2) > 20), None) > 0
    for stick, light in ((None, 0.7), (1, 1)):
        layers = load_model({"stick": stick}).propagate(
            Keyframe(frame, painted), [np.uint8(0.7 * frame)]
        )
        [result] = (over(layer, np.uint8(0.7 * frame)) for layer in layers)
        assert result[where].mean() / painted[where].mean() == pytest.approx(light, abs=0.05)


def test_offline_the_flow_serves_and_the_run_says_so(shot, tmp_path):
    truth = shot.over(shot.scene, [*map(tinted, shot.thing)])
    PIL.Image.fromarray(truth[0]).save(tmp_path / "key.png")
    words = ["restyle", save(shot.source, tmp_path / "in"), "-k", "key.png", "-o", "out/"]
    run = subprocess.run(
        [sys.executable, "-m", "warpaint", *words],
        cwd=tmp_path,
        env=os.environ | {"HF_HUB_OFFLINE": "1", "HF_HUB_CACHE": str(tmp_path / "none")},
        capture_output=True,
        text=True,
        check=True,
    )
    assert run.stderr.count("warning: objects are followed by optical flow") == 1
    assert placement(load(tmp_path / "out"), Case(shot.source, truth))["IoU"] > 0.8


def test_a_passer_by_stays_whole_behind_a_removed_post():
    ground, scenes = texture(0, 96, 160, contrast=0.4) // 2 + 110, []
    for x in range(20, 130, 6):
        scenes.append(cv2.rectangle(ground.copy(), (x, 30), (x + 14, 75), (20, 20, 70), -1))
    posts = [cv2.rectangle(s.copy(), (70, 40), (92, 62), (250, 30, 20), -1) for s in scenes]
    output = [*warpaint.restyle_frames(posts, scenes[0], resume=False)]
    behind = np.s_[:, 40:63, 70:93]
    frozen = [scenes[0]] * len(scenes)
    truth = np.array(scenes)[behind]
    assert error(np.array(output)[behind], truth) < 0.25 * error(np.array(frozen)[behind], truth)


@pytest.mark.parametrize("kind", ["recolour", "removal", "backdrop"])
@pytest.mark.parametrize("whole", [False, True], ids=["a speck", "everything"])
def test_a_forced_kind_takes_any_edit_of_flat_footage(kind, whole):
    frames = [np.zeros((17, 33, 3), np.uint8)] * 2
    painted = frames[0].copy()
    painted[np.s_[:] if whole else np.s_[0, :2]] = 200
    first, second = warpaint.restyle_frames(frames, painted, kind=kind, resume=False)
    assert np.array_equal(first, painted)
    assert error(second, painted) < 4


def test_a_gradient_is_continued_across_a_hole_and_past_its_edge():
    truth, known = gradient(120, 200), np.ones((120, 200), bool)
    known[40:, 70:130] = known[:, 180:] = False
    assert error(filled(truth * known[..., None], known)[~known], truth[~known]) < 1.5


def test_a_hole_in_a_texture_gets_texture():
    truth, known = texture(0, 120, 200), np.ones((120, 200), bool)
    known[30:90, 70:130] = False
    made, hole = filled(truth * known[..., None], known), np.s_[36:84, 76:124]
    got, wanted = (np.abs(np.diff(np.float32(x[hole]), axis=1)).mean() for x in (made, truth))
    assert np.array_equal(made[known], truth[known])
    assert 0.7 < got / wanted < 1.4


def test_the_camera_is_followed_past_the_keyframe():
    frames = pan(texture(0, 96, 500), 60, (5, 0), (96, 128))
    camera = Camera(frames[0], perspective=True)
    *_, motion = (camera(frame, np.ones((96, 128), bool)) for frame in frames[1:])
    assert np.abs(motion - [[1, 0, 295], [0, 1, 0], [0, 0, 1]]).max() < 0.5


def test_a_rough_mask_becomes_a_matte_with_its_hairs():
    alpha = cv2.circle(np.zeros((512, 512), np.uint8), (256, 256), 140, 255, -1)
    for y in range(200, 320, 24):
        cv2.line(alpha, (380, y), (420, y - 6), 255, 3)
    alpha = cv2.resize(alpha, (128, 128), interpolation=cv2.INTER_AREA) / 255
    frame = np.uint8(220 - alpha[..., None] * [180, 190, 200])
    rough = cv2.circle(np.zeros((128, 128), np.uint8), (61, 66), 34, 255, -1)
    opacity = soft_matte(frame, rough).opacity
    assert np.abs(opacity - alpha).sum() < 0.15 * np.abs(rough / 255 - alpha).sum()
    assert opacity[:, 100:104].sum() > 0.7 * alpha[:, 100:104].sum()


def test_a_post_still_rests_when_someone_dark_comes_near():
    key = cv2.rectangle(
        texture(0, 96, 160, contrast=0.4) // 2 + 110, (70, 40), (92, 62), (250, 130, 20), -1
    )
    post = (key == (250, 130, 20)).all(2)
    thing = Thing(key, post, post)
    for x in (0, 8, 18, 28, 28):
        place = thing.locate(cv2.rectangle(key.copy(), (x, 5), (x + 38, 90), (5, 5, 9), -1), None)
        assert place.resting and np.array_equal(place.to_key, np.eye(3))
