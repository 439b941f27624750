"""Where a painting lies on its frame, after an image generator has stretched, cut or padded it."""

import math
from collections.abc import Iterator
from itertools import product
from typing import NamedTuple

import cv2
import numpy as np
import PIL.Image

from warpaint.images import Field, Image, resize
from warpaint.media.stills import over
from warpaint.tracking.fields import halved
from warpaint.tracking.outlines import agreement, outlines, significance

Size = tuple[int, int]  # width and height

LEAST_COVER = 0.7  # of the frame: 16:9 cut down to 4:3 keeps 0.75
MOST_STRETCH = 2.0  # 16:9 squeezed into a square is 1.78
STEPS = (4, 2, 1, 0.5, 0.25)  # pixels by which `refined` moves edges
NUDGES = np.array(
    [*np.eye(4), (1, 0, 1, 0), (0, 1, 0, 1), (-1, 0, 1, 0), (0, -1, 0, 1), (-1, -1, 1, 1)]
)
FURTHEST = 0.1  # of the frame: how far `refined` may move an edge
UNTOUCHED = 4  # levels: a median change below this is a local edit, not a look


class Framing(NamedTuple):
    """The painting's edges, as shares of the frame's width and height."""

    left: float = 0
    top: float = 0
    right: float = 1
    bottom: float = 1

    @property
    def cover(self) -> float:
        left, top, right, bottom = np.clip(self, 0, 1)
        return float((right - left) * (bottom - top))


WHOLE = Framing()


def framings(painting: Size, frame: Size) -> list[Framing]:
    """The usual ways from the frame's size to the painting's; stretching first, if plausible."""
    ratios = np.divide(painting, frame)
    found = [WHOLE] if max(ratios) / min(ratios) < MOST_STRETCH else []
    doubling = 2.0 ** round(math.log2(min(ratios)))
    scales = [*ratios, *([doubling] if max(abs(ratios / doubling - 1)) < 0.25 else [])]
    for scale, anchor in product(scales, (0.5, 0, 1)):
        extent = ratios / scale
        corner = anchor * (1 - extent)
        new = Framing(*corner.tolist(), *(corner + extent).tolist())
        apart = (np.abs(np.subtract(new, old)) * (frame * 2) for old in found)
        if new.cover >= LEAST_COVER and all(pixels.max() > 0.75 for pixels in apart):
            found.append(new)
    return found


def reduced_layer(layer: PIL.Image.Image, size: Size) -> Image:
    """For `framed_outlines` at `size`: premultiplied, and twice as large, for half pixels."""
    return resize(np.asarray(layer.convert("RGBa")), (2 * size[1], 2 * size[0]), cv2.INTER_AREA)


def framed_outlines(reduced: Image, framing: Framing) -> Field:
    if framing != WHOLE:
        size, corner = reduced.shape[1::-1], np.array(framing[:2])
        scale = framing[2:] - corner
        matrix = np.column_stack([np.diag(scale), corner * size + (scale - 1) / 2])
        reduced = cv2.warpAffine(reduced, matrix, size, borderMode=cv2.BORDER_REPLICATE)
    return outlines(halved(reduced))


def refined(reduced: Image, frame: Field, start: Framing) -> tuple[Framing, Field]:
    """Move the painting's edges for as long as its outlines agree better with the `frame`'s."""
    pixel = 1 / np.array(frame.shape[1::-1] * 2)
    best, tiles = start, agreement(framed_outlines(reduced, start), frame)

    def nudged(step: float) -> Iterator[tuple[Framing, Field]]:
        for nudge in (*NUDGES, *-NUDGES):
            other = Framing(*(best + step * pixel * nudge).tolist())
            if np.abs(np.subtract(other, start)).max() < FURTHEST:
                yield other, agreement(framed_outlines(reduced, other), frame)

    for step in STEPS:
        while (better := max(nudged(step), key=lambda pair: pair[1].sum()))[1].sum() > tiles.sum():
            best, tiles = better
        if (
            step == 1
            and significance(tiles - agreement(framed_outlines(reduced, start), frame)) < 1
        ):
            break  # it lies well already, as nearly every painting does
    return best, tiles


def laid_on(frame: Image, layer: PIL.Image.Image, framing: Framing = WHOLE) -> Image:
    """The painted frame. The frame shows through transparent parts; a strip cut off is made up."""
    size = frame.shape[1::-1]
    layer, (left, top, right, bottom) = _within(layer, framing, size)
    under = frame[top:bottom, left:right]
    painted = over(layer, under)
    if under.shape == frame.shape:
        return painted
    margins = (top, size[1] - bottom), (left, size[0] - right), (0, 0)
    if np.median(cv2.absdiff(painted, under)) < UNTOUCHED:
        whole = frame.copy()
    else:  # the painting's colours for the frame's own, with the nearest strokes mirrored on top
        colours = _colour_map(under, painted)
        strokes = painted - cv2.transform(under.astype(np.float32), colours)
        made_up = cv2.transform(frame.astype(np.float32), colours)
        whole = np.rint(made_up + np.pad(strokes, margins, "symmetric")).clip(0, 255)
    whole[top:bottom, left:right] = painted
    return whole.astype(np.uint8)


def placed_layer(layer: PIL.Image.Image, framing: Framing, size: Size) -> PIL.Image.Image:
    """As `laid_on`, for a transparent frame of this `size`."""
    layer, (left, top, right, bottom) = _within(layer, framing, size)
    canvas = PIL.Image.new("RGBA", size)
    canvas.paste(
        layer.resize((right - left, bottom - top), PIL.Image.Resampling.LANCZOS), (left, top)
    )
    return canvas


def _within(
    layer: PIL.Image.Image, framing: Framing, size: Size
) -> tuple[PIL.Image.Image, list[int]]:
    """The part of a painting that lies on its frame, and its edges there."""
    corner, seen = np.array(framing[:2]), np.clip(framing, 0, 1).reshape(2, 2)
    if framing != WHOLE:
        box = np.rint((seen - corner) / (framing[2:] - corner) * layer.size).astype(int)
        layer = layer.crop(tuple(box.ravel().tolist()))
    return layer, np.rint(seen * size).astype(int).ravel().tolist()


def _colour_map(source: Image, painted: Image) -> Field:
    x, y = (
        resize(image, (64, 64)).reshape(-1, 3).astype(np.float32) for image in (source, painted)
    )
    return np.linalg.lstsq(np.column_stack([x, np.ones(len(x))]), y, rcond=1e-3)[0].T
