"""Read and write single images."""

import math
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from fractions import Fraction
from pathlib import Path
from threading import Lock
from typing import IO, Any

import av
import cv2
import numpy as np
import PIL.Image
from numpy.typing import ArrayLike
from PIL import ExifTags, ImageCms, ImageOps, TiffImagePlugin

from warpaint.errors import WarpaintError
from warpaint.images import Image
from warpaint.media import deep
from warpaint.media.arrays import to_levels
from warpaint.media.clip import (
    LARGEST_STILL,
    MOST_PIXELS,
    check_exists,
    damaged_image,
    too_many_pixels,
)
from warpaint.media.colour import VIEW, Colour
from warpaint.media.plate import Form, Plate, upright
from warpaint.media.png import decode_png, depth, encode_png, is_plain, tagged_colour
from warpaint.media.profiles import colour_of, in_srgb

WRITABLE = {".avif", ".bmp", ".jpeg", ".jpg", ".png", ".tga", ".webp", *deep.WRITERS}
SUFFIXES = {*WRITABLE, ".heic", ".heif"}
STILLS = {*SUFFIXES, ".psd"}  # in a folder, a PSD gives way to its export
FORMATS = ("PNG", "JPEG", "WEBP", "TIFF", "BMP", "GIF", "AVIF", "PSD", "JPEG2000", "PPM", "TGA")
ANIMATED = {"PNG", "WEBP", "GIF", "AVIF"}
SHAPE_TOLERANCE = 0.06  # image generators round each side to a grid of their own
HEAD = 32  # bytes by which a file's format is known

Picture = str | Path | PIL.Image.Image | ArrayLike

_filtering = Lock()  # two threads in `catch_warnings` would leave its filter behind


@contextmanager
def _opened(path: Path) -> Iterator[PIL.Image.Image | None]:
    """None for a deep image, which is not Pillow's to read."""
    check_exists(path)
    try:
        # Given a name, Pillow would map the file into memory, which scrambles a turned TIFF.
        with path.open("rb") as file:
            if deep.is_deep(head := file.read(HEAD)) or _is_deep_tiff(file, head):
                yield None
                return
            with _identified(file, head) as image:
                if image.width * image.height > LARGEST_STILL:
                    raise too_many_pixels(path)
                yield image
    except WarpaintError:
        raise
    except (PIL.UnidentifiedImageError, IsADirectoryError) as error:
        raise WarpaintError(f"{path}: not an image that can be read; save it as PNG") from error
    except PIL.Image.DecompressionBombError as error:
        raise too_many_pixels(path) from error
    except PermissionError as error:
        raise WarpaintError(f"{path}: cannot be read ({error.strerror})") from error
    except (
        OSError,
        SyntaxError,
        EOFError,
        ValueError,
        av.FFmpegError,
        ImageCms.PyCMSError,
    ) as error:
        raise damaged_image(path) from error


def _is_deep_tiff(file: IO[bytes], head: bytes) -> bool:
    if not head.startswith(tuple(TiffImagePlugin.PREFIXES)):
        return False
    try:
        image: Any = _identified(file, head)
    except PIL.UnidentifiedImageError:  # as with floats in colour
        return True
    return (
        image.mode not in ("I", "CMYK")
        and max(image.tag_v2.get(TiffImagePlugin.BITSPERSAMPLE, [1])) > 8
    )


def _identified(file: IO[bytes], head: bytes) -> PIL.Image.Image:
    file.seek(0)
    if head[4:8] == b"ftyp" and b"avif" not in head:
        import pillow_heif

        if pillow_heif.is_supported(head):
            return pillow_heif.HeifImageFile(file)
    with _filtering, warnings.catch_warnings():
        warnings.simplefilter("ignore", PIL.Image.DecompressionBombWarning)
        warnings.filterwarnings("ignore", module="PIL.TiffImagePlugin")  # an error says enough
        return PIL.Image.open(file, formats=FORMATS)


def label(picture: Picture) -> str:
    return str(picture) if isinstance(picture, str | Path) else "the picture"


def is_image(path: Path) -> bool:
    with suppress(WarpaintError), _opened(path):
        return True
    return False


def is_still(path: Path) -> bool:
    """Whether a source is one picture, and so neither a video nor an animation."""
    if path.suffix.lower() in STILLS:
        with suppress(WarpaintError), _opened(path) as image:
            return not (image and image.format in ANIMATED and getattr(image, "is_animated", False))
    return False


def still_form(path: Path) -> Form:
    """From its header. A PNG's checksums are tested on the way."""
    with _opened(path) as image:
        if not image:
            return deep.deep_form(path)
        data = _png_bytes(image, path)
        way = -1 if _turn(image) > 4 and image.format != "TIFF" else 1
        (width, height), aspect = image.size[::way], image.info.get("aspect", (1, 1))[::way]
        form = Form(
            width=width,
            height=height,
            pixel_aspect=Fraction(*aspect) if all(aspect) else Fraction(1),
            bits=depth(data),
            colour=_tagged(image, data) or _profiled(image) or VIEW,
            has_alpha=image.has_transparency_data,
        )
        image.verify()
    return form


def read_plate(picture: Picture) -> Plate:
    """From a file, a Pillow image, an array or a tensor. Only files keep more than 8 bits."""
    if isinstance(picture, str | Path):
        with _opened(path := Path(picture)) as image:
            if not image:
                return deep.read_deep(path)
            tagged = _tagged(image, data := _png_bytes(image, path))
            if is_plain(data):
                return Plate(decode_png(data), colour=tagged or VIEW)
            if depth(data) > 8:  # which Pillow would cut down to 8 bits
                values = upright(decode_png(data, "rgba64le"), _turn(image))
                alpha = values[..., 3].copy() if image.has_transparency_data else None
                return Plate(values[..., :3].copy(), alpha, tagged or _profiled(image) or VIEW)
            return _plate(image, tagged)
    if not isinstance(picture, PIL.Image.Image):
        picture = PIL.Image.fromarray(to_levels(picture))
    return _plate(picture.copy())


def _plate(image: PIL.Image.Image, tagged: Colour | None = None) -> Plate:
    """It may change the image."""
    if image.width * image.height > MOST_PIXELS:  # at once, since each step below copies it
        image = image.resize((image.width // 2, image.height // 2), PIL.Image.Resampling.BOX)
    ImageOps.exif_transpose(image, in_place=True)
    colour, profile = tagged or _profiled(image), image.info.get("icc_profile")
    if image.mode[0] in "IF":
        image = PIL.Image.fromarray(to_levels(np.asarray(image)))
    alpha = np.array(image.convert("RGBA").getchannel("A")) if image.has_transparency_data else None
    if profile and not colour:
        image = in_srgb(image, profile) or image
    elif alpha is not None:
        image = image.convert("RGBA")  # Pillow warns of a palette's transparency otherwise
    pixels = np.array(image if image.mode == "RGB" else image.convert("RGB"))
    return Plate(pixels, alpha, colour or VIEW)


def _turn(image: PIL.Image.Image) -> int:
    # Asking a PNG for its EXIF would decode it, unless that came before the pixels.
    return PIL.Image.Image.getexif(image).get(ExifTags.Base.Orientation, 1)


def _png_bytes(image: PIL.Image.Image, path: Path) -> bytes:
    return path.read_bytes() if image.format == "PNG" else b""


def _tagged(image: PIL.Image.Image, png: bytes) -> Colour | None:
    if tags := image.info.get("nclx_profile"):
        return Colour.tagged(tags["color_primaries"], tags["transfer_characteristics"])
    return tagged_colour(png)


def _profiled(image: PIL.Image.Image) -> Colour | None:
    profile = image.info.get("icc_profile")
    return colour_of(profile) if profile and image.mode in ("RGB", "RGBA", "P") else None


def read_layer(picture: Picture) -> PIL.Image.Image:
    """Upright sRGB with alpha."""
    return PIL.Image.fromarray(read_plate(picture).layer()).copy()  # which may be drawn on


def read_image(file: str | Path) -> Image:
    """Upright sRGB. What is clear comes out black."""
    return read_plate(file).view()


def same_shape(size: tuple[int, ...], video: tuple[int, ...]) -> bool:
    return abs(math.log(size[0] * video[1] / (size[1] * video[0]))) <= SHAPE_TOLERANCE


def wrong_shape(name: str | Path, size: tuple[int, ...], video: tuple[int, ...]) -> WarpaintError:
    return WarpaintError(
        f"{name}: its aspect ratio ({size[0]}x{size[1]}) is not the video's "
        f"({video[0]}x{video[1]}); `warpaint frame` exports a frame to paint on"
    )


def over(layer: PIL.Image.Image, frame: Image) -> Image:
    """An RGBA picture, stretched over a frame that shows through its transparent parts."""
    canvas = PIL.Image.fromarray(frame)
    layer = layer.resize(canvas.size, PIL.Image.Resampling.LANCZOS)
    canvas.paste(layer, mask=layer)
    return np.array(canvas)


def write_image(path: Path, image: Image) -> None:
    """In the format that the suffix names, with as little loss as that allows."""
    suffix = path.suffix.lower()
    if suffix == ".png":
        path.write_bytes(encode_png(image))
    elif suffix in (".exr", ".dpx"):
        form = Form(width=image.shape[1], height=image.shape[0])
        if suffix == ".exr":
            form = replace(form, bits=16, is_float=True, colour=VIEW.linear)
        deep.write_deep(path, read_plate(image), form)
    else:
        best: dict = {} if "tif" in suffix else {"quality": 98, "lossless": True}
        if suffix in (".jpg", ".jpeg") and image.shape[2:] == (4,):
            image = cv2.cvtColor(image, cv2.COLOR_RGBA2RGB)
        PIL.Image.fromarray(image).save(path, **best)
