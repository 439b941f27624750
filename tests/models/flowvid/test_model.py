import dataclasses
import subprocess
import sys
import time
from contextlib import closing
from threading import Barrier, Event, Semaphore, active_count

import numpy as np
import pytest
import torch

from warpaint.composite.layers import Layer
from warpaint.errors import WarpaintError
from warpaint.models.flowvid.memory import out_of_memory
from warpaint.models.flowvid.network import tuning
from warpaint.models.flowvid.network.tuning import compiling_pays
from warpaint.models.flowvid.options import PromptOptions
from warpaint.models.protocol import Keyframe


@pytest.fixture(params=["stock", "trained"])
def route(request, toy, trained):
    return {"model": trained if request.param == "trained" else str(toy / "base")}


def restyle(model, frames):
    results = model.propagate(Keyframe(frames[0], 255 - frames[0]), frames[1:])
    return np.array([result.colour for result in results])


@pytest.mark.parametrize(("count", "shape"), [(1, (32, 32)), (2, (7, 5)), (13, (45, 81))])
def test_any_length_and_shape_comes_back_whole(loaded, route, pan, count, shape):
    model, frames = loaded(steps=2, batch=3, **route), pan(count, *shape)
    painted = model.edit(frames[0])
    results = [*model.propagate(Keyframe(frames[0], painted), iter(frames[1:]))]
    assert len(results) == count - 1
    for image in (painted, *(result.colour for result in results)):
        assert (image.shape, image.dtype) == ((*shape, 3), np.uint8)
    for confidence in (result.confidence for result in results):
        assert confidence.dtype == np.float32 and 0 <= confidence.min() <= confidence.max() <= 1


def test_the_seed_alone_decides(loaded, route, pan):
    model, frames = loaded(steps=2, **route), pan(6)
    first = restyle(model, frames)
    torch.manual_seed(123)
    assert np.array_equal(restyle(model, frames), first)
    model.seed = 1
    assert not np.array_equal(restyle(model, frames), first)


def test_a_bookmark_resumes_to_the_same_frames(loaded, route, pan):
    model, frames = loaded(steps=1, batch=3, interval=2, **route), pan(8, 40, 48)
    keyframe = Keyframe(frames[0], 255 - frames[0])
    whole = [*model.propagate(keyframe, frames[1:])]
    assert [i for i, result in enumerate(whole) if result.bookmark] == [3, 6]
    resumed = model.propagate(keyframe, frames[5:], whole[3].bookmark)
    for found, expected in zip(resumed, whole[4:], strict=True):
        assert np.array_equal(found.colour, expected.colour)
        assert np.array_equal(found.confidence, expected.confidence)


def test_the_next_batch_and_no_more_is_drawn_while_gaps_are_filled(loaded, pan):
    model, frames, drawn = loaded(steps=1, batch=3), pan(40), Semaphore(0)
    model.compiler.record = lambda *_: drawn.release()
    unread = iter(frames[1:])
    with closing(model.propagate(Keyframe(frames[0], frames[0]), unread)) as results:
        next(results)
        assert drawn.acquire(timeout=60) and drawn.acquire(timeout=60)
    assert len([*unread]) == 39 - 2 * 2 * 4


def test_stopping_does_not_wait_for_the_next_batch(loaded, pan):
    model, frames, threads = loaded(steps=999, batch=2, reuse=1), pan(9), active_count()
    first, second, passes = Event(), Event(), []
    model.compiler.record = lambda *_: first.set()

    def predict(noisy, *_):
        if first.is_set():
            second.set()
            passes.append(time.sleep(0.02))
        return noisy

    model.parts.net.predict = predict
    with closing(model.propagate(Keyframe(frames[0], frames[0]), frames[1:])) as results:
        next(results)
        assert second.wait(60)
    assert len(passes) < 400 and active_count() <= threads


def test_gaps_filled_side_by_side_are_the_same(loaded, pan, monkeypatch):
    model, frames = loaded(steps=1, batch=5, between="flow"), pan(17)
    expected, both, carry = restyle(model, frames), Barrier(2), model.carrier.propagate

    def in_pairs(*given):
        both.wait(60)
        return carry(*given)

    monkeypatch.setattr("warpaint.models.flowvid.overlap.count_lanes", lambda device: 2)
    model.carrier.propagate = in_pairs
    assert np.array_equal(restyle(model, frames), expected)


@pytest.mark.parametrize(("interval", "count"), [(1, 4), (3, 9), (4, 10), (5, 12)])
def test_each_key_frame_starts_from_its_own_guess(loaded, pan, interval, count):
    model, frames = loaded(interval=interval, calibration=False), pan(count)
    sure = np.ones((1, 1), np.float32)
    model.builtin.propagate = lambda key, frames: (Layer(255 - x, sure) for x in frames)
    keys = [*range(interval - 1, count - 1, interval), count - 2]
    assert np.array_equal(restyle(model, frames)[keys], 255 - np.array(frames[1:])[keys])


def test_shortcuts_are_defaults_only_where_they_cost_nothing(loaded, pan):
    usual, frame = PromptOptions(), pan(1)[0]
    assert usual.reused_for(20, trained=False) == 2
    assert usual.reused_for(20, trained=True) == usual.reused_for(10, trained=False) == 1
    assert PromptOptions(fast=True).reused_for(20, trained=False) == 1
    assert np.array_equal(loaded(reuse=3, guided=0.5).edit(frame), loaded().edit(frame))


def test_a_batch_starts_from_the_last_frame_of_the_one_before(loaded, pan):
    model, frames, anchors = loaded(steps=1, batch=3, interval=1), pan(7), []
    propagate = model.builtin.propagate
    model.builtin.propagate = lambda key, frames: anchors.append(key) or propagate(key, frames)
    results = restyle(model, frames)
    assert np.array_equal([anchor.source for anchor in anchors], frames[0:6:2])
    assert np.array_equal([anchor.painted for anchor in anchors[1:]], results[1:4:2])


def test_stock_weights_leave_tracked_paint_alone_and_redraw_the_rest(loaded, pan):
    model, frames = loaded(interval=1, calibration=False), pan(3)
    guess = np.float32([[1, 0]])
    model.builtin.propagate = lambda key, frames: (Layer(255 - x, guess) for x in frames)
    assert np.abs(restyle(model, frames) - (255.0 - np.array(frames[1:])))[:, :, 24:].mean() > 10
    guess[:] = 0.9
    assert np.array_equal(restyle(model, frames), 255 - np.array(frames[1:]))


def test_a_trained_checkpoint_paints_with_its_base(loaded, trained, pan):
    frame = pan(1)[0]
    assert np.array_equal(loaded(model=trained).edit(frame), loaded().edit(frame))


def test_every_setting_shows_in_the_result(loaded, route, pan):
    model, frames = loaded(steps=4, interval=2, fusion=0.3, guidance_scale=7.5, **route), pan(5)
    defaults, before = model.options, restyle(model, frames)
    changes = {
        "prompt": "oil",
        "negative_prompt": "dull",
        "source_prompt": "a fox",
        "guidance_scale": 1,
        "control_scale": 0,
        "guided": 0.5,
        "reuse": 2,
        "fusion": 0,
        "fusion_layers": "all",
        "calibration": False,
        "size": 16,
    }
    if model.parts.net.inflated:
        changes |= {"conditions": ("warped", "first")}
    else:
        changes |= {"strength": 1, "tracked_strength": 0.7}
    for name, value in changes.items():
        model.options = dataclasses.replace(defaults, **{name: value})
        assert not np.array_equal(restyle(model, frames), before), name


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"prompt": " "}, "prompt is empty"),
        ({"control": "pose"}, "control must be canny or depth"),
        ({"conditions": ("flow",)}, "conditions must be"),
        ({"strength": 0}, "strength must be above 0"),
        ({"strength": float("nan")}, "strength must be a number from 0 to 1"),
        ({"batch": 2.5}, "batch must be a whole number"),
        ({"reuse": 0}, "reuse must be a whole number from 1"),
        ({"between": "rife"}, "between must be builtin or flow"),
        ({"fast": True, "fusion": 0.5}, "fusion needs an inversion"),
        ({"fast": True, "negative_prompt": "dull"}, "negative_prompt has no effect"),
    ],
)
def test_bad_options_are_named(changes, message):
    with pytest.raises(WarpaintError, match=message):
        PromptOptions(**changes)


def test_options_import_no_torch():
    code = "import sys, warpaint.models.flowvid.options; sys.exit('torch' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)


def test_running_out_of_memory_is_one_line(loaded, pan):
    def exhaust(*_):
        raise torch.OutOfMemoryError

    model = loaded()
    model.unet.register_forward_pre_hook(exhaust)
    with pytest.raises(WarpaintError, match="lower --size"):
        restyle(model, pan(3))


def test_batches_shrink_until_they_fit(loaded, pan):
    model, frames = loaded(steps=1, interval=1, batch=9), pan(10)
    decode = model.parts.decode

    def with_room_for_three(latents):
        if len(latents) > 3:
            raise torch.OutOfMemoryError
        return decode(latents)

    expected = restyle(loaded(steps=1, interval=1, batch=3), frames)
    object.__setattr__(model.parts, "decode", with_room_for_three)
    assert np.array_equal(restyle(model, frames), expected)


def test_overflow_is_reported_and_not_written_as_black(loaded, pan):
    model = loaded(steps=1)
    model.parts.vae.decoder.conv_out.bias.fill_(torch.inf)
    with pytest.raises(WarpaintError, match="overflowed"):
        model.edit(pan(1)[0])


def test_a_buffer_too_large_for_mps_counts_as_out_of_memory():
    assert out_of_memory(RuntimeError("Invalid buffer size: 14.90 GiB"))
    assert not out_of_memory(RuntimeError("Invalid shape"))


def test_compiling_that_began_by_itself_and_fails_goes_on_eagerly(parts, monkeypatch):
    def without_triton(graph, inputs):
        raise RuntimeError("Cannot find a working triton installation")

    monkeypatch.setattr(tuning, "compiling_pays", lambda *_: True)
    block, given = parts.net.unet.mid_block.resnets[0], (torch.ones(1, 16, 4, 4), torch.ones(1, 32))
    expected, compiler = block(*given), tuning.Compiler(parts.net, None, 99, backend=without_triton)
    compiler.record(1, 1.0)
    with compiler.running(graphs=True):
        assert compiler.compiled and torch.equal(block(*given), expected)
    torch.compiler.reset()


def test_only_long_runs_on_cuda_compile():
    assert compiling_pays(torch.device("cuda"), 3600)
    assert not compiling_pays(torch.device("cuda"), 60)
    assert not compiling_pays(torch.device("cpu"), 3600)
