"""Read and write single images."""

import io
import math
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from threading import Lock

import av
import cv2
import numpy as np
import PIL.Image
from PIL import ExifTags, ImageCms, ImageOps

from warpaint.errors import WarpaintError
from warpaint.images import Image
from warpaint.media.clip import check_exists
from warpaint.media.png import decode_png, encode_png, is_plain

SUFFIXES = {".avif", ".bmp", ".jpeg", ".jpg", ".png", ".tga", ".tif", ".tiff", ".webp"}
FORMATS = ("PNG", "JPEG", "WEBP", "TIFF", "BMP", "GIF", "AVIF", "PSD", "JPEG2000", "PPM", "TGA")
SHAPE_TOLERANCE = 0.06  # image generators round each side to a grid of their own

Picture = str | Path | PIL.Image.Image | np.ndarray

_filtering = Lock()  # two threads in `catch_warnings` would leave its filter behind


@contextmanager
def _opened(path: Path) -> Iterator[PIL.Image.Image]:
    check_exists(path)
    try:
        # Given a name, Pillow would map the file into memory, which scrambles a turned TIFF.
        with path.open("rb") as file:
            with _filtering, warnings.catch_warnings():
                warnings.simplefilter("ignore", PIL.Image.DecompressionBombWarning)
                image = PIL.Image.open(file, formats=FORMATS)
            with image:
                yield image
    except (PIL.UnidentifiedImageError, IsADirectoryError) as error:
        raise WarpaintError(f"{path}: not an image that can be read; save it as PNG") from error
    except PIL.Image.DecompressionBombError as error:
        raise WarpaintError(f"{path}: the image is too large") from error
    except PermissionError as error:
        raise WarpaintError(f"{path}: cannot be read ({error.strerror})") from error
    except (OSError, SyntaxError, av.FFmpegError, ImageCms.PyCMSError) as error:
        raise WarpaintError(f"{path}: the image is truncated or damaged") from error


def image_size(path: Path) -> tuple[int, int]:
    """Width and height as displayed. A PNG's checksums are tested on the way."""
    with _opened(path) as image:
        # Asking a PNG for its EXIF would decode it, unless that came before the pixels.
        exif = PIL.Image.Image.getexif(image)
        turned = exif.get(ExifTags.Base.Orientation, 1) > 4 and image.format != "TIFF"
        width, height = image.size
        image.verify()
    return (height, width) if turned else (width, height)


def read_layer(picture: Picture) -> PIL.Image.Image:
    """Upright sRGB with alpha, from a file, a Pillow image or a uint8 array."""
    if isinstance(picture, str | Path):
        with _opened(Path(picture)) as image:
            return read_layer(image)
    if isinstance(picture, np.ndarray):
        if (
            picture.dtype != np.uint8
            or picture.ndim < 2
            or picture.shape[2:] not in ((), (3,), (4,))
        ):
            raise WarpaintError(
                f"an image must be uint8, (height, width, 3), not {picture.dtype}, {picture.shape}"
            )
        picture = PIL.Image.fromarray(picture)
    image = ImageOps.exif_transpose(picture)
    profile = image.info.get("icc_profile")
    if image.mode.startswith("I"):
        image = PIL.Image.fromarray(
            cv2.convertScaleAbs(np.asarray(image, np.float32), alpha=1 / 257)
        )
    layer = image.convert("RGBA")
    if profile:
        embedded = ImageCms.ImageCmsProfile(io.BytesIO(profile))
        mode = {"CMYK": "CMYK", "GRAY": "L"}.get(embedded.profile.xcolor_space.strip(), "RGB")
        # Converting a grey image to colour often leaves its old profile behind, and vice versa.
        if mode == {"CMYK": "CMYK", "L": "L", "LA": "L"}.get(image.mode, "RGB"):
            alpha, srgb = layer.getchannel("A"), ImageCms.createProfile("sRGB")
            layer = (
                ImageCms.profileToProfile(image.convert(mode), embedded, srgb, outputMode="RGB")
                or layer
            )
            layer.putalpha(alpha)
    return layer


def read_image(file: str | Path) -> Image:
    """Upright sRGB. What is transparent comes out black."""
    with _opened(path := Path(file)) as image:
        if image.format == "PNG" and is_plain(data := path.read_bytes()):
            return decode_png(data)
        ImageOps.exif_transpose(image, in_place=True)
        if image.mode == "RGB" and not image.info.keys() & {"icc_profile", "transparency"}:
            return np.array(image)
        layer = read_layer(image)
    return _over(layer, PIL.Image.new("RGB", layer.size))


def read_keyframe(picture: Picture, frame: Image) -> Image:
    """A painting of `frame`, at its size. Where it is transparent, the frame shows through."""
    layer, canvas = read_layer(picture), PIL.Image.fromarray(frame)
    name = picture if isinstance(picture, str | Path) else "the keyframe"
    check_shape(name, layer.size, canvas.size)
    return _over(layer.resize(canvas.size, PIL.Image.Resampling.LANCZOS), canvas)


def read_mask(picture: Picture) -> Image:
    """One channel: the picture's opacity if any of it is transparent, or else its brightness."""
    layer = read_layer(picture)
    alpha = np.array(layer.getchannel("A"))
    return alpha if alpha.min() < 255 else np.array(layer.convert("L"))


def check_shape(name: str | Path, size: tuple[int, ...], video: tuple[int, ...]) -> None:
    if abs(math.log(size[0] * video[1] / (size[1] * video[0]))) > SHAPE_TOLERANCE:
        raise WarpaintError(
            f"{name}: its aspect ratio ({size[0]}x{size[1]}) is not the video's "
            f"({video[0]}x{video[1]}); `warpaint frame` exports a frame to paint on"
        )


def _over(layer: PIL.Image.Image, canvas: PIL.Image.Image) -> Image:
    canvas.paste(layer, mask=layer)
    return np.array(canvas)


def write_image(path: Path, image: Image) -> None:
    """In the format that the suffix names, with as little loss as that allows."""
    if path.suffix.lower() == ".png":
        path.write_bytes(encode_png(image))
    else:
        best: dict = {} if "tif" in path.suffix.lower() else {"quality": 98, "lossless": True}
        PIL.Image.fromarray(image).save(path, **best)
