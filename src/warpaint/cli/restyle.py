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
Repeated = Annotated[list[str] | None, Parameter(negative="")]


@dataclass(frozen=True, kw_only=True)
class Work:
    """What a user has made, which several commands take alike."""

    keyframe: Keyframes = None
    """A painted frame, which finds its place by its name and its content; one for a given frame,
    as in 120=b.png; or a folder of them. Repeat it for more. One that is mostly transparent is a
    touch-up, and lies on top of what the others give."""
    mask: Repeated = None
    """Where paint may go: the white of an image, the object at a point such as 310,200, or that in
    a box left,top,right,bottom. It is of the first keyframe, or of a given frame as in 120=m.png,
    and follows the motion. Repeat it for more. A video or folder has an image for each frame."""
    pin: Repeated = None
    """Correct a mark's track: 40=120,80:131,95 says that in frame 40 the paint at 120,80 belongs at
    131,95. Repeat it: two pins on a mark also turn and scale it, and four set its perspective."""
    remove: Repeated = None
    """Take a thing out of its shot, with no painting: a point, a box or an image, as for --mask. It
    is of the first frame, or of a given one as in 40=310,200. Repeat it for more."""


NO_WORK = Work()


class Remembering:
    """Options that keep what was typed, since only that overrides a project. The API checks it."""

    def __new__(cls, **typed: Any) -> Self:
        vars(self := super().__new__(cls))["typed"] = typed
        return self

    def __post_init__(self) -> None:
        pass


@dataclass(frozen=True, kw_only=True)
class Typed(Remembering, Options):
    """Those of `restyle`."""


def restyle(
    source: str,
    /,
    *,
    output: Annotated[str | None, Parameter(name=["--output", "-o"])] = None,
    work: Annotated[Work, Flattened] = NO_WORK,
    layer: str | None = None,
    alpha_matte: str | None = None,
    confidence_matte: str | None = None,
    options: Annotated[Typed, Flattened] = Typed(),
) -> None:
    """Give a whole video the look of painted frames, or of a prompt.

    Example: `warpaint restyle clip.mp4 --keyframe painted.png -o out.mp4`

    Parameters
    ----------
    source
        A video, numbered images in a folder or as shot.####.exr, or a project.
    output
        An .mp4, .mov, .mkv, .webm or .gif; a folder of PNGs if it ends in /; or a sequence such as
        out/shot.####.exr, .tif, .dpx or .png. For a project, by default result.mp4 in its folder.
    layer
        Write the edit alone, as RGBA that gives the result when laid over the source: a sequence,
        a .mov, .mkv or .webm.
    alpha_matte
        Also write where there is paint, in any of the output's formats.
    confidence_matte
        Also write where the paint was tracked (white) or guessed (black).
    """
    from warpaint.render.launch import launched

    with progress_bar() as progress:
        path = warpaint.restyle(
            source,
            output=output,
            layer=layer,
            alpha_matte=alpha_matte,
            confidence_matte=confidence_matte,
            progress=progress,
            notify=say,
            distributed=True,
            **asdict(work),
            **vars(options)["typed"],
        )
    if not launched().rank:
        print(path)


def project(
    source: str,
    /,
    *,
    output: Annotated[str | None, Parameter(name=["--output", "-o"])] = None,
    work: Annotated[Work, Flattened] = NO_WORK,
    options: Annotated[Typed, Flattened] = Typed(),
) -> None:
    """Save keyframes, masks and options as a project, which `restyle` then renders.

    Example: `warpaint project clip.mp4 --keyframe painted.png -o my-project/`

    Parameters
    ----------
    source
        A video, numbered images in a folder or as shot.####.exr, or a project to add to.
    output
        The project's folder. Without it, a project is changed in place.
    """
    from warpaint.projects import gathered

    made, _ = gathered(source, vars(options)["typed"], **asdict(work))
    if not (folder := output or made.folder):
        raise warpaint.WarpaintError("name the project's folder, as in -o my-project/")
    print(made.save(folder, overwrite=options.overwrite or not output, notify=say))


def frame(
    source: str,
    /,
    *,
    output: Output,
    at: int = 0,
    work: Annotated[Work, Flattened] = NO_WORK,
    options: Annotated[Typed, Flattened] = Typed(),
) -> None:
    """Export a frame to paint on: the source's, or with keyframes the result so far.

    Example: `warpaint frame clip.mp4 --at 0 -o paint-me.png`

    Parameters
    ----------
    source
        A video, numbered images in a folder or as shot.####.exr, or a project.
    output
        The image to write; PNG loses nothing.
    at
        The frame's number, counted from 0 or as in its file's name.
    """
    with progress_bar() as progress:
        path = warpaint.export_frame(
            source,
            at,
            output=output,
            progress=progress,
            notify=say,
            **asdict(work),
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
