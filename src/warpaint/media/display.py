"""Turn a decoded frame into a plate, and that into what a player would show."""

import struct
from fractions import Fraction
from threading import Lock
from typing import Any

import cv2
import numpy as np
from av import VideoFrame
from av.video.reformatter import Colorspace, Interpolation, VideoReformatter
from numpy.typing import NDArray

from warpaint.images import Image, fitted
from warpaint.media.clip import THUMBNAIL
from warpaint.media.colour import UNTAGGED, VIEW, Colour
from warpaint.media.plate import Decoded, Form, Plate, retyped

# Without these flags the scaler takes a shortcut that darkens every frame by a level or two.
EXACT = Interpolation.BICUBIC | Interpolation.ACCURATE_RND | Interpolation.FULL_CHR_H_INT
SMPTE170M = 6  # the code of standard definition's matrix
NEARLY_SQUARE = 0.02  # so slight a stretch does not show, but resampling the paint would


class Display:
    """Applies the pixel aspect, the colour tags, and the first frame's display matrix."""

    def __init__(self, first: VideoFrame, pixel_aspect: Fraction) -> None:
        self.stored = shown = first.width, first.height
        if abs(pixel_aspect - 1) > NEARLY_SQUARE:
            shown = 2 * round(first.width * pixel_aspect / 2), first.height
        matrix = first.side_data.get("DISPLAYMATRIX")
        a, b, _, c, d = struct.unpack_from("5i", bytes(matrix)) if matrix else (1, 0, 0, 0, 1)
        self.turned = abs(b) > abs(a)
        self.mirrors = (c < 0, b < 0) if self.turned else (a < 0, d < 0)
        self.is_upright = not (self.turned or any(self.mirrors))
        way, layout = -1 if self.turned else 1, first.format
        (self.width, self.height), (width, height) = shown[::way], self.stored[::way]
        self.form = Form(
            width=width,
            height=height,
            pixel_aspect=pixel_aspect**way,
            bits=min(max(8, *(component.bits for component in layout.components)), 16),
            colour=Colour.tagged(first.color_primaries, first.color_trc),
            has_alpha=_has_alpha(first),
            first=first,
            turned=not self.is_upright,
        )
        self.reformatter, self.shrinker, self.lock = VideoReformatter(), VideoReformatter(), Lock()

    def plate(self, decoded: Decoded) -> Plate:
        frame, form = decoded.progressive, self.form
        # Exact conversion from YUV is three times as fast into planes as into pixels.
        layout = "rgb48le" if form.bits > 8 else "rgb24" if frame.format.is_rgb else "gbrp"
        with self.lock:
            rgb = self.reformatter.reformat(
                frame, *self.stored, layout, matrix_of(frame), interpolation=EXACT
            )
        pixels = _interleaved(rgb) if layout == "gbrp" else rgb.to_ndarray()
        alpha = None
        if _has_alpha(frame):
            alpha = self._upright(fitted(retyped(_alpha(frame), form.dtype), pixels.shape))
        as_stored = self.is_upright and (frame.width, frame.height) == self.stored
        return Plate(
            self._upright(pixels), alpha, form.colour, origin=decoded if as_stored else None
        )

    def view(self, plate: Plate) -> Image:
        return fitted(plate.view(), (self.height, self.width))

    def thumbnail(self, frame: VideoFrame) -> Image:
        """Quickly, and so in rough colours."""
        width, height = THUMBNAIL[:: -1 if self.turned else 1]
        layout = "rgba" if _has_alpha(frame) else "rgb24"
        with self.lock:
            small = self.shrinker.reformat(frame, width, height, layout, interpolation="AREA")
        image = self._upright(small.to_ndarray())
        if layout == "rgb24" and self.form.colour == VIEW:
            return image
        alpha = image[..., 3] if layout == "rgba" else None
        return Plate(np.ascontiguousarray(image[..., :3]), alpha, self.form.colour).view()

    def _upright(self, image: NDArray[Any]) -> NDArray[Any]:
        if self.turned:
            image = cv2.transpose(image)
        for axis, mirrored in zip((1, 0), self.mirrors, strict=True):
            if mirrored:
                image = cv2.flip(image, axis)
        return np.ascontiguousarray(image)


def matrix_of(frame: VideoFrame) -> int:
    """Its tag, or what players assume at its size."""
    if frame.colorspace != UNTAGGED:
        return frame.colorspace
    return Colorspace.ITU709 if frame.width >= 1280 or frame.height > 576 else SMPTE170M


def planes(frame: VideoFrame) -> list[NDArray[Any]]:
    """The memory of a frame that has one component in each plane."""
    order = ">" if frame.format.is_big_endian else "<"
    dtype = np.dtype(f"{order}u2" if frame.format.components[0].bits > 8 else np.uint8)
    return [
        np.asarray(plane, np.uint8).view(dtype).reshape(plane.height, -1)[:, : plane.width]
        for plane in frame.planes
    ]


def is_transparent(frame: VideoFrame) -> bool:
    return _has_alpha(frame) and bool((alpha := _alpha(frame)).min() < np.iinfo(alpha.dtype).max)


def _has_alpha(frame: VideoFrame) -> bool:
    return frame.format.has_palette or any(x.is_alpha for x in frame.format.components)


def _alpha(frame: VideoFrame) -> NDArray[Any]:
    bits = frame.format.components[-1].bits
    if len(frame.planes) < 4 or bits > 16:
        return frame.to_ndarray(format="rgba64le" if bits > 8 else "rgba")[..., 3].copy()
    alpha = planes(frame)[3]
    # The scaler would only shift the bits, and leave what is opaque a little clear.
    return alpha if bits == 8 else alpha << (16 - bits) | alpha >> (2 * bits - 16)


def _interleaved(planar: VideoFrame) -> Image:
    green, blue, red = planes(planar)
    return cv2.merge([red, green, blue])
