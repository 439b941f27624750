"""Pins become keyframes: the paint that a frame would get, moved to where they say it belongs."""

from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import replace

import numpy as np

from warpaint.composite.layers import Layer, over
from warpaint.composite.pinned import Piece, fitted, moved, pieces_at
from warpaint.composite.unmix import unmixed
from warpaint.errors import WarpaintError
from warpaint.media.read import frame_at
from warpaint.models.protocol import Keyframe
from warpaint.project.footage import Footage
from warpaint.project.inputs import Inputs
from warpaint.project.pins import Pin
from warpaint.render.edits import Edit, is_whole
from warpaint.render.reel import packed, unpacked
from warpaint.render.store import Store

SAME_MARK = 0.4  # the overlap of two edits' pieces, over their union, from which both are moved


def pinned(
    edits: Sequence[Edit], inputs: Inputs, store: Store, tick: Callable[[], object]
) -> list[Edit]:
    """The edits with the pins' keyframes. It renders up to each pin, and the store keeps that."""
    edits, footage = [*edits], inputs.footage
    for index, pins in inputs.pins.items():
        if (shot := footage.shot_of(index)) not in footage.wanted_shots:
            continue
        frame = frame_at(footage.clip, index)
        layers = {
            place: unmixed(_layer(edit, index, footage, store, tick), frame, edit.palette)
            for place, edit in enumerate(edits)
            if shot in edit.shots
        }
        for place, layer in _corrected(layers, pins, footage).items():
            edits[place] = _with_keyframe(edits[place], index, layer, footage)
    return edits


def _layer(
    edit: Edit, index: int, footage: Footage, store: Store, tick: Callable[[], object]
) -> Layer:
    renderer = replace(edit, waits=True).renderer(footage, store, range(index, index + 1))
    with closing(renderer.layers()) as layers:
        while not (layer := next(layers)):
            tick()
    return layer


def _corrected(layers: dict[int, Layer], pins: Sequence[Pin], footage: Footage) -> dict[int, Layer]:
    """Those of a frame's layers, which run from the bottom up, that its pins move."""
    shape = footage.clip.height, footage.clip.width
    shows = np.array([footage.scaled(pin.shows) for pin in pins])
    belongs = np.array([footage.scaled(pin.belongs) for pin in pins])
    touched = {place: pieces_at(x, shows) for place, x in layers.items() if not is_whole(x)}
    held: dict[int, dict[int, list[int]]] = {}  # for each layer and each of its pieces, the pins
    for number, pin in enumerate(pins):
        hit = {place: piece for place, found in touched.items() if (piece := found[number])}
        if not hit:
            cause = "touches no paint; `warpaint frame` with the keyframes shows where that is"
            if len(touched) < len(layers):
                cause = "lies on a look over the whole frame; paint another keyframe there instead"
            raise WarpaintError(f"pin {pin}: {cause}")
        for place, piece in hit.items():
            if _overlap(piece, hit[max(hit)], shape) >= SAME_MARK:
                held.setdefault(place, {}).setdefault(id(piece), []).append(number)

    def move(place: int, numbers: list[int]) -> tuple[Piece, np.ndarray]:
        piece = touched[place][numbers[0]]
        assert piece
        if (matrix := fitted(shows[numbers], belongs[numbers], piece.box)) is None:
            raise WarpaintError(
                f"pins {' and '.join(str(pins[number]) for number in numbers)}: would mirror their "
                "paint or stretch it out of shape; check them, and set them far apart"
            )
        return piece, matrix

    return {
        place: moved(layers[place], [move(place, numbers) for numbers in groups.values()])
        for place, groups in held.items()
    }


def _overlap(first: Piece, second: Piece, shape: tuple[int, int]) -> float:
    a, b = first.area(shape), second.area(shape)
    return np.count_nonzero(a & b) / np.count_nonzero(a | b)


def _with_keyframe(edit: Edit, index: int, layer: Layer, footage: Footage) -> Edit:
    # Black where it is clear, it packs so small that there can be any number.
    record = packed(layer._replace(colour=layer.colour * (layer.cover > 0)[..., None]))

    def keyframe(key: int) -> Keyframe:
        if key != index:
            return edit.keyframe(key)
        frame = frame_at(footage.clip, index)
        return Keyframe(frame, over(unpacked(record), frame))

    return replace(edit, keyframe=keyframe, keys=[*edit.keys, index])
