"""Marks on clips whose right answer is known."""

import cv2
import numpy as np
import pytest
import safetensors.numpy

from benchmarks.restyle import edits
from benchmarks.restyle.marks import SURFACES, covered_and_shaded, scores
from benchmarks.restyle.truth import footage, placement
from tests.footage import HEIGHT, WIDTH, crossing, error, pan, texture
from warpaint.api import CLIP
from warpaint.composite.layers import over
from warpaint.models.edits.marks import MarkModel
from warpaint.models.protocol import Keyframe
from warpaint.render.reel import packed_arrays
from warpaint.tracking.trackers import Trackers

MODEL = MarkModel(Trackers())
WORLD = texture(0, HEIGHT, 320, contrast=0.7)
RED, YELLOW = (250, 20, 30), (255, 220, 0)


def restyle(source, painted):
    layers = MODEL.propagate(Keyframe(source[0], painted), source[1:])
    return [painted, *map(over, layers, source[1:])]


def lettered(picture, scale=1):
    corner = 44 * scale, 42 * scale
    return cv2.putText(picture.copy(), "OK", corner, 0, 0.6 * scale, RED, 2 * scale, cv2.LINE_AA)


def patched(picture, box=np.s_[24:48, 40:72]):
    picture = picture.copy()
    picture[box] = YELLOW
    return picture


def missed(source, truth, frames=np.s_[-1:]):
    """The error, as a share of that of painting nothing."""
    output = restyle(source, truth[0])
    return error(output[frames], truth[frames]) / error(source[frames], truth[frames])


def filmed(film, paint=lettered, world=WORLD):
    return film(world), film(paint(world))


@pytest.mark.parametrize("surface", SURFACES)
def test_small_letters_that_are_covered_and_then_shaded(surface):
    case = covered_and_shaded(footage(CLIP, 1, 640)[0], SURFACES[surface], 32)
    got = scores(restyle(case.source, case.truth[0]), case)
    assert min(got["IoU"], got["shaded IoU"]) > 0.85


def test_lettering_on_two_bending_layers_that_cross():
    case = edits.mark(footage(CLIP))
    assert placement(restyle(case.source, case.truth[0]), case)["IoU"] > 0.96


def test_a_mark_does_not_drift_in_noise():
    rng = np.random.default_rng(0)
    shifts = [(0, 0), *rng.uniform(-2, 2, (60, 2)), (0, 0)]
    noise = rng.normal(0, 3, (len(shifts), HEIGHT, WIDTH, 3))

    def shaken(world):
        views = [cv2.getRectSubPix(world, (WIDTH, HEIGHT), (55.5 + x, 35.5 + y)) for x, y in shifts]
        return [edits.to_uint8(view + grain) for view, grain in zip(views, noise, strict=True)]

    source, truth = filmed(shaken)
    truth = [np.where(a != b, b, a) for a, b in zip(source, truth, strict=True)]
    assert missed(source, truth) < 0.08


def test_layers_have_the_paint_s_own_colour_and_opacity():
    source = pan(WORLD, 3)
    key = Keyframe(source[0], lettered(source[0]))
    ink = lettered(np.zeros_like(WORLD))[..., 0] * (255 / RED[0])
    for layer, left in ((MODEL.layer(key), 0), ([*MODEL.propagate(key, source[1:])][-1], 4)):
        wanted = ink[:, left : left + WIDTH]
        assert error(layer.opacity[wanted > 0], wanted[wanted > 0]) < 10
        assert error(layer.colour[wanted > 60], RED) < 8
        assert not layer.opacity[cv2.dilate(wanted, np.ones((3, 3))) == 0].any()
    assert np.abs(np.int16(over(MODEL.layer(key), key.source)) - key.painted).max() <= 1


def test_half_transparent_paint_stays_so():
    painted = cv2.addWeighted(patched(WORLD), 0.5, WORLD, 0.5, 0)
    layer = MODEL.layer(Keyframe(WORLD, painted))
    assert error(layer.opacity[24:48, 40:72], 128) < 6
    assert error(layer.colour[24:48, 40:72], YELLOW) < 8


def test_a_flat_patch_stays_flat_while_the_print_beneath_it_softens():
    source = [cv2.GaussianBlur(f, (0, 0), 0.1 + t / 6) for t, f in enumerate(pan(WORLD, 8))]
    assert restyle(source, patched(source[0]))[-1][29:43, 31:53].std((0, 1)).max() < 1.5


def test_a_mark_goes_behind_a_passing_thing_and_comes_back_whole():
    thing, lefts = texture(4, 44, 24, (40, 160, 60), 0.5), range(2, 88, 4)
    source, truth = filmed(lambda world: crossing(world, thing, lefts, top=12), world=texture(3))
    output, on_thing = restyle(source, truth[0]), np.s_[15:53, lefts[11] + 3 : lefts[11] + 21]
    assert error(output[11][on_thing], source[11][on_thing]) < 0.5
    assert error(output[-1], truth[-1]) < 0.05 * error(source[-1], truth[-1])


def test_a_thing_of_the_surface_s_own_colours_hides_a_mark():
    ground, slab = (texture(seed, 160, 240, contrast=0.2) for seed in (0, 1))
    source, truth = [], []
    for edge in range(0, 200, 5):
        for clip, picture in ((source, ground.copy()), (truth, lettered(ground, 2))):
            picture[:, :edge] = slab[:, 240 - edge :]
            clip.append(picture)
    assert placement(restyle(source, truth[0]), edits.Case(source, truth))["IoU"] > 0.9


def test_a_thing_that_creeps_over_a_mark_hides_it():
    hand = np.full((HEIGHT, WIDTH, 3), (200, 130, 90))
    floor, across = texture(5, contrast=0.15), np.arange(WIDTH)[:, None]

    def creep(world):
        covers = [((30 + 0.6 * t - across) / 4).clip(0, 1) for t in range(50)]
        return [edits.to_uint8(world + cover * (hand - world)) for cover in covers]

    assert missed(*filmed(creep, patched, floor)) < 0.15


def test_a_passing_thing_does_not_drag_a_mark_on_a_plain_floor():
    floor, walker = texture(1, contrast=0.5), texture(2, 30, 10, (30, 30, 40), 0.3)
    floor[14:58, 34:78] = texture(3, 44, 44, contrast=0.03)
    clips = filmed(lambda world: crossing(world, walker, range(10, 100, 2), top=30), patched, floor)
    assert missed(*clips, np.s_[1:]) < 0.05


@pytest.mark.parametrize("contrast", [0.03, 0.7])
def test_a_shadow_shades_a_mark(contrast):
    lights = [1 - 0.5 * ((4 * t - np.arange(WIDTH)[:, None]) / 4).clip(0, 1) for t in range(24)]
    world = texture(6, tint=(170, 160, 150), contrast=contrast)
    clips = filmed(lambda w: [edits.to_uint8(w * light) for light in lights], patched, world)
    assert missed(*clips, np.s_[10:]) < 0.12


def test_a_mark_fades_with_the_picture():
    gains = np.linspace(1, 0.2, 12)
    clips = filmed(lambda w: [np.uint8(f * g) for f, g in zip(pan(w, 12), gains, strict=True)])
    assert missed(*clips) < 0.15


def test_a_mark_that_leaves_the_picture_is_found_again():
    lefts = [*range(0, 160, 8), 160, 160, *range(160, -1, -8)]
    clips = filmed(lambda world: [world[:, x : x + WIDTH].copy() for x in lefts])
    assert missed(*clips, np.s_[1:]) < 0.1


def test_a_mark_is_found_elsewhere_after_the_whole_picture_was_hidden():
    curtain, world = texture(7, 144, 224), texture(8, 144, 224)
    turn = cv2.getRotationMatrix2D((112, 72), 25, 0.9) + np.array([[0, 0, 12], [0, 0, -6]])

    def film(world):
        return [world, world, *[curtain] * 3, *[cv2.warpAffine(world, turn, (224, 144))] * 6]

    source, truth = filmed(film, lambda picture: lettered(picture, 2), world)
    assert np.array_equal(restyle(source, truth[0])[2:5], source[2:5])
    assert missed(source, truth) < 0.12


def test_a_mark_takes_its_surface_s_motion_blur():
    lefts = np.cumsum([0, 3, 6, 8, 8, 8])
    world = texture(9, HEIGHT, 200)

    def film(world):
        speeds = np.diff(lefts, prepend=0)
        smeared = [cv2.blur(world, (speed * 7 // 8 | 1, 1)) for speed in speeds]
        return [w[:, x : x + WIDTH] for w, x in zip(smeared, lefts, strict=True)]

    assert missed(*filmed(film, world=world)) < 0.2


def test_a_mark_goes_out_of_focus_with_its_surface():
    blurs = [0.01, 0.5, 1, 1.5, *[2] * 6]
    assert missed(*filmed(lambda w: [cv2.GaussianBlur(w, (0, 0), s) for s in blurs])) < 0.2


def test_a_stroke_over_an_object_s_edge_stays_whole_on_the_object():
    wall, thing = texture(1, 120, 200), texture(2, 70, 60, (60, 60, 140), 0.8)
    source = crossing(wall, thing, range(20, 80, 3), top=20)
    first, last = (patched(source[t], np.s_[50:58, 36 + 3 * t : 92 + 3 * t]) for t in (0, 19))
    assert error(restyle(source, first)[-1], last) < 0.1 * error(source[-1], last)


def test_a_mark_on_a_card_that_turns_away_goes():
    wall, card = texture(1, 120, 160, contrast=0.4), texture(2, 80, 80, (150, 110, 70))

    def film(card):
        frames = [wall.copy() for _ in range(24)]
        for t, frame in enumerate(frames[:18]):
            half = round(40 * np.cos(t * np.pi / 36))
            frame[20:100, 80 - half : 80 + half] = cv2.resize(card, (2 * half, 80), interpolation=3)
        return frames

    source, truth = filmed(film, lambda picture: patched(picture, np.s_[28:52, 24:56]), card)
    output = restyle(source, truth[0])
    assert error(output[11], truth[11]) < 0.2 * error(source[11], truth[11])
    assert np.array_equal(output[19:], source[19:])


def test_a_large_frame_is_drawn_from_the_full_size_paint():
    world = cv2.resize(texture(9, 270, 500), None, fx=4, fy=4, interpolation=cv2.INTER_CUBIC)
    clips = filmed(lambda w: pan(w, 4, (13, 0), (1080, 1920)), lambda w: lettered(w, 14), world)
    assert missed(*clips) < 0.03


def test_a_bookmark_goes_on_with_the_same_layers():
    case = covered_and_shaded(footage(CLIP, 1, 384)[0], SURFACES["rock"], 16)
    key = Keyframe(case.source[0], patched(case.truth[0], np.s_[2:12, 150:170]))
    whole = [*MODEL.propagate(key, case.source[1:])]
    for done in (2, 5, 11):
        stored = safetensors.numpy.load(packed_arrays(whole[done - 1].bookmark))
        rest = MODEL.propagate(key, case.source[done + 1 :], stored)
        for got, wanted in zip(rest, whole[done:], strict=True):
            assert all(map(np.array_equal, got[:3], wanted[:3]))
            assert packed_arrays(got.bookmark) == packed_arrays(wanted.bookmark)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("shape", [(16, 16), (17, 333), (333, 17), (64, 64)])
@pytest.mark.parametrize("box", [np.s_[:5, :6], np.s_[-1:, -1:], np.s_[:, 3:], np.s_[:0, :0]])
@pytest.mark.parametrize("kind", ["black", "white", "noise"])
def test_any_shape_and_content_gives_sound_layers(shape, box, kind):
    rng = np.random.default_rng(0)
    low, high = {"black": (0, 1), "white": (255, 256), "noise": (0, 256)}[kind]
    source = rng.integers(low, high, size=(4, *shape, 3), dtype=np.uint8)
    output = restyle(source, patched(source[0], box))
    if kind != "noise":
        assert error(output[-1], output[0]) < 0.5
