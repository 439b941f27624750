"""Make the README's before-and-after animation from the demo: python -m benchmarks.animation"""

import tempfile
from fractions import Fraction
from pathlib import Path

import numpy as np

import warpaint
from benchmarks.quality import footage
from warpaint.media.gif import write_gif
from warpaint.pipeline.demo import CLIP

PICTURE = Path(__file__).parents[1] / "docs" / "images" / "demo.gif"
WIDTH, LENGTH, EVERY = 400, 48, 3

if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as work:
        result = warpaint.demo(Path(work) / "frames", end=LENGTH - 1)
        sides = (footage(clip, LENGTH, WIDTH)[::EVERY] for clip in (CLIP, result))
        frames = [np.hstack(pair) for pair in zip(*sides, strict=True)]
    write_gif(PICTURE, frames, [Fraction(EVERY * index, 25) for index in range(len(frames) + 1)])
