"""Drawings on twos."""

import numpy as np
import pytest

import warpaint
from tests.films import Rigid, dab, laid, pan, scene, tinted

FRAMES = pan(scene(0), 9)


class Counted(Rigid):
    rendered = 0

    def propagate(self, *arguments):
        for layer in super().propagate(*arguments):
            self.rendered += 1
            yield layer


@pytest.mark.parametrize(
    ("key", "on", "shown"),
    [
        (0, 2, [0, 0, 2, 2, 4, 4, 6, 6, 8]),
        (5, 2, [0, 1, 1, 3, 3, 5, 5, 7, 7]),
        (4, 3, [0, 1, 1, 1, 4, 4, 4, 7, 7]),
    ],
)
def test_each_drawing_is_rendered_once_and_held(key, on, shown):
    keys, model = {key: tinted(FRAMES[key])}, Counted()
    ones = [*warpaint.restyle_frames(FRAMES, keys, model=Rigid())]
    held = [*warpaint.restyle_frames(FRAMES, keys, model=model, on=on)]
    assert np.array_equal(held, [ones[index] for index in shown])
    assert model.rendered == len({*shown}) - 1
    part = warpaint.restyle_frames(FRAMES, keys, model=Rigid(), on=on, start=3, end=6)
    assert np.array_equal([*part], held[3:7])


def test_what_is_not_painted_stays_on_ones():
    keys = {0: dab(40, 10, (255, 0, 0, 255))}
    for index, frame in enumerate(warpaint.restyle_frames(FRAMES, keys, model=Rigid(), on=2)):
        drawing = dab(40 - 2 * (index - index % 2), 10, (255, 0, 0, 255))
        assert np.array_equal(frame, laid(FRAMES[index], drawing))
