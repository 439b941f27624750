"""All that a user can do to a project. These are the lines of its journal."""

from typing import Annotated, Literal, Self
from uuid import uuid4

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, TypeAdapter, model_validator

MOST_POINTS = 4000  # of one stroke; the page splits a longer one
WIDEST_BRUSH, FURTHEST = 2000, 100_000  # pixels

Layer = Literal["keyframe", "touch-up"]
Part = Literal["keyframe", "touch-up", "mask", "removal", "pins"]
Name = Annotated[str, Field(pattern=r"^[0-9a-f]{32}$")]
Frame = Annotated[int, Field(ge=0)]
Share = Annotated[float, Field(ge=0, le=1)]
Pixels = Annotated[float, Field(ge=-FURTHEST, le=FURTHEST)]
Point = tuple[Pixels, Pixels]
Place = Point | tuple[Pixels, Pixels, Pixels, Pixels]  # a point, or a box
Colour = Annotated[str, Field(pattern=r"^#[0-9a-fA-F]{6}$")]


class Message(BaseModel):
    """Its sender names it, so that it counts once however often it is sent."""

    model_config = ConfigDict(frozen=True, extra="forbid")
    id: Name = Field(default_factory=lambda: uuid4().hex)


class Paint(Message):
    frame: Frame
    layer: Layer | None = None  # by default, whichever suits the paint that is there


class Stroke(Paint):
    type: Literal["stroke"] = "stroke"
    points: list[tuple[Pixels, Pixels, Share]] = Field(min_length=1, max_length=MOST_POINTS)
    size: float = Field(ge=1, le=WIDEST_BRUSH)  # at full pressure, which is each point's third
    softness: Share = 0
    opacity: Share = 1
    colour: Colour | None  # None erases


class Placement(Paint):
    type: Literal["picture"] = "picture"
    picture: Name
    corners: tuple[Point, Point, Point, Point]  # clockwise from the picture's top left

    @model_validator(mode="after")
    def _check_convex(self) -> Self:
        x, y = (np.roll(self.corners, -1, 0) - self.corners).T
        turns = x * np.roll(y, -1) - y * np.roll(x, -1)
        if not ((turns > 0).all() or (turns < 0).all()):
            raise ValueError("the picture would fold over; move its corners apart")
        return self


class Painting(Paint):
    """A picture of the whole frame. If it is `opaque`, it replaces the paint from before it."""

    type: Literal["painting"] = "painting"
    picture: Name
    opaque: bool = True
    is_look: bool = True
    revision: int | None = None  # at which it was asked for, if that was before it arrived


class Select(Message):
    type: Literal["select"] = "select"
    frame: Frame
    picture: Name  # its matte
    places: tuple[Place, ...] = ()  # that select just this, if any do


class Recolour(Message):
    type: Literal["recolour"] = "recolour"
    colour: Colour


class Mask(Message):
    type: Literal["mask"] = "mask"
    invert: bool = False


class Pins(Message):
    """All of one frame's: where paint shows without them, and where it belongs."""

    type: Literal["pins"] = "pins"
    frame: Frame
    pins: tuple[tuple[Point, Point], ...] = Field(min_length=1)


class Delete(Message):
    type: Literal["delete"] = "delete"
    frame: Frame
    part: Part


class Cut(Message):
    """Make a cut before this frame, or take away the one that is there."""

    type: Literal["cut"] = "cut"
    frame: int = Field(ge=1)


class Setting(Message):
    type: Literal["setting"] = "setting"
    name: Literal["kind", "stick", "feather", "on"]
    value: Annotated[str, Field(max_length=20)] | int | float | None


class Offer(Message):
    """A prompt's variations. They change nothing until one is chosen."""

    type: Literal["offer"] = "offer"
    frame: Frame
    prompt: str
    pictures: tuple[Name, ...]


class Command(Message):
    """`begin` makes what came before it the start, which cannot be undone."""

    type: Literal["undo", "redo", "begin", "deselect", "remove"]


Change = Stroke | Placement | Painting | Select | Recolour | Mask | Pins | Delete | Cut | Setting
Action = Annotated[Change | Offer | Command, Field(discriminator="type")]
ACTION: TypeAdapter[Action] = TypeAdapter(Action)
