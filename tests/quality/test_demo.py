"""The demo as a new user runs it. Its painting has no known answer after the first frame."""

import os
import subprocess
import sys

import numpy as np
import pytest
from PIL import Image

from benchmarks.restyle.edits import blur, grey
from benchmarks.restyle.truth import flicker
from tests.media.player import play, probe
from tests.quality.bars import ASSETS, check

LATE = range(50, 75, 6)
PAINTED = {
    "everywhere": {"strokes": 0.886, "source showing": 0.126},
    "moved": {"strokes": 0.856, "source showing": 0.15},
}


@pytest.fixture(scope="module")
def file(tmp_path_factory):
    folder = tmp_path_factory.mktemp("demo")
    private = os.environ | {"WARPAINT_CACHE": str(folder / "cache")}
    subprocess.run([sys.executable, "-m", "warpaint", "demo"], cwd=folder, env=private, check=True)
    return folder / "demo.mp4"


@pytest.fixture(scope="module")
def demo(file):
    return play(file)


@pytest.fixture(scope="module")
def source():
    return play(ASSETS / "bunny.mp4")


@pytest.fixture(scope="module")
def painting():
    with Image.open(ASSETS / "bunny-painted.jpg") as image:
        return np.array(image.convert("RGB"))


def fine(image):
    return grey(image) - blur(grey(image), 1.5)


def broad(image):
    return blur(image, 4)


def moved(source, index):
    """Where the rabbit has come or gone. Elsewhere, a frozen painting would do."""
    return np.abs(broad(source.frames[index]) - broad(source.frames[0])).max(2) > 30


def test_it_has_the_clips_size_timing_and_sound(file, demo, source):
    assert demo.frames.shape == (75, 360, 640, 3)
    assert demo.times == pytest.approx(source.times, abs=0.001)
    assert demo.duration == pytest.approx(3, abs=0.001)
    assert [stream["codec_type"] for stream in probe(file)["streams"]] == ["video", "audio"]


def test_the_first_frame_is_the_painting(file, painting):
    first = play(file, sited=True).frames[0]
    check({"error": np.abs(np.float32(first) - painting).mean()}, {"error": 3.162})


@pytest.mark.parametrize("where", PAINTED)
def test_late_frames_are_still_painted(demo, source, painting, where):
    def texture(image, index, region):
        """How much of the source's grain shows, and the strength of what does not follow it."""
        got, grain = fine(image)[region], fine(source.frames[index])[region]
        showing = got @ grain / (grain @ grain)
        return showing, np.abs(got - showing * grain).mean()

    regions = {i: moved(source, i) if where == "moved" else np.ones((360, 640), bool) for i in LATE}
    showing, strokes = np.mean([texture(demo.frames[i], i, regions[i]) for i in LATE], 0)
    _, painted = np.mean([texture(painting, 0, regions[i]) for i in LATE], 0)
    check({"strokes": strokes / painted, "source showing": showing}, PAINTED[where])


def test_late_frames_follow_the_footage_in_the_paintings_colours(demo, source, painting):
    def changes(frames):
        return np.concatenate([(broad(frames[i]) - broad(frames[0])).ravel() for i in LATE])

    got, wanted = changes(demo.frames), changes(source.frames)
    tint, late = np.float32(painting) - source.frames[0], np.float32(demo.frames[-1])
    scores = {
        "likeness of motion": np.corrcoef(got, wanted)[0, 1],
        "amount of motion": got @ wanted / (wanted @ wanted),
        "colour drift": np.abs((late - source.frames[-1] - tint).mean((0, 1))).max(),
    }
    check(scores, {"likeness of motion": 0.941, "amount of motion": 0.867, "colour drift": 0.779})


@pytest.mark.parametrize(("start", "measured"), [(6, 2.874), (67, 1.187)], ids=["moving", "late"])
def test_it_does_not_flicker(demo, source, start, measured):
    got, footage = (played.frames[start : start + 8] for played in (demo, source))
    check({"flicker": flicker(got, footage, np.ones(got.shape[:3], bool))}, {"flicker": measured})
