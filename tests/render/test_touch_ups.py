"""Transparent keyframes lie on top of the others, and a frame of the result can be exported."""

import subprocess
import sys
import threading
from pathlib import Path

import cv2
import numpy as np
import PIL.Image
import pytest

import warpaint
from tests.films import (
    HEIGHT,
    QUICK,
    WIDTH,
    Rigid,
    dab,
    error,
    laid,
    load,
    pan,
    save,
    scene,
    tinted,
)
from warpaint.cli import main
from warpaint.media.stills import read_image, read_layer, write_image
from warpaint.render import store

FRAMES = np.stack(pan(scene(0), 8))
RED, BLUE = (255, 0, 0, 255), (0, 0, 255, 255)
LOOK = tinted(FRAMES[0], (0, 70, 0))


def frames(keyframes, source=FRAMES, **options):
    return np.stack([*warpaint.restyle_frames(source, keyframes, **{"model": Rigid()} | options)])


@pytest.fixture
def job(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    save(FRAMES, tmp_path / "source")
    write_image(tmp_path / "look.png", LOOK)
    write_image(tmp_path / "dab.png", dab(40, 20, RED))


def test_touch_ups_lie_on_the_base_in_order_of_frame():
    said, calls = [], []
    keys = {0: LOOK, 5: dab(36, 24, BLUE), 2: dab(36, 20, RED)}
    result = frames(keys, notify=said.append, progress=lambda *call: calls.append(call))
    for index, base in enumerate(frames({0: LOOK})):
        wanted = laid(base, dab(40 - 2 * index, 20, RED), dab(46 - 2 * index, 24, BLUE))
        assert np.array_equal(result[index], wanted)
    assert [line[:32] for line in said] == [f"keyframe {i} is mostly transparent" for i in (2, 5)]
    assert calls == sorted(calls) and calls[-1] == (8, 8)
    assert np.array_equal(frames(keys, start=3, end=4), result[3:5])


def test_the_built_in_model_leaves_no_halo_of_the_source_on_a_look():
    ring = cv2.circle(np.zeros((HEIGHT, WIDTH, 4), np.uint8), (46, 30), 7, RED, 4)
    base, result = (frames({0: LOOK} | more, model=None, **QUICK) for more in ({}, {3: ring}))
    for index in range(8):
        moved = np.roll(ring, 2 * (3 - index), 1)
        near = cv2.dilate(moved[..., 3], np.ones((9, 9))) > 0
        assert np.array_equal(result[index][:, 80:], base[index][:, 80:])
        assert error(result[index][near], laid(base[index], moved)[near]) < 4


def test_thin_paint_shows_the_look_and_not_the_source():
    veil, look = dab(36, 20, (255, 0, 255, 128)), tinted(FRAMES[0], (0, 100, 0))
    result, base = frames({0: look, 2: veil})[2], frames({0: look})[2]
    # Laid on as the model gives it, green would be 50 levels short.
    assert error(result[20:32, 36:48, 1], laid(base, veil)[20:32, 36:48, 1]) < 20


def test_with_no_opaque_keyframe_the_first_layer_is_the_base():
    said = []
    result = frames({1: dab(20, 10, RED), 4: dab(60, 40, BLUE)}, notify=said.append)
    assert np.array_equal(result[7], laid(FRAMES[7], dab(8, 10, RED), dab(54, 40, BLUE)))
    assert len(said) == 1 and said[0].startswith("keyframe 4")


def test_a_blank_layer_still_asks_for_the_sources_own_look():
    result = frames({0: LOOK, 4: np.zeros((HEIGHT, WIDTH, 4), np.uint8)})
    assert np.array_equal(result[4:], FRAMES[4:])


def test_a_touch_up_stays_in_its_shot_and_inside_the_mask():
    source = [*FRAMES[:3], *pan(scene(1), 3)]
    keys = {0: LOOK, 3: tinted(source[3]), 4: dab(40, 20, RED)}
    mask = np.tile(np.arange(WIDTH) < 44, (6, HEIGHT, 1))
    red = (frames(keys, source, mask=mask, feather=0) == RED[:3]).all(3)
    assert red.sum((1, 2)).tolist() == [0, 0, 0, 12 * 2, 12 * 4, 12 * 6]


def test_two_layers_of_one_mark_show_once():
    def cross(x):
        return cv2.drawMarker(np.zeros((HEIGHT, WIDTH, 4), np.uint8), (x, 30), RED, 0, 21, 2)

    source = pan(scene(0), 5, speed=0)
    for index, frame in enumerate(frames({0: cross(40), 4: cross(48)}, source)):
        assert error(frame[18:43, 28:60], laid(source[0], cross(40 + 2 * index))[18:43, 28:60]) < 4


def test_a_new_touch_up_renders_nothing_else_again():
    keys, said = {0: LOOK, 2: dab(36, 20, RED)}, []
    frames(keys)
    frames(keys | {5: dab(60, 40, BLUE)}, notify=said.append)
    assert said[-1] == "reused 14 stored frames, and rendered 7"


def test_a_touch_up_does_not_wait_for_a_run_that_may_be_waiting_for_the_base():
    frames({0: LOOK})
    base, keys, results = {*store.reels()}, {0: LOOK, 7: dab(36, 20, RED)}, []
    wanted = frames(keys)
    (own,) = store.reels().keys() - base
    with store.open_store() as other, other.reel(own.stem, []):
        (thread := threading.Thread(target=lambda: results.append(frames(keys)))).start()
        thread.join(20)
        assert np.array_equal(results, [wanted])
    assert {*store.reels()} == {*base, own}


def test_processes_share_out_touch_ups(job, monkeypatch):
    keys, said = ["look.png", "7=dab.png"], []
    for rank in "10":
        for name, value in {"RANK": rank, "LOCAL_RANK": rank, "WORLD_SIZE": "2"}.items():
            monkeypatch.setenv(name, value)
        options = {"model": Rigid(), "distributed": True, "notify": said.append}
        warpaint.restyle("source", keys, output="out/", **options)
        assert said[-1].endswith("rendered 7 frames")
    assert np.array_equal(load("out"), frames(keys, resume=False))


def test_a_touch_up_joins_the_keyframe_of_its_frame_and_goes_when_that_is_replaced(job):
    main(["project", "source", "-k", "look.png", "-o", "saved"])
    main(["project", "saved", "-k", "0=dab.png"])
    assert np.array_equal(frames(None, "saved")[0], laid(LOOK, dab(40, 20, RED)))
    main(["project", "saved", "-k", "0=look.png"])
    assert np.array_equal(frames(None, "saved")[0], LOOK)


def test_a_padded_layer_is_saved_as_a_layer(job):
    layer = np.dstack([255 - FRAMES[3], np.zeros((HEIGHT, WIDTH), np.uint8)])
    layer[:, :40, 3] = 255
    PIL.Image.fromarray(np.pad(layer, ((16, 16), (0, 0), (0, 0)))).save("square.png")
    warpaint.Project("source", {0: LOOK, 3: "square.png"}).save("saved")
    assert np.array_equal(read_layer("saved/keyframe-0003.png").getchannel("A"), layer[..., 3])


def test_suggest_does_not_count_on_a_touch_up():
    source = pan(scene(0), 12, speed=6)
    (alone,) = warpaint.suggest(source, {0: LOOK}, count=1)
    assert warpaint.suggest(source, {0: LOOK, 9: dab(40, 20, RED)}, count=1) == [alone]


def test_frame_exports_what_restyle_writes(job):
    write_image(Path("mask.png"), dab(30, 10, RED, size=40))
    words = ["source", "-k", "look.png", "-k", "2=dab.png", "--mask", "mask.png", "--resolution=64"]
    main(["frame", *words, "--at", "5", "-o", "typed.png"])
    main(["project", *words, "-o", "saved"])
    main(["frame", "saved", "--at", "5", "-o", "saved.png", "--no-resume"])
    main(["restyle", *words, "-o", "out/", "--no-resume"])
    assert (load("out")[5] != FRAMES[5]).any()
    for name in ("typed.png", "saved.png"):
        assert np.array_equal(read_image(name), load("out")[5])
    for more, cause in (
        (["--at=8", "-o", "f.png"], "no frame 8"),
        (["-o", "dab.png"], "also an input"),
    ):
        with pytest.raises(SystemExit, match=cause):
            main(["frame", *words, *more, "--overwrite"])


def test_frame_without_keyframes_does_not_wait_for_torch(job):
    code = "import sys, warpaint.cli; warpaint.cli.main(); sys.exit('torch' in sys.modules)"
    subprocess.run([sys.executable, "-c", code, "frame", "source", "-o", "f.png"], check=True)
    assert np.array_equal(read_image("f.png"), FRAMES[0])
