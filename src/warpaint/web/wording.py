"""The renderer's lines, for someone who has a page before them and not a shell."""

import os
import re
from pathlib import Path

PAINTING = re.compile(r"\b(keyframe|touch-up)-0*(\d+)\.png")
COMMAND_LINE = re.compile(r"; [^;]*(--\w|`|\w=\w|WARPAINT_|the (same )?command)[^;]*")
FILE_FIRST = re.compile(r"[^:;,]*\.[a-zA-Z]\w{1,3}\b")
PINS = re.compile(r"\bpins? (\d+)=[\d.,:= and-]+: ")


def for_the_page(line: str, *folders: Path) -> str:
    """Files under the server's `folders` go by their names alone."""
    for folder in folders:
        line = re.sub(re.escape(f"{folder}{os.sep}") + r"([\w .-]+[/\\])*", "", line)
    line = PINS.sub(r"the pin on frame \1 ", PAINTING.sub(r"\1 \2", COMMAND_LINE.sub("", line)))
    starts_with_name = FILE_FIRST.match(line)
    return f"{line if starts_with_name else line[:1].upper() + line[1:]}."
