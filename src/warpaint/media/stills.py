"""Read and write single images."""

import io
import math
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from threading import Lock

import av
import numpy as np
import PIL.Image
from numpy.typing import ArrayLike
from PIL import ExifTags, ImageCms, ImageOps

from warpaint.errors import WarpaintError
from warpaint.images import Image
from warpaint.media.arrays import to_levels
from warpaint.media.clip import MOST_PIXELS, check_exists
from warpaint.media.png import decode_png, encode_png, is_plain

SUFFIXES = {".avif", ".bmp", ".jpeg", ".jpg", ".png", ".tga", ".tif", ".tiff", ".webp"}
FORMATS = ("PNG", "JPEG", "WEBP", "TIFF", "BMP", "GIF", "AVIF", "PSD", "JPEG2000", "PPM", "TGA")
SHAPE_TOLERANCE = 0.06  # image generators round each side to a grid of their own
LARGEST = 120_000_000  # pixels: more than any camera takes

Picture = str | Path | PIL.Image.Image | ArrayLike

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
                if image.width * image.height > LARGEST:
                    raise PIL.Image.DecompressionBombError
                yield image
    except (PIL.UnidentifiedImageError, IsADirectoryError) as error:
        raise WarpaintError(f"{path}: not an image that can be read; save it as PNG") from error
    except PIL.Image.DecompressionBombError as error:
        raise WarpaintError(
            f"{path}: has over {LARGEST // 10**6} megapixels; scale it down"
        ) from error
    except PermissionError as error:
        raise WarpaintError(f"{path}: cannot be read ({error.strerror})") from error
    except (OSError, SyntaxError, av.FFmpegError, ImageCms.PyCMSError) as error:
        raise WarpaintError(f"{path}: the image is truncated or damaged") from error


def label(picture: Picture) -> str:
    return str(picture) if isinstance(picture, str | Path) else "the picture"


def is_image(path: Path) -> bool:
    with suppress(WarpaintError), _opened(path):
        return True
    return False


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
    """Upright sRGB with alpha, from a file, a Pillow image, an array or a tensor."""
    if isinstance(picture, str | Path):
        with _opened(Path(picture)) as image:
            return read_layer(image)
    if not isinstance(picture, PIL.Image.Image):
        picture = PIL.Image.fromarray(to_levels(picture))
    if picture.width * picture.height > MOST_PIXELS:  # at once, since each step below copies it
        picture = picture.resize(
            (picture.width // 2, picture.height // 2), PIL.Image.Resampling.BOX
        )
    image = ImageOps.exif_transpose(picture)
    profile = image.info.get("icc_profile")
    if image.mode[0] in "IF":
        image = PIL.Image.fromarray(to_levels(np.asarray(image)))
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
    return over(layer, np.zeros((layer.height, layer.width, 3), np.uint8))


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
    if path.suffix.lower() == ".png":
        path.write_bytes(encode_png(image))
    else:
        best: dict = {} if "tif" in path.suffix.lower() else {"quality": 98, "lossless": True}
        PIL.Image.fromarray(image).save(path, **best)
