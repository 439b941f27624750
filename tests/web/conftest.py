from fractions import Fraction
from types import SimpleNamespace

import pytest

from tests.footage import HEIGHT, WIDTH, pan, texture
from warpaint.media.write import write_clip

SHOT = 5  # frames


@pytest.fixture(scope="session")
def film(tmp_path_factory):
    """Two shots, as an MP4."""
    path = tmp_path_factory.mktemp("film") / "my film.mp4"
    frames = [*pan(texture(0, 72, 140), SHOT), *pan(texture(1, 72, 140, (60, 150, 90)), SHOT)]
    times = [Fraction(index, 10) for index in range(len(frames) + 1)]
    clip = SimpleNamespace(path=path.parent, files=[], width=WIDTH, height=HEIGHT, times=times)
    write_clip(path, frames, clip)
    return path
