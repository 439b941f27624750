import errno
from pathlib import Path

import pytest

from warpaint.errors import WarpaintError
from warpaint.staging import staged


def test_a_failure_leaves_the_old_file_and_no_litter(tmp_path):
    (path := tmp_path / "out.txt").write_text("old")
    with pytest.raises(KeyboardInterrupt), staged(path, overwrite=True) as draft:
        draft.write_text("half")
        raise KeyboardInterrupt
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]


def test_an_input_is_safe_under_any_name(tmp_path):
    (source := tmp_path / "in").write_text("precious")
    (tmp_path / "link").symlink_to(source)
    with (
        pytest.raises(WarpaintError, match="also an input"),
        staged(tmp_path / "link", overwrite=True, inputs=[source]),
    ):
        pass


def test_a_folder_keeps_its_other_files(tmp_path):
    (tmp_path / "notes").write_text("mine")
    with staged(tmp_path, overwrite=True) as draft:
        draft.mkdir()
        (draft / "frame").write_text("new")
    assert sorted(file.name for file in tmp_path.iterdir()) == ["frame", "notes"]


def fill(draft):
    draft.mkdir()
    for name in "abc":
        (draft / name).write_text(name)


def test_a_folder_that_was_half_moved_does_not_block_the_same_command(tmp_path, monkeypatch):
    def once(file, destination):
        if any(tmp_path.glob("[abc]")):
            raise KeyboardInterrupt
        file.rename(destination)

    with (
        monkeypatch.context() as patch,
        pytest.raises(KeyboardInterrupt),
        staged(tmp_path) as draft,
    ):
        patch.setattr(Path, "replace", once)
        fill(draft)
    with staged(tmp_path) as draft:
        fill(draft)
    assert sorted(file.name for file in tmp_path.iterdir()) == ["a", "b", "c"]


def test_a_finished_file_survives_an_output_that_a_player_holds(tmp_path, monkeypatch):
    def held(*_):
        raise PermissionError(errno.EACCES, "Access is denied")

    (path := tmp_path / "out.mp4").write_text("old")
    monkeypatch.setattr(Path, "replace", held)
    with pytest.raises(WarpaintError, match=r"out-2\.mp4"), staged(path, overwrite=True) as draft:
        draft.write_text("new")
    assert {f.name: f.read_text() for f in tmp_path.iterdir()} == {
        "out.mp4": "old",
        "out-2.mp4": "new",
    }


def test_the_systems_refusals_are_one_line_and_the_callers_errors_stay_theirs(tmp_path):
    with pytest.raises(WarpaintError, match="cannot be written"), staged(tmp_path / ("x" * 300)):
        pass
    with pytest.raises(WarpaintError, match="No space"), staged(tmp_path / "a"):
        raise OSError(errno.ENOSPC, "No space")
    with pytest.raises(FileNotFoundError), staged(tmp_path / "a"):
        raise FileNotFoundError(errno.ENOENT, "mine")
