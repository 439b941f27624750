"""A painting finds its frame, and how it lies there, on the bundled clip."""

import logging
from operator import or_

import cv2
import numpy as np
import PIL.Image
import pytest

import warpaint
from benchmarks.restyle.oil import oil
from tests.films import error, load, pan, restyled, save, scene, tinted
from warpaint.api import CLIP
from warpaint.media.read import open_clip
from warpaint.media.stills import read_image, write_image
from warpaint.notices import Caution
from warpaint.options import Options
from warpaint.project.footage import Footage
from warpaint.project.pictures import listed
from warpaint.project.placing import place_paintings

FRAMES = [cv2.resize(f, (320, 180), interpolation=3) for f in open_clip(CLIP).frames(0, 48)][::4]


def loose(frame):
    """Broad dabs in other colours, whose outlines wander by a few pixels."""
    wander = cv2.resize(np.random.default_rng(0).normal(0, 1.5, (9, 16, 2)), (320, 180))
    at = np.float32(np.dstack(np.meshgrid(np.arange(320), np.arange(180))) + wander)
    dabs = cv2.medianBlur(cv2.remap(oil(frame), at, None, 1, borderMode=cv2.BORDER_REFLECT), 5)
    return 255 - dabs[..., ::-1]


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    return save(FRAMES, tmp_path_factory.mktemp("bunny") / "source")


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "keys").mkdir()


def placed(source, pictures, given=None, **options):
    """The paintings as they lie on their frames, and the warnings."""
    for name, picture in pictures.items():
        PIL.Image.fromarray(picture).save(name)
    said, footage = [], Footage(source, Options(**options), print)
    entries = [*listed(given or [*pictures], footage.whole, said.append)]
    found = or_(*place_paintings(entries, footage, said.append))
    warnings = [line for line in said if isinstance(line, Caution)]
    return {index: each.on(FRAMES[index]) for index, each in found.items()}, warnings


@pytest.mark.parametrize("paint", [oil, loose, tinted])
@pytest.mark.parametrize(
    "name", ["0003.png", "0004.png", "final.png", "ComfyUI_00017_.png", "shot9_v2_f3.jpg"]
)
def test_whatever_its_name_a_painting_goes_to_its_frame(source, paint, name):
    assert [*placed(source, {name: paint(FRAMES[3])})[0]] == [3]


def test_keys_counted_from_one_all_move(source):
    keys = {f"keys/{index + 1:05}.png": oil(FRAMES[index]) for index in (0, 4, 11)}
    assert [*placed(source, keys, "keys")[0]] == [0, 4, 11]


def test_a_given_frame_wins_with_a_warning(source):
    found, (warning,) = placed(source, {"a.png": oil(FRAMES[3])}, "9=a.png")
    assert [*found] == [9]
    assert "fits frame 3 better" in warning


def test_a_preview_looks_beyond_its_range(tmp_path):
    source = save([*pan(scene(1), 60, speed=1), *pan(scene(2), 9)], tmp_path / "long")
    painting = tinted(pan(scene(2), 9)[5])
    result = restyled(source, painting, preview=True, notify=(said := []).append)
    assert said[0] == "the picture is on frame 65, which it fits better than frame 0"
    assert np.array_equal(result[24], painting)


def test_a_painting_of_something_else_is_warned_of(source):
    other = cv2.resize(scene(3, 128), (320, 180))
    assert "fits no frame" in placed(source, {"a.png": other})[1][0]
    with pytest.raises(warpaint.WarpaintError, match="fits no frame"):
        placed(source, {"keys/moodboard.png": other}, "keys")


@pytest.mark.parametrize(
    "generator",
    [
        lambda x: cv2.resize(x, (384, 192), interpolation=cv2.INTER_CUBIC),
        lambda x: cv2.resize(x, (256, 256), interpolation=cv2.INTER_CUBIC),
        lambda x: cv2.copyMakeBorder(x, 6, 6, 0, 0, cv2.BORDER_CONSTANT),
        lambda x: cv2.copyMakeBorder(x, 0, 12, 0, 0, cv2.BORDER_REPLICATE),
        lambda x: cv2.copyMakeBorder(x, 70, 70, 0, 0, cv2.BORDER_CONSTANT),
        lambda x: x[:, 32:-32],
        lambda x: x[:176],
    ],
    ids=["stretched", "square", "padded", "padded below", "boxed", "cropped", "cut to 16"],
)
def test_a_generators_framing_is_undone(source, generator):
    painting = cv2.GaussianBlur(oil(FRAMES[0]), (0, 0), 0.7)
    found, warnings = placed(source, {"a.png": generator(painting)})
    assert error(found[0][:170, 40:-40], painting[:170, 40:-40]) < 1.5
    assert error(found[0], painting) < 3
    assert not warnings


def test_a_few_strokes_on_a_layer_stay_on_their_numbered_frame(source):
    layer = cv2.circle(np.zeros((180, 320, 4), np.uint8), (99, 99), 9, (255, 0, 0, 255), -1)
    found, warnings = placed(source, {"0007.png": layer})
    assert ([*found], warnings) == ([7], [])
    found, (warning,) = placed(source, {"spot-7.png": layer})
    assert ([*found], warning[-23:]) == ([0], "give it as 7=spot-7.png")


@pytest.mark.parametrize("suffix", ["png", "jpg"])
def test_an_unpainted_export_is_skipped_aloud(source, suffix):
    warpaint.export_frame(source, 7, output=f"keys/0007.{suffix}")
    found, (warning,) = placed(source, {"keys/0000.png": oil(FRAMES[0])}, "keys")
    assert [*found] == [0]
    assert f"0007.{suffix} is frame 7 with no paint on it, and is skipped" in warning


def test_nothing_in_a_folder_is_skipped_in_silence(source, tmp_path):
    (tmp_path / "keys" / "0005.kra").write_text("layers")
    (tmp_path / "keys" / "old").mkdir()
    (tmp_path / "keys" / ".DS_Store").touch()
    keys = {"keys/0000.png": oil(FRAMES[0]), "keys/face.GIF": oil(FRAMES[4])}
    found, warnings = placed(source, keys, "keys")
    assert [*found] == [0, 4]
    assert [line.split()[0][5:] for line in warnings if "skipped" in line] == ["0005.kra", "old"]


def test_warnings_are_logged_as_warnings(source, caplog):
    warpaint.restyle(source, FRAMES[0], output="o.mp4", end=1)
    assert [record.levelno for record in caplog.records] == [logging.WARNING]


def test_a_plates_own_numbers_work_everywhere(tmp_path):
    frames = pan(scene(0), 8, speed=5)
    source = save(frames, tmp_path / "plate", first=1001)
    warpaint.export_frame(source, 1004, output="frame.png")
    assert np.array_equal(read_image("frame.png"), frames[3])
    write_image(tmp_path / "a.png", tinted(frames[3]))
    mask = np.ones((64, 96), bool)
    options = {"start": 1003, "end": 1006, "cuts": "1006", "mask": {1004: mask}}
    restyled(source, "1004=a.png", notify=(said := []).append, **options)
    assert sorted(file.stem for file in (tmp_path / "out").iterdir()) == [
        "1003",
        "1004",
        "1005",
        "1006",
    ]
    assert np.array_equal(load(tmp_path / "out")[1], tinted(frames[3]))
    assert said[-1] == "shot 2 (frames 1006 to 1006) has no mask, and is left as it is"
    assert warpaint.suggest(source, [1001], count=1)[0].frame in range(1002, 1009)
