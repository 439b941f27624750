"""Read masks as what they show: white, or what is opaque in a cut-out, is 255."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property

import cv2
import numpy as np

from warpaint.images import Image
from warpaint.media.arrays import to_levels
from warpaint.media.colour import VIEW
from warpaint.media.plate import Plate
from warpaint.media.read import open_clip
from warpaint.media.stills import Picture, read_plate

NOISE = 12  # levels: compression leaves a mask's black and white about this far off
STRAY = 0.01  # of a grey picture: less transparency than this is a slip, not a shape


def read_mask(picture: Picture) -> Image:
    layer = _layer(read_plate(picture))
    return _mask(layer, cut_out=_is_cut_out(layer), still=True)


def is_empty(mask: Image, *, invert: bool = False) -> bool:
    return bool(mask.min() >= 255 - NOISE if invert else mask.max() <= NOISE)


class MaskClip:
    """A clip with a mask for each frame."""

    def __init__(self, source: object) -> None:
        self.clip = open_clip(source)

    def masks(self, start: int, stop: int) -> Iterator[Image]:
        for layer in map(_layer, self.clip.plates(start, stop)):
            yield _mask(layer, cut_out=self._cut_out, still=not self.clip.path.is_file())

    @cached_property
    def _cut_out(self) -> bool:
        """Settled for all frames at once, since a subject may fill some of them."""
        if self.clip.path.is_file() and not self.clip.form.has_alpha:
            return False
        return any(x.alpha is not None and _is_cut_out(_layer(x)) for x in self.clip.plates())


def _layer(plate: Plate) -> Image:
    """RGBA. A matte in linear light holds shares, which no curve may bend."""
    if plate.colour.transfer == "linear":
        plate = replace(plate, colour=VIEW)
    elif plate.alpha is None and plate.pixels.itemsize > 1:  # its white may be 1 or 255
        plate = Plate(to_levels(plate.pixels))
    if plate.alpha is not None and plate.alpha.any():  # then light with no alpha is no matte
        plate = plate.converted(VIEW, np.uint8)
    return plate.layer()


def _mask(layer: Image, *, cut_out: bool, still: bool) -> Image:
    alpha = np.ascontiguousarray(layer[..., 3])
    if cut_out:
        return alpha
    shade = _shade(layer)
    if still and shade.max() == 1:  # in a video, that would be noise on black
        shade *= 255
    return cv2.multiply(shade, alpha, scale=1 / 255)


def _shade(layer: Image) -> Image:
    """Brightness; but a shape in one colour on black, as segmenters save it, counts as white."""
    red, green, blue, _ = cv2.split(layer)
    peak = cv2.max(cv2.max(red, green), blue)
    coloured = (peak - cv2.min(cv2.min(red, green), blue)).max() > 4 * NOISE
    if coloured and peak.min() <= NOISE and _two_tone(peak):
        return cv2.convertScaleAbs(peak, alpha=255 / np.median(peak[peak > NOISE]))
    return cv2.cvtColor(layer, cv2.COLOR_RGBA2GRAY)


def _two_tone(values: Image) -> bool:
    low, high = int(values.min()), int(values.max())
    between = (values > low + 2 * NOISE) & (values < high - 2 * NOISE)
    return high - low > 4 * NOISE and bool(between.mean() < 0.1)


def _is_cut_out(layer: Image) -> bool:
    """Whether the shape is in the opacity, and not drawn on a picture with some transparency."""
    clear = layer[..., 3] <= int(layer[..., 3].max()) // 2
    if not clear.any() or clear.mean() > 0.5:
        return bool(clear.any())
    shade = _shade(layer)[~clear]
    if shade.min() <= NOISE and shade.max() >= 255 - NOISE and _two_tone(shade):
        return False
    grey = np.ptp(layer[~clear][:, :3], axis=1).max() <= NOISE
    return not (grey and clear.mean() < STRAY and np.ptp(shade) > 4 * NOISE)
