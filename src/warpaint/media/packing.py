"""Plates as the frames that an encoder takes. Where no paint lies, the source's planes are kept."""

import av
import cv2
import numpy as np
from av.video.reformatter import ColorRange, Colorspace, VideoReformatter

from warpaint.images import Image, resize
from warpaint.media.colour import WIDE_PRIMARIES
from warpaint.media.display import EXACT, SMPTE170M, matrix_of, planes
from warpaint.media.fields import flagged
from warpaint.media.plate import Decoded, Form, Plate, retyped

RGB = 0  # the code for no matrix
MATRICES = {*Colorspace, SMPTE170M}  # that the scaler can apply


class Packer:
    def __init__(self, form: Form) -> None:
        self.form, self.layout = form, _layout(form)
        self.format = av.VideoFormat(self.layout)
        wide = form.colour.primaries == WIDE_PRIMARIES[9]
        self.matrix: int = Colorspace.BT2020 if wide else Colorspace.ITU709
        self.range: int = ColorRange.MPEG
        if self.format.is_rgb:
            self.matrix, self.range = RGB, ColorRange.JPEG
        elif (first := form.first) and form.colour.codes and not first.format.is_rgb:
            self.matrix = matrix_of(first) if matrix_of(first) in MATRICES else self.matrix
            if first.color_range == ColorRange.JPEG and "prores" not in (form.codec or ""):
                self.range = ColorRange.JPEG
        self.reformatters = VideoReformatter(), VideoReformatter()

    def __call__(self, plate: Plate) -> av.VideoFrame:
        form, own_colour = self.form, plate.colour == self.form.colour
        plate = plate if form.has_alpha else plate.over_black()
        dtype = np.uint8 if plate.pixels.itemsize == 1 or form.bits == 8 else np.uint16
        plate = plate.converted(form.colour, dtype)
        pixels, layout = plate.pixels, "rgb24" if dtype == np.uint8 else "rgb48le"
        if self.layout == "bgra" and plate.alpha is not None:
            pixels, layout = cv2.merge([pixels, plate.alpha]), "rgba"
        frame = self._reformatted(av.VideoFrame.from_ndarray(pixels, layout), 0)
        if not self.format.is_planar:
            return frame
        if isinstance(plate.origin, Decoded) and plate.touched is not None and own_colour:
            origin = plate.origin.stored if form.field_order else plate.origin.progressive
            self._restore(frame, self._reformatted(origin, 1), plate.touched)
        if len(made := planes(frame)) == 4:
            most = 2 ** self.format.components[3].bits - 1
            alpha = 1 if plate.alpha is None else retyped(plate.alpha, np.float32)
            made[3][:] = np.rint(alpha * most)
        return frame

    def _reformatted(self, frame: av.VideoFrame, which: int) -> av.VideoFrame:
        if self.form.field_order:  # first, so that each field's colour is subsampled by itself
            frame = flagged(frame, self.form.field_order)
        matrices = {} if self.format.is_rgb else {"dst_colorspace": self.matrix}
        matrices |= {} if frame.format.is_rgb else {"src_colorspace": matrix_of(frame)}
        return self.reformatters[which].reformat(
            frame, format=self.layout, dst_color_range=self.range, interpolation=EXACT, **matrices
        )

    def _restore(self, frame: av.VideoFrame, origin: av.VideoFrame, touched: Image) -> None:
        untouched = cv2.compare(touched, 0, cv2.CMP_EQ)
        kept = {untouched.shape: untouched}
        for plane, own in zip(planes(frame)[:3], planes(origin), strict=False):
            if plane.shape not in kept:  # a sample of colour serves several pixels
                kept[plane.shape] = cv2.compare(resize(untouched, plane.shape), 255, cv2.CMP_EQ)
            cv2.copyTo(own, kept[plane.shape], plane)


def _layout(form: Form) -> str:
    """The pixel format."""
    alpha, deep = "a" * form.has_alpha, f"{form.bits}le" * (form.bits > 8)
    if form.codec == "ffv1":
        first = form.first.format if form.first else None
        if not first or first.is_rgb or first.has_palette:
            return f"gbr{alpha}p{deep}" if deep else "bgra" if alpha else "bgr0"
        deep = "16le" if alpha and form.bits == 12 else deep  # older readers lack that pair
        sampling = {(1, 1): 420, (1, 2): 422}.get((first.chroma_width(2), first.chroma_height(2)))
        return f"yuv{alpha}{444 if alpha and deep else sampling or 444}p{deep}"
    # H.264 and HEVC can halve the colour's resolution only at even sizes, and so in each field.
    odd = form.width % 2 or form.height % (4 if form.field_order else 2)
    usual = {"prores": 422, "prores4444": 444, "vp9": 420}.get(form.codec or "")
    return f"yuv{alpha}{usual or (444 if odd else 420)}p{deep}"
