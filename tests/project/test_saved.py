import json
import shutil

import numpy as np
import PIL.Image
import pytest

import warpaint
from tests.films import HEIGHT, QUICK, WIDTH, load, pan, save, scene, tinted
from warpaint import Project, WarpaintError
from warpaint.cli import main
from warpaint.media.stills import read_layer, write_image

FRAMES = pan(scene(0), 6)
MASK = np.uint8(255) * (np.arange(WIDTH) < 50) * np.ones((HEIGHT, 1), np.uint8)


@pytest.fixture
def job(tmp_path, monkeypatch):
    (home := tmp_path / "job").mkdir()
    monkeypatch.chdir(home)
    save(FRAMES, home / "plate", first=1001)
    write_image(home / "painted.png", tinted(FRAMES[3]))
    write_image(home / "mask.png", MASK)
    return home


def test_a_project_renders_as_its_command_would_also_after_a_move(job, monkeypatch):
    words = ["plate", "-k", "painted.png", "--mask", "mask.png", "--feather=5", "--resolution=64"]
    main(["restyle", *words, "-o", "direct/"])
    main(["project", *words, "-o", "saved/"])
    assert json.loads((job / "saved/project.json").read_text()) == {
        "format": "warpaint.project",
        "version": 1,
        "source": "../plate",
        "keyframes": {"1004": "keyframe-1004.png"},
        "masks": {"1004": "mask-1004.png"},
        "options": {"feather": 5, "resolution": 64},
    }
    monkeypatch.chdir(job.parent)
    moved = shutil.move(job, job.with_name("moved"))
    (moved / "painted.png").unlink()
    main(["restyle", "moved/saved/", "-o", "again/"])
    assert np.array_equal(load("again"), load(moved / "direct"))
    main(["restyle", "moved/saved/"])
    assert len(load(moved / "saved/result.mp4")) == 6


def test_what_is_typed_overrides_the_project_even_with_a_default(job):
    Project("plate", "painted.png", "mask.png", {"invert_mask": True} | QUICK).save("saved")
    main(["restyle", "saved", "-o", "own/"])
    main(["restyle", "saved", "-o", "typed/", "--no-invert-mask"])
    assert np.array_equal(load("own")[3, :, :45], FRAMES[3][:, :45])
    assert np.array_equal(load("typed")[3, :, 55:], FRAMES[3][:, 55:])


def test_a_keyframe_is_added_in_place_and_a_layer_stays_one(job):
    Project("plate", "painted.png", options=QUICK).save("saved")
    layer = np.zeros((HEIGHT, WIDTH, 4), np.uint8)
    layer[10:20, 10:30] = 255, 0, 0, 200
    PIL.Image.fromarray(layer).save("mark.png")
    with pytest.raises(SystemExit, match="already exists"):
        main(["project", "saved", "-k", "1001=mark.png", "-o", "saved"])
    main(["project", "saved", "-k", "1001=mark.png"])
    project = Project.load("saved")
    assert [*project.keyframes] == [1001, 1004] and project.options == QUICK
    assert np.array_equal(read_layer(project.keyframes[1001]), layer)


def test_new_pictures_replace_those_of_their_frames_and_join_the_rest(job):
    Project("plate", {0: tinted(FRAMES[0]), 3: "painted.png"}, {0: MASK}, QUICK).save("saved")
    write_image(job / "again.png", again := tinted(FRAMES[3], (0, 50, 0)))
    main(["project", "saved", "-k", "again.png", "--mask", "1004=mask.png"])
    project = Project.load("saved")
    assert [*project.keyframes] == [*project.masks] == [1001, 1004]
    assert np.array_equal(read_layer(project.keyframes[1004]).convert("RGB"), again)


def test_a_preview_does_not_take_the_results_name(job):
    Project("plate", "painted.png", options=warpaint.Options(**QUICK)).save("saved")
    assert warpaint.restyle("saved", preview=True).name == "preview.mp4"


def test_files_that_options_name_are_found_from_anywhere(job, monkeypatch):
    (job / "style.safetensors").touch()
    options = {"prompt": "plate", "lora": "style.safetensors", "model": "someone/model"}
    Project("plate", options=options).save("saved")
    monkeypatch.chdir(job.parent)
    lora = str(job.resolve() / "style.safetensors")
    assert Project.load(job / "saved/project.json").options == options | {"lora": lora}


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"version": 2}, "version 2; upgrade"),
        ({"format": "other"}, "cannot be read as a project"),
        ({"keyframes": {"first": "a.png"}}, "cannot be read as a project"),
        ({"options": {"colour": 1}}, "unknown option, 'colour'"),
        ({"options": {"seed": "one"}}, "seed must be"),
        ({"source": "../gone"}, "gone: does not exist"),
    ],
)
def test_a_damaged_project_names_the_cause(job, change, cause):
    file = Project("plate", "painted.png").save("saved") / "project.json"
    file.write_text(json.dumps(json.loads(file.read_text()) | change))
    with pytest.raises(WarpaintError, match=cause):
        warpaint.restyle("saved")


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"colour": 1}, "unknown option, 'colour'"),
        ({"stick": 7}, "stick must be"),
        ({"lora": "style.safetensors"}, "needs a prompt"),
    ],
)
def test_options_that_restyle_would_refuse_are_not_saved(job, options, cause):
    with pytest.raises(WarpaintError, match=cause):
        Project("plate", "painted.png", options=options).save("saved")
    assert not (job / "saved").exists()


def test_a_project_cannot_ask_to_overwrite(job):
    file = Project("plate", "painted.png").save("saved") / "project.json"
    file.write_text(json.dumps(json.loads(file.read_text()) | {"options": {"overwrite": True}}))
    (job / "saved/result.mp4").write_text("mine")
    with pytest.raises(WarpaintError, match="already exists"):
        warpaint.restyle("saved")


def test_frames_in_memory_cannot_be_saved(job):
    with pytest.raises(WarpaintError, match="in a video or a folder"):
        Project(FRAMES, "painted.png").save("saved")
    assert not (job / "saved").exists()
