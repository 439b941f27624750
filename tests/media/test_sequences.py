"""Image sequences keep their depth, their alpha and their headers wherever no paint lies."""

import subprocess

import cv2
import numpy as np
import OpenImageIO as oiio
import PIL.Image
import pytest
from PIL import ImageCms

import warpaint
from tests.films import error, tinted
from tests.plates import (
    FRAMES,
    PAINTED,
    RED,
    UNTOUCHED,
    deepened,
    linear,
    read_still,
    restyle,
    write_sequence,
    write_still,
)
from warpaint.media.read import open_clip
from warpaint.media.stills import read_image

PAINT = RED[25, 63, :3]
BRIGHT = linear(deepened() / 257)
BRIGHT[:, :10], BRIGHT[:, 22:26], BRIGHT[:, 60, 3] = 37.5, 4.0, (np.nan, np.inf, -0.25)
ACES_CG = 0.713, 0.293, 0.165, 0.83, 0.128, 0.044, 0.32168, 0.33767
DISC = cv2.GaussianBlur(cv2.circle(np.zeros((64, 96), np.uint8), (50, 30), 24, 255, -1), (9, 9), 0)

SEQUENCES = {  # the suffix, the pixels, the paint as it should be stored, and attributes
    "half": (".exr", np.float16(BRIGHT), linear(PAINT), {}),
    "float": (".exr", np.float32(BRIGHT), linear(PAINT), {}),
    "lossy": (".exr", np.float16(linear(FRAMES)), linear(PAINT), {"compression": "dwaa"}),
    "float TIFF": (".tif", np.float32(deepened() / 65535), PAINT / 255, {}),
    "16-bit TIFF": (".tif", deepened(), PAINT * 257.0, {}),
    "16-bit PNG": (".png", deepened(), PAINT * 257.0, {}),
    "10-bit DPX": (".dpx", deepened(bits=10), PAINT * 257.0, {"oiio:BitsPerSample": 10}),
    "12-bit DPX": (".dpx", deepened(bits=12), PAINT * 257.0, {"oiio:BitsPerSample": 12}),
    "8-bit TIFF": (".tif", FRAMES, PAINT, {}),
}


@pytest.mark.parametrize("name", SEQUENCES)
def test_untouched_pixels_are_exact_and_paint_goes_through_the_inverse(name, tmp_path):
    suffix, frames, paint, attributes = SEQUENCES[name]
    write_sequence(tmp_path, suffix, frames, **attributes)
    assert not restyle(tmp_path / f"shot.%04d{suffix}", tmp_path / f"new.####{suffix}")
    (before, old), (after, new) = (
        read_still(tmp_path / f"{x}.1004{suffix}") for x in ("shot", "new")
    )
    assert after[UNTOUCHED].tobytes() == before[UNTOUCHED].tobytes()
    assert np.allclose(after[PAINTED], paint, rtol=0.04)
    assert new.getattribute("oiio:BitsPerSample") == old.getattribute("oiio:BitsPerSample")


@pytest.mark.parametrize("suffix", [".png", ".tif", ".dpx", ".exr"])
def test_sixteen_bits_survive_a_change_of_format(suffix, tmp_path):
    source = write_sequence(tmp_path / "in", ".tif", frames := deepened())
    assert not restyle(source, tmp_path / "out" / f"a_%d{suffix}")
    result = read_still(tmp_path / "out" / f"a_1002{suffix}")[0]
    expected = linear(frames[1] / 257) if suffix == ".exr" else frames[1]
    assert np.allclose(result[UNTOUCHED], expected[UNTOUCHED], rtol=2e-6, atol=0)


def test_linear_light_is_shown_in_srgb_and_its_loss_is_told(tmp_path):
    source = write_sequence(tmp_path / "in", ".exr", np.float16(BRIGHT))
    warpaint.export_frame(source, 1002, output=tmp_path / "frame.png")
    shown = np.asarray(PIL.Image.open(tmp_path / "frame.png"))
    assert np.abs(np.int16(shown[30:60]) - FRAMES[1, 30:60]).max() <= 1
    assert (shown[:10] == 255).all()
    (line,) = restyle(source, f"{tmp_path}/out/")
    assert "values above 1" in line
    assert error(read_still(tmp_path / "out" / "shot.1002.png")[0][33:60] / 257, shown[33:60]) < 0.3


def test_a_grade_keeps_finer_shades_than_8_bits(tmp_path):
    frames = deepened(FRAMES[:1].repeat(2, 0))
    restyle(write_sequence(tmp_path / "in", ".png", frames), tmp_path / "out", tinted(FRAMES[0], 9))
    graded = read_still(tmp_path / "out" / "shot.1002.png")[0]
    assert np.abs(graded - (frames[1] + 9 * 257.0)).max() <= 1


def test_an_exr_keeps_its_overscan_channels_and_header(tmp_path):
    def edit(spec):
        spec.x, spec.y, spec.full_width, spec.full_height = -8, 24, 96, 64
        spec.channelnames, spec.alpha_channel = ("R", "G", "B", "Z", "N.x"), -1
        spec.channelformats = (oiio.TypeHalf,) * 3 + (oiio.TypeFloat,) * 2
        spec.attribute("chromaticities", "float[8]", ACES_CG)

    frames = np.random.default_rng(0).random((2, 30, 112, 5), np.float32)
    source = write_sequence(
        tmp_path / "in", ".exr", frames, edit, artist="Ada", PixelAspectRatio=2.0
    )
    assert not restyle(source, tmp_path / "out" / "a.####.exr")
    before, _ = read_still(source / "shot.1002.exr")
    after, spec = read_still(tmp_path / "out" / "a.1002.exr")
    held = after[24 - spec.y :][:30]
    assert np.array_equal(held[:, :60], before[:, :60])
    assert np.array_equal(held[..., 3:], before[..., 3:])
    assert (spec["artist"], spec["PixelAspectRatio"], spec.x, spec.full_width) == ("Ada", 2, -8, 96)
    assert spec.channelformats[:4] == (oiio.TypeHalf,) * 3 + (oiio.TypeFloat,)
    # Also above the pixels that the source held. The matrix from ACEScg is ACES's own.
    to_srgb = [
        [1.70505, -0.62179, -0.08326],
        [-0.13026, 1.1408, -0.01055],
        [-0.024, -0.12897, 1.15297],
    ]
    assert np.allclose(after[21:30, 70, :3] @ np.transpose(to_srgb), linear(PAINT), atol=0.005)
    assert "other channels" in restyle(source, tmp_path / "a.####.tif")[0]


def test_an_exr_keeps_its_other_parts_and_its_ids(tmp_path):
    beauty, ids = oiio.ImageSpec(96, 64, 4, "half"), oiio.ImageSpec(96, 64, 1, "uint")
    beauty.channelnames = tuple(f"View.Combined.{letter}" for letter in "RGBA")
    beauty["name"], ids["name"] = "beauty", "ids"
    numbers = np.random.default_rng(0).integers(2**32, size=(64, 96, 1), dtype=np.uint32)
    file = oiio.ImageOutput.create(name := str(tmp_path / "shot.1.exr"))
    assert file.open(name, (beauty, ids)) and file.write_image(np.ones((64, 96, 4), np.float16))
    assert file.open(name, ids, "AppendSubimage") and file.write_image(numbers) and file.close()
    assert not restyle(name, tmp_path / "a.#.exr")
    assert error(read_image(tmp_path / "a.1.exr")[PAINTED], PAINT) == 0
    result = oiio.ImageInput.open(str(tmp_path / "a.1.exr"))
    assert np.array_equal(result.read_image(1, 0, 0, 1, "uint"), numbers)


def test_log_is_shown_as_film_and_kept_as_it_is(tmp_path):
    black = 10 ** ((95 - 685) / 300)
    dim = linear(FRAMES * 0.7)
    codes = np.uint16(np.rint(685 + 300 * np.log10(dim * (1 - black) + black)))
    log = {"oiio:BitsPerSample": 10, "dpx:Transfer": "Printing density"}
    source = write_sequence(tmp_path / "in", ".dpx", frames := codes << 6 | codes >> 4, **log)
    assert error(read_image(source / "shot.1001.dpx"), FRAMES[0] * 0.7) < 0.5
    assert not restyle(source, tmp_path / "a.####.dpx")
    after, spec = read_still(tmp_path / "a.1001.dpx")
    assert spec["dpx:Transfer"] == "Printing density"
    assert np.array_equal(after[UNTOUCHED], frames[0][UNTOUCHED])
    assert error(read_image(tmp_path / "a.1001.dpx")[PAINTED], PAINT) < 1


def wide_profile():
    """sRGB's own profile with its red and green swapped, so that a slip is plain to see."""
    profile = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    return profile.replace(b"rXYZ", b"?XYZ").replace(b"gXYZ", b"rXYZ").replace(b"?XYZ", b"gXYZ")


@pytest.mark.parametrize(("suffix", "frames"), [(".png", FRAMES), (".tif", deepened())])
def test_a_profile_is_shown_inverted_and_kept(suffix, frames, tmp_path):
    profile = np.frombuffer(wide_profile(), np.uint8)

    def edit(spec):
        spec.attribute("ICCProfile", f"uint8[{len(profile)}]", profile)

    source = write_sequence(tmp_path / "in", suffix, frames, edit)
    assert error(next(open_clip(source).frames()), FRAMES[0][..., [1, 0, 2]]) < 0.1
    assert not restyle(source, tmp_path / "out")
    after, spec = read_still(tmp_path / "out" / "shot.1001.png")
    assert np.array_equal(after[UNTOUCHED], frames[0][UNTOUCHED])
    assert error(after[PAINTED] / np.iinfo(after.dtype).max * 255, PAINT[[1, 0, 2]]) < 0.6
    assert bytes(spec["ICCProfile"]) == bytes(profile)


@pytest.mark.parametrize("suffix", [".png", ".tif", ".exr"])
def test_a_cut_out_painted_from_its_export_keeps_its_alpha(suffix, tmp_path):
    alpha = DISC[..., None] / 255
    frame = np.uint16(np.dstack([FRAMES[0] * 257.0, 65535 * alpha]))
    if suffix == ".exr":
        frame = np.float32(np.dstack([linear(FRAMES[0]) * alpha, alpha]))
    source = write_sequence(tmp_path / "in", suffix, [frame] * 2)
    key = np.array(PIL.Image.open(warpaint.export_frame(source, output=tmp_path / "key.png")))
    assert np.array_equal(key[..., 3], DISC)
    key[..., :3] = tinted(key[..., :3])
    assert not restyle(source, tmp_path / f"a.####{suffix}", key)
    after = read_still(tmp_path / f"a.1002{suffix}")[0]
    assert np.array_equal(after[..., 3], frame[..., 3])
    assert np.array_equal(after[DISC == 0], frame[DISC == 0])
    expected = linear(tinted(FRAMES[0])) * alpha if suffix == ".exr" else tinted(FRAMES[0]) * 257.0
    assert np.allclose(after[DISC > 0, :3], expected[DISC > 0], rtol=0.001, atol=1e-6)


def test_a_matte_in_linear_light_is_taken_as_shares(tmp_path):
    source = write_sequence(tmp_path / "in", ".png", FRAMES)
    write_sequence(tmp_path / "m", ".exr", np.full((4, 64, 96, 1), 0.5, np.float16))
    restyle(source, tmp_path / "out", mask=tmp_path / "m" / "shot.####.exr", feather=0)
    result = read_image(tmp_path / "out" / "shot.1001.png")
    assert error(result[PAINTED], FRAMES[0][PAINTED] / 2 + PAINT / 2) < 1


def test_a_range_joins_its_sequence_and_nothing_is_replaced_unasked(tmp_path):
    source = write_sequence(tmp_path, ".exr", np.float16(BRIGHT)) / "shot.####.exr"
    restyle(source, tmp_path / "a.%05d.exr", start=1003)
    assert [x.name for x in sorted(tmp_path.glob("a.*"))] == ["a.01003.exr", "a.01004.exr"]
    for name, options, cause in (
        ("a.%05d.exr", {}, r"a\.01003\.exr: already exists"),
        ("shot.%04d.exr", {"overwrite": True}, "is also an input"),
        ("a.exr", {}, r"name a sequence, as in a\.####\.exr"),
        ("a.####.jpg", {}, "unknown format"),
        ("b.####.exr", {"codec": "hevc"}, "HEVC needs an output that ends in .mp4"),
    ):
        with pytest.raises(warpaint.WarpaintError, match=cause):
            restyle(source, tmp_path / name, **options)
    with pytest.raises(warpaint.WarpaintError, match="no file has such a name"):
        open_clip(tmp_path / "c.####.exr")


@pytest.mark.parametrize("suffix", [".exr", ".dpx", ".tif", ".png"])
@pytest.mark.parametrize("share", [0.002, 0.6])
def test_a_frame_that_is_cut_short_gets_one_line(suffix, share, tmp_path, capfd):
    path = write_still(tmp_path / f"a{suffix}", deepened()[0])
    path.write_bytes(path.read_bytes()[: int(share * path.stat().st_size)])
    with pytest.raises(warpaint.WarpaintError, match=r"truncated or damaged|not an image"):
        read_image(path)
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize("given", [np.asarray, iter])
def test_frames_in_memory_keep_sixteen_bits(given, tmp_path):
    frames = deepened()
    assert not restyle(given(frames), tmp_path / "a.#.tif")
    assert np.array_equal(read_still(tmp_path / "a.3.tif")[0][UNTOUCHED], frames[3][UNTOUCHED])


@pytest.mark.parametrize("suffix", [".exr", ".dpx"])
def test_a_sequence_s_clock_goes_into_a_video(suffix, tmp_path):
    def edit(spec):
        spec.attribute("smpte:TimeCode", oiio.TypeTimeCode, (0x10595923, 0))

    frames = np.float32(FRAMES / 255) if suffix == ".exr" else deepened()
    source = write_sequence(tmp_path / "in", suffix, frames, edit)
    assert "timecode" not in "".join(restyle(source, tmp_path / "a.mov", start=2))
    probed = ["ffprobe", "-v", "error", "-show_entries", "stream_tags=timecode", tmp_path / "a.mov"]
    assert "timecode=11:00:00:01" in subprocess.check_output(probed, text=True)
    assert "timecode" in restyle(source, tmp_path / "a.####.tif")[0]
    assert not restyle(source, tmp_path / f"out/a.####{suffix}")
