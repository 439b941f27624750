"""A user's pins, each of which says where some paint belongs in one frame."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from warpaint.errors import WarpaintError
from warpaint.media.clip import Source
from warpaint.notices import Notify
from warpaint.project.coordinates import Coordinates, check_inside, coordinates, framed, written
from warpaint.project.pictures import Earlier

Pins = str | Sequence[str] | Mapping[int, Any]


class Pin(NamedTuple):
    number: int  # of its frame, as it was given
    shows: Coordinates
    belongs: Coordinates

    def __str__(self) -> str:
        return f"{self.number}={written(self.shows)}:{written(self.belongs)}"


def listed_pins(pins: Pins | None, source: Source, notify: Notify) -> dict[int, list[Pin]]:
    """By frame, in the order given, since each was read off the result of those before it.

    New ones come after a project's own, and replace those on the same frame.
    """
    found: dict[bool, dict[int, list[Pin]]] = {True: {}, False: {}}
    for pin, is_earlier in _parsed(pins):
        check_inside(name := f"pin {pin}", pin.shows + pin.belongs, source)
        others = found[is_earlier].setdefault(source.numbering.index(pin.number, name, notify), [])
        for other in others:
            if other.shows == pin.shows or other.belongs == pin.belongs:
                raise WarpaintError(f"{name}: shares a point with pin {other}; give only one")
        others.append(pin)
    earlier, new = found[True], found[False]
    return {index: pins for index, pins in earlier.items() if index not in new} | new


def _parsed(given: Any, is_earlier: bool = False) -> Iterator[tuple[Pin, bool]]:
    if isinstance(given, Earlier):
        yield from _parsed(given.given, is_earlier=True)
    elif isinstance(given, Mapping):
        for number, pairs in given.items():
            is_several = isinstance(pairs, list | tuple) and not any(map(coordinates, pairs))
            for pair in pairs if is_several else [pairs]:
                yield _pin(number, pair, {number: pair}), is_earlier
    elif isinstance(given, list | tuple) and not any(map(coordinates, given)):
        for entry in given:
            yield from _parsed(entry, is_earlier)
    elif given is not None:
        number, pair = framed(given) if isinstance(given, str) else (None, given)
        yield _pin(number, pair, given), is_earlier


def _pin(number: int | None, pair: object, given: object) -> Pin:
    ends = pair.split(":") if isinstance(pair, str) else pair
    points = [coordinates(end) or () for end in ends] if isinstance(ends, list | tuple) else []
    if number is None or [*map(len, points)] != [2, 2]:
        form = "40=120,80:131,95" if isinstance(given, str) else "{40: ((120, 80), (131, 95))}"
        raise WarpaintError(
            f"pin {given}: must give a frame, where paint shows and where it belongs, as in {form}"
        )
    return Pin(number, *points)
