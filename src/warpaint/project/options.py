"""What users may set for a project, whichever model paints it. Imports nothing heavy."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

from warpaint.errors import WarpaintError
from warpaint.settings import Count, Group, Range

MOST_FRAMES = 2**31


@dataclass(frozen=True, kw_only=True)
class FileOptions(Group):
    quality: int = 75
    """Of H.264, HEVC and VP9, from 0 to 100. The default keeps brush strokes."""
    prores: bool = False
    """Write a .mov as ProRes, for editing: 422 HQ, or 4444 where there is alpha."""
    codec: Literal["auto", "h264", "hevc", "prores", "prores4444", "ffv1"] = "auto"
    """Of a video: by default one that keeps the source's depth and alpha. h264 plays anywhere."""
    depth: int | None = None
    """Bits a channel, from 8 to 32, as far as the format has them. By default the source's."""
    fps: float = 24.0
    """The frame rate of a source that is a sequence of images."""
    overwrite: bool = False
    """Replace the output if it exists."""

    def limits(self) -> dict[str, Range]:
        return super().limits() | {
            "quality": Count(0, 100),
            "depth": Count(8, 32),
            "fps": Range(0.01, 1000),
        }


@dataclass(frozen=True, kw_only=True)
class TimelineOptions(Group):
    start: int | None = None
    """The first frame to work on, counted from 0 or by the number in its file's name."""
    end: int | None = None
    """The last frame to work on."""
    cuts: str = "auto"
    """Where shots begin: auto, none, or frames such as 120,480-491, where a range dissolves."""

    def __post_init__(self) -> None:
        super().__post_init__()
        if not isinstance(self.cuts, str):
            cuts = self.cuts if isinstance(self.cuts, Iterable) else [self.cuts]
            object.__setattr__(self, "cuts", ",".join(map(str, cuts)))
        _ = self.given_cuts

    def limits(self) -> dict[str, Range]:
        return super().limits() | {"start": Count(0, MOST_FRAMES), "end": Count(0, MOST_FRAMES)}

    @property
    def given_cuts(self) -> list[list[int]] | None:
        """Each is one frame, or the first and the last of a dissolve."""
        if self.cuts.lower() in ("auto", "none"):
            return None if self.cuts.lower() == "auto" else []
        words = re.findall(r"[^\s,]+", self.cuts)
        cuts = [[*map(int, x.split("-"))] for x in words if re.fullmatch(r"\d+(-\d+)?", x)]
        if len(cuts) < len(words) or any(cut[0] > cut[-1] for cut in cuts):
            raise WarpaintError(
                f"cuts must be auto, none or frames like 120,480, not {self.cuts!r}"
            )
        return cuts


@dataclass(frozen=True, kw_only=True)
class ProjectOptions(FileOptions, TimelineOptions):
    preview: bool = False
    """Try a look quickly: at 480 pixels, on 48 frames from --start or round the first keyframe."""
    on: int = 1
    """Hold each drawing for so many frames: 2 animates on twos, and renders half as many."""
    feather: float = 2.0
    """Over how many pixels paint fades in, inside the edge of --mask."""
    invert_mask: bool = False
    """Paint outside --mask instead."""
    resume: bool = True
    """Keep the work on disk, so that a stopped or changed run does only what is left."""

    def limits(self) -> dict[str, Range]:
        return super().limits() | {"on": Count(1, 100), "feather": Range(0, 1000)}
