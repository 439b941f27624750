"""Open whatever a user calls a clip."""

from fractions import Fraction
from pathlib import Path

from warpaint.errors import WarpaintError
from warpaint.images import Image
from warpaint.media.clip import Clip, Source, check_exists
from warpaint.media.folder import Folder
from warpaint.media.video import Video


def open_clip(path: str | Path, fps: float = 24) -> Source:
    """A video file, or a folder of numbered images that plays at `fps`."""
    path = Path(path).expanduser()
    check_exists(path)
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
