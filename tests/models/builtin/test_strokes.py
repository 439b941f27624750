"""Hand work, where the track has none to carry."""

import cv2
import numpy as np
import pytest
import torch

from benchmarks.restyle.painters import hatch, oil
from tests.footage import HEIGHT, WIDTH, crossing, error, pan, strokes, texture
from warpaint.models.builtin.model import BuiltinModel
from warpaint.models.builtin.painter import Painter
from warpaint.models.builtin.strokes.medium import Strokes
from warpaint.models.builtin.strokes.origins import enlarged_origins
from warpaint.models.protocol import Keyframe
from warpaint.tracking.flow import pixel_grid, warp

MODEL = BuiltinModel.load(torch.device("cpu"))
WORLD = cv2.GaussianBlur(texture(0, HEIGHT, 3 * WIDTH, contrast=0.7), (0, 0), 1.2)


def layers(source, painted):
    return [*MODEL.propagate(Keyframe(source[0], painted), source[1:])]


def fine(picture):
    light = np.float32(picture).mean(2)
    return light - cv2.GaussianBlur(light, (0, 0), 1.5)


def slant(picture):
    """As a doubled angle, whose length is 1 if all lines agree."""
    x, y = (cv2.Sobel(fine(picture), -1, *axis) for axis in ((1, 0), (0, 1)))
    return complex((x * x - y * y).sum(), (2 * x * y).sum()) / (x * x + y * y).sum()


def test_a_view_that_the_keyframe_never_had_gets_strokes_as_strong_and_no_footage():
    source, painted = pan(WORLD, 40, (4, 0)), strokes(WORLD)[:, :WIDTH].copy()
    last = layers(source, painted)[-1]
    assert last.confidence.mean() < 0.05
    assert np.abs(fine(last.colour)).mean() == pytest.approx(np.abs(fine(painted)).mean(), rel=0.15)
    showing, own = (
        np.corrcoef(fine(a).ravel(), fine(b).ravel())[0, 1]
        for a, b in ((last.colour, source[-1]), (painted, source[0]))
    )
    assert showing < own + 0.1
    assert error(*(cv2.blur(x, (9, 9)) for x in (last.colour, source[-1]))) < 6


def test_generated_paint_is_kept_and_moves_with_its_surface():
    *_, earlier, _, _, _, last = layers(pan(WORLD, 45, (3, 0)), strokes(WORLD)[:, :WIDTH].copy())
    moved = fine(earlier.colour)[:, 12:-20], fine(last.colour)[:, :-32]
    assert np.corrcoef(*(x.ravel() for x in moved))[0, 1] > 0.9


def test_a_surface_that_comes_back_has_the_generated_paint_that_it_had():
    places = [*range(0, 80, 4), *range(80, 0, -4), *range(0, 84, 4)]
    source = [WORLD[:, x : x + WIDTH].copy() for x in places]
    made = layers(source, strokes(WORLD)[:, :WIDTH].copy())
    first, again = (fine(made[i].colour)[8:-8, 45:-12] for i in (19, -1))
    assert np.corrcoef(first.ravel(), again.ravel())[0, 1] > 0.7


def test_revealed_surfaces_get_large_patches_of_their_own_kind_and_no_signature():
    wall, thing = (
        texture(0, tint=(60, 90, 170), contrast=0.3),
        texture(1, 36, 28, (190, 50, 40), 0.3),
    )
    source = crossing(wall, thing, range(4, 52, 4))
    painted = crossing(strokes(wall), strokes(thing), [4])[0]
    painted[54:66, 80:100] = 255, 255, 0
    last, revealed = layers(source, painted)[-1], np.s_[20:48, 8:28]
    offsets = last.bookmark["Canvas.offsets"]
    assert (warp(source[0], offsets)[revealed].argmax(2) == 2).mean() > 0.9
    assert (last.colour[revealed].argmax(2) == 2).all()
    assert (np.diff(last.bookmark["Canvas.labels"][revealed], axis=1) != 0).mean() < 0.15


def test_hatching_keeps_its_slant_while_oil_strokes_may_turn():
    world = cv2.GaussianBlur(texture(2, 144, 400, (170, 170, 170), 0.8), (0, 0), 3)
    source, rng = pan(world, 30, (6, 0), (144, 176)), np.random.default_rng(0)
    hatched, oiled = (painter(source[0], source[0], rng) for painter in (hatch, oil))
    assert abs(slant(layers(source, hatched)[-1].colour) - slant(hatched)) < 0.4 * abs(
        slant(hatched)
    )
    medium = Painter(MODEL, Keyframe(source[0], oiled), None).medium
    assert isinstance(medium, Strokes) and medium.source.painting.turns


def test_strokes_that_the_track_stretches_are_repainted():
    source = [cv2.resize(WORLD, None, fx=1.06**i, fy=1)[:, :WIDTH].copy() for i in range(18)]
    last = layers(source, strokes(source[0]))[-1]
    origins = (last.bookmark["Canvas.offsets"] + pixel_grid(HEIGHT, WIDTH)) @ [1, 1j]
    across, down = (np.median(np.abs(np.diff(origins, axis=axis))) for axis in (1, 0))
    assert last.confidence.mean() > 0.5  # so the track alone would stretch them 2.7 times
    assert across == pytest.approx(down, rel=0.05)


def test_a_shot_with_no_keyframe_gets_the_same_strokes():
    key, other = Keyframe(WORLD[:, :WIDTH], strokes(WORLD)[:, :WIDTH]), WORLD[:, -WIDTH:].copy()
    made = MODEL.edit(other, Keyframe(*map(np.ascontiguousarray, key)))
    assert np.abs(fine(made)).mean() == pytest.approx(np.abs(fine(key.painted)).mean(), rel=0.15)
    assert error(*(cv2.blur(x, (9, 9)) for x in (made, other))) < 6


def test_enlarged_patches_meet_at_a_seam_and_never_sweep_between_their_places():
    labels, patches = np.zeros((8, 12), np.uint16), np.array([[1, 0], [-1, 40 + 9j]], np.complex64)
    labels[:, 6:] = 1
    small, large = (pixel_grid(*shape) @ [1, 1j] for shape in ((8, 12), (32, 48)))
    origins = np.where(labels, 40 + 9j - small, small).astype(np.complex64)
    found = enlarged_origins(labels, patches, origins, 32, 48) @ [1, 1j]
    assert np.abs(found - np.where(large.real < 24, large, 163 + 39j - large)).max() < 1e-3
