"""The quick ways to read and write a frame give what the general ones do."""

import io
import struct

import numpy as np
import PIL.Image
import pillow_heif
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import ExifTags

from warpaint.errors import WarpaintError
from warpaint.media.png import decode_png, encode_png, is_plain
from warpaint.media.read import open_clip
from warpaint.media.stills import read_image, read_layer, write_image


def noise(*shape, seed=0):
    return np.random.default_rng(seed).integers(256, size=shape, dtype=np.uint8)


@settings(derandomize=True, deadline=None, max_examples=40)
@given(st.integers(1, 70), st.integers(1, 70), st.sampled_from([(), (3,)]))
def test_pillow_and_our_reader_get_back_what_was_written(height, width, channels):
    image = noise(height, 2 * width, *channels)[::-1, ::2]
    data = encode_png(image)
    PIL.Image.open(io.BytesIO(data)).verify()
    assert np.array_equal(PIL.Image.open(io.BytesIO(data)), image)
    assert np.array_equal(decode_png(data), image)
    assert is_plain(data) == bool(channels)


@pytest.mark.parametrize("name", ["a.png", "a.tif", "a.webp"])
@pytest.mark.parametrize("mode", ["RGB", "RGBA"])
def test_a_turned_frame_is_turned_once(name, mode, tmp_path):
    image, exif = noise(20, 30, 3), PIL.Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    PIL.Image.fromarray(image).convert(mode).save(tmp_path / name, exif=exif, lossless=True)
    assert np.array_equal(read_image(tmp_path / name), np.rot90(image, -1))


@pytest.mark.parametrize("bits", [8, 16])
@pytest.mark.parametrize("spare", [0, 1, 3])
def test_a_psds_spare_channels_are_not_opacity(bits, spare, tmp_path):
    planes = noise(3 + spare, 20, 30)
    stored = planes if bits == 8 else (planes * np.uint16(257)).astype(">u2")
    header = b"8BPS" + struct.pack(">H6xHIIHH", 1, len(planes), 20, 30, bits, 3)
    (tmp_path / "a.psd").write_bytes(header + bytes(14) + stored.tobytes())
    layer = np.asarray(read_layer(tmp_path / "a.psd"))
    assert np.array_equal(layer[..., :3], planes[:3].transpose(1, 2, 0))
    assert layer[..., 3].min() == 255


def test_a_phones_picture_is_read_upright(tmp_path):
    image, exif = np.kron(noise(2, 3, 1), np.ones((32, 32, 3), np.uint8)), PIL.Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    heif = pillow_heif.from_pillow(PIL.Image.fromarray(image))
    heif.save(path := tmp_path / "1.heic", exif=exif.tobytes(), quality=95)
    assert np.abs(np.int16(read_image(path)) - np.rot90(image, -1)).mean() < 1
    assert (open_clip(tmp_path).width, open_clip(tmp_path).height) == (64, 96)
    path.write_bytes(path.read_bytes()[:-40])
    with pytest.raises(WarpaintError, match="truncated or damaged"):
        read_image(path)


def test_a_colour_that_stands_for_transparency_comes_out_black(tmp_path):
    PIL.Image.new("RGB", (20, 20), (1, 2, 3)).save(tmp_path / "a.png", transparency=(1, 2, 3))
    assert not read_image(tmp_path / "a.png").any()


@pytest.mark.parametrize("harm", ["cut short", "overwritten"])
def test_a_damaged_frame_gets_one_line(harm, tmp_path, capfd):
    for index in range(3):
        write_image(tmp_path / f"{index}.png", noise(40, 40, 3) // 32)
    data = (tmp_path / "1.png").read_bytes()
    rest = bytes(50) + data[550:] if harm == "overwritten" else b""
    (tmp_path / "1.png").write_bytes(data[:500] + rest)
    for stream in (open_clip(tmp_path).frames, open_clip(tmp_path).thumbnails):
        with pytest.raises(WarpaintError, match=r"1\.png: the image is truncated or damaged"):
            [*stream()]
    assert capfd.readouterr() == ("", "")


def test_thumbnails_come_in_order_and_stop_at_the_limit(tmp_path):
    for index in range(150):
        write_image(tmp_path / f"{index}.png", np.full((16, 16, 3), index, np.uint8))
    thumbnails = open_clip(tmp_path).until(140).thumbnails()
    assert [thumbnail[0, 0, 0] for thumbnail in thumbnails] == [*range(140)]
