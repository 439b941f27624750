"""Paint one frame, or describe it, and get the whole video in that look."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from warpaint.errors import WarpaintError

if TYPE_CHECKING:
    from warpaint import pdiff, tome
    from warpaint.api import (
        demo,
        export_frame,
        matte,
        restyle,
        restyle_frames,
        restyle_layers,
        suggest,
    )
    from warpaint.composite.layers import Layer, over
    from warpaint.evaluate.score import score
    from warpaint.models.protocol import Keyframe, Model
    from warpaint.options import Options
    from warpaint.projects import Project

__all__ = [
    "Keyframe",
    "Layer",
    "Model",
    "Options",
    "Project",
    "WarpaintError",
    "demo",
    "export_frame",
    "matte",
    "over",
    "pdiff",
    "restyle",
    "restyle_frames",
    "restyle_layers",
    "score",
    "suggest",
    "tome",
]

# Imported on first use, since torch takes seconds and `--help` needs none of it.
_HOMES = {
    "Keyframe": "models.protocol",
    "Layer": "composite.layers",
    "Model": "models.protocol",
    "Options": "options",
    "Project": "projects",
    "over": "composite.layers",
    "score": "evaluate.score",
} | dict.fromkeys(
    ["demo", "export_frame", "matte", "restyle", "restyle_frames", "restyle_layers", "suggest"],
    "api",
)


def __getattr__(name: str) -> Any:
    if name in _HOMES:
        return getattr(import_module(f"warpaint.{_HOMES[name]}"), name)
    if name in __all__:
        return import_module(f"warpaint.{name}")
    raise AttributeError(f"module 'warpaint' has no attribute {name!r}")
