"""Does a painter's look survive the bundled clip's motion?"""

import numpy as np
import pytest

import warpaint
from benchmarks.restyle import handwork
from benchmarks.restyle.painters import PAINTERS
from benchmarks.restyle.truth import footage
from tests.quality.bars import check
from warpaint.api import CLIP

MEASURED = {
    "oil": {"off": 3.605, "shape": 30.259, "flicker": 1.116},
    "hatch": {"off": 1.368, "shape": 23.718, "flicker": 6.488},
    "cel": {"off": 5.162, "shape": 30.869, "flicker": 2.323},
}


@pytest.mark.parametrize("name", MEASURED)
def test_late_frames_are_in_the_painters_style(name):
    source, painter = footage(CLIP, 31, 320)[::2], PAINTERS[name]
    keyframe = painter(source[0], source[0], np.random.default_rng(0))
    output = [*warpaint.restyle_frames(source, keyframe, device="cpu", resume=False)]
    paintings = {index: handwork.takes(painter, source, index) for index in (10, 15)}
    check(handwork.score(output, source, paintings), MEASURED[name])
