"""A bundled clip and keyframe, to try the product with."""

from pathlib import Path
from typing import Any

from warpaint.pipeline.options import DemoOptions
from warpaint.pipeline.run import restyle

CLIP = Path(__file__).parents[1] / "assets" / "bunny.mp4"
KEYFRAME = CLIP.with_name("bunny-painted.jpg")


def demo(output: str | Path = "demo.mp4", **options: Any) -> Path:
    """Restyle three seconds of Big Buck Bunny (Blender Foundation, CC BY 3.0) in oil strokes."""
    options.setdefault("resolution", DemoOptions.resolution)
    return restyle(CLIP, KEYFRAME, output=output, **options)
