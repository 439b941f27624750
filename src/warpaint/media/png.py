"""Plain PNGs, in which folders of frames spend most of their reading and writing time."""

import struct
from collections.abc import Iterator
from fractions import Fraction
from itertools import takewhile
from typing import Any

import av
import numpy as np
from isal import isal_zlib
from numpy.typing import NDArray

from warpaint.media.colour import VIEW, Colour

SIGNATURE = b"\x89PNG\r\n\x1a\n"
GREY, RGB, RGBA = 0, 2, 6  # PNG's colour types
SUB = 1  # the filter that stores each value less its left neighbour
# Chunks that ask for no turn, no transparency and no colour profile.
PLAIN = {b"IHDR", b"IDAT", b"IEND", b"pHYs", b"tIME", b"sRGB", b"gAMA", b"cHRM", b"cICP"}


def encode_png(
    image: NDArray[Any], colour: Colour = VIEW, pixel_aspect: Fraction = Fraction(1)
) -> bytes:
    """Grey, RGB or RGBA, in 8 or 16 bits.

    By hand for ISA-L: a 1080p frame takes 19 ms, and 94 or more in Pillow or OpenCV.
    """
    (height, width), size = image.shape[:2], image.itemsize
    channels = image.size // (height * width)
    values = image if size == 1 else np.ascontiguousarray(image, ">u2").view(np.uint8)
    values, step = values.reshape(height, -1), channels * size
    rows = np.empty((height, 1 + width * step), np.uint8)
    rows[:, 0], rows[:, 1 : 1 + step] = SUB, values[:, :step]
    np.subtract(values[:, step:], values[:, :-step], out=rows[:, 1 + step :])
    layout = {1: GREY, 3: RGB, 4: RGBA}[channels]
    chunks = {b"IHDR": struct.pack(">IIBB3x", width, height, 8 * size, layout)}
    if colour.profile:
        chunks[b"iCCP"] = b"ICC\0\0" + isal_zlib.compress(colour.profile)
    elif colour.codes and colour != VIEW:
        chunks[b"cICP"] = bytes([*colour.codes, 0, 1])  # RGB, in full range
    if pixel_aspect != 1:
        chunks[b"pHYs"] = struct.pack(">IIx", pixel_aspect.numerator, pixel_aspect.denominator)
    chunks |= {b"IDAT": isal_zlib.compress(rows.data, 1), b"IEND": b""}
    parts = [SIGNATURE]
    for kind, body in chunks.items():
        checksum = isal_zlib.crc32(body, isal_zlib.crc32(kind))
        parts += [len(body).to_bytes(4), kind, body, checksum.to_bytes(4)]
    return b"".join(parts)


def decode_png(data: bytes, layout: str | None = None) -> NDArray[Any]:
    """As it is stored, or in one of FFmpeg's pixel formats. Damage raises `av.FFmpegError`."""
    decoder = av.CodecContext.create("png", "r")
    decoder.thread_count = 1  # its threads work on several frames, and would hold this one back
    return np.ascontiguousarray(decoder.decode(av.Packet(data))[0].to_ndarray(format=layout))


def is_plain(data: bytes) -> bool:
    """Whether a PNG is whole, in 8-bit RGB, and needs no turn and no profile."""
    chunks = [*_chunks(data)]
    whole = chunks[-1:] == [(b"IEND", len(data) - 4)]
    return whole and data[24:26] == bytes([8, RGB]) and {kind for kind, _ in chunks} <= PLAIN


def depth(data: bytes) -> int:
    return 16 if data[24:25] == b"\x10" else 8


def tagged_colour(data: bytes) -> Colour | None:
    """What its cICP chunk says, which overrules a profile."""
    for kind, place in takewhile(lambda chunk: chunk[0] != b"IDAT", _chunks(data)):
        if kind == b"cICP":
            return Colour.tagged(*data[place : place + 2].ljust(2, b"\0"))
    return None


def _chunks(data: bytes) -> Iterator[tuple[bytes, int]]:
    """The kind of each, and where its body begins."""
    place = len(SIGNATURE)
    while place < len(data):
        yield data[place + 4 : place + 8], place + 8
        place += 12 + int.from_bytes(data[place : place + 4])
