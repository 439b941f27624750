import pytest

from benchmarks.flowvid.ablation_scores import MINIATURE
from benchmarks.flowvid.miniature_clips import UNSEEN, Scene, write_clip
from warpaint.training.recipe import Recipe


@pytest.fixture
def videos(tmp_path):
    """Two captioned clips of 13 frames."""
    for number in range(2):
        write_clip(tmp_path / "videos", Scene(UNSEEN + number), str(number))
    return tmp_path / "videos"


@pytest.fixture
def recipe():
    """A few small steps from the per-frame miniature."""
    return Recipe(
        model=str(MINIATURE / "base"),
        controlnet=str(MINIATURE / "controlnet"),
        frames=2,
        size=32,
        steps=2,
        batches=1,
        learning_rate=1e-3,
        gradient_checkpointing=False,
    )
