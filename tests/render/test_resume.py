"""Stopped runs go on, changed ones start afresh, and processes share the work."""

import os
import re
import signal
import subprocess
import sys
import threading
from pathlib import Path

import numpy as np
import pytest

import warpaint
from tests.films import load, pan, restyled, save, scene, tinted
from warpaint.cli import main
from warpaint.digests import PACKAGE, source_files
from warpaint.media.read import open_clip
from warpaint.media.stills import read_image, write_image
from warpaint.media.write import write_clip
from warpaint.models.builtin.model import BuiltinModel
from warpaint.models.builtin.weights import load_denoiser, save_denoiser
from warpaint.render import store
from warpaint.streams import ahead

FRAMES = pan(scene(0), 16)
KEYS = {0: tinted(FRAMES[0]), 15: tinted(FRAMES[15], (0, 30, 0))}
MINIATURE = Path(__file__).parents[1] / "fixtures" / "miniature"


@pytest.fixture(scope="module")
def whole(tmp_path_factory):
    return restyled(save(FRAMES, tmp_path_factory.mktemp("whole") / "source"), KEYS, resume=False)


@pytest.fixture
def source(tmp_path):
    return save(FRAMES, tmp_path / "source")


def counted(source, keys, **options):
    """The frames, and how many were reused."""
    said = []
    frames = restyled(source, keys, overwrite=True, notify=said.append, **options)
    return frames, sum(map(int, re.findall(r"reused (\d+)", "".join(said))))


def stop_at(frame):
    def progress(done, _):
        if done >= frame:
            raise KeyboardInterrupt

    return progress


def command(source):
    keys = source.with_name("keys")
    keys.mkdir(exist_ok=True)
    for index, image in KEYS.items():
        write_image(keys / f"{index}.png", image)
    return [
        "restyle",
        str(source),
        "-k",
        str(keys),
        "--resolution",
        "64",
        "-o",
        f"{source.parent}/out/",
    ]


def test_after_ctrl_c_in_either_direction(source, whole):
    for frame in (2, 10):
        with pytest.raises(KeyboardInterrupt):
            restyled(source, KEYS, progress=stop_at(frame))
        assert not source.with_name("out").exists()
    frames, reused = counted(source, KEYS)
    assert 14 < reused < 28
    assert np.array_equal(frames, whole)


def test_after_a_kill(source, whole):
    script = """if True:
        import os, sys, warpaint.render.reel
        warpaint.render.reel.SAVE_EVERY = 0
        kill = lambda done, _: done > 9 and os.kill(os.getpid(), 9)
        warpaint.restyle(sys.argv[1], sys.argv[2], output=sys.argv[3], resolution=64, progress=kill)
    """
    words = command(source)
    killed = subprocess.run([sys.executable, "-c", script, words[1], words[3], words[-1]])
    assert killed.returncode == -signal.SIGKILL
    frames, reused = counted(source, KEYS)
    assert 14 < reused < 28
    assert np.array_equal(frames, whole)
    assert not [*source.parent.glob(".warpaint-*")]


def test_after_a_full_disk(source, whole, monkeypatch):
    resource = pytest.importorskip("resource")
    monkeypatch.setattr("warpaint.render.reel.SAVE_EVERY", 0)
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    monkeypatch.setattr("warpaint.render.spans.REVERSED_FRAMES", 3)
    with pytest.raises(KeyboardInterrupt):
        restyled(source, KEYS, progress=stop_at(1))
    resource.setrlimit(resource.RLIMIT_FSIZE, (150_000, limits[1]))
    try:
        with pytest.raises(warpaint.WarpaintError, match="run the same command again"):
            restyled(source, KEYS)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    frames, reused = counted(source, KEYS)
    assert 0 < reused < 14
    assert np.array_equal(frames, whole)


@pytest.mark.parametrize("culprit", ["progress", "store", "model"])
def test_a_failed_run_leaves_no_thread_to_the_garbage_collector(source, culprit, monkeypatch):
    def fail(*_, **__):
        raise KeyboardInterrupt

    if culprit == "store":
        monkeypatch.setattr(store.Reel, "append", fail)
    elif culprit == "model":
        monkeypatch.setattr("warpaint.models.builtin.painter.Painter.paint", fail)
    before = set(threading.enumerate())
    with pytest.raises(KeyboardInterrupt) as kept:
        restyled(source, KEYS, progress=fail if culprit == "progress" else None)
    assert kept.traceback  # it holds every frame of the run, and so would keep its streams alive
    assert set(threading.enumerate()) <= before


def test_only_what_changed_is_rendered_again(tmp_path):
    source = save(FRAMES[:5], tmp_path / "source")
    keys = {0: KEYS[0], 4: FRAMES[4]}
    assert [counted(source, keys, quality=quality)[1] for quality in (50, 60)] == [0, 6]
    assert counted(source, keys | {4: tinted(FRAMES[4])})[1] == 3
    assert counted(source, keys | {3: FRAMES[3]})[1] == 2
    unedited = {4: FRAMES[4]}
    denoiser, weights = load_denoiser(), tmp_path / "weights.safetensors"
    for options in ({"seed": 1}, {"steps": 2}, {"resolution": 65}, {"stick": 1}, {"merge": 0.5}):
        assert counted(source, unedited, **options)[1] == 0
    for _ in range(2):  # other weights under the same name, and neither the shipped ones
        next(denoiser.parameters()).add_(1)
        save_denoiser(denoiser, weights)
        assert counted(source, unedited, weights=weights)[1] == 0
    assert counted(source, unedited)[1] == 3  # the same span as before, but a frame longer
    write_image(source / "0001.png", FRAMES[7])
    assert counted(source, unedited)[1] == 0


@pytest.mark.parametrize("suffix", ["frames", "state"])
def test_files_cut_short_are_rendered_again(source, suffix):
    counted(source, FRAMES[0])
    (file,) = store.home().glob(f"*/*.{suffix}")
    os.truncate(file, file.stat().st_size // 2)
    frames, reused = counted(source, FRAMES[0])
    assert reused == 0
    assert np.array_equal(frames, FRAMES)


def test_a_spoilt_frame_is_never_shown(source):
    counted(source, FRAMES[0])
    (file,) = store.home().glob("*/*.frames")
    with file.open("r+b") as log:
        log.seek(5000)
        log.write(bytes(50))
    with pytest.raises(warpaint.WarpaintError, match="damaged"):
        counted(source, FRAMES[0])
    assert np.array_equal(counted(source, FRAMES[0])[0], FRAMES)


def test_a_damaged_state_is_not_resumed_from(source, whole):
    with pytest.raises(KeyboardInterrupt):
        restyled(source, KEYS, progress=stop_at(3))
    (file,) = store.home().glob("*/*.state")
    data = bytearray(file.read_bytes())
    data[-20] ^= 1
    file.write_bytes(data)
    frames, reused = counted(source, KEYS)
    assert reused == 0
    assert np.array_equal(frames, whole)


@pytest.mark.parametrize("kind", ["source", "source.mkv"])
def test_a_source_replaced_in_mid_run_stops_it_and_spoils_no_other(source, kind):
    other = save(pan(scene(1), 16), source.with_name("other"))
    if kind == "source.mkv":
        for folder in (source, other):
            write_clip(folder.with_suffix(".mkv"), load(folder), open_clip(folder))
    source, other = source.with_name(kind), other.with_suffix(Path(kind).suffix)
    keys = {index: tinted(load(source)[index]) for index in KEYS}
    expected, kept = restyled(source, keys, "whole", resume=False), source.with_name("kept")

    def replace(*_):
        if other.exists():
            source.rename(kept)
            other.rename(source)

    with pytest.raises(warpaint.WarpaintError, match="changed while it was in use"):
        restyled(source, keys, progress=replace)
    assert np.array_equal(restyled(kept, keys), expected)


def test_only_the_code_that_paints_names_the_work():
    names = {file.relative_to(PACKAGE).parts[0] for file in source_files(BuiltinModel.__module__)}
    assert names >= {"models", "tracking", "diffusion", "tome"}
    assert not names & {"cli", "web", "pdiff", "evaluate", "training"}


def test_the_store_keeps_to_its_size_all_through_a_run(source, whole, monkeypatch):
    def measure(*_):
        sizes.append(sum(store.reels().values()))

    sizes, said = [], []
    restyled(source, KEYS, "other", seed=1)
    limit = 0.9 * sum(store.reels().values())
    monkeypatch.setenv("WARPAINT_CACHE_GB", str(limit / 1e9))
    monkeypatch.setattr("warpaint.render.spans.REVERSED_BYTES", 30_000)
    assert np.array_equal(restyled(source, KEYS, progress=measure), whole)
    assert 0 < max(sizes[1:]) <= limit
    monkeypatch.setenv("WARPAINT_CACHE_GB", "0")
    assert np.array_equal(restyled(source, KEYS, "none", notify=said.append), whole)
    assert "WARPAINT_CACHE_GB raises that" in said[0]
    assert not store.reels()


def test_finished_work_gives_way_before_unfinished_work(source, monkeypatch, capsys):
    with pytest.raises(KeyboardInterrupt):
        restyled(source, FRAMES[0], seed=9, progress=stop_at(5))
    (stopped,) = store.reels()
    monkeypatch.setenv("WARPAINT_CACHE_GB", "0.0004")  # room for that and one run
    assert [counted(source, FRAMES[0], seed=seed)[1] for seed in (0, 0, 1, 0)] == [0, 15, 0, 0]
    assert len(store.reels()) == 2
    assert stopped in store.reels()
    with store.open_store() as opened, opened.reel("busy", [0]) as reel:
        reel.append(b"work", {})
        main(["cache", "--clear"])
        assert [path.stem for path in store.reels()] == ["busy"]
    assert str(store.home()) in capsys.readouterr().out


def test_a_stream_that_waits_for_another_run_can_be_closed():
    def waiting(opened):
        yield
        with opened.reel("busy", []):
            yield

    with store.open_store() as first, first.reel("busy", []), store.open_store() as second:
        stream = ahead(waiting(second))
        next(stream)
        stream.close()
        assert not second.used


def test_sigterm_leaves_nothing_of_a_run_without_resume(source, tmp_path):
    script = """if True:
        import os, signal, sys, warpaint.cli, warpaint.render.reel as reel
        reel.Reel.append = lambda *_: os.kill(os.getpid(), signal.SIGTERM)
        warpaint.cli.main()
    """
    (scratch := tmp_path / "scratch").mkdir()
    words = [sys.executable, "-c", script, *command(source), "--no-resume"]
    assert subprocess.run(words, env=os.environ | {"TMPDIR": str(scratch)}).returncode == 143
    assert not [*scratch.glob("warpaint*"), *tmp_path.glob(".warpaint*")]


def test_two_processes_give_the_frames_of_one(source, whole):
    torchrun = [
        sys.executable,
        "-m",
        "torch.distributed.run",
        "--standalone",
        "--local-addr=127.0.0.1",
    ]
    words = [*torchrun, "--nproc-per-node=2", "-m", "warpaint", *command(source)]
    said = subprocess.run(words, capture_output=True, text=True, check=True).stderr
    counts = re.findall(r"process \d of 2 rendered (\d+)", said)
    assert (len(counts), sum(map(int, counts))) == (2, 28)
    assert np.array_equal(load(source.with_name("out")), whole)


def test_each_process_renders_its_own_share(source, whole, monkeypatch, capsys):
    for rank in "10":
        for name, value in {"RANK": rank, "LOCAL_RANK": rank, "WORLD_SIZE": "2"}.items():
            monkeypatch.setenv(name, value)
        main(command(source))
        assert "rendered 14 frames" in capsys.readouterr().err
        assert source.with_name("out").exists() == (rank == "0")
    assert np.array_equal(load(source.with_name("out")), whole)


def test_a_prompt_paints_each_shot_and_goes_on_after_a_stop(tmp_path):
    source, said = save([*FRAMES[:13], *pan(scene(1), 2)], tmp_path / "source"), []
    options = {"model": str(MINIATURE / "base"), "controlnet": str(MINIATURE / "controlnet")}
    options |= {"prompt": "red shapes", "steps": 2, "interval": 2, "batch": 2, "size": 32}
    expected = restyled(source, None, "whole", resume=False, notify=said.append, **options)
    assert [line.endswith("one from the prompt") for line in said] == [True, True]
    key = warpaint.export_frame(source, 13, output=tmp_path / "key.png", **options)
    assert np.array_equal(expected[13], read_image(key))
    with pytest.raises(KeyboardInterrupt):
        restyled(source, None, progress=stop_at(4), **options)
    frames, reused = counted(source, None, **options)
    assert 2 <= reused < 12
    assert np.array_equal(frames, expected)
