"""The one set of options behind the command line and the Python API. Imports nothing heavy."""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, fields
from numbers import Real
from pathlib import Path
from typing import Literal

from warpaint.errors import WarpaintError, check_number
from warpaint.models.stable.options import PromptOptions

Progress = Callable[[int, int], object]  # frames done, and frames in all

MOST_FRAMES = 2**31
_COUNTS = {
    "steps": (1, 1000),
    "seed": (0, 2**63 - 1),
    "resolution": (64, 2048),
    "quality": (0, 100),
}
PREVIEW_RESOLUTION = 192
_RANGES = {"merge": (0, 0.75), "fps": (0.01, 1000), "stick": (0, 1)}


@dataclass(frozen=True, kw_only=True)
class CommonOptions:
    steps: int | None = None
    """Denoising steps. By default 1 for the built-in model, and 20 with --prompt."""
    seed: int = 0
    """The same seed gives the same frames."""
    device: Literal["auto", "cpu", "cuda", "mps"] = "auto"
    """Where the networks run."""
    resolution: int = 384
    """The built-in model tracks on about this many pixels squared, then carries the paint to full
    size. More follows smaller things, and is slower."""
    stick: float | None = None
    """From 0, where paint follows changes of light, to 1, where it keeps the colour that it was
    painted in. By default the model decides for each pixel."""
    merge: float = 0.0
    """The share of attention's tokens to merge, up to 0.75: faster, and less faithful."""
    weights: Path | None = None
    """Other weights for the built-in model, from `warpaint train builtin`."""
    quality: int = 75
    """Of H.264 and VP9, from 0 to 100. The default keeps brush strokes."""
    prores: bool = False
    """Write a .mov as ProRes 422 HQ, for editing."""
    fps: float = 24.0
    """The frame rate of a source that is a folder."""
    overwrite: bool = False
    """Replace the output if it exists."""


@dataclass(frozen=True, kw_only=True)
class LookOptions(PromptOptions, CommonOptions):
    def __post_init__(self) -> None:
        for field in fields(self):
            if (value := getattr(self, field.name)) is None:
                object.__setattr__(self, field.name, field.default)
            elif isinstance(value, Real) and hasattr(value, "item"):  # one of NumPy's numbers
                object.__setattr__(self, field.name, value.item())
        super().__post_init__()
        for name, (low, high) in (_COUNTS | _RANGES).items():
            check_number(name, getattr(self, name), low, high, whole=name in _COUNTS)
        for field in fields(PromptOptions) if self.prompt is None else ():
            if getattr(self, field.name) != field.default:
                raise WarpaintError(f"{field.name} is for Stable Diffusion, and needs a prompt")


@dataclass(frozen=True, kw_only=True)
class TimelineOptions:
    start: int | None = None
    """The first frame to work on, counted from 0 or by the number in its file's name."""
    end: int | None = None
    """The last frame to work on."""
    cuts: str = "auto"
    """Where shots begin: auto, none, or frames such as 120,480."""

    @property
    def given_cuts(self) -> list[int] | None:
        if isinstance(self.cuts, str) and self.cuts.lower() in ("auto", "none"):
            return None if self.cuts.lower() == "auto" else []
        words = re.findall(r"[^\s,]+", self.cuts) if isinstance(self.cuts, str) else self.cuts
        words = [*words] if isinstance(words, Iterable) else [words]
        if not all(str(word).isdecimal() for word in words):
            raise WarpaintError(
                f"cuts must be auto, none or frames like 120,480, not {self.cuts!r}"
            )
        return [int(word) for word in words]


@dataclass(frozen=True, kw_only=True)
class DemoOptions(CommonOptions):
    resolution: int = 288
    """Motion is tracked on about this many pixels squared; the demo's clip needs no more."""


@dataclass(frozen=True, kw_only=True)
class Options(LookOptions, TimelineOptions):
    preview: bool = False
    """Try a look quickly: at 480 pixels, on 48 frames from --start or round the first keyframe."""
    feather: float = 2.0
    """Over how many pixels paint fades in, inside the edge of --mask."""
    invert_mask: bool = False
    """Paint outside --mask instead."""
    resume: bool = True
    """Keep the work on disk, so that a stopped or changed run does only what is left."""

    def __post_init__(self) -> None:
        super().__post_init__()
        check_number("start", self.start, 0, MOST_FRAMES, whole=True)
        check_number("end", self.end, 0, MOST_FRAMES, whole=True)
        check_number("feather", self.feather, 0, 1000, whole=False)
        _ = self.given_cuts

    @property
    def working_resolution(self) -> int:
        return min(self.resolution, PREVIEW_RESOLUTION) if self.preview else self.resolution
