"""A new backdrop or sky: one plate that follows the camera, behind whatever was left unpainted."""

from collections.abc import Iterable, Iterator

import cv2
import numpy as np

from warpaint.bookmarks import Bookmark
from warpaint.composite.layers import Layer
from warpaint.composite.sampling import Magnified
from warpaint.composite.unmix import adding
from warpaint.images import Field, Image, resize
from warpaint.models.edits.filling import continued, filled
from warpaint.models.edits.thing import SOLID, ObjectModel, amount, opacity_of
from warpaint.models.protocol import Keyframe
from warpaint.tracking.camera import Camera, Motion, rescaled
from warpaint.tracking.fields import (
    dot,
    grown,
    mean,
    reduced,
    scaled,
    shrink,
    size,
    soften,
    spread,
)
from warpaint.tracking.flow import pixel_grid
from warpaint.tracking.objects.matting import Matte, soft_matte

MARGIN = 0.25  # of the picture, by which the plate is continued on each side
FRINGE = 0.02  # of the picture: the window at the painting's edge that may be half transparent
VEIL = 0.1  # and the one in which it may be, if it is smooth
SMOOTH = 0.05  # of the contrast between the two backdrops: the most detail of a smooth one
OFF_LINE = 0.8  # of what thin paint lacks, how far it may be from any mix of the two
RESOLUTION = 384
WHOLE = 0.998  # of the picture: a backdrop with nothing in front of it, as for use with a mask
SIDES = 0.18  # of the picture, at its left and right: where a subject that is not known is not
FAR = 15  # pixels: the window round the backdrop whose corners also show the camera's motion


class Plate:
    def __init__(self, source: Image, painted: Image) -> None:
        mask = cv2.compare(amount(source, painted), 0, cv2.CMP_GT)
        self.margins = x, y = [max(round(MARGIN * side), 1) for side in mask.shape[::-1]]
        # Chance leaves single pixels unchanged, but a hair that was painted round is a line.
        lines = cv2.compare(mean(255 - mask, 3), 0.3 * 255, cv2.CMP_GT)
        solid = shrink(255 - (lines | _veil(source, painted, lines)), _window(FRINGE, mask.shape))
        picture, known = (
            cv2.copyMakeBorder(part, y, y, x, x, cv2.BORDER_CONSTANT)
            for part in (painted, solid if solid.any() else mask)
        )
        self.shape, self.picture = mask.shape, Magnified(filled(picture, known > 0))

    def __call__(self, to_key: Motion) -> Image:
        """Beyond its margins only those repeat, and so nothing that was painted shows twice."""
        places = cv2.split(cv2.perspectiveTransform(pixel_grid(*self.shape), to_key))
        for at, side, margin in zip(places, self.shape[::-1], self.margins, strict=True):
            beyond = at - at.clip(0, side - 1)
            folded = margin - np.abs(np.abs(beyond) % (2 * margin) - margin)
            at += margin - beyond + np.copysign(folded, beyond)
        return self.picture(cv2.merge(places))


def _veil(source: Image, painted: Image, unpainted: Image) -> Image:
    """Where a smooth backdrop thins out towards what is `unpainted`, as over haze."""
    shape, full = reduced(source.shape, RESOLUTION), unpainted.shape
    old, new = (resize(x, shape).astype(np.float32) for x in (source, painted))
    bare = resize(unpainted, shape) > 0
    deep = ~grown(bare, window := _window(VEIL, shape))
    if not deep.any():
        return np.zeros(full, np.uint8)
    whole = continued(new, deep) - old
    contrast = dot(whole, whole) + 1
    opacity = dot(new - old, whole) / contrast
    off_line = size(new - old - scaled(whole, opacity)) / np.sqrt(contrast)
    detail = spread(size(new - soften(new, window // 4 | 1))[..., None], deep)[..., 0]
    is_smooth = soften(detail, window) < SMOOTH * np.sqrt(contrast)
    thin = (opacity < SOLID) & (off_line < OFF_LINE * (1 - opacity)) & is_smooth & ~deep
    regions = cv2.connectedComponents((thin | bare).view(np.uint8))[1]
    veil = thin & np.isin(regions, regions[bare])
    return resize(255 * veil.view(np.uint8), full, cv2.INTER_NEAREST)


def _window(share: float, shape: tuple[int, ...]) -> int:
    return round(share * max(shape)) | 1


class BackdropModel(ObjectModel):
    def propagate(
        self, keyframe: Keyframe, frames: Iterable[Image], bookmark: Bookmark | None = None
    ) -> Iterator[Layer]:
        source, done = keyframe.source, amount(*keyframe)
        plate = Plate(*keyframe)
        shape = self.trackers.object_shape(source.shape)
        in_key = opacity_of(done, amount(source, plate(np.eye(3))))
        # A rim of the old backdrop that was left round hair would stay behind when that moves on.
        painted = resize(255 * (in_key > 0.5).view(np.uint8), shape)
        in_key = np.maximum(in_key, soft_matte(source, painted).opacity * (in_key < 0.5))
        camera = Camera(resize(source, shape), perspective=False)
        sides = np.abs(pixel_grid(*shape)[..., 0] / shape[1] - 0.5) > 0.5 - SIDES
        if bookmark:
            camera.resume(bookmark)
        for frame, matte, mark in self._mattes(source, in_key, frames, bookmark):
            shown = grown(resize(matte.opacity, shape) > 0.5, FAR)
            to_key = camera(resize(frame, shape), shown, sides if shown.all() else None)
            new = plate(rescaled(to_key, shape, frame.shape))
            new = cv2.convertScaleAbs(new, alpha=matte.exposure ** (1 - self.stick))
            # Where hair mixes with the old backdrop, that is taken out, or it would show as a rim.
            layer = adding(scaled(new - matte.colours(frame), matte.opacity), frame, matte.opacity)
            yield layer._replace(bookmark=None if mark is None else {**mark, **camera.bookmark()})

    def _mattes(
        self, source: Image, in_key: Field, frames: Iterable[Image], bookmark: Bookmark | None
    ) -> Iterator[tuple[Image, Matte, Bookmark | None]]:
        if (in_key > 0.5).mean() > WHOLE:
            for frame in frames:
                old = frame.astype(np.float32)
                yield frame, Matte(np.ones_like(in_key), old, old), {}
        else:
            yield from self.trackers.mattes(source, in_key, frames, bookmark)
