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
