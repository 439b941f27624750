import numpy as np
import PIL.Image
import pytest

from tests.footage import HEIGHT, WIDTH, texture
from tests.web.doing import RED, stroke
from warpaint.web.painting.tools import brush, placed, recoloured
from warpaint.web.work import actions as do


def brushed(*strokes):
    layer = np.zeros((HEIGHT, WIDTH, 4), np.uint8)
    for each in strokes:
        brush(layer, each)
    return layer


def test_a_stroke_has_its_size_colour_and_opacity():
    layer = brushed(stroke())
    assert np.flatnonzero(layer[:, 30, 3]).tolist() == [*range(25, 35)]
    assert (layer[25:35, 30] == (*RED, 255)).all()
    there_and_back = [(20, 30, 1), (50, 30, 1), (20, 30, 1)]
    assert brushed(stroke(points=there_and_back, opacity=0.5))[..., 3].max() == 128


def test_pressure_sets_the_width_and_softness_the_edge():
    opacity = brushed(stroke(points=[(10, 36, 0.2), (100, 36, 1)], size=20))[..., 3] / 255
    assert opacity.sum(0)[[10, 55, 99]] == pytest.approx([4, 12, 20], abs=0.5)
    edge = brushed(stroke(size=20, softness=1))[30:41, 30, 3].astype(int)
    assert (np.diff(edge) < 0).all()
    assert (edge[0], edge[-1]) == (255, 0)


@pytest.mark.parametrize("seed", range(20))
def test_erasing_along_a_stroke_leaves_nothing(seed):
    rng = np.random.default_rng(seed)
    points = rng.uniform((-20, -20, 0), (WIDTH + 20, HEIGHT + 20, 1), (rng.integers(1, 9), 3))
    points[0, :2] = 50, 40
    shape = {"points": points.tolist(), "size": rng.uniform(1, 60), "softness": rng.random()}
    assert brushed(stroke(**shape))[..., 3].any()
    assert not brushed(stroke(**shape), stroke(**shape, colour=None))[..., 3].any()


def test_a_picture_lies_between_its_corners():
    colours = np.uint8([[(255, 0, 0), (0, 255, 0)], [(255, 255, 0), (0, 0, 255)]])
    picture = PIL.Image.fromarray(colours.repeat(200, 0).repeat(200, 1)).convert("RGBA")
    corners = np.array([(20, 10), (90, 20), (80, 50), (10, 65)])
    layer = placed(picture, corners.tolist(), (HEIGHT, WIDTH))
    x, y = (corners + 0.2 * (corners.mean(0) - corners)).astype(int).T
    assert np.array_equal(layer[y, x, :3], colours.reshape(4, 3)[[0, 1, 3, 2]])
    assert layer[..., 3].sum() / 255 == pytest.approx(2925, rel=0.01)  # the quadrilateral's area
    with pytest.raises(ValueError, match="fold over"):
        do.Placement(frame=0, picture="0" * 32, corners=corners[[0, 2, 1, 3]].tolist())


def test_a_recoloured_thing_keeps_its_shading():
    frame, matte = texture(0), np.zeros((HEIGHT, WIDTH), np.uint8)
    matte[10:50, 10:80] = 255
    layer = recoloured(frame, matte, "#3c78b4")
    assert np.array_equal(layer[..., 3], matte)
    new, old = layer[matte > 0][:, :3], frame[matte > 0]
    assert new.mean(0) == pytest.approx((60, 120, 180), abs=2)
    assert np.corrcoef(new.mean(1), old.mean(1))[0, 1] > 0.8
