"""`warpaint matte`."""

from dataclasses import dataclass
from typing import Annotated

from cyclopts import Parameter

import warpaint
from warpaint.cli.restyle import Flattened, Output, Remembering, Repeated, progress_bar, say
from warpaint.project.options import ProjectOptions


@dataclass(frozen=True, kw_only=True)
class MatteOptions(Remembering, ProjectOptions):
    preview: bool = False
    """Try a mask quickly: at 480 pixels, on 48 frames from --start."""
    on: Annotated[int, Parameter(parse=False)] = 1  # a matte follows every frame
    feather: float = 0.0
    """Over how many pixels the matte fades in, inside its edge."""
    invert_mask: bool = False
    """Write black on white."""
    device: str = "auto"
    """Where SAM runs: auto, cpu, cuda or mps."""


DEFAULTS = MatteOptions()


def matte(
    source: str,
    /,
    *,
    output: Output,
    mask: Repeated = None,
    options: Annotated[MatteOptions, Flattened] = DEFAULTS,
) -> None:
    """Follow an object, and write its matte: white on black.

    Example: `warpaint matte clip.mp4 --mask 310,200 -o matte.mp4`

    Parameters
    ----------
    source
        A video, numbered images in a folder or as shot.####.exr, or a project.
    output
        An .mp4, .mov, .mkv, .webm or .gif, or a folder of PNGs if it ends in /.
    mask
        The object: a point on it, a box left,top,right,bottom round it, or an image in which it is
        white. It is of the first frame, or of a given one as in 40=310,200. Repeat it to add to
        the object, or on another frame to correct it.
    """
    from warpaint.render.launch import launched

    with progress_bar("Following") as progress:
        path = warpaint.matte(
            source,
            mask,
            output=output,
            progress=progress,
            notify=say,
            distributed=True,
            **vars(options)["typed"],
        )
    if not launched().rank:
        print(path)
