import cv2
import numpy as np
import pytest

from tests.films import scene
from warpaint.composite.layers import Layer
from warpaint.models.builtin.steady import Brushwork
from warpaint.models.protocol import Keyframe


def painted(source, strength, seed):
    strokes = cv2.GaussianBlur(np.random.default_rng(seed).normal(size=source.shape), (0, 0), 1)
    return np.uint8((source + strength * strokes / strokes.std()).round().clip(0, 255))


def contrast(image):
    return (image - cv2.GaussianBlur(np.float32(image), (0, 0), 2)).std()


def steadied(image, confidence):
    keyframe = Keyframe(scene(0), painted(scene(0), 16, 0))
    layer = Layer(image, np.full((4, 4), confidence, np.float32))
    return Brushwork(keyframe).restore(layer, scene(1))


def test_faint_strokes_get_the_keyframes_contrast_once_it_is_left_behind():
    faint, right = painted(scene(1), 10, 1), painted(scene(1), 16, 1)
    assert contrast(faint) < 0.82 * contrast(right)
    assert contrast(steadied(faint, 0)) == pytest.approx(contrast(right), rel=0.05)


@pytest.mark.parametrize(("strength", "confidence"), [(10, 0.8), (18, 0), (0, 0)])
def test_tracked_strong_or_absent_paint_is_left_alone(strength, confidence):
    image = painted(scene(1), strength, 1)
    assert np.array_equal(steadied(image, confidence), image)
