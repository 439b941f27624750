"""Jobs, on a server with real workers. Its models come from a hub that has none."""

from zipfile import ZipFile

import numpy as np
import pytest

import warpaint
from tests.footage import error, strokes, texture
from tests.web.browser import until
from tests.web.doing import RED, stroke
from tests.web.visitor import Visitor
from warpaint.media.read import frame_at, open_clip
from warpaint.media.stills import read_image, write_image
from warpaint.web.rendering.exports import FORMATS
from warpaint.web.server import serve
from warpaint.web.work import actions as do

OUTLINE = [(5, 5), (60, 5), (60, 60), (5, 60)]


@pytest.fixture(scope="module")
def address(hub, tmp_path_factory):
    with serve(projects=tmp_path_factory.mktemp("projects"), resolution=64) as address:
        yield address


@pytest.fixture
def visitor(address, film, hub):
    hub.hangs = False
    with Visitor(address) as visitor:
        visitor.open(film)
        yield visitor
        visitor.delete(visitor.project)


def edits(visitor):
    return [(edit["part"], edit["frame"]) for edit in visitor.view()["edits"]]


def unzipped(path):
    with ZipFile(path) as archive:
        archive.extractall(path.parent)
    return path.with_suffix("")


def test_a_painting_finds_its_frame_and_any_other_picture_is_to_be_placed(visitor, film, tmp_path):
    write_image(painting := tmp_path / "mine.png", strokes(frame_at(open_clip(film), 7)))
    assert visitor.add_painting(painting, frame=0)["frame"] == 7
    write_image(logo := tmp_path / "logo.png", texture(5, 90, 30))
    assert visitor.add_painting(logo)["place"]
    assert edits(visitor) == [("keyframe", 7)]


def test_a_job_waits_in_line_and_works_on_the_project_as_it_stood(visitor, hub, tmp_path):
    hub.hangs = True
    hub.asked.clear()
    download = visitor.start(type="prompt", prompt="<b>ink</b>")
    visitor.act(stroke(0))
    unwanted, export = (visitor.start(type="export", what="frame") for _ in range(2))
    visitor.act(stroke(0, y=55))
    until(hub.asked.is_set)
    assert visitor.job(download)["label"] == "Prompt for frame 0: <b>ink</b>"
    assert [visitor.job(name)["ahead"] for name in (download, unwanted, export)] == [0, 1, 2]
    until(lambda: not visitor.view(playhead=1)["rendering"] and len(visitor.view()["frames"]) == 3)
    visitor.delete(f"{visitor.project}/jobs/{unwanted}")
    assert (visitor.job(unwanted)["status"], visitor.job(export)["ahead"]) == ("cancelled", 1)
    hub.hangs = False  # for new requests only: the one under way hangs until it is cancelled
    visitor.delete(f"{visitor.project}/jobs/{download}")
    assert visitor.job(download)["status"] == "cancelled"
    frame = read_image(visitor.fetch(export, tmp_path))
    assert tuple(frame[30, 30]) == RED != tuple(frame[55, 30])
    assert [export["current"] for export in visitor.view()["exports"]] == [False]


def test_a_download_that_fails_is_explained_and_changes_nothing(visitor):
    visitor.act(stroke(0))
    for job, words in (
        ({"type": "prompt", "prompt": "ink"}, "stable-diffusion-v1-5"),
        ({"type": "select", "shape": (30, 30)}, "lasso"),
    ):
        ended = visitor.end_of(visitor.start(**job))
        assert ended["status"] == "failed"
        assert words in ended["note"]
    assert visitor.view()["revision"] == 1


def test_every_format_is_exported_and_so_is_the_layer(visitor, tmp_path):
    visitor.act(stroke(0))
    for name, each in FORMATS.items():
        for what in ["result", *["layer"] * each.alpha]:
            (folder := tmp_path / name / what).mkdir(parents=True)
            path = visitor.fetch(visitor.start(type="export", what=what, format=name), folder)
            clip = open_clip(unzipped(path) if each.suffix.startswith("/") else path)
            frames = [plate.layer() for plate in clip.plates()]
            assert len(frames) == 10
            assert error(frames[2][30, 26], (*RED, 255)) < 20, (name, what)
            assert frames[2][60, 90, 3] == (0 if what == "layer" else 255)
    assert all(export["current"] for export in visitor.view()["exports"])


def test_a_project_is_downloaded_opened_again_and_rendered_by_the_command_line(
    visitor, film, tmp_path, monkeypatch
):
    monkeypatch.setattr("warpaint.tracking.objects.segmenter.Segmenter.folder", None)
    visitor.act(stroke(0), stroke(3, y=50), do.Cut(frame=8), do.Setting(name="feather", value=0))
    visitor.end_of(visitor.start(type="pin", frame=2, shows=(26, 30), belongs=(26, 20)))
    visitor.end_of(visitor.start(type="select", shape=OUTLINE))
    visitor.end_of(visitor.start(type="select", shape=[(5, 5), (30, 5), (5, 30)], mode="subtract"))
    visitor.end_of(visitor.start(type="select", mode="invert"))
    visitor.act(do.Mask(invert=True))
    before = visitor.view()
    frames = unzipped(visitor.fetch(visitor.start(type="export", format="png"), tmp_path))
    expected = [*open_clip(frames).frames()]
    for _ in range(2):
        archive = visitor.fetch(visitor.start(type="export", what="project"), tmp_path)
        assert np.array_equal([*warpaint.restyle_frames(unzipped(archive))], expected)
        assert visitor.open(archive)["notes"] == []
        again = visitor.view()
        assert all(again[part] == before[part] for part in ("edits", "cuts", "settings"))
        assert (len(again["edits"]), again["undo"]) == (4, None)


def test_a_plate_keeps_its_numbers(visitor, film, tmp_path):
    with ZipFile(plate := tmp_path / "plate.zip", "w") as archive:
        for number, frame in enumerate(open_clip(film).frames(0, 5), 1001):
            write_image(path := tmp_path / f"shot_{number}.png", frame)
            archive.write(path, f"plate/{path.name}")
    visitor.open(plate)
    visitor.act(stroke(2))
    frames = unzipped(visitor.fetch(visitor.start(type="export", format="png"), tmp_path))
    assert tuple(read_image(frames / "shot_1003.png")[30, 30]) == RED


def test_the_shot_without_a_keyframe_is_the_one_to_paint_next(visitor):
    visitor.act(stroke(2))
    assert visitor.end_of(visitor.start(type="suggest"))["frame"] >= 5
