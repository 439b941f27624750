from dataclasses import replace

import numpy as np
import pytest

from benchmarks.flowvid.miniature_clips import write_lossless
from warpaint.errors import WarpaintError
from warpaint.training.captions import find_videos
from warpaint.training.clips import Clips
from warpaint.training.recipe import Recipe


def numbered(path, count):
    """Frame n is grey level n in its central square, and white beside it."""
    frames = np.full((count, 32, 48, 3), 255, np.uint8)
    frames[:, :, 8:40] = np.arange(count).reshape(-1, 1, 1, 1)
    write_lossless(path, frames)
    path.with_suffix(".txt").write_text("grey")


@pytest.mark.parametrize(("count", "intervals"), [(31, {2}), (120, {2, 4}), (121, {2, 4, 8})])
def test_the_default_is_sixteen_centre_crops_at_an_interval_that_fits(tmp_path, count, intervals):
    numbered(tmp_path / "a.mkv", count)
    numbered(tmp_path / "a.hint.mkv", count)
    clips, seen = Clips(find_videos(tmp_path), Recipe(), 16), set()
    for seed in range(12):
        [example] = clips.draw(seed)
        assert example.frames.shape == (16, 16, 16, 3)
        assert np.array_equal(example.hint, example.frames)
        [interval] = np.unique(np.diff(example.frames, axis=0))
        seen.add(interval)
    assert seen == intervals


def test_the_first_frame_is_warped_onto_the_others(videos):
    [example] = Clips(find_videos(videos), Recipe(frames=3, intervals=(4,)), 64).draw(0)
    last, visible = example.frames[-1].astype(float), example.occlusion[-1] == 0
    warped, unmoved = (
        abs(x - last)[visible].mean() for x in (example.warped[-1], example.frames[0])
    )
    assert warped < unmoved / 2
    assert 0.3 < visible.mean() < 1
    assert np.array_equal(example.warped[0], example.frames[0])


def test_broken_and_short_videos_are_skipped_counted_and_named_once(videos, recipe, caplog):
    whole = (videos / "1.mkv").read_bytes()
    (videos / "1.mkv").write_bytes(whole[: len(whole) // 2])
    numbered(videos / "short.mkv", 2)
    (videos / "text.mp4").write_text("not a video")
    (videos / "text.txt").write_text("words")
    clips = Clips(find_videos(videos), replace(recipe, clips=12), 32)
    examples = clips.draw(0)
    assert {example.caption for example in examples} == {(videos / "0.txt").read_text()}
    assert {example.broken for example in examples} == {0, 1, 2, 3}
    assert [caplog.text.count(name) for name in ("1.mkv", "short.mkv", "text.mp4")] == [1, 1, 1]
    again = clips.draw(0)
    assert all(np.array_equal(a.frames, b.frames) for a, b in zip(examples, again, strict=True))


def test_a_folder_with_nothing_usable_says_why(tmp_path):
    numbered(tmp_path / "a.mkv", 30)
    with pytest.raises(WarpaintError, match=r"a\.mkv: has 30 frames, and a clip spans 31"):
        Clips(find_videos(tmp_path), Recipe(), 16).draw(0)
    numbered(tmp_path / "a.hint.mkv", 29)
    with pytest.raises(WarpaintError, match=r"a\.hint\.mkv: does not have its video's 30 frames"):
        Clips(find_videos(tmp_path), Recipe(frames=2), 16).draw(0)
