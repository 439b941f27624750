"""The edit alone gives the result when it is laid over the source."""

import cv2
import numpy as np
import pytest

import warpaint
from tests.films import error, laid, pan, scene, tinted
from tests.plates import (
    FRAMES,
    RED,
    Still,
    decoded,
    deepened,
    linear,
    read_still,
    restyle,
    video,
    write_sequence,
)
from tests.test_docs import ROOT, commands
from warpaint.cli import main
from warpaint.media.plate import retyped
from warpaint.media.stills import write_image

SOFT = np.dstack([np.full_like(FRAMES[0], (250, 240, 10)), cv2.blur(RED[..., 3], (9, 9))])
BRIGHT = linear(FRAMES) * np.linspace(0.5, 9, 96)[:, None]
LEFT = np.tile(np.arange(96) < 50, (len(FRAMES), 64, 1))


@pytest.mark.parametrize(
    "edit", [{"key": SOFT}, {"key": tinted(FRAMES[0])}, {"key": tinted(FRAMES[0]), "mask": LEFT}]
)
@pytest.mark.parametrize(
    ("suffix", "frames", "tolerance"),
    [(".png", FRAMES, 0.51 / 255), (".tif", deepened(), 1e-5), (".exr", np.float32(BRIGHT), 1e-5)],
)
def test_over_the_source_it_is_the_result(suffix, frames, tolerance, edit, tmp_path):
    write_sequence(tmp_path, suffix, frames)
    source, output, layer = (tmp_path / f"{name}.####{suffix}" for name in ("shot", "out", "layer"))
    restyle(source, output, layer=layer, **edit)
    under, result, paint = (
        retyped(read_still(tmp_path / f"{name}.1002{suffix}")[0], np.float32)
        for name in ("shot", "out", "layer")
    )
    alpha = paint[..., 3:]
    colour = paint[..., :3] if suffix == ".exr" else paint[..., :3] * alpha
    assert np.abs(colour + (1 - alpha) * under - result).max() < tolerance
    assert colour.min() > -1e-5 and alpha.max() <= 1
    assert alpha[:, 85:].any() == (len(edit) == 1 and edit["key"] is not SOFT)


@pytest.mark.parametrize("name", ["layer.mov", "layer.webm", "layer.mkv"])
def test_a_video_holds_it(name, tmp_path):
    warpaint.restyle(FRAMES, RED, layer=tmp_path / name, model=Still(), quality=95)
    assert [path.name for path in tmp_path.iterdir()] == [name]
    layer = decoded(tmp_path / name, "rgba")[0]
    assert error(layer[..., 3], RED[..., 3]) < 0.5
    assert np.abs(np.int16(laid(FRAMES[0], layer)) - laid(FRAMES[0], RED)).max() <= 6


@pytest.mark.parametrize("kind", [None, "look"])
def test_lettering_is_clear_between_its_strokes(kind, tmp_path):
    frames, ink = pan(cv2.resize(scene(0), None, fx=2, fy=1), 3), np.zeros((64, 96), np.uint8)
    ink[20:44, 30:70] = 255 * (np.arange(40) // 4 % 2 == 0)
    key = np.where(ink[..., None], np.uint8([250, 10, 250]), frames[0])
    warpaint.restyle(frames, key, layer=tmp_path / "a", alpha_matte=tmp_path / "m", kind=kind)
    for index in range(3):
        alpha = read_still(tmp_path / "a" / f"000{index}.png")[0][..., 3]
        expected = np.roll(ink, -2 * index, 1)
        assert alpha[expected > 0].mean() > 230
        assert alpha[20:44, 24:74][expected[20:44, 24:74] == 0].mean() < 25
        assert error(read_still(tmp_path / "m" / f"000{index}.png")[0][..., 0], alpha) < 1


def test_the_commands_of_its_page_run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_sequence(tmp_path / "plate", ".exr", np.float16(BRIGHT))
    video(tmp_path / "clip.mp4")
    for name in ("painted.png", "logo.png"):
        write_image(tmp_path / name, RED)
    for words in commands(ROOT / "docs" / "finishing.md"):
        main(words)
    assert [len([*tmp_path.glob(f"{name}/*.exr")]) for name in ("comp", "paint")] == [4, 4]
    assert decoded(tmp_path / "logo.mov", "rgba")[0, ..., 3].mean() == pytest.approx(6, abs=1)


def test_a_format_with_no_alpha_is_refused(tmp_path, monkeypatch):
    monkeypatch.chdir(write_sequence(tmp_path, ".png", FRAMES))
    with pytest.raises(SystemExit, match=r"a\.mp4: cannot hold a layer's alpha"):
        main(["restyle", "shot.####.png", "-k", "shot.1001.png", "--layer", "a.mp4"])
