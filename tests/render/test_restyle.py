"""One keyframe, through the Python API and the command line."""

import os
import subprocess
import sys

import numpy as np
import PIL.Image
import pytest
from PIL import ImageCms

import warpaint
from tests.footage import HEIGHT, error, pan, strokes, texture
from tests.media.player import play
from warpaint.cli import main
from warpaint.media.read import open_clip
from warpaint.media.stills import read_image, write_image
from warpaint.models.builtin.weights import load_denoiser, save_denoiser

WORLD = texture(0, HEIGHT, 130, contrast=0.5)
SOURCE, PAINTED = pan(WORLD, 5), pan(strokes(WORLD), 5)


@pytest.fixture(autouse=True)
def shoot(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "frames").mkdir()
    for number, frame in enumerate(SOURCE, 98):
        write_image(tmp_path / "frames" / f"shot_{number}.png", frame)
    write_image(tmp_path / "key.png", PAINTED[0])


def test_a_folder_keeps_its_names_and_the_keyframe_comes_out_as_painted(tmp_path):
    calls = []
    warpaint.restyle(
        "frames", keyframe="key.png", output="out/", progress=lambda *c: calls.append(c)
    )
    assert sorted(f.name for f in (tmp_path / "out").iterdir()) == sorted(
        f.name for f in (tmp_path / "frames").iterdir()
    )
    first, *_, last = open_clip("out").frames()
    assert np.array_equal(first, PAINTED[0])
    assert error(last[:, :100], PAINTED[-1][:, :100]) < 0.2 * error(SOURCE, PAINTED)
    assert calls[-1] == (5, 5)


def test_the_command_and_the_api_give_the_same_frames():
    main(["restyle", "frames", "--keyframe", "key.png", "-o", "a/", "--steps", "2", "--seed", "3"])
    warpaint.restyle("frames", keyframe=PAINTED[0], output="b/", steps=2, seed=3)
    assert np.array_equal([*open_clip("a").frames()], [*open_clip("b").frames()])


def test_an_exported_frame_is_what_restyle_sees():
    warpaint.restyle("frames", SOURCE[0], output="clip.mp4")
    main(["frame", "clip.mp4", "--at", "3", "-o", "three.png"])
    assert np.array_equal(read_image("three.png"), [*open_clip("clip.mp4").frames()][3])
    with pytest.raises(warpaint.WarpaintError, match="no frame 5"):
        warpaint.export_frame("clip.mp4", 5, output="five.png")


def test_quality_and_prores():
    errors = []
    for name, options in {
        "low.mp4": {"quality": 30},
        "usual.mp4": {},
        "edit.mov": {"prores": True},
    }.items():
        played = play(warpaint.restyle("frames", SOURCE[0], output=name, fps=29.97, **options))
        errors.append(error(played.frames, SOURCE))
        assert played.stream["r_frame_rate"] == "30000/1001"
        assert (played.stream["color_space"], played.stream["color_range"]) == ("bt709", "tv")
    assert np.mean(play("usual.mp4").frames) == pytest.approx(np.mean(SOURCE), abs=0.5)
    assert errors == sorted(errors, reverse=True)
    assert played.stream["codec_name"] == "prores"


def test_a_keyframes_colour_profile_is_honoured():
    srgb = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    swapped = srgb.replace(b"rXYZ", b"tXYZ").replace(b"bXYZ", b"rXYZ").replace(b"tXYZ", b"bXYZ")
    PIL.Image.fromarray(SOURCE[0][..., ::-1]).save("odd.png", icc_profile=swapped)
    assert error(read_image("odd.png"), SOURCE[0]) < 0.5


def test_a_painting_saved_among_the_frames_is_not_one_of_them(tmp_path):
    write_image(tmp_path / "frames" / "shot_98 painted.png", PAINTED[0])
    assert np.array_equal([*open_clip("frames").frames()], SOURCE)


@pytest.mark.parametrize(
    ("output", "options", "cause"),
    [
        ("taken.mp4", {}, "already exists"),
        ("frames/", {"overwrite": True}, "also an input"),
        ("out.avi", {}, "unknown format"),
        ("out.mp4", {"prores": True}, "ProRes needs"),
        ("key.png/out.mp4", {}, "cannot be written"),
        ("out.mp4", {"steps": 0}, "steps must be"),
        ("out.mp4", {"quality": 101}, "quality must be"),
        ("out.mp4", {"device": "tpu"}, "device must be"),
        ("out.mp4", {"strength": 0.5}, "needs a prompt"),
    ],
)
def test_a_bad_request_changes_nothing(tmp_path, output, options, cause):
    def files():
        return {file: file.read_bytes() for file in tmp_path.rglob("*") if file.is_file()}

    (tmp_path / "taken.mp4").write_text("mine")
    before = files()
    with pytest.raises(warpaint.WarpaintError, match=cause):
        warpaint.restyle("frames", "key.png", output=output, **options)
    assert files() == before


def test_weights_that_are_not_finite_are_refused(tmp_path):
    next((denoiser := load_denoiser()).parameters()).fill_(np.nan)
    save_denoiser(denoiser, tmp_path / "w")
    with pytest.raises(warpaint.WarpaintError, match="not finite"):
        warpaint.restyle("frames", "key.png", output="out/", weights="w")


def test_options_may_be_numpys_numbers_or_none():
    assert warpaint.Options(start=np.int64(2), seed=None) == warpaint.Options(start=2)


def test_a_path_is_printed_to_a_pipe_of_any_code_page():
    words = [sys.executable, "-m", "warpaint", "frame", "frames", "-o", "\u753b.png"]
    env = os.environ | {"PYTHONIOENCODING": "cp1252"}
    assert subprocess.check_output(words, env=env).strip() == b"\\u753b.png"


def test_overwrite_replaces_the_output(tmp_path):
    (tmp_path / "out.mp4").write_text("old")
    assert (
        len(play(warpaint.restyle("frames", SOURCE[0], output="out.mp4", overwrite=True)).frames)
        == 5
    )


def test_an_error_is_one_line_on_standard_error():
    command = [
        sys.executable,
        "-m",
        "warpaint",
        "restyle",
        "gone.mp4",
        "-k",
        "key.png",
        "-o",
        "o.mp4",
    ]
    result = subprocess.run(command, capture_output=True, text=True)
    assert (result.returncode, result.stdout, result.stderr) == (
        1,
        "",
        "warpaint: gone.mp4: does not exist\n",
    )


@pytest.mark.parametrize("command", ["", "restyle", "train", "tome", "pdiff"])
def test_help_needs_no_torch(command):
    words = [sys.executable, "-X", "importtime", "-m", "warpaint", *command.split(), "--help"]
    result = subprocess.run(words, capture_output=True, text=True, check=True)
    assert "Usage: warpaint" in result.stdout
    assert " torch\n" not in result.stderr
