"""Names such as plate.%04d.exr and plate.####.exr, which stand for a sequence of files."""

import re
from pathlib import Path
from typing import NamedTuple

from warpaint.media.stills import SUFFIXES

NUMBER = re.compile(r"(.*)(?:%(0\d{1,2})?d|(?<!#)(#+))([^#]*)", re.DOTALL)


class Pattern(NamedTuple):
    path: Path
    before: str
    digits: int  # the fewest, to which a number is padded
    after: str

    def name(self, number: int) -> str:
        return f"{self.before}{number:0{self.digits}}{self.after}"

    def fits(self, file: Path) -> bool:
        """With a number of any length, as people count their # loosely."""
        expression = rf"{re.escape(self.before)}\d+{re.escape(self.after)}"
        return re.fullmatch(expression, file.name) is not None

    def files(self) -> list[Path]:
        return sorted(filter(self.fits, self.path.parent.glob("*")))


def pattern_of(path: Path) -> Pattern | None:
    if path.suffix.lower() not in SUFFIXES or not (found := NUMBER.fullmatch(path.name)):
        return None
    before, width, hashes, after = found.groups()
    return Pattern(path, before, len(hashes) if hashes else int(width or 1), after)


def input_pattern(path: Path) -> Pattern | None:
    """A file that has this very name is no pattern."""
    return None if path.exists() else pattern_of(path)
