"""`warpaint restyle`, `frame` and `demo`."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import asdict
from typing import Annotated

from cyclopts import Parameter

import warpaint
from warpaint.pipeline.options import CommonOptions, Options

Output = Annotated[str, Parameter(name=["--output", "-o"])]
Flattened = Parameter(name="*", negative_iterable="")


def restyle(
    source: str,
    /,
    *,
    output: Output,
    keyframe: Annotated[str | None, Parameter(alias="-k")] = None,
    options: Annotated[Options, Flattened] = Options(),
) -> None:
    """Give a whole video the look of one painted frame, or of a prompt.

    Example: `warpaint restyle clip.mp4 --keyframe painted.png -o out.mp4`

    Parameters
    ----------
    source
        A video, or a folder of numbered images.
    output
        An .mp4, .mov, .mkv, .webm or .gif, or a folder of PNGs if it ends in /.
    keyframe
        The first frame, painted. Transparent parts are left as they are.
    """
    with _progress_bar() as progress:
        path = warpaint.restyle(
            source, keyframe, output=output, progress=progress, **asdict(options)
        )
    print(path)


def frame(
    source: str,
    /,
    *,
    output: Output,
    at: int = 0,
    options: Annotated[Options, Flattened] = Options(),
) -> None:
    """Export a frame to paint on, or preview what a prompt makes of it.

    Example: `warpaint frame clip.mp4 --at 0 -o paint-me.png`

    Parameters
    ----------
    source
        A video, or a folder of numbered images.
    output
        The image to write; PNG loses nothing.
    at
        The frame's number, counted from 0.
    """
    print(warpaint.export_frame(source, at, output=output, **asdict(options)))


def demo(
    *, output: Output = "demo.mp4", options: Annotated[CommonOptions, Flattened] = CommonOptions()
) -> None:
    """Restyle a bundled clip: Big Buck Bunny (Blender Foundation, CC BY 3.0) in oil strokes.

    Example: `warpaint demo -o demo.mp4`

    Parameters
    ----------
    output
        An .mp4, .mov, .mkv, .webm or .gif, or a folder of PNGs if it ends in /.
    """
    with _progress_bar() as progress:
        path = warpaint.demo(output, progress=progress, **asdict(options))
    print(path)


@contextmanager
def _progress_bar() -> Iterator[Callable[[int, int], None]]:
    """It appears with the first frame, so that an error before then is the only line."""
    from rich.console import Console
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeRemainingColumn

    columns = (
        BarColumn(),
        MofNCompleteColumn(),
        "frames",
        TimeRemainingColumn(elapsed_when_finished=True),
    )
    bar = Progress("Restyling", *columns, console=Console(stderr=True))
    task = bar.add_task("")

    def advance(done: int, total: int) -> None:
        bar.update(task, completed=done, total=total)
        bar.start()

    try:
        yield advance
    finally:
        if bar.live.is_started:
            bar.stop()
