"""Places in a frame, as users type them: pixels from its left and top, such as 40=310,200."""

import re
from numbers import Real

import numpy as np

from warpaint.errors import WarpaintError
from warpaint.media.clip import Source

Coordinates = tuple[float, ...]  # x and y, of each point in turn

NUMBER = r"\s*-?\d+(?:\.\d*)?\s*"


def framed(text: str) -> tuple[int | None, str]:
    """The frame before an equals sign, if there is one, and the rest."""
    match = re.fullmatch(r"\s*(-?\d+)\s*=\s*(.+)", text)
    return (int(match[1]), match[2]) if match else (None, text)


def coordinates(given: object) -> Coordinates | None:
    """If this is a row of numbers, as such or in text."""
    if isinstance(given, str):
        is_row = re.fullmatch(f"{NUMBER}(,{NUMBER})+", given)
        return tuple(map(float, given.split(","))) if is_row else None
    if isinstance(given, np.ndarray) and given.ndim == 1:
        given = given.tolist()
    if isinstance(given, list | tuple) and given and all(isinstance(x, Real) for x in given):
        return tuple(map(float, given))
    return None


def written(place: Coordinates) -> str:
    return ",".join(np.format_float_positional(x, trim="-") for x in place)


def check_inside(name: str, place: Coordinates, source: Source) -> None:
    sides = (source.width, source.height) * (len(place) // 2)
    if not all(0 <= x <= side for x, side in zip(place, sides, strict=True)):
        raise WarpaintError(
            f"{name}: lies outside the frame, which is {source.width}x{source.height}"
        )
