"""Flat fills and ink."""

import io
from dataclasses import replace

import cv2
import numpy as np
import PIL.Image
import pytest
import torch

from tests.footage import error, strokes, texture
from warpaint.composite.layers import over
from warpaint.models.builtin.fills.palette import read_cel
from warpaint.models.builtin.model import BuiltinModel
from warpaint.models.protocol import Keyframe
from warpaint.tracking.trackers import Trackers

MODEL = BuiltinModel.load(torch.device("cpu"))
SKY, GRASS, BALL, INK = (200, 225, 250), (90, 190, 70), (240, 60, 40), (20, 15, 25)


def shot(discs, scale=1):
    """A frame and its cel. Only the discs have an outline."""
    height, width = 96 * scale, 160 * scale
    frame, cel = (
        texture(0, height, width, (150, 160, 200), 0.25),
        np.full((height, width, 3), SKY, np.uint8),
    )
    frame[60 * scale :], cel[60 * scale :] = (
        texture(1, height, width, (70, 110, 50), 0.25)[60 * scale :],
        GRASS,
    )
    for x, y, radius in scale * np.array(discs):
        disc = cv2.circle(np.zeros((height, width), np.uint8), (x, y), radius, 1, -1) > 0
        frame[disc] = np.roll(texture(2, height, width, (170, 70, 60), 0.25), (y, x), (0, 1))[disc]
        cel[disc] = BALL
        cv2.circle(cel, (x, y), radius, INK, scale + 1, cv2.LINE_AA)
    return frame, cel


@pytest.mark.parametrize("saved_as", ["PNG", "JPEG"])
def test_a_cels_colours_and_lines_are_read(saved_as):
    PIL.Image.fromarray(shot([(40, 55, 22)])[1]).save(file := io.BytesIO(), saved_as, quality=92)
    colours, inked, ink, _ = read_cel(np.array(PIL.Image.open(file))).style
    sky, grass, ball = (np.abs(colours - colour).sum(1).argmin() for colour in (SKY, GRASS, BALL))
    assert colours[[sky, grass, ball]] == pytest.approx(np.array([SKY, GRASS, BALL]), abs=2)
    assert (inked[ball, sky], inked[ball, grass], inked[sky, grass]) == (1, 1, 0)
    assert ink == pytest.approx(INK, abs=20)


def test_strokes_photographs_and_gradients_are_no_cels():
    ramp = np.broadcast_to(np.linspace(60, 150, 160)[:, None], (96, 160, 3)).astype(np.uint8)
    assert not any(map(read_cel, (strokes(texture(0)), texture(0), ramp.copy())))


@pytest.mark.parametrize("scale", [1, 3])
def test_a_thing_that_enters_is_filled_flat_and_outlined(scale):
    frames = [shot([(40, 55, 22), (190 - 6 * i, 35, 16)], scale) for i in range(13)]
    model, (source, truth) = replace(MODEL, trackers=Trackers(124)), frames[-1]
    *_, layer = model.propagate(Keyframe(*frames[0]), [frame for frame, _ in frames[1:]])
    made = over(layer, source)
    flat = cv2.morphologyEx(truth, cv2.MORPH_GRADIENT, np.ones((5 * scale + 2,) * 2)).max(2) == 0
    assert np.array_equal(made[flat], truth[flat])
    turns = np.linspace(0, 2 * np.pi, 60)[:, None]
    across = scale * (118 + 35j + np.exp(1j * turns) * np.linspace(13, 19, 30))
    darkest = made[np.rint(across.imag).astype(int), np.rint(across.real).astype(int)].max(2).min(1)
    assert (darkest < 70).mean() > 0.95


def test_a_line_that_no_rule_explains_stays_where_it_is_tracked():
    frames = [shot([(40 + 2 * i, 55, 22)]) for i in range(8)]
    for i, (_, cel) in enumerate(frames):
        cv2.ellipse(cel, (40 + 2 * i, 55), (10, 8), 0, 20, 160, INK, 1, cv2.LINE_AA)
    *_, layer = MODEL.propagate(Keyframe(*frames[0]), [frame for frame, _ in frames[1:]])
    smile = np.s_[54:66, 42:66]
    assert error(layer.colour[smile], frames[-1][1][smile]) < 0.25 * error(
        frames[-1][1][smile], BALL
    )
