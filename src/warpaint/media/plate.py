"""A frame at its file's own depth, and what all the frames of a clip have in common."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from fractions import Fraction
from pathlib import Path
from typing import Any, NamedTuple

import cv2
import numpy as np
from av import VideoFrame
from numpy.typing import DTypeLike, NDArray

from warpaint.images import Field, Image
from warpaint.media.colour import VIEW, Colour

STRIP = 1 << 16  # pixels converted at a time, which then stay in the processor's cache
BRIGHTEST = 65504.0  # what infinity counts as: the largest half float


class Decoded(NamedTuple):
    """A video's frame, whose planes an encoder takes over wherever no paint lies."""

    stored: VideoFrame
    progressive: VideoFrame  # the same, unless that is interlaced


@dataclass(frozen=True, eq=False)
class Plate:
    """Upright. Whole numbers fill their type's range, and floats have their white at 1."""

    pixels: NDArray[Any]  # (height, width, 3)
    alpha: NDArray[Any] | None = None  # (height, width), of the same type
    colour: Colour = VIEW
    premultiplied: bool = False
    origin: Path | Decoded | None = None  # which may hold more than these pixels
    touched: Image | None = None  # not 0 where they are no longer the origin's

    def view(self) -> Image:
        """In 8 bits. It is black where the plate is clear."""
        view = self.converted(VIEW, np.uint8).pixels
        cover = self.cover()
        return view if cover is None or cover.all() else cv2.copyTo(view, cover)

    def cover(self) -> Image | None:
        """Its alpha in 8 bits. Light with no alpha shows, as compositors leave it in plates."""
        if self.alpha is None:
            return None
        cover = retyped(self.alpha, np.uint8)
        if self.premultiplied and not cover.all():
            cover = np.where((self.alpha == 0) & self.pixels.any(2), np.uint8(255), cover)
        return np.ascontiguousarray(cover)

    def cut_out(self) -> Image:
        """The view, as RGBA if it has alpha."""
        return self.view() if self.alpha is None else cv2.merge([self.view(), self.cover()])

    def layer(self) -> Image:
        """RGBA. Unlike the view, it keeps the colours of what is clear."""
        pixels, cover = self.converted(VIEW, np.uint8).pixels, self.cover()
        return (
            cv2.cvtColor(pixels, cv2.COLOR_RGB2RGBA)
            if cover is None
            else cv2.merge([pixels, cover])
        )

    def form(self) -> "Form":
        """As far as its pixels tell."""
        return Form(
            width=self.pixels.shape[1],
            height=self.pixels.shape[0],
            bits=8 * self.pixels.itemsize,
            has_alpha=self.alpha is not None,
            transparent=self.is_transparent,
        )

    @property
    def is_transparent(self) -> bool:
        return self.alpha is not None and bool(self.alpha.min() < white(self.alpha.dtype))

    def straight(self, rows: slice) -> Field:
        """Some rows as floats, not premultiplied."""
        values = retyped(self.pixels[rows], np.float32)
        if self.pixels.dtype.kind == "f" and not np.isfinite(values).all():
            values = np.nan_to_num(values, posinf=BRIGHTEST, neginf=0)
        return values / self._weight(rows) if self.premultiplied else values

    def stored(self, values: Field, rows: slice) -> NDArray[Any]:
        """The inverse of `straight`."""
        values = values * self._weight(rows) if self.premultiplied else values
        return retyped(values, self.pixels.dtype)

    def converted(
        self, colour: Colour, dtype: DTypeLike, *, premultiplied: bool = False
    ) -> "Plate":
        premultiplied &= self.alpha is not None
        alpha = None if self.alpha is None else retyped(self.alpha, dtype)
        made = replace(self, alpha=alpha, colour=colour, premultiplied=premultiplied)
        if (colour, premultiplied) == (self.colour, self.premultiplied):
            return replace(made, pixels=retyped(self.pixels, dtype))
        made = replace(made, pixels=np.empty(self.pixels.shape, dtype))
        for rows in strips(self.pixels.shape):
            values = self.colour.converted(self.straight(rows), colour)
            if premultiplied and alpha is not None:
                values = values * retyped(alpha[rows], np.float32)[..., None]
            made.pixels[rows] = retyped(values, dtype)
        return made

    def over_black(self) -> "Plate":
        """For a format that has no alpha."""
        if not self.is_transparent:
            return replace(self, alpha=None, premultiplied=False)
        pixels = self.converted(self.colour, self.pixels.dtype, premultiplied=True).pixels
        return Plate(pixels, colour=self.colour)

    def _weight(self, rows: slice) -> Field:
        assert self.alpha is not None
        alpha = retyped(self.alpha[rows], np.float32)[..., None]
        return np.where(alpha > 0, alpha, np.float32(1))


@dataclass(frozen=True, kw_only=True)
class Form:
    """How a clip's frames are stored, be it a source's or an output's."""

    width: int
    height: int
    pixel_aspect: Fraction = Fraction(1)
    bits: int = 8
    is_float: bool = False
    colour: Colour = VIEW
    has_alpha: bool = False
    transparent: bool = False  # somewhere, as far as its frames have been read
    field_order: str | None = None  # "tff" or "bff", if it is interlaced
    channels: tuple[str, ...] = ()  # a file's others, such as depth
    first: VideoFrame | None = None  # of a video, with its tags
    turned: bool = False  # or mirrored, from how it is stored
    codec: str | None = None
    container: Path | None = None  # the file that holds its sound and its other tracks
    timecode: str | None = None  # of a sequence's first file

    @property
    def dtype(self) -> type:
        if self.is_float:
            return np.float16 if self.bits == 16 else np.float32
        return np.uint8 if self.bits <= 8 else np.uint16

    @property
    def is_view(self) -> bool:
        """Whether its frames hold no more than their views do."""
        return self.bits <= 8 and self.colour == VIEW and not self.has_alpha

    def joined(self, other: "Form") -> "Form":
        """With the alpha that another frame has."""
        return replace(
            self,
            has_alpha=self.has_alpha or other.has_alpha,
            transparent=self.transparent or other.transparent,
        )

    def plain(self, width: int | None = None, height: int | None = None) -> "Form":
        """For 8-bit pictures that go with this clip: at its size, or in square pixels."""
        return Form(
            width=width or self.width,
            height=height or self.height,
            pixel_aspect=Fraction(1) if width else self.pixel_aspect,
            container=self.container,
        )


def strips(shape: tuple[int, ...]) -> Iterator[slice]:
    step = max(1, STRIP // shape[1])
    return (slice(top, top + step) for top in range(0, shape[0], step))


def upright(values: NDArray[Any], turn: int) -> NDArray[Any]:
    """`turn` is an EXIF orientation."""
    values = values.swapaxes(0, 1) if turn > 4 else values
    return values[:: -1 if turn in (3, 4, 7, 8) else 1, :: -1 if turn in (2, 3, 6, 7) else 1]


def white(dtype: DTypeLike) -> int:
    return 1 if np.dtype(dtype).kind == "f" else 256 ** np.dtype(dtype).itemsize - 1


def retyped(values: NDArray[Any], dtype: DTypeLike) -> NDArray[Any]:
    """The same shades in another type. Whole numbers are rounded and clipped."""
    if values.dtype == dtype:
        return values
    scale = np.float32(white(dtype) / white(values.dtype))
    if np.dtype(dtype).kind == "f":
        return (values if scale == 1 else values * scale).astype(dtype, copy=False)
    depth = cv2.CV_8U if dtype == np.uint8 else cv2.CV_16U
    if values.dtype.kind == "f":  # OpenCV takes infinity for 0
        values = values.astype(np.float32, copy=False).clip(0, 1)
    flat = values.reshape(len(values), -1)
    return cv2.addWeighted(flat, float(scale), flat, 0, 0, dtype=depth).reshape(values.shape)
