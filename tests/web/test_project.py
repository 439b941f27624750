import numpy as np
import PIL.Image
import pytest

from warpaint.errors import WarpaintError
from warpaint.media.read import frame_at, open_clip
from warpaint.media.stills import read_image
from warpaint.web.easel import from_easel, to_easel
from warpaint.web.project import Cancelled, Project

CLEAR = PIL.Image.new("RGBA", (112, 72))


def dab(colour):
    strokes = CLEAR.copy()
    strokes.paste(colour, (10, 10, 30, 30))
    return strokes


def test_strokes_lie_over_a_painting_and_can_be_erased(film, tmp_path):
    project = Project(film, tmp_path)
    frame = frame_at(project.clip, 2)
    for _ in range(2):  # translucent paint that is sent twice must not thicken
        project.brush(*from_easel(to_easel(2, frame, dab((0, 0, 0, 128)))))
    keyframe = read_image(project.keyframes[2])
    assert (keyframe[30:] == frame[30:]).all()
    assert keyframe[10:30, 10:30] == pytest.approx(frame[10:30, 10:30] / 2, abs=1)
    project.brush(2, CLEAR)
    assert not project.keyframes

    PIL.Image.new("RGB", (224, 144), "blue").save(tmp_path / "blue.png")
    project.paint(2, tmp_path / "blue.png")
    project.brush(2, dab("red"))
    assert read_image(project.keyframes[2])[[20, 50], 20].tolist() == [[255, 0, 0], [0, 0, 255]]
    project.brush(2, CLEAR)
    assert (read_image(project.keyframes[2]) == (0, 0, 255)).all()


def test_strokes_on_another_frame_add_to_a_painting(film, tmp_path):
    project = Project(film, tmp_path)
    project.paint(0, np.full((72, 112, 3), (0, 0, 255), np.uint8))
    project.brush(4, dab("red"))
    result, _ = project.restyle(print, print, preview=False, resolution=64)
    red, blue = frame_at(open_clip(result), 4)[[20, 50], 20].tolist()
    assert red == pytest.approx([255, 0, 0], abs=30) and blue == pytest.approx([0, 0, 255], abs=30)


def test_a_bad_painting_or_bad_strokes_lose_nothing(film, tmp_path):
    project = Project(film, tmp_path)
    project.brush(0, dab("red"))
    PIL.Image.new("RGB", (50, 100)).save(tmp_path / "tall.png")
    with pytest.raises(WarpaintError, match="aspect ratio"):
        project.upload(tmp_path / "tall.png", print)
    with pytest.raises(WarpaintError, match="cannot be read"):
        from_easel({"frame": 0, "strokes": "data:image/png;base64,AAAA"})
    assert project.strokes == {0: dab("red")}


def test_an_upload_goes_to_the_frame_that_it_fits(film, tmp_path):
    project, said = Project(film, tmp_path), []
    PIL.Image.fromarray(255 - frame_at(project.clip, 4)).save(tmp_path / "mine.png")
    project.upload(tmp_path / "mine.png", said.append)
    assert (project.at, [*project.keyframes]) == (4, [4])
    assert "is on frame 4" in said[0]


def test_a_preview_surrounds_the_current_frame_beside_the_same_of_the_source(
    film, tmp_path, monkeypatch
):
    for module in ("web.project", "project.footage"):
        monkeypatch.setattr(f"warpaint.{module}.PREVIEW_FRAMES", 2)
    project = Project(film, tmp_path)
    with pytest.raises(WarpaintError, match="paint on a frame"):
        project.restyle(print, print, preview=True)
    project.go_to(7)
    project.brush(7, dab("red"))
    _, comparison = project.restyle(print, print, preview=True, resolution=64)
    before, keyframe = (np.int16(frame) for frame in open_clip(comparison).frames())
    assert np.abs(before[:, :112] - frame_at(project.clip, 6)).mean() < 8
    assert np.abs(keyframe[:, 112:] - read_image(project.keyframes[7])).mean() < 8


def test_the_comparison_reports_its_progress_and_can_be_cancelled(film, tmp_path):
    def progress(doing, done, total):
        if doing != "Restyling":
            reports.append((done, total))
            project.cancelled.set()

    project, reports = Project(film, tmp_path), []
    project.brush(0, dab("red"))
    with pytest.raises(Cancelled):
        project.restyle(progress, print, preview=False, resolution=64)
    assert reports == [(0, project.count)]
    assert not [*project.folder.glob("*/comparison.mp4")]
