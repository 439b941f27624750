"""Curves against published values, and the view against its inverse."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from warpaint.composite.finish import painted_plate
from warpaint.composite.layers import Layer, over
from warpaint.media.colour import BT709, WIDE_PRIMARIES, Colour
from warpaint.media.curves import CURVES
from warpaint.media.plate import Plate, retyped

seeded = settings(derandomize=True, deadline=None, database=None, max_examples=60)
colours = st.builds(
    Colour, st.sampled_from([*CURVES, 2.2]), st.sampled_from([BT709, *WIDE_PRIMARIES.values()])
)


@pytest.mark.parametrize(
    ("name", "light", "signal"),
    [
        ("srgb", 0.18, 0.4614),
        ("bt709", 0.18, 0.409),
        ("lightness", 0.18, 0.495),
        ("pq", 1, 0.5807),
        ("pq", 1000 / 203, 0.7518),
        ("hlg", 1, 0.75),
        ("hlg", 1000 / 203, 1),
        ("log", 0, 95 / 1023),
        ("log", 1, 685 / 1023),
    ],
)
def test_curves_meet_their_standards(name, light, signal):
    assert CURVES[name].to_signal(np.full((1, 1, 3), light, np.float32)) == pytest.approx(
        signal, abs=3e-4
    )


@seeded
@given(colours, st.integers(0, 99))
def test_a_view_comes_back_through_its_inverse(colour, seed):
    view = np.random.default_rng(seed).uniform(0.05, 1, (8, 8, 3)).astype(np.float32)
    view = (view + view.mean(2, keepdims=True)) / 2  # or it might lie outside a gamut
    assert colour.viewed(colour.unviewed(view)) == pytest.approx(view, abs=1 / 510)


@seeded
@given(colours, st.sampled_from([np.uint16, np.float16, np.float32]), st.integers(0, 99))
def test_a_painted_plate_shows_the_paint_and_is_exact_elsewhere(colour, dtype, seed):
    rng = np.random.default_rng(seed)
    plate = Plate(retyped(rng.random((9, 16, 3), np.float32), dtype), colour=colour)
    grey = np.full((9, 16, 3), rng.integers(40, 200), np.uint8) + np.uint8([30, 0, 10])
    layer = Layer(grey, opacity=np.uint8(255) * (rng.random((9, 16)) < 0.5))
    image = over(layer, frame := plate.view())
    painted = painted_plate(plate, layer, frame, image)
    assert np.array_equal(painted.pixels[layer.opacity == 0], plate.pixels[layer.opacity == 0])
    assert np.abs(np.int16(painted.view()) - image).max() <= 2
