"""`warpaint restyle`, `project`, `frame` and `demo`."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from typing import Annotated, Any, Self

from cyclopts import Parameter

import warpaint
from warpaint.notices import Caution
from warpaint.options import DemoOptions, Options

Output = Annotated[str, Parameter(name=["--output", "-o"])]
Flattened = Parameter(name="*", negative_iterable="")
Keyframes = Annotated[list[str] | None, Parameter(alias="-k", negative="")]
Masks = Annotated[list[str] | None, Parameter(negative="")]


@dataclass(frozen=True, kw_only=True)
class Typed(Options):
    """Keeps what was typed, since only that overrides a project. The API checks it all."""

    def __new__(cls, **typed: Any) -> Self:
        vars(self := super().__new__(cls))["typed"] = typed
        return self

    def __post_init__(self) -> None:
        pass


def restyle(
    source: str,
    /,
    *,
    output: Annotated[str | None, Parameter(name=["--output", "-o"])] = None,
    keyframe: Keyframes = None,
    mask: Masks = None,
    alpha_matte: str | None = None,
    confidence_matte: str | None = None,
    options: Annotated[Typed, Flattened] = Typed(),
) -> None:
    """Give a whole video the look of painted frames, or of a prompt.

    Example: `warpaint restyle clip.mp4 --keyframe painted.png -o out.mp4`

    Parameters
    ----------
    source
        A video, a folder of numbered images, or a project.
    output
        An .mp4, .mov, .mkv, .webm or .gif, or a folder of PNGs if it ends in /. For a project, by
        default result.mp4 in its folder.
    keyframe
        A painted frame, which finds its place by its name and its content; one for a given frame,
        as in 120=b.png; or a folder of them. Repeat it for more. One that is mostly
        transparent is a touch-up, and lies on top of what the others give.
    mask
        White where paint may go. An image of the first keyframe, or one such as 120=m.png, follows
        the motion; a video or folder has an image for each frame.
    alpha_matte
        Also write where there is paint, in any of the output's formats.
    confidence_matte
        Also write where the paint was tracked (white) or guessed (black).
    """
    from warpaint.render.launch import launched

    with progress_bar() as progress:
        path = warpaint.restyle(
            source,
            keyframe,
            output=output,
            mask=mask,
            alpha_matte=alpha_matte,
            confidence_matte=confidence_matte,
            progress=progress,
            notify=say,
            distributed=True,
            **vars(options)["typed"],
        )
    if not launched().rank:
        print(path)


def project(
    source: str,
    /,
    *,
    output: Annotated[str | None, Parameter(name=["--output", "-o"])] = None,
    keyframe: Keyframes = None,
    mask: Masks = None,
    options: Annotated[Typed, Flattened] = Typed(),
) -> None:
    """Save keyframes, masks and options as a project, which `restyle` then renders.

    Example: `warpaint project clip.mp4 --keyframe painted.png -o my-project/`

    Parameters
    ----------
    source
        A video, a folder of numbered images, or a project to add to.
    output
        The project's folder. Without it, a project is changed in place.
    keyframe
        As for `restyle`.
    mask
        As for `restyle`.
    """
    from warpaint.projects import gathered

    made, _ = gathered(source, vars(options)["typed"], keyframe, mask)
    if not (folder := output or made.folder):
        raise warpaint.WarpaintError("name the project's folder, as in -o my-project/")
    print(made.save(folder, overwrite=options.overwrite or not output, notify=say))


def frame(
    source: str,
    /,
    *,
    output: Output,
    at: int = 0,
    keyframe: Keyframes = None,
    mask: Masks = None,
    options: Annotated[Typed, Flattened] = Typed(),
) -> None:
    """Export a frame to paint on: the source's, or the result so far.

    Example: `warpaint frame clip.mp4 --at 0 -o paint-me.png`

    Parameters
    ----------
    source
        A video, a folder of numbered images, or a project.
    output
        The image to write; PNG loses nothing.
    at
        The frame's number, counted from 0 or as in its file's name.
    keyframe
        As for `restyle`. The frame then shows what `restyle` would make of it.
    mask
        As for `restyle`.
    """
    with progress_bar() as progress:
        path = warpaint.export_frame(
            source,
            at,
            output=output,
            keyframe=keyframe,
            mask=mask,
            progress=progress,
            notify=say,
            **vars(options)["typed"],
        )
    print(path)


def demo(
    *, output: Output = "demo.mp4", options: Annotated[DemoOptions, Flattened] = DemoOptions()
) -> None:
    """Restyle a bundled clip: Big Buck Bunny (Blender Foundation, CC BY 3.0) in oil strokes.

    Example: `warpaint demo -o demo.mp4`

    Parameters
    ----------
    output
        An .mp4, .mov, .mkv, .webm or .gif, or a folder of PNGs if it ends in /.
    """
    with progress_bar() as progress:
        path = warpaint.demo(output, progress=progress, **asdict(options))
    print(path)


def say(line: str) -> None:
    print(f"{'warning' if isinstance(line, Caution) else 'warpaint'}: {line}", file=sys.stderr)


@contextmanager
def progress_bar(
    doing: str = "Restyling", unit: str = "frames"
) -> Iterator[Callable[[int, int], None]]:
    """It appears with the first frame, so that an error before then is the only line."""
    from rich.console import Console
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeRemainingColumn

    columns = (
        BarColumn(),
        MofNCompleteColumn(),
        unit,
        TimeRemainingColumn(elapsed_when_finished=True),
    )
    bar = Progress(doing, *columns, console=Console(stderr=True))
    task = bar.add_task("")

    def advance(done: int, total: int) -> None:
        bar.update(task, completed=done, total=total)
        bar.start()

    try:
        yield advance
    finally:
        if bar.live.is_started:
            bar.stop()
