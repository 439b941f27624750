import json

import pytest

from warpaint.errors import WarpaintError
from warpaint.training.captions import find_videos


def captions(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return {video.path.name: video.caption for video in find_videos(folder)}


@pytest.mark.parametrize(
    "files",
    [
        {"a.1.txt": "a café, at night"},
        {"a.1.TXT": "\ufeffa café,\r\nat night\r\n\r\n"},
        {"a.1.txt": "a café, at night".encode("utf-16")},
        {"metadata.csv": '\ufeffFile_Name, Text\r\n\r\na.1.MP4, "a café, at night"\r\n'},
        {"metadata.csv": "sep=;\r\nFile Name;Caption;\r\na.1.MP4;a café, at night;\r\n;;\r\n"},
        {"metadata.csv": "Clips, 2026\n\nfileName\ttext\n   \na.1.MP4\ta café, at night\n"},
        {"metadata.tsv": "Prompt\tVideo\ra café, at night\ta.1.MP4\r".encode("utf-16")},
        {"metadata.csv": '"","file-name","caption"\n1,./a.1.MP4,"a café,\nat night"\n2,b.mp4,'},
        {"metadata.jsonl": json.dumps({"file_name": "a.1.MP4", "caption": "a café, at night"})},
        {"metadata.csv": "file_name,caption\na.1.MP4,old", "a.1.txt": "a café, at night"},
    ],
)
def test_captions_are_read_as_users_save_them(tmp_path, files):
    assert captions(tmp_path, {"a.1.MP4": "", **files}) == {"a.1.MP4": "a café, at night"}


def test_hints_hidden_files_and_uncaptioned_videos_are_not_clips(tmp_path, caplog):
    files = dict.fromkeys(["in/a.mov", "in/a.hint.mkv", "in/._a.mov", "in/._a.txt", "b.mp4"], "")
    files["metadata.csv"] = "file_name,caption\nin\\a.mov,a fox"
    assert captions(tmp_path, files) == {"a.mov": "a fox"}
    assert find_videos(tmp_path)[0].hint == tmp_path / "in/a.hint.mkv"
    assert "b.mp4" in caplog.text


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({}, "holds no videos"),
        ({"a.mp4": ""}, "a.mp4: has no caption"),
        ({"a.mp4": "", "a.txt": b"caf\xe9"}, "a.txt: is not UTF-8"),
        ({"metadata.csv": "name,words\na.mp4,fox"}, "needs a line with the headings file_name"),
        ({"metadata.csv": "file_name,text\na.mp4,a fox, red"}, "line 2 has too many cells"),
        ({"metadata.csv": "file,text\na.mp4,fox\na.mp4,dog"}, "line 3 gives a.mp4 a second"),
        ({"metadata.csv": 'file,text\na.mp4,"fox\nb.mp4,dog'}, "line 3 cannot be parsed"),
        ({"metadata.jsonl": "{oops"}, "metadata.jsonl: line 1 cannot be parsed"),
        ({"metadata.jsonl": "[1]"}, "line 1 needs"),
    ],
)
def test_bad_folders_are_refused(tmp_path, files, message):
    with pytest.raises(WarpaintError, match=message):
        captions(tmp_path, files)
