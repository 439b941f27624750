"""Paint one frame, or describe it, and get the whole video in that look."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from warpaint.errors import WarpaintError

if TYPE_CHECKING:
    from warpaint import pdiff, tome
    from warpaint.evaluate.score import score
    from warpaint.pipeline.demo import demo
    from warpaint.pipeline.export import export_frame
    from warpaint.pipeline.options import Options
    from warpaint.pipeline.run import restyle
    from warpaint.pipeline.suggestions import suggest

__all__ = [
    "Options",
    "WarpaintError",
    "demo",
    "export_frame",
    "pdiff",
    "restyle",
    "score",
    "suggest",
    "tome",
]

# Imported on first use, since torch takes seconds and `--help` needs none of it.
_HOMES = {
    "Options": "pipeline.options",
    "demo": "pipeline.demo",
    "export_frame": "pipeline.export",
    "restyle": "pipeline.run",
    "score": "evaluate.score",
    "suggest": "pipeline.suggestions",
}


def __getattr__(name: str) -> Any:
    if name in _HOMES:
        return getattr(import_module(f"warpaint.{_HOMES[name]}"), name)
    if name in __all__:
        return import_module(f"warpaint.{name}")
    raise AttributeError(f"module 'warpaint' has no attribute {name!r}")
