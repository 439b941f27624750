"""Make the README's before-and-after animation from the demo.

python -m benchmarks.restyle.animation
"""

import tempfile
from contextlib import suppress
from fractions import Fraction
from pathlib import Path

import numpy as np

import warpaint
from benchmarks.restyle.truth import footage
from warpaint.api import CLIP
from warpaint.media.gif import write_gif

PICTURE = Path(__file__).parents[2] / "docs" / "images" / "demo.gif"
WIDTH, LENGTH, EVERY = 400, 48, 3

if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as work:
        result = warpaint.demo(Path(work) / "frames", end=LENGTH - 1)
        sides = (footage(clip, LENGTH, WIDTH)[::EVERY] for clip in (CLIP, result))
        frames = [np.hstack(pair) for pair in zip(*sides, strict=True)]
    next(sink := write_gif(PICTURE, [Fraction(EVERY * i, 25) for i in range(len(frames) + 1)]))
    with suppress(StopIteration):
        for frame in frames:
            sink.send(frame)
