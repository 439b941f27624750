"""`warpaint suggest` and `cache`."""

from typing import Annotated

from cyclopts import Parameter

import warpaint
from warpaint.cli.restyle import Flattened, Keyframes, progress_bar, say
from warpaint.project.options import TimelineOptions

WHOLE = TimelineOptions()


def suggest(
    source: str,
    /,
    *,
    keyframe: Keyframes = None,
    output: Annotated[str | None, Parameter(name=["--output", "-o"])] = None,
    count: int = 3,
    overwrite: bool = False,
    timeline: Annotated[TimelineOptions, Flattened] = WHOLE,
) -> None:
    """Find the frames where another keyframe would help most, and export them.

    Example: `warpaint suggest clip.mp4 --keyframe keys/ -o paint-next/`

    Parameters
    ----------
    source
        A video, numbered images in a folder or as shot.####.exr, or a project.
    keyframe
        The keyframes so far, as for `restyle`, or just a frame's number. Repeat it for more.
    output
        A folder to export the frames to.
    count
        The most frames to suggest.
    overwrite
        Replace exported frames that exist.
    """
    with progress_bar("Tracking", "suggestions") as progress:
        found = warpaint.suggest(
            source,
            keyframe,
            count=count,
            output=output,
            progress=progress,
            notify=say,
            overwrite=overwrite,
            **timeline.changed(),
        )
    for best in found:
        print(
            f"frame {best.frame}: {best.tracked:.0%} tracked; a keyframe here adds "
            f"{best.gain:.1%} of the film" + (f": {best.path}" if best.path else "")
        )
    if not found:
        print("These keyframes reach every frame; another would add nothing.")


def cache(*, clear: Annotated[bool, Parameter(negative="")] = False) -> None:
    """Show where `restyle` keeps its work, and how much there is.

    Example: `warpaint cache --clear`

    Parameters
    ----------
    clear
        Delete it, except what a run has open.
    """
    from warpaint.render import store

    if clear:
        store.trim(0)
    print(f"{store.home()}: {sum(store.reels().values()) / 1e6:,.1f} MB")
