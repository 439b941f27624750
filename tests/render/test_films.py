"""Many keyframes, ranges, masks, mattes and suggestions, as users call them."""

import cv2
import numpy as np
import pytest

import warpaint
from tests.films import HEIGHT, WIDTH, error, load, pan, restyled, save, scene, tinted
from warpaint.cli import main
from warpaint.media.stills import write_image

FRAMES = np.stack(pan(scene(0), 8))


@pytest.fixture
def source(tmp_path):
    return save(FRAMES, tmp_path / "source", first=101)


def disc(x):
    return cv2.circle(np.zeros((HEIGHT, WIDTH), np.uint8), (x, 32), 16, 255, -1)


def test_paint_spreads_both_ways_and_fades_between_keyframes(source):
    keys = {2: tinted(FRAMES[2], (40, 0, 0)), 6: tinted(FRAMES[6], (-40, 0, 0))}
    calls = []
    result = restyled(source, keys, progress=lambda *call: calls.append(call))
    assert all(np.array_equal(result[index], keys[index]) for index in keys)
    reds = (np.float32(result) - FRAMES)[..., 0].mean((1, 2))
    assert reds == pytest.approx([40, 40, 40, 20, 0, -20, -40, -40], abs=6)
    assert calls == sorted(calls)
    assert calls[-1] == (8, 8)
    # A range gives the frames of the whole, under their own names.
    assert np.array_equal(restyled(source, keys, "part", start=4, end=5, resume=False), result[4:6])
    assert sorted(f.name for f in source.with_name("part").iterdir()) == ["0105.png", "0106.png"]


def test_a_folder_of_keyframes_is_numbered_like_the_source(source, tmp_path):
    (keys := tmp_path / "keys").mkdir()
    write_image(keys / "shot1_0103_v2.png", tinted(FRAMES[2]))
    write_image(tmp_path / "b.png", tinted(FRAMES[3], (0, 9, 0)))
    given = ["-k", str(keys), "-k", f"3={tmp_path}/b.png", "--start", "2", "--end", "3"]
    main(["restyle", str(source), *given, "-o", f"{tmp_path}/out/"])
    assert np.array_equal(load(tmp_path / "out"), [tinted(FRAMES[2]), tinted(FRAMES[3], (0, 9, 0))])


@pytest.mark.parametrize("painted", [0, 5])
def test_a_lone_keyframe_is_of_frame_0_or_of_the_start(source, painted):
    assert error(restyled(source, FRAMES[painted], start=5), FRAMES[5:]) == 0


def test_a_preview_is_small_and_short_and_shows_the_keyframe(tmp_path):
    frames = [np.full((270, 960, 3), level, np.uint8) for level in range(80)]
    result = restyled(save(frames, tmp_path / "source"), {30: frames[30]}, preview=True)
    assert result.shape == (48, 136, 480, 3)
    assert result[:, 0, 0, 0].tolist() == [*range(6, 54)]


@pytest.mark.parametrize("invert", [False, True])
def test_a_still_mask_follows_the_motion_both_ways(source, tmp_path, invert):
    result = restyled(
        source,
        {3: tinted(FRAMES[3])},
        mask=disc(50),
        invert_mask=invert,
        alpha_matte=tmp_path / "alpha",
    )
    for index, alpha in enumerate(load(tmp_path / "alpha")[..., 0]):
        area = disc(50 + 2 * (3 - index)) ^ (255 * invert)
        inside, outside = (
            cv2.erode(a, np.ones((size, size))) > 0 for a, size in ((area, 9), (~area, 5))
        )
        assert np.array_equal(result[index][outside], FRAMES[index][outside])
        assert error(result[index][inside], tinted(FRAMES[index])[inside]) < 3
        assert (alpha[outside].max(), alpha[inside].min()) == (0, 255)
        assert ((alpha > 20) & (alpha < 235)).sum() > 100  # feathered


def test_a_mask_for_each_frame_and_the_confidence(source, tmp_path):
    shapes = np.stack([disc(20 + 8 * index) for index in range(8)])
    masks = save(shapes[..., None].repeat(3, -1), tmp_path / "masks")
    result = restyled(
        source, tinted(FRAMES[0]), mask=masks, feather=0, confidence_matte=tmp_path / "sure"
    )
    assert np.array_equal((result != FRAMES).any(-1), shapes > 0)
    sure = load(tmp_path / "sure")[-1]
    assert sure[:, :70].mean() > 200
    assert sure[:, -8:].mean() < 30  # the pan has brought this in


def test_a_tracked_mask_stops_at_a_cut(tmp_path):
    frames, said = [*FRAMES[:2], *pan(scene(1), 2)], []
    keys = {0: tinted(frames[0]), 3: tinted(frames[3])}
    result = restyled(save(frames, tmp_path / "source"), keys, mask=disc(50), notify=said.append)
    assert np.array_equal(result[2:], frames[2:])
    assert said == ["shot 2 (frames 2 to 3) has no mask, and is left as it is"]


def test_suggest_finds_the_unpainted_shot_then_the_end_of_the_pan(tmp_path):
    frames = [*pan(scene(0), 12, speed=6), *pan(scene(1), 8, speed=0)]
    source = save(frames, tmp_path / "source", first=1)
    first, second = warpaint.suggest(source, [0], count=2, output=tmp_path / "keys")
    assert first.frame >= 12
    assert (first.tracked, first.gain) == pytest.approx((0, 0.4), abs=0.02)
    assert 6 <= second.frame < 12
    # The exports are keyframes as they stand: unpainted, they give back the source.
    assert np.array_equal(restyled(source, tmp_path / "keys"), frames)


def test_suggest_says_when_nothing_would_help(tmp_path, capsys):
    main(["suggest", str(save([FRAMES[0]] * 4, tmp_path / "source")), "-k", "2"])
    assert "add nothing" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("keyframe", "options", "cause"),
    [
        ({8: FRAMES[0]}, {}, "no frame has the number 8; they are 0 to 7, or 101 to 108"),
        ({-1: FRAMES[0]}, {}, "-1 is not a frame"),
        ("3=absent.png", {}, "absent.png: does not exist"),
        ({0: FRAMES[0], 101: FRAMES[0]}, {}, "both for frame 101"),
        ({0: FRAMES[0]}, {"start": 8}, "start: no frame has the number 8"),
        (FRAMES[0], {"start": 3, "end": 2}, "end 2 comes before start 3"),
        (FRAMES[0], {"cuts": "3;4"}, "cuts must be"),
        (FRAMES[0], {"cuts": "8"}, "cuts: no frame has the number 8"),
        (FRAMES[0], {"mask": "short"}, "short: has 2 frames, but .* has 8"),
        (FRAMES[0], {"mask": "absent.mp4"}, "absent.mp4: does not exist"),
        (FRAMES[0], {"mask": disc(50).T.copy()}, "aspect ratio"),
        (FRAMES[0], {"mask": 0 * disc(50)}, "all black"),
        (FRAMES[0], {"invert_mask": True}, "needs a mask"),
        (FRAMES[0], {"alpha_matte": "out/alpha"}, "a place of their own"),
    ],
)
def test_bad_input_names_its_cause_and_writes_nothing(
    source, monkeypatch, keyframe, options, cause
):
    monkeypatch.chdir(source.parent)
    save(FRAMES[:2], source.with_name("short"))
    with pytest.raises(warpaint.WarpaintError, match=cause):
        restyled(source, keyframe, **options)
    assert not source.with_name("out").exists()
