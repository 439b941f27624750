"""Turn a decoded frame into what a player would show."""

import struct
from fractions import Fraction
from threading import Lock

import cv2
import numpy as np
from av import VideoFrame
from av.video.reformatter import (
    ColorPrimaries,
    Colorspace,
    ColorTrc,
    Interpolation,
    VideoReformatter,
)

from warpaint.images import Image
from warpaint.media.clip import THUMBNAIL

UNTAGGED = 2
HDR = {ColorTrc.SMPTE2084, ColorTrc.ARIB_STD_B67}
WIDE_GAMUT = {ColorPrimaries.BT2020, ColorPrimaries.SMPTE431, ColorPrimaries.SMPTE432}
# Without these flags the scaler takes a shortcut that darkens every frame by a level or two.
EXACT = Interpolation.BICUBIC | Interpolation.ACCURATE_RND | Interpolation.FULL_CHR_H_INT


class Display:
    """Applies the pixel aspect, the colour tags, and the first frame's display matrix."""

    def __init__(self, first: VideoFrame, pixel_aspect: Fraction) -> None:
        self.stored = first.width, first.height
        if pixel_aspect != 1:
            self.stored = 2 * round(first.width * pixel_aspect / 2), first.height
        matrix = first.side_data.get("DISPLAYMATRIX")
        a, b, _, c, d = struct.unpack_from("5i", bytes(matrix)) if matrix else (1, 0, 0, 0, 1)
        self.turned = abs(b) > abs(a)
        self.mirrors = (c < 0, b < 0) if self.turned else (a < 0, d < 0)
        self.width, self.height = self.stored[:: -1 if self.turned else 1]
        self.reformatter = VideoReformatter()  # kept, since its HDR tables take a second to build
        self.shrinker = VideoReformatter()
        self.lock = Lock()

    def __call__(self, frame: VideoFrame, *, alpha: bool = False) -> Image:
        colour: dict = {}
        if frame.colorspace == UNTAGGED and (frame.width >= 1280 or frame.height > 576):
            colour["src_colorspace"] = Colorspace.ITU709
        if frame.color_trc in HDR or frame.color_primaries in WIDE_GAMUT:
            colour |= {"dst_color_trc": ColorTrc.BT709, "dst_color_primaries": ColorPrimaries.BT709}
        # Exact conversion from YUV is three times as fast into planes as into pixels.
        layout = "rgba" if alpha else "rgb24" if frame.format.is_rgb else "gbrp"
        with self.lock:
            rgb = self.reformatter.reformat(
                frame, *self.stored, layout, interpolation=EXACT, **colour
            )
        return self._upright(_interleaved(rgb) if layout == "gbrp" else rgb.to_ndarray())

    def thumbnail(self, frame: VideoFrame) -> Image:
        """Quickly, and so in rough colours."""
        width, height = THUMBNAIL[:: -1 if self.turned else 1]
        with self.lock:
            small = self.shrinker.reformat(frame, width, height, "rgb24", interpolation="AREA")
        return self._upright(small.to_ndarray())

    def _upright(self, image: np.ndarray) -> Image:
        if self.turned:
            image = cv2.transpose(image)
        for axis, mirrored in zip((1, 0), self.mirrors, strict=True):
            if mirrored:
                image = cv2.flip(image, axis)
        return np.ascontiguousarray(image)


def _interleaved(planar: VideoFrame) -> Image:
    green, blue, red = (
        np.asarray(plane, np.uint8).reshape(plane.height, -1)[:, : plane.width]
        for plane in planar.planes
    )
    return cv2.merge([red, green, blue])
