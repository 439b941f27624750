import pytest

from warpaint.errors import WarpaintError
from warpaint.evaluate.prompts import SHIPPED, count_nouns, read_prompts


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_prompts_as_editors_save_them(tmp_path, encoding):
    path = tmp_path / "prompts.txt"
    path.write_bytes("a café \r\n\r\n# note\r\ntwo owls\r\na café".encode(encoding))
    assert read_prompts(path) == ["a café", "two owls"]


@pytest.mark.parametrize(
    ("content", "cause"), [(None, "cannot be read"), (b"\n# no\n", "no prompts"), (b"\x89", "UTF")]
)
def test_unusable_files_are_named(tmp_path, content, cause):
    path = tmp_path / "prompts.txt"
    if content:
        path.write_bytes(content)
    with pytest.raises(WarpaintError, match=f"prompts.txt: .*{cause}"):
        read_prompts(path)


@pytest.mark.parametrize(
    ("prompt", "nouns"),
    [
        ("A ripe pear", 1),
        ("an owl in the snow", 2),
        ("bread, three lemons and a well-worn jug.", 3),
    ],
)
def test_nouns(prompt, nouns):
    assert count_nouns(prompt) == nouns


def test_shipped_prompts_are_half_short_and_half_long():
    lengths = sorted(len(prompt.split()) for prompt in read_prompts(SHIPPED))
    assert len(lengths) == 24
    assert 2 * lengths[11] < lengths[12]
