"""Write a restyled clip in the form that the output's name asks for."""

import os
import shutil
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

import av
from filelock import FileLock

from warpaint.errors import WarpaintError
from warpaint.images import Image
from warpaint.media.clip import Clip
from warpaint.media.encode import CONTAINERS, write_video
from warpaint.media.folder import pattern
from warpaint.media.gif import write_gif
from warpaint.media.stills import write_image
from warpaint.staging import staged

Write = Callable[[Iterable[Image]], None]
QUALITY = 75


@contextmanager
def open_output(
    output: str | Path,
    clip: Clip,
    *,
    quality: int = QUALITY,
    prores: bool = False,
    overwrite: bool = False,
    inputs: Sequence[Path] = (),
    partial: bool = False,
) -> Iterator[Write]:
    """Check at once that the output can be made; yield a function that takes all of its frames.

    A `partial` output is a range of frames, which may join the clip's others in a folder.
    """
    path = Path(output).expanduser()
    suffix = path.suffix.lower()
    # A Path drops the final slash, so there the lack of a suffix has to say it.
    folder = str(output).endswith(("/", os.sep)) or not suffix
    if not folder and suffix not in (*CONTAINERS, ".gif"):
        raise WarpaintError(
            f"{output}: unknown format; end it in {', '.join(CONTAINERS)} or .gif, or in / for PNGs"
        )
    if prores and (folder or suffix != ".mov"):
        raise WarpaintError(f"{output}: ProRes needs an output that ends in .mov")
    if path.exists() and path.is_dir() != folder:
        raise WarpaintError(f"{output}: is a {'file, not a folder' if folder else 'folder'}")

    def write(images: Iterable[Image]) -> None:
        if folder:
            draft.mkdir()
            for index, image in enumerate(images):
                write_image(draft / f"{clip.name(index)}.png", image)
        elif suffix == ".gif":
            write_gif(draft, images, clip.times)
        else:
            write_video(draft, images, clip, quality, prores, CONTAINERS[suffix])

    with staged(path, overwrite=overwrite, inputs=[clip.path, *clip.files, *inputs]) as draft:
        if folder and not partial:
            _refuse_leftovers(path, clip)
        try:
            with _claimed(draft):
                yield write
        except (OSError, av.FFmpegError) as error:
            raise WarpaintError(f"{output}: cannot be written ({error.strerror})") from error


@contextmanager
def _claimed(draft: Path) -> Iterator[None]:
    """Mark a draft as in use, and remove those of the same output that killed runs left."""
    mark = draft.with_name(f"{draft.name}.lock")
    for scratch in draft.parents[1].glob(".warpaint-*"):
        if (scratch / mark.name).exists() and (scratch / draft.name).exists():
            with suppress(OSError), FileLock(scratch / mark.name, timeout=0):
                shutil.rmtree(scratch)
    with FileLock(mark):
        yield


def _refuse_leftovers(folder: Path, clip: Clip) -> None:
    """Frames of a longer clip would pass for the end of this one, and are not ours to delete."""
    files = sorted(folder.glob("*.png"))
    names = {clip.name(index) for index in range(len(clip.times) - 1)} if files else ()
    for file in files:
        if pattern(file.stem) == pattern(clip.name(0)) and file.stem not in names:
            raise WarpaintError(f"{folder}: holds frames of another clip, such as {file.name}")
