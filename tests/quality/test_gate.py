"""Edits of the bundled clip whose right result is known, through the public API."""

import cv2
import numpy as np
import pytest
from PIL import Image

import warpaint
from benchmarks.restyle import edits
from benchmarks.restyle.truth import placement, score
from tests.media.player import play
from tests.quality.bars import ASSETS, check

LENGTH = 12
MEASURED = {
    "cartoon": {"psnr": 31.084, "flicker": 2.447, "detail": 0.987},
    "colourise": {"psnr": 35.496, "flicker": 0.952, "detail": 0.998},
    "painted": {
        "psnr": 28.263,
        "flicker": 1.803,
        "detail": 0.974,
        "known psnr": 32.159,
        "revealed flicker": 5.744,
        "revealed detail": 0.945,
    },
    "exposure": {
        "psnr": 30.293,
        "flicker": 1.968,
        "detail": 0.973,
        "known psnr": 34.05,
        "revealed flicker": 5.379,
        "revealed detail": 0.943,
    },
    "mark": {"psnr": 45.227, "flicker": 0.104, "detail": 0.999, "IoU": 0.946, "spill %": 0.022},
    "recolour": {"psnr": 41.119, "flicker": 0.123, "detail": 1.005, "IoU": 0.937, "spill %": 0.294},
    "turn": {
        "psnr": 31.376,
        "flicker": 1.505,
        "detail": 0.984,
        "known psnr": 41.279,
        "revealed flicker": 5.513,
        "revealed detail": 1.036,
    },
    "zoom_in": {"psnr": 43.343, "flicker": 0.777, "detail": 0.998},
    "zoom_out": {
        "psnr": 27.598,
        "flicker": 2.243,
        "detail": 0.946,
        "known psnr": 40.828,
        "revealed flicker": 5.595,
        "revealed detail": 0.882,
    },
    "occlude": {
        "psnr": 29.345,
        "flicker": 0.928,
        "detail": 0.99,
        "known psnr": 34.074,
        "revealed flicker": 5.445,
        "revealed detail": 1.023,
    },
}
ENLARGED = {
    "painted": {
        "psnr": 25.702,
        "flicker": 3.662,
        "detail": 0.954,
        "known psnr": 27.954,
        "revealed flicker": 8.174,
        "revealed detail": 0.963,
    },
    "pencil": {"psnr": 36.422, "flicker": 1.863, "detail": 0.982},
}


@pytest.fixture(scope="module")
def footage():
    """Every other frame of the start, where the rabbit moves most, at a given width."""
    frames = play(ASSETS / "bunny.mp4").frames[: 2 * LENGTH : 2]
    return lambda width: [
        cv2.resize(frame, (width, width * 9 // 16), interpolation=cv2.INTER_AREA)
        for frame in frames
    ]


@pytest.fixture
def restyle(tmp_path):
    def run(frames, keyframes, **options):
        source, output = tmp_path / "source", tmp_path / "output"
        source.mkdir()
        for index, frame in enumerate(frames):
            Image.fromarray(frame).save(source / f"{index:04}.png", compress_level=1)
        warpaint.restyle(source, keyframes, output=f"{output}/", device="cpu", seed=0, **options)
        return [np.array(Image.open(file)) for file in sorted(output.glob("*.png"))]

    return run


@pytest.mark.parametrize("name", MEASURED)
def test_one_keyframe(footage, restyle, name):
    case = getattr(edits, name)(footage(320))
    check(score(restyle(case.source, case.truth[0]), case), MEASURED[name])


@pytest.mark.parametrize("name", ENLARGED)
def test_frames_twice_as_wide_as_the_working_size(footage, restyle, name):
    case = getattr(edits, name)(footage(384))
    check(score(restyle(case.source, case.truth[0], resolution=144), case), ENLARGED[name])


def test_two_keyframes(footage, restyle):
    source, truth, _ = edits.painted(footage(256))
    output = restyle(source, {0: truth[0], LENGTH - 1: truth[-1]})
    assert np.array_equal(output[-1], truth[-1])
    check(
        score(output[:-1], edits.Case(source[:-1], truth[:-1])),
        {"psnr": 31.253, "flicker": 1.757, "detail": 0.966},
    )


def test_a_tracked_mask(footage, restyle):
    """The whole keyframe is tinted, so only the mask can keep the tint on its object."""
    case = edits.recolour(footage(320))
    change = np.abs(np.int16(case.truth[0]) - case.source[0]).max(2)
    mask = np.uint8(255) * (change > 8)
    output = restyle(case.source, edits.tinted(case.source[0]), mask=mask, feather=0)
    check(placement(output, case), {"IoU": 0.789, "spill %": 1.553})
