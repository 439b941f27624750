import shutil
from fractions import Fraction
from pathlib import Path
from tempfile import TemporaryDirectory
from types import SimpleNamespace

import pytest

from tests.footage import HEIGHT, WIDTH, pan, texture
from tests.web.network import Hub
from warpaint.media.write import write_clip
from warpaint.project.parts import Parts
from warpaint.web.creating import create
from warpaint.web.work.journal import Journal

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


@pytest.fixture
def journal(film, tmp_path):
    """Of a new project of that film."""
    create(Parts(Path(shutil.copy(film, tmp_path))), tmp_path / "project", film.name)
    return Journal(tmp_path / "project")


@pytest.fixture(scope="module")
def hub():
    """A model hub on loopback that serves nothing, and that all new workers are sent to."""
    with Hub() as hub, pytest.MonkeyPatch.context() as patch, TemporaryDirectory() as cache:
        for name in ("HF_HUB_OFFLINE", "HF_HUB_CACHE", "http_proxy", "HTTP_PROXY"):
            patch.delenv(name, raising=False)
        patch.setenv("HF_ENDPOINT", f"http://127.0.0.1:{hub.server_port}")
        patch.setenv("HF_HOME", cache)
        patch.setenv("WARPAINT_CACHE", cache)
        yield hub
