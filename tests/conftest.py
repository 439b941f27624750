import pytest


@pytest.fixture(autouse=True)
def private_cache(tmp_path_factory, monkeypatch):
    """Stored work from one test would stand in for the rendering that another means to check."""
    monkeypatch.setenv("WARPAINT_CACHE", str(tmp_path_factory.mktemp("cache")))
