"""Open whatever a user calls a clip."""

import os
from fractions import Fraction
from pathlib import Path

from warpaint.errors import WarpaintError
from warpaint.images import Image
from warpaint.media.clip import Clip, Source, check_exists
from warpaint.media.folder import Folder
from warpaint.media.memory import Frames
from warpaint.media.video import Video


def open_clip(source: object, fps: float = 24) -> Source:
    """A video file; or a folder of numbered images, or frames in memory, which play at `fps`."""
    if not isinstance(source, str | os.PathLike):
        return Frames(source, _exact_rate(fps))
    check_exists(path := Path(source).expanduser())
    return Folder(path, _exact_rate(fps)) if path.is_dir() else Video(path)


def frame_at(clip: Clip, index: int) -> Image:
    for frame in clip.frames(index, index + 1) if index >= 0 else ():
        return frame
    extent = clip.numbering.extent(len(clip.times) - 1)
    raise WarpaintError(f"{clip.path}: has no frame {index}, only {extent}")


def _exact_rate(fps: float) -> Fraction:
    """29.97 and its kin stand for television's rates, such as 30000/1001."""
    television = Fraction(round(fps * 1.001) * 1000, 1001)
    close = abs(television - fps) < 0.005 and fps != round(fps)
    return television if close else Fraction(fps).limit_denominator(1000)
