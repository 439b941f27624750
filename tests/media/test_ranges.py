"""Starting in the middle of a file."""

import subprocess

import numpy as np
import pytest

import warpaint
from tests.media.player import play, probe, tone_starts
from warpaint.media import clip as limits
from warpaint.media import video
from warpaint.media.read import frame_at, open_clip

PICTURE = "-f lavfi -i testsrc2=s=96x64:d=3"


def make(path, words):
    subprocess.run(["ffmpeg", "-v", "error", *words.split(), path], check=True)
    return path


@pytest.mark.parametrize(
    ("name", "codec"),
    [
        ("open.mp4", "libx264 -x264-params open-gop=1:b-adapt=0 -bf 3"),
        ("refresh.mkv", "libx264 -intra-refresh 1"),
        ("late.ts", "mpeg2video -bf 2"),
        ("guessed.avi", "libx264 -bf 2"),
        ("packed.avi", "mpeg4 -bf 2"),
        ("vp9.webm", "libvpx-vp9 -cpu-used 8"),
        ("raw.h264", "libx264"),
        ("layers.gif", "gif"),
    ],
)
def test_seeking_gives_the_frames_of_reading_through(name, codec, tmp_path):
    clip = open_clip(make(tmp_path / name, f"{PICTURE} -g 10 -c:v {codec}"))
    frames = [*clip.frames()]
    assert len(clip.times) == 76
    for start in (9, 10, 19, 21, 40, 58, 74):
        assert np.array_equal([*clip.frames(start, start + 3)], frames[start : start + 3])


@pytest.mark.parametrize("suffix", [".mp4", ".mkv", ".ts"])
def test_a_late_frame_is_reached_without_decoding_all_before_it(suffix, tmp_path, monkeypatch):
    clip = open_clip(make(tmp_path / f"a{suffix}", f"{PICTURE} -g 10 -c:v libx264"))
    assert len(clip.times) == 76
    packets, decode = [], video._frames_of
    monkeypatch.setattr(
        video, "_frames_of", lambda *a, **how: packets.append(a) or decode(*a, **how)
    )
    frame_at(clip, 64)
    assert len(packets) < 50


@pytest.mark.parametrize("suffix", [".mp4", ".webm"])  # copied, and encoded anew
def test_a_range_has_its_own_sound(suffix, tmp_path):
    sound = "-f lavfi -i aevalsrc=sin(3000*t)*gte(t\\,1.5):d=3"
    source = make(tmp_path / "source.mp4", f"{PICTURE} {sound}")
    key = {30: frame_at(open_clip(source), 30)}
    output = warpaint.restyle(source, key, output=tmp_path / f"out{suffix}", start=25, end=49)
    assert play(output).duration == pytest.approx(1, abs=0.002)
    assert tone_starts(output) == pytest.approx(0.5, abs=0.01)
    last = max(float(packet["pts_time"]) for packet in probe(output)["packets"])
    assert last == pytest.approx(1, abs=0.06)


@pytest.mark.parametrize("name", ["counted.mp4", "timed.mkv"])
def test_too_long_a_film_is_refused_by_its_header(name, tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "MOST_FRAMES", 70)
    with pytest.raises(warpaint.WarpaintError, match="over 70 frames"):
        open_clip(make(tmp_path / name, PICTURE))
