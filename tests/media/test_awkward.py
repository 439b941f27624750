"""Files as users really bring them, through the command line, judged by the ffmpeg command."""

import subprocess

import numpy as np
import pytest
from PIL import Image

from tests.media.awkward import make_cases
from tests.media.player import play, tone_starts
from warpaint.cli import main
from warpaint.media.read import open_clip

READABLE = """
plain rotate_90_cw rotate_180 rotate_90_ccw mirrored odd_size one_frame anamorphic
anamorphic_container interlaced bt601 untagged full_range full_range_vp9 mjpeg ten_bit prores
hdr_pq hdr_hlg ntsc_rate variable_rate no_duration b_frames trimmed gif audio_aac audio_opus
audio_pcm audio_mulaw audio_late video_late start_time cover_art non_ascii_path latin1_title
sequence_unpadded sequence_stray_files key_exif key_alpha_opaque key_alpha_layer key_16_bit
key_palette key_cmyk key_webp_named_png key_larger key_smaller key_near_aspect key_16_bit_grey
"""
BROKEN = """
audio_only cover_only sequence_mixed_sizes sequence_empty missing empty text truncated
truncated_midway truncated_quietly key_text key_truncated key_wrong_aspect
"""


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    root = tmp_path_factory.mktemp("awkward")
    return root, make_cases(root)


def restyle(root, case, output):
    main(
        [
            "restyle",
            str(root / case["video"]),
            "-k",
            str(root / case["keyframe"]),
            "-o",
            str(output),
            *["--codec", "h264"] * case["name"].startswith("hdr"),  # which is shown as SDR
        ]
    )


def error_of_each(frames, reference):
    return np.abs(np.float32(frames) - reference).mean((1, 2, 3))


def check_result(root, case, output, extra_error=0):
    played = play(output)
    reference = np.load(root / case["edited"])
    assert played.frames.shape == reference.shape
    assert error_of_each(played.frames, reference).max() < case["tolerance"] + extra_error
    if case["times"]:
        assert played.times == pytest.approx(case["times"], abs=0.002)
        assert played.duration == pytest.approx(case["duration"], abs=0.002)
    assert tone_starts(output) == pytest.approx(case["beep"], abs=0.01)


def test_every_case_is_listed(library):
    assert sorted(library[1]) == sorted((READABLE + BROKEN).split())
    assert len(library[1]) == 61


@pytest.mark.parametrize("name", READABLE.split())
def test_is_read_as_displayed(library, name):
    root, case = library[0], library[1][name]
    frames = [*open_clip(root / case["video"]).frames()]
    assert error_of_each(frames, np.load(root / case["reference"])).max() < case["tolerance"]


@pytest.mark.parametrize("name", READABLE.split())
def test_the_whole_video_takes_the_keyframes_look(library, name, tmp_path):
    root, case = library[0], library[1][name]
    restyle(root, case, tmp_path / "out.mp4")
    check_result(root, case, tmp_path / "out.mp4")


@pytest.mark.parametrize("name", ["audio_aac", "variable_rate", "rotate_90_cw", "hdr_hlg"])
def test_unedited_keyframe_gives_back_the_video(library, name, tmp_path):
    root, case = library[0], library[1][name]
    Image.fromarray(np.load(root / case["reference"])[0]).save(tmp_path / "key.png")
    case = case | {"keyframe": tmp_path / "key.png", "edited": case["reference"]}
    restyle(root, case, tmp_path / "out.mp4")
    check_result(root, case, tmp_path / "out.mp4")


@pytest.mark.parametrize("suffix", [".mov", ".MKV", ".webm"])
@pytest.mark.parametrize(
    "name", ["variable_rate", "audio_aac", "audio_opus", "audio_mulaw", "audio_late", "video_late"]
)
def test_each_container_keeps_timing_and_sound(library, name, suffix, tmp_path):
    root, case = library[0], library[1][name]
    restyle(root, case, tmp_path / f"out{suffix}")
    check_result(root, case, tmp_path / f"out{suffix}")


def test_gif_keeps_uneven_timing(library, tmp_path):
    root, case = library[0], library[1]["variable_rate"]
    restyle(root, case, tmp_path / "out.gif")
    check_result(root, case, tmp_path / "out.gif", extra_error=2)


@pytest.mark.parametrize("name", BROKEN.split())
def test_bad_input_gets_one_line(library, name, tmp_path, capfd):
    root, case = library[0], library[1][name]
    with pytest.raises(SystemExit) as stop:
        restyle(root, case, tmp_path / "out.mp4")
    message = stop.value.code
    assert case[case["culprit"]] in message
    assert case["cause"] in message
    assert "\n" not in message
    assert capfd.readouterr() == ("", "")
    assert not any(tmp_path.iterdir())


@pytest.mark.parametrize("suffix", [".avi", ".webm", ".mov", ".flv"])
def test_other_containers_cut_short_are_noticed(suffix, tmp_path):
    whole, cut = tmp_path / f"whole{suffix}", tmp_path / f"cut{suffix}"
    source = "-f lavfi -i testsrc2=s=96x64:d=4 -f lavfi -i sine=d=6:r=22050 -movflags +faststart"
    subprocess.run(["ffmpeg", "-v", "error", *source.split(), whole], check=True)
    assert len(open_clip(whole).times) == 101  # sound that outlasts the picture is no damage
    cut.write_bytes(whole.read_bytes()[: whole.stat().st_size // 2])
    with pytest.raises(ValueError, match="truncated or damaged"):
        len(open_clip(cut).times)
