import numpy as np
import pytest

from warpaint.composite.layers import Layer, over, stacked


@pytest.mark.parametrize("seed", range(6))
def test_stacked_layers_look_as_they_do_in_turn(seed):
    rng = np.random.default_rng(seed)
    frame, *colours = rng.integers(0, 256, (3, 20, 30, 3), np.uint8)
    below, above = rng.integers(-100, 356, (2, 20, 30)).clip(0, 255).astype(np.uint8)
    under = Layer(colours[0], opacity=below if seed % 2 else None)
    top = Layer(colours[1], opacity=above)
    both, in_turn = over(stacked(under, top), frame), over(top, over(under, frame))
    assert np.abs(both - in_turn.astype(int)).max() <= 2
    assert np.array_equal(both[above == 0], over(under, frame)[above == 0])
