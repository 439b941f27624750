"""The Python API for restyling."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from itertools import chain
from pathlib import Path
from typing import Any

from warpaint.errors import WarpaintError
from warpaint.images import Image
from warpaint.media.read import frame_at, open_clip
from warpaint.media.stills import SUFFIXES, Picture, read_keyframe, write_image
from warpaint.media.write import open_output
from warpaint.models.protocol import Keyframe
from warpaint.pipeline.models import load_model
from warpaint.pipeline.options import Options
from warpaint.pipeline.spans import Span
from warpaint.staging import staged
from warpaint.streams import ahead

Progress = Callable[[int, int], object]  # frames done, and frames in all


def restyle(
    source: str | Path,
    keyframe: Picture | None = None,
    *,
    output: str | Path,
    progress: Progress | None = None,
    **options: Any,
) -> Path:
    """Give a video, or a folder of frames, the look of its painted first frame or of a prompt.

    `options` are the fields of `Options`. Input that cannot be used raises `WarpaintError`.
    """
    chosen = Options(**options)
    if keyframe is None and chosen.prompt is None:
        raise WarpaintError(
            "give a keyframe or a prompt; `warpaint frame` exports a frame to paint"
        )
    clip = open_clip(source, chosen.fps)
    first = frame_at(clip, 0)
    painted = None if keyframe is None else read_keyframe(keyframe, first)
    with open_output(
        output,
        clip,
        quality=chosen.quality,
        prores=chosen.prores,
        overwrite=chosen.overwrite,
        inputs=[Path(keyframe)] if isinstance(keyframe, str | Path) else [],
    ) as write:
        count = len(clip.times) - 1
        model, paint = load_model(chosen, count)
        key = Keyframe(first, paint(first) if painted is None else painted)
        with closing(ahead(Span(key, range(1, count)).render(clip, model))) as rendered:
            images = chain([key.painted], (result.image for result in rendered))
            write(_counted(images, count, progress))
    return Path(output).expanduser()


def export_frame(source: str | Path, at: int = 0, *, output: str | Path, **options: Any) -> Path:
    """Save a frame just as `restyle` sees it, to paint on; with a `prompt`, the prompt's edit."""
    chosen, path = Options(**options), Path(output).expanduser()
    if path.suffix.lower() not in SUFFIXES:
        raise WarpaintError(f"{output}: unknown image format; end the name in .png")
    clip = open_clip(source)
    with staged(path, overwrite=chosen.overwrite, inputs=clip.files) as draft:
        frame = frame_at(clip, at)
        write_image(draft, load_model(chosen, 1)[1](frame) if chosen.prompt else frame)
    return path


def _counted(images: Iterable[Image], count: int, progress: Progress | None) -> Iterator[Image]:
    for done, image in enumerate(images, 1):
        yield image
        if progress:
            progress(done, count)
