"""What users may set for every model, and for the built-in one. Imports nothing heavy."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from warpaint.settings import Count, Group, Range

Kind = Literal["look", "mark", "recolour", "removal", "backdrop"]


@dataclass(frozen=True, kw_only=True)
class ModelOptions(Group):
    kind: Kind | None = None
    """What the keyframes' edits are, which decides how they are followed. By default that is
    worked out for each piece of paint."""
    steps: int | None = None
    """Denoising steps. By default 1 for a look that is a filter, and 20 with --prompt."""
    seed: int = 0
    """The same seed gives the same frames."""
    device: Literal["auto", "cpu", "cuda", "mps"] = "auto"
    """Where the networks run."""
    merge: float = 0.0
    """The share of attention's tokens to merge, up to 0.75: faster, and less faithful."""
    resolution: int = 384
    """Motion is tracked on about this many pixels squared, and paint is then carried to full
    size. More follows smaller things, and is slower."""
    flow: Literal["dis", "raft"] = "dis"
    """The optical flow: DIS is fast; RAFT follows large motion, and needs torchvision."""
    stick: float | None = None
    """From 0, where paint follows changes of light, to 1, where it keeps the colour that it was
    painted in. By default marks take their surface's shade, and other paint the exposure."""
    weights: Path | None = None
    """Other weights for the built-in model, from `warpaint train builtin`."""

    def limits(self) -> dict[str, Range]:
        return super().limits() | {
            "steps": Count(1, 1000),
            "seed": Count(0, 2**63 - 1),
            "resolution": Count(64, 2048),
            "merge": Range(0, 0.75),
            "stick": Range(0, 1),
        }
