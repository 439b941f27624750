"""An object in other colours: one map from its colours to the painted ones, within its matte."""

from collections.abc import Iterable, Iterator

import cv2
import numpy as np

from warpaint.bookmarks import Bookmark
from warpaint.composite.layers import Layer
from warpaint.composite.unmix import adding
from warpaint.images import Field, Image
from warpaint.models.edits.thing import ObjectModel, amount, opacity_of
from warpaint.models.protocol import Keyframe
from warpaint.tracking.fields import interior, scaled
from warpaint.tracking.flow import Mask

SAMPLES = 20_000
RIDGE = 2e-6  # towards no change of contrast in the colours that the keyframe did not show
OUTLIER = 8.0  # levels


class ColourMap:
    """The change of each colour. It is linear in the colour and in its largest and smallest
    channel, which holds tints, levels, and turns of hue within a sixth of the circle."""

    def __init__(self, source: Image, painted: Image, where: Mask) -> None:
        step = max(np.count_nonzero(where) // SAMPLES, 1)
        before, after = (x[where][::step, None].astype(np.float32) for x in (source, painted))
        terms, change = _terms(before)[:, 0].astype(np.float64), (after - before)[:, 0]
        weight, ridge = np.ones((len(terms), 1)), RIDGE * np.diag([1] * (terms.shape[1] - 1) + [0])
        for _ in range(3):
            weighted = (terms * weight / weight.sum()).T
            fit = np.linalg.solve(weighted @ terms + ridge, weighted @ change)
            weight = 1 / (1 + np.square(terms @ fit - change).mean(1, keepdims=True) / OUTLIER**2)
        self.fit = fit.astype(np.float32)

    def __call__(self, colours: Field) -> Field:
        return (colours + _terms(colours) @ self.fit).clip(0, 255) - colours


def _terms(colours: Field) -> Field:
    planes = cv2.split(colours / np.float32(255))
    lightest, darkest = np.maximum.reduce(planes), np.minimum.reduce(planes)
    return cv2.merge([*planes, lightest, darkest, lightest * darkest, np.ones_like(darkest)])


class RecolourModel(ObjectModel):
    def propagate(
        self, keyframe: Keyframe, frames: Iterable[Image], bookmark: Bookmark | None = None
    ) -> Iterator[Layer]:
        source, painted = keyframe
        done = amount(source, painted)
        colour_map = ColourMap(source, painted, interior(done > 0))
        whole = np.abs(colour_map(source.astype(np.float32))).max(2)
        mattes = self.trackers.mattes(source, opacity_of(done, whole), frames, bookmark)
        for frame, matte, mark in mattes:
            x, y, width, height = cv2.boundingRect((matte.opacity > 0).view(np.uint8))
            box, change = np.s_[y : y + height, x : x + width], np.zeros(frame.shape, np.float32)
            if width:
                own = matte.colours(frame)[box]
                as_in_key = own / np.float32(matte.exposure)
                new = (as_in_key + colour_map(as_in_key)) * matte.exposure ** (1 - self.stick)
                change[box] = scaled(new - own, matte.opacity[box])
            yield adding(change, frame, matte.opacity)._replace(bookmark=mark)
