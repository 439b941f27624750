"""A mask means what it shows, in whatever form it comes."""

import subprocess

import cv2
import numpy as np
import PIL.Image
import pytest
import torch

import warpaint
from tests.films import pan, restyled, save, scene, tinted
from warpaint.media.masks import MaskClip, read_mask
from warpaint.media.stills import read_layer

DISC = cv2.circle(np.zeros((64, 96), np.uint8), (40, 32), 20, 255, -1)
PICTURE = scene(0, 96)


def with_stray_alpha(level):
    layer = np.dstack([DISC, DISC, DISC, np.full_like(DISC, 255)])
    layer[0, 0, 3] = level
    return layer


FORMS = {
    "bool": DISC > 0,
    "0 and 1": DISC // 255,
    "0 and 1, in int64": np.int64(DISC > 0),
    "0 and 1, in uint16": np.uint16(DISC > 0),
    "16 bits": 257 * np.uint16(DISC),
    "floats": DISC / 255,
    "floats to 255": np.float32(DISC),
    "one channel": DISC[..., None],
    "a batch of tensors": torch.tensor(DISC / 255, dtype=torch.bfloat16)[None, None],
    "a soft pixel": with_stray_alpha(254),
    "a clear pixel": with_stray_alpha(0),
    "red on black": np.dstack([DISC // 255 * 128, 0 * DISC, 0 * DISC]),
    "a cut-out": np.dstack([PICTURE, DISC]),
    "black strokes on a layer": np.dstack([0 * PICTURE, DISC]),
    "Pillow's floats": PIL.Image.fromarray(np.float32(DISC / 255)),
    "Pillow's bits": PIL.Image.fromarray(DISC > 0),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_shape(form):
    assert np.array_equal(read_mask(FORMS[form]), DISC)


@pytest.mark.parametrize(
    ("name", "codec"),
    [("a.mov", "prores_ks -pix_fmt yuva444p10le"), ("a.webm", "libvpx-vp9 -pix_fmt yuva420p")],
)
def test_a_videos_alpha_is_its_matte_even_where_the_subject_fills_a_frame(tmp_path, name, codec):
    mattes = np.stack([np.full_like(DISC, 255), DISC, 0 * DISC])
    data = b"".join(np.dstack([PICTURE, matte]).tobytes() for matte in mattes)
    command = f"ffmpeg -v error -f rawvideo -pix_fmt rgba -s 96x64 -i - -c:v {codec}"
    subprocess.run([*command.split(), tmp_path / name], input=data, check=True)
    assert np.abs(np.int16([*MaskClip(tmp_path / name).masks(0, 3)]) - mattes).mean() < 1


@pytest.mark.parametrize("picture", [b"PNG", np.zeros((0, 4, 3)), DISC - 300.0, DISC * np.nan, "x"])
def test_what_is_no_picture_is_refused(picture):
    with pytest.raises(warpaint.WarpaintError):
        read_layer(picture)


def test_empty_masks_are_reported(tmp_path):
    source = save(frames := pan(scene(0), 3), tmp_path / "source")
    blank = save(np.zeros((3, 64, 96, 3), np.uint8), tmp_path / "blank")
    for mask, invert in ((blank, False), (DISC * 0.0, False), (DISC >= 0, True)):
        with pytest.raises(warpaint.WarpaintError, match="nothing to paint"):
            restyled(source, tinted(frames[0]), mask=mask, invert_mask=invert)
    restyled(source, tinted(frames[0]), mask={0: DISC, 2: 0 * DISC}, notify=(said := []).append)
    assert "nothing to paint" in said[0]
