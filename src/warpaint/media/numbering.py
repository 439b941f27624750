"""Frames count from 0, and a sequence's frames also go by the numbers in their files' names."""

import re
from collections.abc import Sequence
from numbers import Integral
from pathlib import Path

from warpaint.errors import WarpaintError
from warpaint.notices import Caution, Notify

FIRST_OF_A_PLATE = 900  # plates are numbered from 1001, less their handles


def numbers(file: Path) -> list[int]:
    return [int(digits) for digits in re.findall(r"\d+", file.stem)]


class Numbering:
    """Of these files, in order; a video has none. Where a number could be both, a plate's wins."""

    def __init__(self, files: Sequence[Path] = ()) -> None:
        # The frame's number is the last that changes, as in shot2_0120_v3.png.
        columns = [*zip(*map(numbers, files), strict=True)]
        changing = [column for column in columns if len(set(column)) > 1] or columns
        self.own = changing[-1] if changing and len(set(changing[-1])) == len(files) else ()
        self.indices = {number: index for index, number in enumerate(self.own)}
        self.own_first = bool(self.own) and self.own[0] >= min(len(self.own), FIRST_OF_A_PLATE)

    def index(self, number: object, name: str, notify: Notify) -> int:
        """The frame that a user means by a number. `name` says where they gave it."""
        if isinstance(number, bool) or not isinstance(number, Integral) or int(number) < 0:
            raise WarpaintError(f"{name}: {number!r} is not a frame; they count from 0")
        number = int(number)
        counted, own = number < len(self.own), self.indices.get(number)
        if own is None:
            if not counted and self.own and number < self.own[-1]:
                raise WarpaintError(
                    f"{name}: no frame has the number {number}; they are {self.extent()}"
                )
            return number
        index = number if counted and not self.own_first else own
        if counted and self.own[0] > 1:
            notify(
                Caution(
                    f"{name}: {number} could count from 0 or be a file's number; "
                    f"it is taken as the file numbered {self.own[index]}"
                )
            )
        return index

    def shown(self, index: int) -> int:
        """The number to tell a user, which `index` reads back."""
        return self.own[index] if self.own_first and index < len(self.own) else index

    def extent(self, count: int | None = None) -> str:
        counted = f"0 to {(len(self.own) if count is None else count) - 1}"
        differs = self.own and self.own[0] > 1
        return f"{counted}, or {self.own[0]} to {self.own[-1]}" if differs else counted
