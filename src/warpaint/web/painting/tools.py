"""What the brush, the eraser, a placed picture and a recolouring do to a layer."""

from collections.abc import Iterator, Sequence
from itertools import pairwise

import cv2
import numpy as np
import PIL.Image
from PIL import ImageColor

from warpaint.images import Field, Image, resize
from warpaint.tracking.fields import grey
from warpaint.web.work.actions import Point, Stroke

THINNEST = 0.5  # pixels: the radius at no pressure
SPACING = 0.05  # of a brush's size: points that lie closer together add nothing
ERASER_MARGIN = 1.0  # pixels beyond a brush of its size, so that it leaves no fringe
DARK = 24.0  # levels: keeps the noise in a black thing from growing with its new brightness

Dab = tuple[float, float, float]  # x, y and pressure


def brush(layer: Image, stroke: Stroke) -> None:
    """In place. A stroke does not build up where it crosses itself."""
    cover = np.zeros(layer.shape[:2], np.float32)
    for start, end in pairwise(_spaced(stroke.points, SPACING * stroke.size)):
        _sweep(cover, start, end, stroke)
    x, y, width, height = cv2.boundingRect((cover > 0).view(np.uint8))
    if not width:
        return
    box = np.s_[y : y + height, x : x + width]
    part, cover = layer[box], cover[box]
    opacity = cv2.convertScaleAbs(cover * cover * (3 - 2 * cover), alpha=255 * stroke.opacity)
    if stroke.colour is None:
        part[..., 3] -= np.minimum(part[..., 3], opacity)
    else:
        colour = np.full((height, width, 3), ImageColor.getrgb(stroke.colour), np.uint8)
        part[:] = on_top(part, np.dstack([colour, opacity]))


def on_top(layer: Image, top: Image) -> Image:
    return np.array(PIL.Image.alpha_composite(*map(PIL.Image.fromarray, (layer, top))))


def mixed(layer: Image, other: Image, matte: Image) -> Image:
    """The other where the matte is white. Where they are the same, nothing is rounded."""
    share = matte[..., None] / np.float32(255)
    old, new = layer[..., 3:] * (1 - share), other[..., 3:] * share
    colour = (layer[..., :3] * old + other[..., :3] * new) / np.maximum(old + new, 1e-6)
    return np.rint(np.dstack([colour, old + new])).astype(np.uint8)


def placed(picture: PIL.Image.Image, corners: Sequence[Point], shape: tuple[int, ...]) -> Image:
    """A picture in perspective, on a clear layer."""
    quad = np.array(corners, np.float32)
    top, right, bottom, left = np.linalg.norm(np.roll(quad, -1, 0) - quad, axis=1)
    size = np.minimum(np.ceil([max(top, bottom), max(left, right)]), picture.size).astype(int)
    small = resize(np.asarray(picture.convert("RGBa")), (size[1], size[0]))  # or it would alias
    own = np.array([(0, 0), (1, 0), (1, 1), (0, 1)]) * size
    matrix = cv2.getPerspectiveTransform((own - 0.5).astype(np.float32), quad - 0.5)
    return cv2.cvtColor(cv2.warpPerspective(small, matrix, shape[1::-1]), cv2.COLOR_mRGBA2RGBA)


def recoloured(frame: Image, matte: Image, colour: str) -> Image:
    """The thing has this colour on average, and keeps its folds and shadows."""
    light = grey(frame).astype(np.float32)
    usual = float(np.average(light, weights=matte + np.float32(1e-6)))
    new = np.array(ImageColor.getrgb(colour), np.float32)
    gain = np.sqrt((new + DARK) / np.float32(usual + DARK))
    colours = new + (light - usual)[..., None] * gain
    return np.dstack([np.rint(colours.clip(0, 255)).astype(np.uint8), matte])


def _spaced(points: Sequence[Dab], spacing: float) -> Iterator[Dab]:
    yield (last := points[0])
    for point in points[1:-1]:
        if np.hypot(point[0] - last[0], point[1] - last[1]) >= spacing:
            yield (last := point)
    yield points[-1]


def _sweep(cover: Field, start: Dab, end: Dab, stroke: Stroke) -> None:
    margin = ERASER_MARGIN if stroke.colour is None else 0
    first, last = (max(stroke.size * dab[2] / 2, THINNEST) + margin for dab in (start, end))
    reach, ends = max(first, last) + 1, np.array([start[:2], end[:2]])
    bounds = [ends.min(0) - reach, ends.max(0) + reach + 1]
    (left, top), (right, bottom) = np.clip(bounds, 0, cover.shape[::-1]).astype(int)
    x = np.arange(left, right, dtype=np.float32) + (0.5 - start[0])
    y = np.arange(top, bottom, dtype=np.float32)[:, None] + (0.5 - start[1])
    across, down = end[0] - start[0], end[1] - start[1]
    along = ((x * across + y * down) / (across**2 + down**2 + 1e-9)).clip(0, 1)
    radius = first + along * (last - first)
    inside = radius + 0.5 - np.hypot(x - along * across, y - along * down)
    part = cover[top:bottom, left:right]
    np.maximum(part, np.minimum(inside / np.maximum(stroke.softness * radius, 1), 1), out=part)
