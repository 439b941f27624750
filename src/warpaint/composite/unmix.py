"""Take the source back out of a layer, so that it can lie on other paint.

A model paints on the source, and so its layer may hold some of that: in a margin round the paint,
between strokes, and wherever the paint is thin. Over another layer, that would show as a halo.
"""

import cv2
import numpy as np

from warpaint.composite.layers import Layer
from warpaint.images import Field, Image
from warpaint.tracking.fields import grow, largest, scaled, shrink

BIN = 8  # levels: the side of a cell in the cube of colours
CELLS = 256 // BIN
LIGHTS = np.linspace(0.5, 1.2, 15)  # the gains that paint may meet as it moves
UNCHANGED = 2  # levels: a pixel so close to the source's holds no paint
CHANCE = 3  # pixels: in a narrower spot, paint has the source's colour only by chance


class Palette:
    """How far any colour is from those of some paint, in any light."""

    def __init__(self, colours: Image) -> None:
        """`colours` are (count, 3)."""
        used, reached = np.zeros((2, CELLS, CELLS, CELLS), bool)
        used[tuple(colours.T // BIN)] = True
        for light in LIGHTS:
            cells = ((np.argwhere(used) + 0.5) * light).astype(int).clip(0, CELLS - 1)
            reached[tuple(cells.T)] = True
        self.distances = np.zeros(used.shape, np.float32)
        for _ in range(CELLS):
            for axis in range(3):
                planes = np.moveaxis(reached, axis, 0)
                planes[1:] |= planes[:-1].copy()
                planes[:-1] |= planes[1:].copy()
            self.distances += BIN * ~reached

    def distance(self, image: Image) -> Field:
        """In levels, of the channel that differs most. A neighbouring cell counts as the same."""
        return self.distances[tuple(np.moveaxis(image // BIN, 2, 0))]


def unmixed(layer: Layer, frame: Image, palette: Palette | None = None) -> Layer:
    """The same over its frame, but only as opaque as its paint is.

    A colour between the frame's and the `palette` is taken for thin paint.
    """
    opacity = layer.cover.copy()
    x, y, width, height = cv2.boundingRect(opacity)
    if not width:
        return layer
    box = np.s_[y : y + height, x : x + width]
    source = frame[box].astype(np.float32)
    change = layer.colour[box] - source
    amount = (np.abs(change).max(2) - UNCHANGED).clip(0)
    share = amount / (amount + (palette.distance(layer.colour[box]) if palette else 0) + 1e-3)
    share = np.maximum(share, (amount > 0) * least_opacity(source, change))
    share = np.where(amount > 0, share, shrink(grow(share, CHANCE), CHANCE))
    colour = layer.colour.copy()
    colour[box] = np.rint(source + change / share.clip(1e-3)[..., None]).clip(0, 255)
    opacity[box] = np.rint(opacity[box] * share)
    return Layer(colour, layer.confidence, opacity)


def least_opacity(source: Field | Image, change: Field) -> Field:
    """With any less, the paint would have to be darker than black or lighter than white."""
    room = np.where(change > 0, 255 - source, source).clip(1)
    return largest(np.abs(change) / room)


def adding(change: Field, frame: Image, opacity: Field) -> Layer:
    """A layer that adds `change`, in levels, to a frame. It is more opaque where it must be."""
    alpha = cv2.convertScaleAbs(
        np.maximum(opacity, least_opacity(frame, change)).clip(0, 1), alpha=255
    )
    colour = cv2.add(frame, scaled(change, 255 / np.maximum(alpha, np.float32(1))), dtype=cv2.CV_8U)
    return Layer(colour, opacity=alpha)
