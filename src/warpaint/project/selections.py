"""Points and boxes that select an object, wherever a mask is taken."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

from warpaint.errors import WarpaintError
from warpaint.media.clip import Source
from warpaint.project.coordinates import Coordinates, check_inside, coordinates, framed, written
from warpaint.project.pictures import Earlier, Pictures

Masks = Pictures | Coordinates | Mapping[int, Any] | list[Any]


class Selection(NamedTuple):
    place: Coordinates  # a point, or a box's left, top, right and bottom
    number: int | None  # of its frame, if that was given
    gives_way: bool  # to a newer mask on the same frame

    def __str__(self) -> str:
        return f"{'' if self.number is None else f'{self.number}='}{written(self.place)}"

    def check(self, option: str, source: Source) -> None:
        name, place = f"{option} {self}", self.place
        if len(place) not in (2, 4):
            raise WarpaintError(f"{name}: give a point as x,y or a box as left,top,right,bottom")
        check_inside(name, place, source)
        if len(place) == 4 and not (place[0] < place[2] and place[1] < place[3]):
            raise WarpaintError(f"{name}: a box is left,top,right,bottom, and this one is empty")


def sifted(masks: Any) -> tuple[Any, list[Selection]]:
    """The masks that are pictures, in the form that they came in, and the selections."""
    found: list[Selection] = []

    def sift(given: Any, number: int | None, gives_way: bool) -> Any:
        if isinstance(given, Earlier):
            return Earlier(sift(given.given, number, gives_way=True))
        if isinstance(given, Mapping):
            rest = {key: sift(each, key, gives_way) for key, each in given.items()}
            return {key: each for key, each in rest.items() if each is not None}
        own = given
        if isinstance(given, str) and Path(given).exists():
            return given
        if isinstance(given, str) and number is None:
            number, own = framed(given)
        if place := coordinates(own):
            found.append(Selection(place, number, gives_way))
            return None
        if isinstance(given, list | tuple):
            kept = (sift(each, number, gives_way) for each in given)
            return [each for each in kept if each is not None] or None
        return given

    return sift(masks, None, gives_way=False), found
