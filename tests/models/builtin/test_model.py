"""What the shipped weights do, on clips whose right answer is known."""

import io
from dataclasses import replace
from itertools import count, islice

import cv2
import numpy as np
import PIL.Image
import pytest
import torch

from tests.footage import HEIGHT, WIDTH, crossing, error, pan, strokes, texture
from warpaint.composite.layers import over
from warpaint.models.builtin.model import BuiltinModel
from warpaint.models.builtin.weights import load_denoiser
from warpaint.models.protocol import Keyframe
from warpaint.tracking.trackers import Trackers

MODEL = BuiltinModel.load(torch.device("cpu"))
WORLD = texture(0, HEIGHT, 160, contrast=0.7)
SOURCE, PAINTED = pan(WORLD, 10), pan(strokes(WORLD), 10)
STILL_IN_VIEW = np.s_[:, :90]


def restyle(source, painted, model=MODEL):
    return [*map(over, model.propagate(Keyframe(source[0], painted), source[1:]), source[1:])]


def lettered(picture, scale=1):
    corner = (44 * scale, 42 * scale)
    return cv2.putText(
        picture.copy(), "OK", corner, 0, 0.6 * scale, (250, 20, 30), 2 * scale, cv2.LINE_AA
    )


def contrast(picture):
    return error(picture, cv2.GaussianBlur(picture, (0, 0), 2))


def test_an_unedited_keyframe_gives_back_the_source():
    assert np.array_equal(restyle(SOURCE, SOURCE[0]), SOURCE[1:])


def test_a_colour_grade_reaches_what_the_keyframe_never_showed():
    graded = [255 - frame[..., ::-1] for frame in SOURCE]
    assert error(restyle(SOURCE, graded[0])[-1][:, 96:], graded[-1][:, 96:]) < 1.5


def test_strokes_stick_to_the_surface():
    last = restyle(SOURCE, PAINTED[0])[-1]
    assert error(last[STILL_IN_VIEW], PAINTED[-1][STILL_IN_VIEW]) < 0.15 * error(SOURCE, PAINTED)


def test_strokes_keep_their_contrast_on_a_blank_wall_and_where_it_is_revealed():
    wall, thing = (
        texture(1, tint=(190, 190, 180), contrast=0.03),
        texture(2, 36, 28, (60, 40, 40), 0.4),
    )
    source = crossing(wall, thing, [*range(4, 64, 3), *[61] * 20])
    painted = crossing(strokes(wall), strokes(thing), [4])[0]
    last = restyle(source, painted)[-1]
    assert contrast(last[58:]) == pytest.approx(contrast(painted[58:]), rel=0.1)
    assert contrast(last[20:48, 8:28]) > 0.5 * contrast(painted[58:]) > 3 * contrast(wall)


@pytest.mark.parametrize("saved_as", ["PNG", "JPEG"])
def test_a_mark_moves_and_all_else_stays_exactly(saved_as):
    smooth = cv2.GaussianBlur(WORLD, (0, 0), 1.5)
    source, truth, file = pan(smooth, 10), pan(lettered(smooth), 10), io.BytesIO()
    PIL.Image.fromarray(truth[0]).save(file, saved_as, quality=90)
    saved = np.array(PIL.Image.open(file))
    last, first_mark = restyle(source, saved)[-1], (truth[0] != source[0]).any(2)
    mark = (truth[-1] != source[-1]).any(2)
    away = cv2.dilate(mark.view(np.uint8), np.ones((25, 25))) == 0
    assert np.array_equal(last[away], source[-1][away])
    assert error(last[mark], truth[-1][mark]) < 4 + error(saved[first_mark], truth[0][first_mark])


def test_a_mark_goes_behind_a_passing_thing_and_comes_back_whole():
    backdrop, thing, lefts = texture(3), texture(4, 44, 24, (40, 160, 60), 0.5), range(2, 88, 4)
    source, truth = (crossing(b, thing, lefts, top=12) for b in (backdrop, lettered(backdrop)))
    results = restyle(source, truth[0])
    on_thing = np.s_[15:53, lefts[11] + 3 : lefts[11] + 21]
    assert error(results[10][on_thing], source[11][on_thing]) < 0.5
    assert error(results[-1], truth[-1]) < 0.1 * error(source[-1], truth[-1])


def test_a_mark_has_no_halo_between_whole_pixels():
    smooth = cv2.GaussianBlur(WORLD, (0, 0), 1.5)
    barred = smooth.copy()
    barred[28:44, 50:66] = 255, 0, 255
    source = [cv2.getRectSubPix(smooth, (WIDTH, HEIGHT), (55.5 + t / 2, 35.5)) for t in range(4)]
    last = restyle(source, barred[:, :WIDTH].copy())[-1]
    assert error(last[30:42, 50:63], barred[30:42, 52:65]) < 3
    assert error(last[30:42, [47, 65]], source[-1][30:42, [47, 65]]) < 3


@pytest.mark.parametrize("seed", range(3))
def test_a_mark_stays_whole_while_reflections_change_beneath_it(seed):
    first, later = (texture(2 * seed + s, 48, 44, (60, 60, 70), 0.9) for s in (20, 21))
    for thing in (first, later):
        cv2.rectangle(thing, (0, 0), (43, 47), (10, 10, 10), 7)
    wall, marked = texture(1, tint=(200, 200, 190), contrast=0.2), first.copy()
    marked[14:34, 12:32] = 255, 220, 0
    source = [
        crossing(wall, cv2.addWeighted(first, 1 - t / 20, later, t / 20, 0), [6 + 2 * t], 12)[0]
        for t in range(21)
    ]
    yellow = (
        np.abs(restyle(source, crossing(wall, marked, [6], 12)[0])[-1] - [255, 220, 0]).max(2) < 60
    )
    assert yellow[26:46, 58:78].mean() > 0.85
    assert yellow.sum() == pytest.approx(400, rel=0.15)


def test_a_passing_thing_does_not_drag_a_mark_on_a_plain_floor():
    floor, walker = texture(1, contrast=0.5), texture(2, 30, 10, (30, 30, 40), 0.3)
    floor[14:58, 34:78] = texture(3, 44, 44, contrast=0.03)
    marked = cv2.circle(floor.copy(), (56, 36), 12, (255, 220, 0), -1)
    source, truth = (crossing(b, walker, range(10, 100, 2), top=30) for b in (floor, marked))
    assert error(restyle(source, truth[0])[-1], truth[-1]) < 0.1 * error(source[-1], truth[-1])


def test_paint_fades_with_the_picture():
    inverted = 255 - PAINTED[0]
    gains = np.linspace(1, 0.3, 10)
    last = restyle([np.uint8(f * gain) for f, gain in zip(SOURCE, gains, strict=True)], inverted)[
        -1
    ]
    assert error(last[STILL_IN_VIEW], 0.3 * (255 - PAINTED[-1][STILL_IN_VIEW])) < 2


def test_a_recoloured_object_does_not_spill_onto_what_passes_in_front():
    backdrop, hand = texture(5, contrast=0.4), texture(6, 20, 20, (220, 160, 130), 0.4)
    backdrop[14:58, 40:76] = texture(7, 44, 36, (40, 150, 60), 0.5)
    blue = backdrop.copy()
    blue[14:58, 40:76] = blue[14:58, 40:76, [0, 2, 1]]
    source, truth = (crossing(b, hand, range(4, 52, 4), top=26) for b in (backdrop, blue))
    last = restyle(source, truth[0])[-1]
    assert error(last[29:43, 51:65], source[-1][29:43, 51:65]) < 1
    assert error(last, truth[-1]) < 0.15 * error(source[-1], truth[-1])


@pytest.mark.parametrize(("stick", "brightness"), [(0, 0.6), (1, 1)])
def test_stick_chooses_whether_paint_follows_the_light(stick, brightness):
    fading = [np.uint8(f * gain) for f, gain in zip(SOURCE, np.linspace(1, 0.6, 10), strict=True)]
    last = restyle(fading, PAINTED[0], replace(MODEL, stick=stick))[-1]
    assert error(last[STILL_IN_VIEW], brightness * PAINTED[-1][STILL_IN_VIEW]) < 3


def test_large_frames_keep_detail_finer_than_the_working_size():
    world = texture(8, 4 * HEIGHT, 4 * WIDTH + 40, contrast=0.6)
    source, truth = (pan(w, 5, (6, 0), (4 * HEIGHT, 4 * WIDTH)) for w in (world, strokes(world)))
    last = restyle(source, truth[0], replace(MODEL, trackers=Trackers(128)))[-1]
    assert error(last[:, :400], truth[-1][:, :400]) < 0.3 * error(source, truth)
    assert contrast(last[:, :400]) == pytest.approx(contrast(truth[-1][:, :400]), rel=0.08)


def test_a_local_edit_of_a_large_frame_leaves_the_rest_exactly():
    world = texture(9, 4 * HEIGHT, 4 * WIDTH + 40)
    source, truth = (
        pan(w, 4, (6, 0), (4 * HEIGHT, 4 * WIDTH)) for w in (world, lettered(world, 4))
    )
    last = restyle(source, truth[0], replace(MODEL, trackers=Trackers(128)))[-1]
    assert np.array_equal(last[:, :120], source[-1][:, :120])
    assert error(last, truth[-1]) < 0.1 * error(source, truth)


@pytest.mark.parametrize("changes", [{}, {"steps": 3}, {"merge": 0.5}])
def test_the_seed_decides_the_frames(changes):
    model = replace(MODEL, **changes)
    first, again, other = (
        restyle(SOURCE[:4], PAINTED[0], replace(model, seed=s)) for s in (1, 1, 2)
    )
    assert np.array_equal(first, again)
    assert not np.array_equal(first, other)
    assert error(first[-1][STILL_IN_VIEW], PAINTED[3][STILL_IN_VIEW]) < 0.3 * error(SOURCE, PAINTED)


@pytest.mark.parametrize("painted", [PAINTED[0], lettered(SOURCE[0])], ids=["whole", "local"])
def test_a_bookmark_goes_on_with_the_same_frames(painted):
    model, key = replace(MODEL, steps=2), Keyframe(SOURCE[0], painted)
    whole = [*model.propagate(key, SOURCE[1:8])]
    rest = model.propagate(key, SOURCE[3:8], whole[1].bookmark)
    assert np.array_equal([r.colour for r in rest], [r.colour for r in whole[2:]])


def test_stages_that_take_turns_give_the_same_frames(monkeypatch):
    side_by_side = restyle(SOURCE[:4], PAINTED[0])
    monkeypatch.setattr("warpaint.models.builtin.model.takes_threads", lambda _: False)
    assert error(restyle(SOURCE[:4], PAINTED[0]), side_by_side) < 0.05


def test_runs_agree_to_the_last_bit_wherever_their_arrays_lie():
    """The smallest difference would grow, once it tipped a choice of the tracker's."""
    clutter, states = [], []
    for size in range(4):
        clutter.append(np.zeros(1004 * size + 3))
        *_, last = MODEL.propagate(Keyframe(SOURCE[0], PAINTED[0]), SOURCE[1:4])
        states.append({name: value.tobytes() for name, value in last.bookmark.items()})
    assert all(state == states[0] for state in states)


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16])
def test_half_precision_gives_nearly_the_same_frames(dtype):
    half = replace(MODEL, denoiser=load_denoiser().to(dtype), merge=0.3)
    assert error(*(restyle(SOURCE[:3], PAINTED[0], model) for model in (MODEL, half))) < 0.3


def test_frames_stream_with_their_confidence():
    taken = count()
    endless = (SOURCE[min(next(taken) + 1, 9)] for _ in count())
    *_, last = islice(MODEL.propagate(Keyframe(SOURCE[0], PAINTED[0]), endless), 9)
    assert next(taken) < 20
    assert last.confidence[STILL_IN_VIEW].mean() > 0.95 > 0.05 > last.confidence[:, 100:].mean()


@pytest.mark.parametrize("shape", [(16, 16), (17, 333), (333, 17), (45, 61)])
@pytest.mark.parametrize("kind", ["black", "noise"])
def test_any_shape_and_content_gives_sound_frames(shape, kind):
    source = np.random.default_rng(0).integers(
        200 if kind == "noise" else 1, size=(4, *shape, 3), dtype=np.uint8
    )
    assert error(restyle(source, source[0] + 40), source[1:] + 40) < 2
