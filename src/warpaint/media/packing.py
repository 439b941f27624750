"""Plates as the frames that an encoder takes. Where no paint lies, the source's planes are kept."""

import av
import cv2
import numpy as np
from av.video.reformatter import ChromaLocation, ColorRange, Colorspace, VideoReformatter

from warpaint.images import Image, resize
from warpaint.media.colour import WIDE_PRIMARIES
from warpaint.media.display import EXACT, SMPTE170M, matrix_of, planes
from warpaint.media.fields import flagged
from warpaint.media.plate import Decoded, Form, Plate, retyped

RGB = 0  # the code for no matrix
BAND = 16  # rows: a multiple of those that share their colour, in both fields
MATRICES = {*Colorspace, SMPTE170M}  # that the scaler can apply


class Packer:
    def __init__(self, form: Form) -> None:
        self.form, self.layout = form, _layout(form)
        self.format = av.VideoFormat(self.layout)
        wide = form.colour.primaries == WIDE_PRIMARIES[9]
        self.matrix: int = Colorspace.BT2020 if wide else Colorspace.ITU709
        self.range: int = ColorRange.MPEG
        self.siting: int = ChromaLocation.UNSPECIFIED
        if self.format.is_rgb:
            self.matrix, self.range = RGB, ColorRange.JPEG
        elif (first := form.first) and form.colour.codes and not first.format.is_rgb:
            self.matrix = matrix_of(first) if matrix_of(first) in MATRICES else self.matrix
            self.siting = first.chroma_location
            if first.color_range == ColorRange.JPEG and "prores" not in (form.codec or ""):
                self.range = ColorRange.JPEG
        self.from_pixels, self.from_origin = VideoReformatter(), VideoReformatter()

    def __call__(self, plate: Plate) -> av.VideoFrame:
        form, own_colour = self.form, plate.colour == self.form.colour
        plate = plate if form.has_alpha else plate.over_black()
        dtype = np.uint8 if plate.pixels.itemsize == 1 or form.bits == 8 else np.uint16
        plate = plate.converted(form.colour, dtype)
        pixels = plate.pixels
        if not self.format.is_planar:
            return self._packed(pixels if plate.alpha is None else cv2.merge([pixels, plate.alpha]))
        if isinstance(plate.origin, Decoded) and plate.touched is not None and own_colour:
            frame = self._patched(plate.origin, pixels, plate.touched)
        else:
            frame = self._packed(pixels)
        if len(made := planes(frame)) == 4:
            most = 2 ** self.format.components[3].bits - 1
            alpha = 1 if plate.alpha is None else retyped(plate.alpha, np.float32)
            made[3][:] = np.rint(alpha * most)
        return frame

    def _packed(self, pixels: np.ndarray) -> av.VideoFrame:
        layout = "rgb48le" if pixels.itemsize > 1 else "rgba" if pixels.shape[2] == 4 else "rgb24"
        frame = av.VideoFrame.from_ndarray(pixels, layout)
        frame.chroma_location = self.siting  # which the scaler's result inherits
        return self._reformatted(frame, self.from_pixels)

    def _patched(self, origin: Decoded, pixels: np.ndarray, touched: Image) -> av.VideoFrame:
        """Only the rows that hold paint are converted."""
        source = origin.stored if self.form.field_order else origin.progressive
        source = self._reformatted(source, self.from_origin)
        frame = av.VideoFrame(source.width, source.height, self.layout)
        frame.colorspace, frame.color_range = self.matrix, self.range
        for plane, own in zip(planes(frame), planes(source), strict=True):
            plane[:] = own
        _, top, _, height = cv2.boundingRect(touched)
        if height:
            stop = -(-(top + height) // BAND) * BAND
            rows = slice(min(top, len(pixels) - BAND) // BAND * BAND, stop)
            patch, marked = self._packed(pixels[rows]), cv2.compare(touched[rows], 0, cv2.CMP_GT)
            for plane, painted in zip(planes(frame), planes(patch), strict=True):
                first = rows.start // round(len(pixels) / len(plane))
                # A sample of colour serves several pixels, and is painted if any of them is.
                cv2.copyTo(painted, resize(marked, painted.shape), plane[first:][: len(painted)])
        return flagged(frame, self.form.field_order) if self.form.field_order else frame

    def _reformatted(self, frame: av.VideoFrame, scaler: VideoReformatter) -> av.VideoFrame:
        if self.form.field_order:  # first, so that each field's colour is subsampled by itself
            frame = flagged(frame, self.form.field_order)
        matrices = {} if self.format.is_rgb else {"dst_colorspace": self.matrix}
        matrices |= {} if frame.format.is_rgb else {"src_colorspace": matrix_of(frame)}
        return scaler.reformat(
            frame, format=self.layout, dst_color_range=self.range, interpolation=EXACT, **matrices
        )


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
