"""What the rest of the package knows of a source, be it a video or a folder of frames."""

from array import array
from collections.abc import Generator, Iterator, Sequence
from fractions import Fraction
from functools import lru_cache
from pathlib import Path
from typing import Protocol

from warpaint.errors import WarpaintError
from warpaint.images import Image
from warpaint.media.numbering import Numbering
from warpaint.media.plate import Form, Plate

MOST_PIXELS = 8192 * 4608
LARGEST_STILL = 120_000_000  # pixels: more than any camera takes
LONGEST_SIDE = 16384
SHORTEST_SIDE = 16
MOST_FRAMES = 1_000_000
THUMBNAIL = 128, 80  # width and height, whatever the clip's shape

Sink = Generator[None, Plate, None]  # is sent each frame of a clip in turn, and ends with the last


class Clip(Protocol):
    """Frames count from 0. As `frames` they are views: upright, 8-bit sRGB, of this size."""

    path: Path
    files: list[Path]  # all that it reads
    width: int
    height: int
    numbering: Numbering
    start: int  # the place of its first frame in its file or sequence

    @property
    def times(self) -> Sequence[Fraction]:
        """When each frame appears on the file's own clock, in seconds, and when the last ends.

        The first use checks the whole source, so that damage is found before any slow work.
        """
        ...

    @property
    def ends_early(self) -> bool:
        """Whether its file goes on after the last of `times`."""
        ...

    @property
    def form(self) -> Form:
        """As its first frame tells, and as all do once `thumbnails` has ended."""
        ...

    def frames(self, start: int = 0, stop: int | None = None) -> Iterator[Image]: ...

    def plates(self, start: int = 0, stop: int | None = None) -> Iterator[Plate]:
        """The frames as they are stored, at the size of its `form`."""
        ...

    def name(self, index: int) -> str:
        """The stem of this frame's file in a folder of results."""
        ...

    def check(self) -> None:
        """Refuse to go on if the file that holds its sound has changed since it was opened."""
        ...


class Source(Clip, Protocol):
    """A clip as it is opened."""

    checksums: "array[int]"  # of what each frame is made from, once `thumbnails` has ended

    def until(self, limit: int | None) -> "Source":
        """The first so many frames. The rest is neither read nor checked."""
        ...

    def thumbnails(self) -> Iterator[Image]:
        """Every frame, small. The same pass finds `times`."""
        ...


def exact_rate(fps: float | Fraction) -> Fraction:
    """29.97 and its kin stand for television's rates, such as 30000/1001."""
    television = Fraction(round(fps * 1.001) * 1000, 1001)
    close = abs(float(television - fps)) < 0.005 and fps != round(fps)
    return television if close else Fraction(fps).limit_denominator(1000)


@lru_cache(4)
def even_times(count: int, fps: Fraction) -> Sequence[Fraction]:
    return [index / fps for index in range(count + 1)]


def check_length(path: Path, frames: int) -> None:
    if frames > MOST_FRAMES:
        raise WarpaintError(
            f"{path}: has over {MOST_FRAMES:,} frames, which is the limit; cut it into parts"
        )


def check_exists(path: Path) -> None:
    if not path.exists():
        raise WarpaintError(f"{path}: does not exist")
    if path.is_file() and not path.stat().st_size:
        raise WarpaintError(f"{path}: the file is empty")


def check_size(path: Path, width: int, height: int) -> None:
    if width * height > MOST_PIXELS or max(width, height) > LONGEST_SIDE:
        raise WarpaintError(f"{path}: {width}x{height} is larger than 8K, which is the limit")
    if min(width, height) < SHORTEST_SIDE:
        raise WarpaintError(f"{path}: {width}x{height} is under {SHORTEST_SIDE} pixels on a side")


def damaged_image(path: Path) -> WarpaintError:
    return WarpaintError(f"{path}: the image is truncated or damaged")


def too_many_pixels(path: Path) -> WarpaintError:
    return WarpaintError(f"{path}: has over {LARGEST_STILL // 10**6} megapixels; scale it down")
