import json
import math
import os
from pathlib import Path

import cv2
import numpy as np
import pytest

import warpaint
from tests.footage import crossing, pan, texture
from warpaint.cli import main
from warpaint.errors import WarpaintError
from warpaint.evaluate.manifest import by_name, read_manifest
from warpaint.evaluate.temporal import Motion
from warpaint.media.stills import write_image

COUNT = 6
SOURCE = pan(texture(0, 72, 140, contrast=0.7), COUNT)
OFFLINE = {"features": None, "clip": None}


@pytest.fixture(autouse=True)
def elsewhere(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    save("in", SOURCE)


def save(name, frames):
    Path(name).mkdir(parents=True)
    for index, frame in enumerate(frames):
        write_image(Path(name, f"{index}.png"), frame)
    return name


def lit(levels, frames=SOURCE):
    return [np.uint8(np.clip(np.int16(f) + n, 0, 255)) for f, n in zip(frames, levels, strict=True)]


def test_each_fault_shows_in_its_own_score():
    results = {
        "inverted": [255 - frame for frame in SOURCE],
        "flickering": lit([0, 10] * 3),
        "fading": lit(range(0, -24, -4)),
        "blurred": [cv2.GaussianBlur(frame, (0, 0), 2) for frame in SOURCE],
    }
    data = warpaint.score("in", [save(*item) for item in results.items()], **OFFLINE)
    source, inverted, flickering, fading, blurred = data["scores"].values()
    assert source["warp_error"] < 2e-5
    assert (source["edit"], source["colour_drift"]) == (0, 0)
    assert inverted["warp_error"] == pytest.approx(source["warp_error"], rel=0.01)
    assert inverted["sharpness"] == pytest.approx(source["sharpness"], rel=0.01)
    assert inverted["colour_drift"] < 0.2
    assert flickering["warp_error"] == pytest.approx((10 / 255) ** 2, rel=0.02)
    assert flickering["edit"] == pytest.approx(5, abs=0.01)
    assert fading["warp_error"] == pytest.approx((4 / 255) ** 2, rel=0.1)
    lightness = [
        cv2.cvtColor(f / np.float32(255), cv2.COLOR_RGB2Lab)[..., 0].mean()
        for f in (SOURCE[-1], results["fading"][-1])
    ]
    drift = data["clips"][0]["curves"]["fading"]["colour_drift"]
    assert drift == sorted(drift)
    assert drift[-1] == pytest.approx(lightness[0] - lightness[1], rel=0.05)
    assert blurred["sharpness"] < source["sharpness"] / 2


def test_a_pan_onto_new_colours_is_no_drift():
    ground = texture(1, 72, 140, tint=(60, 160, 60), contrast=0.6)
    ground[:, 112:] = texture(2, 72, 28, tint=(200, 40, 200), contrast=0.6)
    frames = pan(ground, 8, (4, 0))
    swapped = save("swapped", [np.roll(frame, 1, 2) for frame in frames])
    curves = warpaint.score(save("pan", frames), swapped, **OFFLINE)["clips"][0]["curves"]
    assert max(curves["swapped"]["colour_drift"]) < 1


def test_what_motion_reveals_is_left_out():
    assert not Motion.between(SOURCE[0], SOURCE[1]).visible[:, -2:].any()
    sprite = texture(2, 40, 40, tint=(200, 80, 80))
    visible = Motion.between(*crossing(texture(1), sprite, [30, 36])).visible
    assert visible[24:48, 30:36].mean() < 0.5 < 0.9 < visible[:, 90:].mean()


def test_nothing_is_compared_across_a_cut():
    film = SOURCE + pan(texture(5, 72, 140, tint=(60, 60, 180)), COUNT)
    result = save("out", lit([0] * COUNT + [30] * COUNT, film))
    clip = warpaint.score(save("film", film), result, output="report", **OFFLINE)["clips"][0]
    assert clip["cuts"] == [COUNT]
    assert math.isnan(clip["curves"]["out"]["warp_error"][COUNT])
    assert clip["scores"]["out"]["warp_error"] < 1e-4
    assert clip["scores"]["out"]["colour_drift"] < 0.2


def test_an_exact_keyframe_does_not_make_psnr_infinite():
    result = save("out", lit([0, 6, 6, 6, 6, 6]))
    scores = warpaint.score("in", result, truth="in", **OFFLINE)["scores"]
    assert scores["out"]["psnr"] == pytest.approx(10 * math.log10(255**2 / 30), abs=0.01)
    assert 0.99 < scores["out"]["ssim"] < scores["source"]["ssim"] == pytest.approx(1)
    assert scores["source"]["psnr"] == math.inf


def test_results_of_other_sizes_and_shapes_are_lined_up():
    double = save("double", [f.repeat(2, 0).repeat(2, 1) for f in SOURCE])
    square = save("square", [frame[:, 20:92] for frame in SOURCE])
    squashed = save("squashed", [frame.repeat(2, 0) for frame in SOURCE])
    with pytest.raises(WarpaintError, match=r"square: its shape \(72x72\).*--fit"):
        warpaint.score("in", square, **OFFLINE)
    for fit, results, size in (("crop", [double, square], 72), ("stretch", [squashed], 112)):
        data = warpaint.score("in", results, fit=fit, **OFFLINE)
        assert data["clips"][0]["size"] == [size, 72]
        assert {own["edit"] for own in data["scores"].values()} == {0}
    assert warpaint.score("in", double, size=56, **OFFLINE)["clips"][0]["size"] == [56, 36]


def test_the_command_prints_a_table_and_keeps_names_as_text(capsys):
    name = save("_[red]<b>$^$", lit([0, 0, 0, 20, 20, 20]))
    command = ["score", "in", name, "-o", "report", "--prompt", "<i>ink"]
    command += ["--features", "none", "--clip", "none"]
    main(command)
    assert name in capsys.readouterr().out
    page = Path("report/report.html").read_text()
    assert "<b>" not in page and "<i>" not in page and "&lt;i&gt;ink" in page
    assert page.count('src="data:image/png') == page.count("src=") == 1 + 3 * 5
    assert page.split("<h2>Worst frames")[1].split("<td>")[2].startswith("3<")
    saved = json.loads(Path("report/report.json").read_text())
    assert saved["clips"][0]["curves"][name]["edit"] == pytest.approx(
        [0, 0, 0, 20, 20, 20], abs=0.1
    )
    with pytest.raises(SystemExit, match="already exists"):
        main(command)


def test_a_manifest_compares_tools_on_the_clips_that_all_have(monkeypatch):
    for level in (2, 4, 8):
        save(f"set/{level}", lit([level] * COUNT))
    lines = ["\ufeffSource;Prompt;Ours;theirs;", "", '../in;"ink; wet, é";2;4', "..\\in;;4;8"]
    Path("set/all.CSV").write_bytes("\r\n".join([*lines, "../in;;8"]).encode())
    monkeypatch.setattr("warpaint.evaluate.score.CLIPS_SHOWN", 1)
    counts = []
    data = warpaint.score(
        "set/all.CSV", output="report", progress=lambda *c: counts.append(c), **OFFLINE
    )
    edits = {name: round(own["edit"], 1) for name, own in data["scores"].items()}
    assert edits == {"source": 0, "Ours": 3, "theirs": 6}
    assert data["clips"][0]["prompt"] == "ink; wet, é"
    assert "2 of 3 clips" in data["notes"][0]
    assert counts == [(done + 1, 3 * COUNT) for done in range(3 * COUNT)]
    assert Path("report/report.html").read_text().count('alt="Plot') == 1


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("source,ours\n", "a line for each clip"),
        ("clip,ours\na,b", "a column named source"),
        ("source,prompt\na,b", "one for each tool"),
        ("source,ours,ours\na,b,c", "two columns named ours"),
        ("source,prompt,ours\n\na,ink, wet,b", "line 3 has a cell under no heading"),
        ("source,ours\na,", "line 2 needs a source and at least one result"),
    ],
)
def test_a_bad_manifest_is_explained(text, message):
    Path("all.csv").write_text(text)
    with pytest.raises(WarpaintError, match=message):
        read_manifest(Path("all.csv"))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"results": ()}, "name a result"),
        ({"results": "lost.mp4"}, "lost.mp4: does not exist"),
        ({"results": "short"}, "short: has 4 frames, against 6 of in.*--frames 4"),
        ({"truth": "short"}, "short: has 4 frames"),
        ({"results": {"source": "in"}}, "cannot be named"),
        ({"frames": 1}, "frames must be"),
        ({"results": SOURCE}, "not frames in memory"),
        ({"results": {"ours": np.stack(SOURCE)}}, "not frames in memory"),
        ({"truth": np.stack(SOURCE)}, "not frames in memory"),
        ({"source": iter(SOURCE)}, "not frames in memory"),
        ({"fit": "pad"}, "fit must be"),
        ({"output": "in/0.png"}, "is a file"),
    ],
)
def test_bad_input_is_refused_before_any_frame_is_scored(arguments, message):
    save("short", SOURCE[:4])
    with pytest.raises(WarpaintError, match=message):
        given = {"source": "in", "results": "in"} | arguments
        warpaint.score(**given, progress=pytest.fail, **OFFLINE)


def test_frames_scores_the_part_that_a_shorter_result_has():
    data = warpaint.score("in", save("short", SOURCE[:4]), frames=4, **OFFLINE)
    assert data["clips"][0]["curves"]["short"]["edit"] == [0] * 4


def test_results_never_share_a_name():
    names = by_name(["a/out.mp4", "b/out.mp4", "source.mp4", "ours.mp4", os.fsdecode(b"\xff.mp4")])
    assert len(names) == 5 and "source" not in names and {"ours", "\ufffd"} < set(names)
