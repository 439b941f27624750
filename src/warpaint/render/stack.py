"""A film's edits from the bottom up, and how their layers of one frame become one."""

from collections.abc import Callable, Iterator, Sequence
from textwrap import shorten

import numpy as np

from warpaint.composite.layers import Layer, stacked
from warpaint.composite.morph import aligned
from warpaint.composite.unmix import Palette, unmixed
from warpaint.images import Image
from warpaint.models.protocol import Model
from warpaint.project.inputs import Inputs, painted_back
from warpaint.project.paintings import ByFrame
from warpaint.render.edits import Edit, is_whole
from warpaint.render.forecast import Forecast
from warpaint.render.keyframes import Keyframes
from warpaint.render.reworked import Reworked
from warpaint.render.store import Store

LISTED = 60  # characters of a list of frames


def painted_edits(inputs: Inputs, model: Model, plain: Model, store: Store) -> Iterator[Edit]:
    """The base, and then each touch-up. Those need a `plain` model, which has no prompt."""
    footage = inputs.footage
    if inputs.paintings or model.prompted:
        yield _described(_base(inputs, model, store), inputs.paintings, inputs)
    for index, painting in inputs.touch_ups.items():
        if (shot := footage.shot_of(index)) in footage.wanted_shots:
            touch_up = Edit(
                model=plain,
                keyframe=Keyframes({index: painting}, footage, plain, store),
                keys=[index],
                painted=[index],
                shots=[shot],
                palette=Palette(painting.colours()),
                recipe="touch-up",
                on=inputs.options.on,
                waits=False,
            )
            yield _described(touch_up, inputs.touch_ups, inputs)


def _described(edit: Edit, paintings: ByFrame, inputs: Inputs) -> Edit:
    """Say what the model takes each painted keyframe for, and refuse a look over a removal."""
    footage = inputs.footage
    for index in edit.painted:
        wanted = footage.shot_of(index) in footage.wanted_shots
        if not wanted and not inputs.removals:
            continue
        name = paintings[index].name(footage.source.numbering.shown(index))
        kinds = edit.model.describe(keyframe := edit.keyframe(index))
        if kinds and wanted:
            inputs.notify(f"{name} is taken as {kinds}; --kind overrides that")
        elif not kinds and inputs.removals and is_whole(edit.model.layer(keyframe)):
            raise painted_back(f"{name}: a look over the whole frame")
    return edit


def _base(inputs: Inputs, model: Model, store: Store) -> Edit:
    footage, painted = inputs.footage, inputs.paintings
    keyframes = Keyframes(painted, footage, model, store)
    made = {footage.opening(shot): shot for shot in footage.shots_without(painted)}
    for index, shot in made.items() if len(footage.shots) > 1 or painted else ():
        look = "one from the prompt"
        if not model.prompted:
            closest = footage.source.numbering.shown(keyframes.closest(index))
            look = f"the look of keyframe {closest}"
        inputs.notify(f"{footage.name(shot)} has no painted keyframe, and takes {look}")
    reworked = Reworked(keyframes, [*painted, *made]) if model.reworks else None
    if added := sorted(reworked.origins if reworked else ()):
        shown = ", ".join(str(footage.source.numbering.shown(index)) for index in added)
        inputs.notify(f"the look grows weak, and so gets more keyframes: {shorten(shown, LISTED)}")
    if model.prompted:
        pictures = len(made) + len(added) + model.drawn_share * len(footage.wanted)
        keyframes.forecast = Forecast(pictures, inputs.notify)
    return Edit(
        model=model,
        keyframe=reworked or keyframes,
        keys=[*painted, *made, *added],
        painted=[*painted],
        shots=footage.shots,
        on=inputs.options.on,
    )


def flattened(
    edits: Sequence[Edit], layers: Sequence[Layer | None], index: int, frame: Callable[[], Image]
) -> Layer:
    """`layers` are the edits' own at one frame, which is decoded only if they need it."""
    present = [(edit, layer) for edit, layer in zip(edits, layers, strict=True) if layer]
    if not present:
        return Layer(frame(), opacity=np.zeros(frame().shape[:2], np.uint8))
    (bottom, under), *others = present
    keys = [*bottom.painted]
    if others and under.opacity is not None:  # or a margin of the source would move with a mark
        under = unmixed(under, frame(), bottom.palette)
    for edit, layer in others:
        top = unmixed(layer, frame(), edit.palette)
        if rivals := [key for key in keys if any(key in shot for shot in edit.shots)]:
            under, top = aligned(under, top, _nearness(index, edit.painted, rivals))
        under = stacked(under, top)
        keys += edit.painted
    return under


def _nearness(index: int, own: Sequence[int], rivals: Sequence[int]) -> float:
    """1 at a frame that is one of an edit's `own` keyframes, and 0 at its `rivals`."""
    keys = sorted({*own, *rivals})
    return float(np.interp(index, keys, [key in own for key in keys]))
