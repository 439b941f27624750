"""The stills that Pillow would flatten or cannot read, through OpenImageIO."""

import errno
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from fractions import Fraction
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from warpaint.errors import WarpaintError
from warpaint.media.clip import LARGEST_STILL, damaged_image, too_many_pixels
from warpaint.media.colour import BT709, VIEW, Colour
from warpaint.media.plate import Form, Plate, retyped, upright
from warpaint.media.profiles import colour_of

DEEP_HEADS = (b"v/1\x01", b"SDPX", b"XPDS")  # OpenEXR, and DPX in both byte orders
PILLOWS_PSDS = (b"\0\x08\0\x04", b"\0\x08\0\x09")  # depth and mode of 8-bit CMYK and Lab
WRITERS = {".exr": "openexr", ".dpx": "dpx", ".tif": "tiff", ".tiff": "tiff"}
LOG_TRANSFERS = {"Printing density", "Logarithmic"}  # DPX's "Linear" is used for video too
LOSSLESS = {"none", "rle", "zips", "zip", "piz", "lzw", "packbits"}


@cache
def _oiio() -> Any:
    import OpenImageIO

    OpenImageIO.attribute("oiio:print_uncaught_errors", 0)
    OpenImageIO.attribute("imageinput:strict", 1)
    return OpenImageIO


def is_deep(head: bytes) -> bool:
    """Whether this module reads the file that begins so. A TIFF's head does not tell."""
    if head.startswith(b"8BPS"):
        return head[22:26] not in PILLOWS_PSDS
    return head.startswith(DEEP_HEADS)


@contextmanager
def _opened(path: Path) -> Iterator[Any]:
    wishes = _oiio().ImageSpec()
    wishes["oiio:UnassociatedAlpha"] = 1  # as it is stored
    if not (file := _oiio().ImageInput.open(str(path.absolute()), wishes)):
        raise damaged_image(path)
    try:
        spec = file.spec()
        if spec.deep:
            raise WarpaintError(f"{path}: holds deep samples; flatten it")
        if max(spec.width * spec.height, spec.full_width * spec.full_height) > LARGEST_STILL:
            raise too_many_pixels(path)
        yield file
    finally:
        file.close()


def deep_form(path: Path) -> Form:
    with _opened(path) as file:
        spec, (_, _, width, height) = file.spec(), _window(file)
        colours, alpha = _channels(spec, path)
        kind = spec.channelformat(colours[0])
        turned = _turn(spec) > 4
        aspect = Fraction(spec.get_float_attribute("PixelAspectRatio", 1) or 1)
        others = [x for n, x in enumerate(spec.channelnames) if n not in (*colours, alpha)]
        form = Form(
            width=height if turned else width,
            height=width if turned else height,
            pixel_aspect=aspect.limit_denominator(1000) ** (-1 if turned else 1),
            bits=spec.get_int_attribute("oiio:BitsPerSample", 8 * kind.size()),
            is_float=str(kind) not in ("uint8", "uint16"),
            colour=_colour(file),
            has_alpha=alpha is not None,
            codec=file.format_name(),
            timecode=_timecode(spec),
        )
        while form.codec == "openexr" and file.seek_subimage(file.current_subimage() + 1, 0):
            others.append(file.spec().get_string_attribute("name"))
        return replace(form, channels=tuple(others))


def _timecode(spec: Any) -> str | None:
    """SMPTE packs it as decimal digits of four bits each, with flags in the spare bits."""
    packed, _ = spec.getattribute("smpte:TimeCode") or (0, 0)
    if packed in (0, 2**32 - 1):  # writers leave either where there is none
        return None
    digits, mark = f"{packed & 0x3F7F7F3F:08x}", ";" if packed & 0x40 else ":"
    return f"{digits[:2]}:{digits[2:4]}:{digits[4:6]}{mark}{digits[6:]}"


def read_deep(path: Path) -> Plate:
    with _opened(path) as file:
        spec, colour, window = file.spec(), _colour(file), _window(file)
        colours, alpha = _channels(spec, path)
        own = [*colours, *([] if alpha is None else [alpha])]
        first, kind = min(own), str(spec.channelformat(colours[0]))
        kind = kind if kind in ("uint8", "uint16", "half") else "float"
        values = _read(file, path, first, max(own) + 1, kind)
        premultiplied = file.format_name() in ("openexr", "tiff") and alpha is not None
    values = upright(_reframed(values, (spec.x, spec.y), window), _turn(spec))
    return Plate(
        np.ascontiguousarray(values[..., :3])
        if colours == [0, 1, 2]
        else values.take(np.subtract(colours, first), 2),
        None if alpha is None else np.ascontiguousarray(values[..., alpha - first]),
        colour,
        premultiplied and not spec.get_int_attribute("oiio:UnassociatedAlpha"),
        path,
    )


def _read(file: Any, path: Path, first: int, stop: int, kind: Any) -> NDArray[Any]:
    if (values := file.read_image(file.current_subimage(), 0, first, stop, kind)) is None:
        raise damaged_image(path)
    return values


def _channels(spec: Any, path: Path) -> tuple[list[int], int | None]:
    """Of red, green and blue, and of alpha. A renderer may put its pass's name before each."""
    names = [name.upper() for name in spec.channelnames]
    passes = [name[:-1] for name in names if name.rpartition(".")[2] == "R"]
    for prefix in sorted(passes, key=lambda x: (bool(x), "COMBINED" not in x and "RGBA" not in x)):
        if all(prefix + letter in names for letter in "GB"):
            alpha = names.index(f"{prefix}A") if f"{prefix}A" in names else None
            return [names.index(prefix + letter) for letter in "RGB"], alpha
    if len(names) > 1 and (names[0] not in ("Y", "I") or "RY" in names):
        raise WarpaintError(f"{path}: has no R, G and B, only {', '.join(spec.channelnames)}")
    return [0, 0, 0], names.index("A", 1) if "A" in names[1:] else None


def _colour(file: Any) -> Colour:
    spec = file.spec()
    if file.format_name() == "openexr":
        return VIEW.linear.with_primaries(spec.getattribute("chromaticities") or BT709)
    if spec.get_string_attribute("dpx:Transfer") in LOG_TRANSFERS:
        return Colour("log")
    profile = spec.getattribute("ICCProfile")
    colour = None if profile is None else colour_of(bytes(profile))
    is_linear = file.format_name() == "psd" and str(spec.format) == "float"
    return (colour or VIEW).linear if is_linear else colour or VIEW


def _window(file: Any) -> tuple[int, int, int, int]:
    """What is shown of its pixels: left, top, width and height."""
    spec = file.spec()
    if file.format_name() == "openexr":
        return spec.full_x, spec.full_y, spec.full_width, spec.full_height
    return spec.x, spec.y, spec.width, spec.height


def _reframed(values: NDArray[Any], corner: tuple[int, int], window: tuple[int, ...]) -> Any:
    """Pixels whose top left lies at `corner`, cropped to a window or padded with zeros."""
    (x, y), (left, top, width, height) = corner, window
    if (x, y, *values.shape[1::-1]) == window:
        return values
    framed = np.zeros((height, width, values.shape[2]), values.dtype)
    part = values[max(top - y, 0) : max(top + height - y, 0), max(left - x, 0) :]
    part = part[:, : max(width - max(x - left, 0), 0)]
    framed[max(y - top, 0) :, max(x - left, 0) :][: len(part), : part.shape[1]] = part
    return framed


def _turn(spec: Any) -> int:
    return spec.get_int_attribute("Orientation", 1)


def write_deep(path: Path, plate: Plate, form: Form) -> None:
    """In the format that the suffix names. Of a file in that format, all else is kept too."""
    writer = WRITERS[path.suffix.lower()]
    parts = None
    if isinstance(plate.origin, Path) and form.codec == writer:
        parts = _parts_like(plate.origin, plate, writer)
    parts = parts or [_new_part(plate, form, writer)]
    output = _oiio().ImageOutput.create(writer)
    specs, name = tuple(spec for spec, _ in parts), str(path.absolute())
    written = output.open(name, specs if len(specs) > 1 else specs[0])
    for number, (spec, values) in enumerate(parts):
        written = written and (not number or output.open(name, spec, "AppendSubimage"))
        written = written and output.write_image(np.ascontiguousarray(values))
    if not (output.close() and written):
        raise OSError(errno.EIO, " ".join(output.geterror().split()), str(path))


def _new_part(plate: Plate, form: Form, writer: str) -> tuple[Any, NDArray[Any]]:
    plate = plate.converted(form.colour, form.dtype, premultiplied=writer == "openexr")
    values = plate.pixels if plate.alpha is None else np.dstack([plate.pixels, plate.alpha])
    kind = {"float16": "half", "float32": "float"}.get(values.dtype.name, values.dtype.name)
    spec = _oiio().ImageSpec(form.width, form.height, values.shape[2], kind)
    spec["compression"], spec["PixelAspectRatio"] = "zip", float(form.pixel_aspect)
    spec["oiio:UnassociatedAlpha"] = int(writer != "openexr")
    if writer == "openexr" and form.colour.primaries != BT709:
        spec.attribute("chromaticities", "float[8]", form.colour.primaries)
    if writer == "dpx":
        spec["oiio:BitsPerSample"] = form.bits
        spec["dpx:Transfer"] = "Logarithmic" if form.colour.transfer == "log" else "ITU-R 709-4"
    if writer == "tiff" and (profile := form.colour.profile):
        spec.attribute("ICCProfile", f"uint8[{len(profile)}]", np.frombuffer(profile, np.uint8))
    return spec, values


def _parts_like(origin: Path, plate: Plate, writer: str) -> list[tuple[Any, NDArray[Any]]]:
    """The origin with the plate's pixels in it: its header, overscan, other channels and parts."""
    with _opened(origin) as file:
        spec, window = file.spec(), _window(file)
        colours, _ = _channels(spec, origin)
        if file.format_name() != writer or len({*colours}) < 3 or _turn(spec) != 1:
            return []
        parts = [_whole_part(file, origin)]
        while writer == "openexr" and file.seek_subimage(len(parts), 0):
            parts.append(_whole_part(file, origin))
    left, top, width, height = window
    (spec, values), corner = parts[0], (spec.x, spec.y)
    if plate.touched is None or _lies_outside(plate.touched, spec, window):
        right, bottom = max(left + width, spec.roi.xend), max(top + height, spec.roi.yend)
        spec.x, spec.y = min(left, spec.x), min(top, spec.y)
        spec.width, spec.height = right - spec.x, bottom - spec.y
        values = _reframed(values, corner, (spec.x, spec.y, spec.width, spec.height))
    held = values[max(top - spec.y, 0) :, max(left - spec.x, 0) :]
    pixels = plate.pixels[max(spec.y - top, 0) :, max(spec.x - left, 0) :]
    rows, columns = np.minimum(held.shape[:2], pixels.shape[:2])
    for place, channel in enumerate(colours):
        held[:rows, :columns, channel] = retyped(pixels[:rows, :columns, place], values.dtype)
    for each, _ in parts:
        if each.get_string_attribute("compression") not in LOSSLESS:
            each["compression"] = "zip"
    return [(spec, values), *parts[1:]]


def _whole_part(file: Any, path: Path) -> tuple[Any, NDArray[Any]]:
    spec = file.spec()
    has_ids = "uint" in map(str, spec.channelformats)  # which a float would round
    return spec, _read(file, path, 0, spec.nchannels, "double" if has_ids else spec.format)


def _lies_outside(touched: NDArray[Any], spec: Any, window: tuple[int, ...]) -> bool:
    """Whether there is paint where the file holds no pixels."""
    held = _reframed(
        touched[..., None], (window[0], window[1]), (spec.x, spec.y, spec.width, spec.height)
    )
    return bool(np.count_nonzero(held) < np.count_nonzero(touched))
