"""Pictures in a project's folder. Each is named by its content, and is never changed."""

import os
from pathlib import Path
from uuid import uuid4

import cv2
import numpy as np

from warpaint.digests import digest
from warpaint.images import Image, resize
from warpaint.media.png import encode_png
from warpaint.media.stills import read_layer
from warpaint.web.work.journal import picture_path

POSTER, FILMSTRIP = "poster.jpg", "filmstrip.jpg"
POSTER_SIDE = 480  # pixels
JPEG = (
    *(cv2.IMWRITE_JPEG_QUALITY, 92),
    *(cv2.IMWRITE_JPEG_SAMPLING_FACTOR, cv2.IMWRITE_JPEG_SAMPLING_FACTOR_444),
)


def keep(folder: Path, picture: Image) -> str:
    """Returns its name."""
    if not (path := picture_path(folder, name := digest(picture))).exists():
        write_whole(path, encode_png(picture))
    return name


def read_rgba(path: Path) -> Image:
    return np.array(read_layer(path))


def read_matte(folder: Path, name: str) -> Image:
    return np.array(read_layer(picture_path(folder, name)).getchannel(0))


def jpeg(image: Image) -> bytes:
    """For the viewer."""
    return cv2.imencode(".jpg", cv2.cvtColor(image, cv2.COLOR_RGB2BGR), JPEG)[1].tobytes()


def poster(frame: Image) -> bytes:
    """For the list of projects."""
    scale = min(POSTER_SIDE / max(frame.shape), 1)
    return jpeg(resize(frame, tuple(max(round(scale * side), 1) for side in frame.shape[:2])))


def write_whole(path: Path, data: bytes, *, lasting: bool = True) -> None:
    """A kill leaves the file whole or as it was, and if it is `lasting`, so does a power cut."""
    draft = path.with_name(f".{uuid4().hex}")
    try:
        with draft.open("wb") as file:
            file.write(data)
            if lasting:
                file.flush()
                os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
