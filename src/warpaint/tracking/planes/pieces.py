"""Split paint into the pieces that move as one: the letters of a word belong together."""

import cv2
import numpy as np

from warpaint.images import Image, resize
from warpaint.tracking.fields import grow, reduced

RESOLUTION = 512  # pieces are told apart on about this many pixels squared
GAP = 0.035  # of the picture's mean side: paint that is nearer than this is one piece
LEAST_GAP = 9  # pixels
LETTER_GAP = 0.7  # of a letter's shorter side
WIDEST_GAP = 0.08  # of the picture's mean side
MOST_PIECES = 8

Box = tuple[slice, slice]


def pieces(paint: Image, reach: int = 0) -> list[tuple[Box, Image]]:
    """Each piece's box, and within it that piece's share of a mask of all the paint.

    Paint within `reach` pixels is joined in any case.
    """
    whole = bounds(paint)
    if not paint[whole].size:
        return []
    scale = reduced(paint.shape, RESOLUTION)[0] / paint.shape[0]
    side, paint = scale * paint.size**0.5, paint[whole]
    shape = tuple(max(round(scale * length), 1) for length in paint.shape)
    small = (resize(paint.astype(np.float32), shape) > 0).view(np.uint8)
    joined = _with_letter_gaps(small, WIDEST_GAP * side)
    gap = max(GAP * side, LEAST_GAP, scale * reach)
    while True:
        count, labels = cv2.connectedComponents(joined | grow(small, int(gap) | 1))
        if count <= MOST_PIECES + 1:
            break
        gap *= 1.5
    labels = resize(labels.astype(np.uint8), paint.shape, cv2.INTER_NEAREST)
    masks = (paint * (labels == label) for label in range(1, count))
    return [(_within(whole, box := bounds(mask)), mask[box].copy()) for mask in masks if mask.any()]


def bounds(mask: Image) -> Box:
    x, y, width, height = cv2.boundingRect(mask)
    return np.s_[y : y + height, x : x + width]


def widened(box: Box, margin: int, shape: tuple[int, ...]) -> Box:
    down, across = (
        slice(min(max(s.start - margin, 0), side), max(min(s.stop + margin, side), 0))
        for s, side in zip(box, shape, strict=False)
    )
    return down, across


def corner(box: Box) -> np.ndarray:
    return np.array([box[1].start, box[0].start])


def extent(box: Box) -> tuple[int, int]:
    return box[0].stop - box[0].start, box[1].stop - box[1].start


def placed(image: np.ndarray, box: Box, other: Box) -> np.ndarray:
    """What fills one box, in another around it that is otherwise empty."""
    canvas = np.zeros((*extent(other), *image.shape[2:]), image.dtype)
    x, y = corner(box) - corner(other)
    canvas[y : y + image.shape[0], x : x + image.shape[1]] = image
    return canvas


def _within(outer: Box, inner: Box) -> Box:
    x, y = corner(outer) + corner(inner)
    height, width = extent(inner)
    return np.s_[y : y + height, x : x + width]


def _with_letter_gaps(paint: Image, widest: float) -> Image:
    """Large letters stand further apart."""
    joined = paint.copy()
    for x, y, width, height, _ in cv2.connectedComponentsWithStats(paint)[2][1:]:
        if (gap := int(min(LETTER_GAP * min(width, height), widest))) > LEAST_GAP:
            box = widened(np.s_[y : y + height, x : x + width], gap // 2, paint.shape)
            joined[box] |= grow(paint[box], gap | 1)
    return joined
