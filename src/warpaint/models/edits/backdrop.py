"""A new backdrop or sky: one plate that follows the camera, behind whatever was left unpainted."""

from collections.abc import Iterable, Iterator

import cv2
import numpy as np

from warpaint.bookmarks import Bookmark
from warpaint.composite.layers import Layer
from warpaint.composite.sampling import Magnified
from warpaint.images import Field, Image, resize
from warpaint.models.edits.filling import filled
from warpaint.models.edits.thing import ObjectModel, amount, unmixed
from warpaint.models.protocol import Keyframe
from warpaint.tracking.camera import Camera, Motion, pulled, rescaled
from warpaint.tracking.fields import difference, grey, grow, mean, rim_share, scaled, shrink, soften
from warpaint.tracking.flow import Flows, pixel_grid, warp
from warpaint.tracking.light import overall_gain
from warpaint.tracking.matting import soft_matte
from warpaint.tracking.objects import Followed

MARGIN = 0.25  # of the picture, by which the plate is continued on each side
FRINGE = 0.02  # of the picture: the window at the painting's edge that may be half transparent
SPECK = 5  # pixels: a smaller unpainted spot matches the source by chance
SOLID = 0.95  # an opacity that is whole
SAME = 5.0  # levels within which a frame still shows what the keyframe did
FAR = 15  # pixels: the window round the backdrop whose corners also show the camera's motion


class Plate:
    def __init__(self, painted: Image, mask: Image) -> None:
        self.margins = x, y = [max(round(MARGIN * side), 1) for side in mask.shape[::-1]]
        # Chance leaves single pixels unchanged, but a hair that was painted round is a line.
        lines = cv2.compare(mean(255 - mask, 3), 0.3 * 255, cv2.CMP_GT)
        solid = shrink(255 - lines, round(FRINGE * max(mask.shape)) | 1)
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


class KeyMatte:
    """The painter's own edges, wherever a frame still shows what the keyframe did.

    They keep what no tracker would, such as a faint tower, or a sky that fades into haze.
    """

    def __init__(
        self, keyframe: Keyframe, plate: Image, mask: Image, shape: tuple[int, ...]
    ) -> None:
        whole = amount(keyframe.source, plate).astype(np.float32)
        opacity = np.where(whole > SAME, amount(*keyframe) / (SOLID * whole + 1e-3), mask > 0)
        self.opacity = resize(np.minimum(opacity, 1), shape)
        self.source = resize(keyframe.source, shape)

    def __call__(self, frame: Image, to_key: Motion, flows: Flows) -> tuple[Field, Field]:
        """The backdrop's opacity, and how far to trust it."""
        source, opacity = (pulled(x, to_key, frame.shape) for x in (self.source, self.opacity))
        source = cv2.convertScaleAbs(source, alpha=overall_gain(grey(frame), grey(source)))
        flow = flows.fine(frame, source)
        mismatch = soften(grow(difference(frame, warp(source, flow), 3), 5), 5)
        return warp(opacity, flow), 1 / (1 + (mismatch / SAME) ** 4)


class BackdropModel(ObjectModel):
    def propagate(
        self, keyframe: Keyframe, frames: Iterable[Image], bookmark: Bookmark | None = None
    ) -> Iterator[Layer]:
        source, painted = keyframe
        changed = 255 * (amount(source, painted) > 0).view(np.uint8)
        mask = shrink(grow(changed, SPECK), SPECK)
        shape, plate = self.trackers.object_shape(source.shape), Plate(painted, changed)
        in_key = KeyMatte(keyframe, plate(np.eye(3)), mask, shape)
        camera = Camera(resize(source, shape), perspective=False)
        if bookmark:
            camera.resume(bookmark)
        for frame, rough, mark in self._followed(source, mask, frames, bookmark):
            small = resize(frame, shape)
            to_key = camera(small, grow(rough, FAR) > 0)
            new, layer = plate(rescaled(to_key, shape, frame.shape)), None
            if not mask.all():
                opacity, old, _ = soft_matte(frame, rough)
                own, trust = (
                    resize(x, frame.shape) for x in in_key(small, to_key, self.trackers.flows)
                )
                opacity += trust * (own - opacity)
                layer = _replaced(frame, resize(old, frame.shape), new, opacity)
            yield (layer or Layer(new))._replace(
                bookmark=None if mark is None else {**mark, **camera.bookmark()}
            )

    def _followed(
        self, source: Image, mask: Image, frames: Iterable[Image], bookmark: Bookmark | None
    ) -> Iterator[Followed]:
        """The side that is more of a thing is followed, and all that is new joins the other."""
        if mask.all():
            whole = resize(mask, self.trackers.object_shape(source.shape))
            return (Followed(frame, whole, {}) for frame in frames)
        if rim_share(mask > 0) < 0.5:
            return self.trackers.objects(source, mask, frames, bookmark)
        subject = self.trackers.objects(source, 255 - mask, frames, bookmark)
        return (each._replace(mask=255 - each.mask) for each in subject)


def _replaced(frame: Image, old: Field, new: Image, opacity: Field) -> Layer:
    """Where hair mixes with the old backdrop, that is taken out, or it would show as a rim."""
    old = old + scaled(frame - old, opacity**4)
    return unmixed(frame, scaled(new - old, opacity), opacity)
