"""The Python API for restyling. Each call builds a project, and hands it to the renderer."""

from collections import deque
from collections.abc import Generator, Sequence
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import Any

from warpaint.composite.layers import Layer
from warpaint.errors import WarpaintError
from warpaint.images import Image
from warpaint.media.read import frame_at, open_clip, picture_to_paint
from warpaint.media.stills import WRITABLE, write_image
from warpaint.notices import Notify, Progress, log
from warpaint.project.options import FileOptions
from warpaint.project.pictures import Pictures
from warpaint.project.pins import Pins
from warpaint.project.selections import Masks
from warpaint.projects import Project, gathered, opened
from warpaint.render import outputs, suggestions
from warpaint.render.launch import Place, launched
from warpaint.staging import staged

CLIP = Path(__file__).parent / "assets" / "bunny.mp4"
KEYFRAME = CLIP.with_name("bunny-painted.jpg")


def restyle(
    source: Any,
    keyframe: Pictures | None = None,
    *,
    output: str | Path | None = None,
    mask: Masks | None = None,
    pin: Pins | None = None,
    remove: Masks | None = None,
    layer: str | Path | None = None,
    alpha_matte: str | Path | None = None,
    confidence_matte: str | Path | None = None,
    progress: Progress | None = None,
    notify: Notify | None = None,
    distributed: bool = False,
    **options: Any,
) -> Path:
    """Give a video the look of its painted keyframes or of a prompt, and write it to `output`.

    `source` is a video, a folder or pattern of images, frames in memory, or a project.
    `keyframe` is a picture of the first frame, a mapping of frames to pictures, or a folder of
    numbered images. `mask` is a picture or such a mapping, to be tracked, or one for each frame;
    a point (x, y) or a box (left, top, right, bottom) in place of a picture selects an object.
    `remove` takes still masks alike, and paints them out. `pin` maps frames to pairs of points:
    where paint shows, and where it belongs. `layer` is a second output for the edit alone, as RGBA
    that gives the result when it is laid over the source.
    An exception from `progress` stops the run; the same call then goes on where it stopped.
    `notify` hears what a user should know, which is logged otherwise. With `distributed`, the
    processes of one `torchrun` share the work, and the first writes the output.
    `options` are the fields of `Options`, and `model` may also be a diffusers pipeline, a function
    from a picture to a picture, or a `Model` of your own.
    Input that cannot be used raises `WarpaintError`.
    """
    project, model = gathered(source, options, keyframe, mask, pin, remove)
    if output is None and layer is None:
        if project.folder is None:
            raise WarpaintError("name the output, as in -o out.mp4")
        output = project.folder / (
            "preview.mp4" if project.options.get("preview") else "result.mp4"
        )
    names = {"image": output, "layer": layer, "alpha": alpha_matte, "confidence": confidence_matte}
    place = launched() if distributed else Place()
    deque(_run(project, model, partial(outputs.claimed, names), place, progress, notify or log), 0)
    return Path(output or layer or "").expanduser()


def restyle_frames(
    source: Any, keyframe: Pictures | None = None, **options: Any
) -> Generator[Image, None, None]:
    """As `restyle`, but yield each frame as an RGB array of bytes, and write no file."""
    return _part(0, _stream(source, keyframe, **options))


def restyle_layers(
    source: Any, keyframe: Pictures | None = None, **options: Any
) -> Generator[Layer, None, None]:
    """As `restyle_frames`, but yield each frame's paint alone, with its opacity and confidence."""
    return _part(1, _stream(source, keyframe, **options))


def suggest(
    source: Any,
    keyframe: Pictures | Sequence[int] | None = None,
    *,
    count: int = 3,
    output: str | Path | None = None,
    progress: Progress | None = None,
    notify: Notify | None = None,
    **options: Any,
) -> list[suggestions.Suggestion]:
    """Up to `count` frames to paint next, best first, each on top of those before it.

    `keyframe` is what `restyle` would get, or just frame numbers. With an `output` folder the
    frames are exported, under names that `restyle` reads back. Of the `options`, `start`, `end`,
    `cuts`, `fps` and `overwrite` matter. `progress` counts suggestions.
    """
    project = gathered(source, options, keyframe)[0]
    return suggestions.suggest(project, count, output, progress, notify or log)


def export_frame(
    source: Any,
    at: int = 0,
    *,
    output: str | Path,
    keyframe: Pictures | None = None,
    mask: Masks | None = None,
    pin: Pins | None = None,
    remove: Masks | None = None,
    progress: Progress | None = None,
    notify: Notify | None = None,
    **options: Any,
) -> Path:
    """Save a frame to paint on, as `restyle` would write it with the same arguments.

    With no keyframe it is the source's own frame, or with a `prompt` the prompt's edit of that.
    """
    (project, model), path = (
        gathered(source, options, keyframe, mask, pin, remove),
        Path(output).expanduser(),
    )
    if path.suffix.lower() not in WRITABLE:
        raise WarpaintError(f"{output}: unknown image format; end the name in .png")
    if project.has_work:
        claim = partial(outputs.still, path)
        deque(_run(project, model, claim, Place(), progress, notify or log, at=at), 0)
        return path
    chosen, clip = FileOptions.among(project.options), open_clip(project.source)
    with staged(path, overwrite=chosen.overwrite, inputs=clip.files, folder=False) as draft:
        index = clip.numbering.index(at, "at", notify or log)
        if "prompt" in project.options or callable(model):
            from warpaint.models.choice import load_model  # which waits for torch

            frame = frame_at(clip, index)
            write_image(
                draft,
                load_model(project.options, own=model, notify=lambda _: None).edit(frame, None),
            )
        else:
            write_image(draft, picture_to_paint(clip, index))
    return path


def matte(
    source: Any,
    mask: Masks | None = None,
    *,
    output: str | Path,
    progress: Progress | None = None,
    notify: Notify | None = None,
    distributed: bool = False,
    **options: Any,
) -> Path:
    """Follow what a `mask` selects as an object, and write its matte: white on black.

    The arguments are those of `restyle`, but the edge is feathered only if `feather` asks for it.
    """
    own = opened(source)
    own = Project(
        own.source, masks=own.masks, options={"feather": 0} | own.options, folder=own.folder
    )
    project = gathered(own, options, mask=mask)[0]
    project.options.pop("prompt", None)
    claim, place = (
        partial(outputs.claimed, {"matte": output}),
        launched() if distributed else Place(),
    )
    deque(_run(project, None, claim, place, progress, notify or log, matte=True), 0)
    return Path(output).expanduser()


def demo(output: str | Path = "demo.mp4", **options: Any) -> Path:
    """Restyle three seconds of Big Buck Bunny (Blender Foundation, CC BY 3.0) in oil strokes."""
    return restyle(CLIP, KEYFRAME, output=output, **options)


def _stream(
    source: Any,
    keyframe: Pictures | None,
    *,
    mask: Masks | None = None,
    pin: Pins | None = None,
    remove: Masks | None = None,
    progress: Progress | None = None,
    notify: Notify | None = None,
    **options: Any,
) -> Generator[Any, None, None]:
    project, model = gathered(source, options, keyframe, mask, pin, remove)
    return _run(project, model, partial(outputs.claimed, {}), Place(), progress, notify or log)


def _run(*arguments: Any, **options: Any) -> Generator[Any, None, None]:
    from warpaint.render.run import run  # which waits for torch

    return run(*arguments, **options)


def _part(part: int, frames: Generator[Any, None, None]) -> Generator[Any, None, None]:
    with closing(frames):
        for frame in frames:
            yield frame[part]
