"""A video keeps its depth, colour, alpha, fields, tags and tracks, as ffprobe sees them."""

from fractions import Fraction

import numpy as np
import pytest

from tests.films import error, pan, scene
from tests.media.awkward import to_hdr, yuv
from tests.plates import (
    FRAMES,
    PAINTED,
    RED,
    UNTOUCHED,
    decoded,
    ffmpeg,
    probe,
    read_still,
    restyle,
    video,
)
from warpaint.media.read import open_clip
from warpaint.media.tags import advanced

PAINT = RED[25, 63, :3]
CUT_OUT = np.pad(FRAMES, [(0, 0)] * 3 + [(0, 1)])
CUT_OUT[..., 3] = (np.arange(96) * 6 - 60).clip(0, 255)
MASTERING = "G(13250,34500)B(7500,3000)R(34000,16000)WP(15635,16450)L(10000000,50)"


def picture(path, *names):
    return [probe(path)["streams"][0].get(name) for name in names]


def hdr(path, transfer, codec):
    tags = f",setparams=color_primaries=bt2020:color_trc={transfer}"
    layout = yuv("yuv444p10le", "bt2020nc", then=tags)
    tags = f"-color_primaries bt2020 -color_trc {transfer}"
    return video(path, to_hdr(FRAMES, transfer), f"{layout} {tags} -c:v {codec}")


@pytest.mark.parametrize("transfer", ["smpte2084", "arib-std-b67"])
def test_hdr_keeps_its_curve_and_gamut_and_paint_has_its_place_in_them(transfer, tmp_path):
    x265 = f"libx265 -x265-params log-level=none:crf=2:master-display={MASTERING}:max-cll=900,300"
    source = hdr(tmp_path / "in.mp4", transfer, x265)
    out = tmp_path / "out.mp4"
    assert not restyle(source, out, quality=100)
    names = (
        "codec_name",
        "codec_tag_string",
        "pix_fmt",
        "color_transfer",
        "color_primaries",
        "color_space",
    )
    assert picture(out, *names) == ["hevc", "hvc1", "yuv420p10le", transfer, "bt2020", "bt2020nc"]
    result = decoded(out, "rgb48le")[2] / 257
    assert error(result[UNTOUCHED], to_hdr(FRAMES[2], transfer)[UNTOUCHED] / 257) < 2
    assert error(result[PAINTED], to_hdr(PAINT, transfer) / 257) < 2.5
    facts = {k: v for side in probe(out)["frames"][0]["side_data_list"] for k, v in side.items()}
    assert (facts["max_content"], facts["red_x"]) == (900, "34000/50000")
    assert (facts["max_luminance"], facts["min_luminance"]) == ("10000000/10000", "50/10000")
    (line,) = restyle(source, tmp_path / "out.webm")
    assert line.endswith("10-bit depth and HDR")
    assert error(decoded(tmp_path / "out.webm")[2], next(open_clip(out).frames(2))) < 5


def test_hdr_goes_to_stills_with_its_highlights(tmp_path):
    source = hdr(tmp_path / "in.mkv", "smpte2084", "ffv1")
    for name in ("a.####.exr", "a.####.png"):
        assert not restyle(source, tmp_path / name)
        assert error(next(open_clip(tmp_path / name).frames())[UNTOUCHED], FRAMES[0][UNTOUCHED]) < 9
    light, spec = read_still(tmp_path / "a.0001.exr")
    assert spec["chromaticities"][:2] == pytest.approx((0.708, 0.292))
    luma = (FRAMES[1] / 255) ** 2.4 @ [0.2126, 0.7152, 0.0722]
    assert np.allclose((light @ [0.2627, 0.678, 0.0593])[UNTOUCHED], luma[UNTOUCHED], rtol=0.03)


@pytest.mark.parametrize(
    "layout", ["yuv420p", "yuv422p10le", "yuv444p12le", "gbrp10le", "bgra", "yuva420p"]
)
def test_a_lossless_codec_gives_back_the_very_planes(layout, tmp_path):
    frames = CUT_OUT if "a" in layout else FRAMES
    source = video(tmp_path / "in.mkv", frames, f"-pix_fmt {layout} -c:v ffv1")
    assert not restyle(source, tmp_path / "out.mkv", codec="ffv1")
    left = ["-vf", "crop=40:64:0:0", "-f", "rawvideo", "-"]
    assert ffmpeg("-i", tmp_path / "out.mkv", *left) == ffmpeg("-i", source, *left)
    assert error(decoded(tmp_path / "out.mkv")[1][PAINTED], PAINT) < 3


@pytest.mark.parametrize("name", ["out.mov", "out.webm", "out.mkv"])
@pytest.mark.parametrize(
    ("source", "codec"),
    [("in.mov", "prores_ks -pix_fmt yuva444p10le"), ("in.webm", "libvpx-vp9 -lossless 1")],
)
def test_alpha_is_kept(source, codec, name, tmp_path):
    restyle(video(tmp_path / source, CUT_OUT, f"-c:v {codec}"), tmp_path / name, start=1)
    result = decoded(tmp_path / name, "rgba")
    assert error(result[..., 3], CUT_OUT[1:, ..., 3]) < 1
    assert error(result[0][PAINTED], (*PAINT, 255)) < 4
    assert error(result[:, 40:, 14:], CUT_OUT[1:, 40:, 14:]) < 4


def test_alpha_that_a_format_lacks_is_laid_over_black_and_told(tmp_path):
    (line,) = restyle(CUT_OUT, tmp_path / "out.mp4")
    assert line.endswith("cannot keep the source's alpha")
    expected = FRAMES * (CUT_OUT[..., 3:] / 255)
    assert error(decoded(tmp_path / "out.mp4")[:, :, :40], expected[:, :, :40]) < 4
    opaque = np.maximum(CUT_OUT, np.uint8([0, 0, 0, 255]))
    assert not restyle(opaque, tmp_path / "out.mov")
    assert picture(tmp_path / "out.mov", "codec_name") == ["h264"]


@pytest.mark.parametrize("aspect", ["404/405", "4/3", "8/9"])
@pytest.mark.parametrize("name", ["out.mp4", "out.mov", "a.%04d.png", "a.%04d.exr"])
def test_pixel_size_and_aspect_are_kept(aspect, name, tmp_path):
    source = video(tmp_path / "in.mp4", FRAMES, f"-vf setsar={aspect}:max=1000 -crf 0")
    key = np.zeros((64, open_clip(source).width, 4), np.uint8)
    key[20:32, key.shape[1] // 2 :] = (*PAINT, 255)
    restyle(source, tmp_path / name, key, prores=name == "out.mov")
    width, height, kept = picture(tmp_path / name, "width", "height", "sample_aspect_ratio")
    assert (width, height) == (96, 64)
    assert Fraction(kept.replace(":", "/")) == pytest.approx(Fraction(aspect), 2e-3)
    result = next(open_clip(tmp_path / name).plates()).view()
    assert error(result[UNTOUCHED], FRAMES[0][UNTOUCHED]) < 4
    assert error(result[PAINTED], PAINT) < 4


def combing(frames):
    grey = frames.mean(3)
    return np.abs(grey[:, 1:-1] - grey[:, 2:]).mean() / np.abs(grey[:, :-2] - grey[:, 2:]).mean()


@pytest.mark.parametrize("order", ["tff", "bff"])
def test_fields_are_kept_and_flagged_or_else_made_whole(order, tmp_path):
    fields, second = np.stack(pan(scene(0), 12, 3)), int(order == "tff")
    woven = fields[::2].copy()
    woven[:, second::2] = fields[1::2, second::2]
    options = f"-vf setfield={order} -flags +ildct -top {second} -pix_fmt yuv422p -crf 4 -g 2"
    clip = open_clip(source := video(tmp_path / "in.mov", woven, options))
    frames = np.stack([*clip.frames()])
    assert error(frames, fields[::2]) < 3.5 < error(woven, fields[::2]) / 2
    assert len(clip.times) == 7 and np.array_equal([*clip.frames(4, 5)], frames[4:5])
    for name, options in ("out.mp4", {"quality": 95}), ("out.mov", {"prores": True}):
        assert not restyle(source, tmp_path / name, **options)
        flags = {
            (x["interlaced_frame"], x["top_field_first"]) for x in probe(tmp_path / name)["frames"]
        }
        assert flags == {(1, second)}
        after, before = (decoded(x, "yuv444p")[..., :40, 0] for x in (tmp_path / name, source))
        assert error(after, before) < 1
    assert restyle(source, tmp_path / "out.webm")[0].endswith("second fields")
    assert combing(decoded(tmp_path / "out.webm")) < 0.7 < combing(woven)


@pytest.mark.parametrize(
    ("timecode", "frames", "rate", "later"),
    [
        ("10:02:03:04", 21, 24, "10:02:04:01"),
        ("23:59:59:24", 1, 25, "00:00:00:00"),
        ("00:00:59;29", 1, 30, "00:01:00;02"),
        ("00:09:59;29", 1, 30, "00:10:00;00"),
        ("00:00:00;00", 107892, 30, "01:00:00;00"),
        ("01:00:59;59", 1, 60, "01:01:00;04"),
    ],
)
def test_timecode_counts_on(timecode, frames, rate, later):
    assert advanced(timecode, frames, rate) == later


@pytest.fixture(scope="module")
def films(tmp_path_factory):
    """Two seconds each, with all that a container may hold."""
    folder = tmp_path_factory.mktemp("films")
    (folder / "s.srt").write_text(
        "1\n00:00:00,100 --> 00:00:00,300\nFirst\n\n2\n00:00:00,900 --> 00:00:01,500\nGrüße\n",
        "utf-8",
    )
    chapter = "[CHAPTER]\nTIMEBASE=1/10\nSTART={}\nEND={}\ntitle={}\n".format
    (folder / "c.txt").write_text(
        f";FFMETADATA1\ntitle=Film\n{chapter(0, 5, 'One')}{chapter(5, 20, 'Two')}"
    )
    words = (
        f"-f lavfi -i sine=d=2 -i {folder}/s.srt -i {folder}/c.txt -map 0 -map 1 -map 1 -map 2 "
        "-map_metadata 3 -map_chapters 3 -c:a aac "
        "-timecode 10:02:03:04 -metadata:s:v reel_name=A001 "
        "-metadata:s:a:0 title=Notes -metadata:s:a:0 language=jpn -disposition:a:0 comment "
        "-metadata:s:a:1 title=Mix -disposition:a:1 default -metadata:s:s language=deu"
    )
    for name, subtitles in ("in.mkv", "srt"), ("in.mov", "mov_text"):
        video(folder / name, FRAMES[:1].repeat(40, 0), f"{words} -c:s {subtitles}", rate=20)
    return folder


def tags(place):
    return {name.lower(): value for name, value in place.get("tags", {}).items()}


@pytest.mark.parametrize("name", ["out.mkv", "out.mov", "out.mp4", "out.webm"])
@pytest.mark.parametrize("source", ["in.mkv", "in.mov"])
def test_a_range_keeps_its_tags_chapters_and_tracks(films, source, name, tmp_path):
    lost = restyle(films / source, out := tmp_path / name, start=8, end=23)
    assert len(lost) == (name in ("out.webm", "out.mp4"))  # sound must be Opus; there is no reel
    facts = probe(out)
    assert tags(facts["format"])["title"] == "Film"
    assert tags(facts["streams"][0])["timecode"] == "10:02:03:12"
    assert name == "out.mp4" or "A001" in [tags(x).get("reel_name") for x in facts["streams"]]
    chapters = [(tags(x)["title"], float(x["start_time"])) for x in facts["chapters"]]
    assert chapters == [("One", 0), ("Two", pytest.approx(0.1, abs=0.03))]
    sounds = [x for x in facts["streams"] if x["codec_type"] == "audio"]
    assert [x["disposition"]["default"] for x in sounds] == [0, 1]
    assert tags(sounds[0])["language"] == "jpn"
    assert b"Notes" in out.read_bytes() and b"Mix" in out.read_bytes()  # older ffprobes show none
    cues = ffmpeg("-i", out, "-map", "0:s:0", "-f", "srt", "-").decode()
    assert "Grüße" in cues and "First" not in cues
    assert "00:00:00,5" in cues or "00:00:00,4" in cues


def test_one_line_says_what_stills_cannot_keep(films, tmp_path):
    assert restyle(films / "in.mov", output := f"{tmp_path}/out/") == [
        f"{output} cannot keep the source's sound, subtitles, chapters, timecode and reel"
    ]


def test_subtitles_that_overlap_keep_their_times_in_quicktime(tmp_path):
    cues = "1\n00:00:00,000 --> 00:00:00,120\nA\n\n2\n00:00:00,040 --> 00:00:00,080\nB\n"
    (tmp_path / "s.srt").write_text(cues)
    restyle(video(tmp_path / "in.mkv", FRAMES, f"-i {tmp_path}/s.srt"), tmp_path / "out.mp4")
    shown = ffmpeg("-i", tmp_path / "out.mp4", "-f", "srt", "-").decode().replace("00:00:00,", "")
    assert " ".join(shown.split()) == "1 000 --> 040 A 2 040 --> 080 A B 3 080 --> 120 A"


def test_a_rate_that_matroska_rounded_is_even_again(tmp_path):
    source = video(tmp_path / "in.mkv", FRAMES, "-timecode 01:00:59;58", rate="60000/1001")
    restyle(source, tmp_path / "out.mov", prores=True, start=2)
    (stream, _) = probe(tmp_path / "out.mov")["streams"]
    assert (stream["avg_frame_rate"], tags(stream)["timecode"]) == ("60000/1001", "01:01:00;04")
