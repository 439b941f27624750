"""What a project holds at one moment, and how each action changes that."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from warpaint.digests import digest
from warpaint.errors import WarpaintError
from warpaint.options import Options
from warpaint.project.timeline import shots_of
from warpaint.web.work import actions as do

PARTS: dict[do.Part, str] = {
    "keyframe": "keyframes",
    "touch-up": "touch_ups",
    "mask": "masks",
    "removal": "removals",
    "pins": "pins",
}


class Carried(NamedTuple):
    """The look that the keyframes of some work carry to a frame."""

    id: str
    work: "Work"


class Tint(NamedTuple):
    id: str
    picture: str  # the matte of what is recoloured
    colour: str


class Confined(NamedTuple):
    """Paint that was made while something was selected, and so keeps within that."""

    id: str
    picture: str  # the selection's matte
    paint: do.Stroke | do.Placement


Step = do.Stroke | do.Placement | do.Painting | Carried | Tint | Confined


@dataclass(frozen=True, eq=False, repr=False)
class Sheet:
    """The paint of one layer of one frame: its last step, on top of all before that."""

    name: str
    step: Step
    under: "Sheet | None"
    revision: int
    is_look: bool  # over the whole picture, and not an edit to a thing

    def downwards(self) -> Iterator["Sheet"]:
        sheet: Sheet | None = self
        while sheet:
            yield sheet
            sheet = sheet.under


def laid(step: Step, under: Sheet | None, revision: int, *, is_look: bool = False) -> Sheet:
    name = digest(under and under.name, step.id)
    return Sheet(name, step, under, revision, is_look or bool(under and under.is_look))


@dataclass(frozen=True, eq=False, repr=False)
class Work:
    """It never changes, so undo, jobs and carried looks can all hold on to one."""

    count: int
    cuts: tuple[int, ...]
    dissolves: tuple[range, ...]  # each has one of the cuts in its middle
    keyframes: Mapping[int, Sheet] = field(default_factory=dict)
    touch_ups: Mapping[int, Sheet] = field(default_factory=dict)
    masks: Mapping[int, do.Select] = field(default_factory=dict)
    removals: Mapping[int, tuple[do.Select, ...]] = field(default_factory=dict)
    pins: Mapping[int, do.Pins] = field(default_factory=dict)  # in the order in which they apply
    settings: Mapping[str, Any] = field(default_factory=dict)
    selection: do.Select | None = None

    @property
    def shots(self) -> list[range]:
        return shots_of(self.count, self.cuts)

    def part(self, part: do.Part) -> Mapping[int, Any]:
        return getattr(self, PARTS[part])

    def having(self, part: do.Part, frame: int, entry: object) -> "Work":
        """With this entry on a frame, or with none if it is None."""
        entries = {**self.part(part), frame: entry}
        changes: dict[str, Any] = {PARTS[part]: {f: x for f, x in entries.items() if x is not None}}
        return replace(self, **changes)

    def carrying_to(self, frame: int) -> list[Sheet]:
        """The keyframes that may paint a frame. A shot with none takes another's look."""
        shot = next(shot for shot in self.shots if frame in shot)
        own = [sheet for index, sheet in self.keyframes.items() if index in shot]
        return own or [sheet for sheet in self.keyframes.values() if sheet.is_look]


def after(work: Work, action: do.Change | do.Command, revision: int) -> Work:
    match action:
        case do.Painting(opaque=True):
            return _replaced(work, action, revision)
        case do.Stroke() | do.Placement() | do.Painting():
            layer = action.layer or _usual_layer(work, action)
            return _painted(work, action, action.frame, layer, revision)
        case do.Select():
            return replace(work, selection=action)
        case do.Command(type="deselect"):
            return replace(work, selection=None)
        case do.Pins():
            return work.having("pins", action.frame, action)
        case do.Delete():
            return work.having(action.part, action.frame, None)
        case do.Cut():
            cuts = tuple(sorted({*work.cuts} ^ {action.frame}))
            others = tuple(x for x in work.dissolves if not x.start <= action.frame <= x.stop)
            return replace(work, cuts=cuts, dissolves=others)
        case do.Setting():
            settings = {**work.settings, action.name: action.value}
            return replace(work, settings=Options(**settings).changed())
    if not (selection := work.selection):
        raise WarpaintError("select a thing first")
    work, frame = replace(work, selection=None), selection.frame
    if isinstance(action, do.Recolour):
        tint = Tint(action.id, selection.picture, action.colour)
        layer = _usual_layer(work, do.Paint(frame=frame))
        return _painted(work, tint, frame, layer, revision)
    if isinstance(action, do.Mask):
        settings = {**work.settings, "invert_mask": action.invert}
        return replace(work, settings=settings).having("mask", frame, selection)
    return work.having("removal", frame, (*work.removals.get(frame, ()), selection))


def _usual_layer(work: Work, paint: do.Paint) -> do.Layer:
    """Paint on a look mends that look. Paint beside a mark is a new thing, for the whole shot."""
    if paint.frame in work.touch_ups:
        return "touch-up"
    erases = isinstance(paint, do.Stroke) and paint.colour is None
    if erases or paint.frame in work.keyframes:
        return "keyframe"
    carried = work.carrying_to(paint.frame)
    return "touch-up" if carried and not any(sheet.is_look for sheet in carried) else "keyframe"


def _painted(work: Work, step: Step, frame: int, layer: do.Layer, revision: int) -> Work:
    under = work.part(layer).get(frame)
    if not under and layer == "keyframe" and (sheets := work.carrying_to(frame)):
        is_look = any(sheet.is_look for sheet in sheets)
        under = laid(Carried(step.id, work), None, revision, is_look=is_look)
        work = work.having("pins", frame, None)  # or they would move the paint a second time
    if not under and isinstance(step, do.Stroke) and step.colour is None:
        raise WarpaintError("there is nothing to erase here; erase a touch-up on its own frame")
    selection = work.selection
    if selection and selection.frame == frame and isinstance(step, do.Stroke | do.Placement):
        step = Confined(step.id, selection.picture, step)
    return work.having(layer, frame, laid(step, under, revision))


def _replaced(work: Work, painting: do.Painting, revision: int) -> Work:
    """What was painted while the painting was on its way stays on top of it."""
    asked = revision if painting.revision is None else painting.revision
    ground = laid(painting, None, revision, is_look=painting.is_look)
    grounds: dict[do.Layer, Sheet | None] = {"keyframe": ground, "touch-up": None}
    for layer, sheet in grounds.items():
        old = work.part(layer).get(painting.frame)
        for later in reversed([*old.downwards()] if old else []):
            if later.revision > asked and not _is_ground(later.step):
                sheet = laid(later.step, sheet, later.revision)
        work = work.having(layer, painting.frame, sheet)
    return work.having("pins", painting.frame, None)


def _is_ground(step: Step) -> bool:
    return isinstance(step, Carried) or (isinstance(step, do.Painting) and step.opaque)
