"""Frames in memory, layers, and a model of the caller's own."""

import subprocess
import sys
import threading

import numpy as np
import PIL.Image
import pytest
import torch

import warpaint
from tests.films import HEIGHT, QUICK, WIDTH, load, pan, restyled, save, scene, tinted
from warpaint.composite.layers import over
from warpaint.tracking import dense, trackers
from warpaint.tracking.flow import Flows, dis_flow

FRAMES = pan(scene(0), 6)
PAINTED = tinted(FRAMES[0])
FORMS = {
    "list": lambda: FRAMES,
    "array": lambda: np.stack(FRAMES),
    "iterator": lambda: iter(FRAMES),
    "floats": lambda: np.stack(FRAMES) / 255,
    "tensor": lambda: torch.from_numpy(np.stack(FRAMES)).permute(0, 3, 1, 2) / 255,
    "pillow": lambda: map(PIL.Image.fromarray, FRAMES),
    "rgba": lambda: [np.dstack([x, np.full_like(x[..., 0], 255)]) for x in FRAMES],
}


def frames(source, keyframe=PAINTED, **options):
    return np.stack([*warpaint.restyle_frames(source, keyframe, **QUICK | options)])


@pytest.mark.parametrize("form", FORMS)
def test_frames_in_any_form_give_what_their_folder_gives(form, tmp_path):
    expected = restyled(save(FRAMES, tmp_path / "source"), PAINTED, resume=False)
    assert np.array_equal(frames(FORMS[form](), resume=False), expected)


def test_frames_in_memory_make_a_video(tmp_path):
    video = warpaint.restyle(iter(FRAMES), PAINTED, output=tmp_path / "out.mp4", fps=10, **QUICK)
    assert load(video).shape == (6, HEIGHT, WIDTH, 3)


@pytest.mark.parametrize("count", [3, 6])
@pytest.mark.parametrize("form", [np.stack, list, iter])
def test_a_mask_for_each_frame_may_be_in_memory(form, count):
    masks = [np.tile(np.arange(WIDTH) < 10 * (i + 1), (HEIGHT, 1)) for i in range(count)]
    result = frames(FRAMES[:count], mask=form(masks), feather=0)
    assert np.array_equal((result != FRAMES[:count]).any(3), masks)


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ([], "there are none"),
        (FRAMES[0], "one picture"),
        ([FRAMES[0], FRAMES[1][:, :80]], "frame 1 has the shape"),
        (iter([FRAMES[0], FRAMES[1][:, :80]]), "frame 1 has the shape"),
        (np.float32(FRAMES), "from 0 to 1"),
        (7, "a path or frames"),
    ],
)
def test_unusable_frames_name_the_cause(source, cause):
    with pytest.raises(warpaint.WarpaintError, match=cause):
        frames(source)


def test_frames_that_change_under_a_run_stop_it():
    source = np.stack(pan(scene(0), 60, 1))
    with pytest.raises(warpaint.WarpaintError, match="changed while it was in use"):
        frames(source, progress=lambda *_: source[-1].fill(0))


def test_a_stream_that_is_closed_early_leaves_no_thread():
    before = set(threading.enumerate())
    stream = warpaint.restyle_frames(pan(scene(0), 40), PAINTED, **QUICK)
    assert np.array_equal(next(stream), PAINTED) and next(stream).any()
    stream.close()
    assert set(threading.enumerate()) <= before


def test_layers_over_the_source_are_the_frames():
    keyframes = {index: FRAMES[index].copy() for index in (0, 5)}
    keyframes[0][20:30, 40:60] = keyframes[5][20:30, 30:50] = 255, 0, 0
    layers = [*warpaint.restyle_layers(FRAMES, keyframes, **QUICK)]
    assert np.array_equal([*map(over, layers, FRAMES)], frames(FRAMES, keyframes))
    for index, layer in enumerate(layers):
        assert layer.opacity[25, 50 - 2 * index] == 255 and not layer.opacity[45:].any()


def test_a_model_is_added_by_writing_one_class():
    class Veil(warpaint.Model):
        def __init__(self, opacity):
            self.opacity = np.full((HEIGHT, WIDTH), opacity, np.uint8)

        def propagate(self, keyframe, frames, bookmark=None):
            return (warpaint.Layer(keyframe.painted, opacity=self.opacity) for _ in frames)

    for opacity in (51, 204):  # with no fingerprint, the second must not get the first's frames
        wanted = FRAMES[3] + opacity / 255 * (np.float32(PAINTED) - FRAMES[3])
        assert np.abs(frames(FRAMES, model=Veil(opacity))[3] - wanted).max() <= 0.51


@pytest.mark.parametrize(
    "made",
    [[], [PAINTED] * 5, [warpaint.Layer(PAINTED[:20])] * 5, [warpaint.Layer(PAINTED / 255)] * 5],
    ids=["too few", "bare", "small", "floats"],
)
def test_a_model_that_breaks_the_contract_is_named(made):
    class Careless(warpaint.Model):
        def propagate(self, keyframe, frames, bookmark=None):
            return iter(made)

    with pytest.raises(warpaint.WarpaintError, match="Careless"):
        frames(FRAMES, model=Careless())


@pytest.mark.parametrize("key", [0, 5], ids=["forward", "backward"])
def test_paint_and_its_mask_are_tracked_once(key, monkeypatch):
    source, judge, judged = pan(scene(0), 70, 1)[:: 1 if key == 0 else -1], dense.judge, []
    key = 69 * bool(key)
    monkeypatch.setattr(dense, "judge", lambda *given: judged.append(0) or judge(*given))
    mask = {key: np.tile(np.arange(WIDTH) < 50, (HEIGHT, 1))}
    shared = frames(source, {key: tinted(source[key])}, mask=mask, resume=False)
    assert len(judged) == 69
    monkeypatch.setattr(trackers.Shared, "__call__", lambda self, name, compute: compute())
    assert np.array_equal(frames(source, {key: tinted(source[key])}, mask=mask), shared)


def test_the_chosen_flow_reaches_the_tracker(monkeypatch):
    calls = []

    def flow(start, end):
        calls.append(0)
        return dis_flow(start, end)

    monkeypatch.setattr("warpaint.tracking.raft.raft_flows", lambda _: Flows("raft", *[flow] * 4))
    frames(FRAMES)
    frames(FRAMES, flow="raft")
    assert len(calls) >= 2 * 5


def test_marks_do_not_wait_for_torch():
    program = """
import sys, numpy as np, warpaint
frames = [np.random.default_rng(0).integers(0, 255, (48, 64, 3), np.uint8)] * 3
key = frames[0].copy()
key[20:24, 20:40] = 255, 0, 0
*_, last = warpaint.restyle_frames(frames, key, kind="mark", resume=False)
print(last[22, 30, 0] > 240, "torch" in sys.modules)
"""
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "True False\n"
