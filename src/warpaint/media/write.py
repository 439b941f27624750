"""Write a restyled clip in the form that the output's name asks for."""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path
from typing import Any

import av

from warpaint.errors import WarpaintError, writing
from warpaint.images import Image
from warpaint.media.clip import Clip, Sink
from warpaint.media.encode import CONTAINERS, write_video
from warpaint.media.folder import pattern
from warpaint.media.gif import write_gif
from warpaint.media.stills import write_image
from warpaint.staging import staged

QUALITY = 75

Write = Callable[[Image], None]


class Output:
    """Making one checks its name, so that a slip shows before any slow work."""

    def __init__(self, name: str | Path, *, quality: int = QUALITY, prores: bool = False) -> None:
        self.name, self.quality, self.prores = name, quality, prores
        self.path = Path(name).expanduser()
        self.suffix = self.path.suffix.lower()
        # A Path drops the final slash, so there the lack of a suffix has to say it.
        self.is_folder = str(name).endswith(("/", os.sep)) or not self.suffix
        if not self.is_folder and self.suffix not in (*CONTAINERS, ".gif"):
            raise WarpaintError(
                f"{name}: unknown format; end it in {', '.join(CONTAINERS)} or .gif, "
                "or in / for PNGs"
            )
        if prores and (self.is_folder or self.suffix != ".mov"):
            raise WarpaintError(f"{name}: ProRes needs an output that ends in .mov")

    @contextmanager
    def claimed(
        self, *, overwrite: bool = False, inputs: Sequence[Path] = ()
    ) -> Iterator[Callable[..., Write]]:
        """Yield `begin(clip, partial=False)`, which gives a function to call with each frame.

        A `partial` clip is a range of frames, which may join the others in a folder.
        """
        options: dict = {"overwrite": overwrite, "inputs": inputs, "folder": self.is_folder}
        with staged(self.path, **options) as draft, ExitStack() as stack:

            def begin(clip: Clip, *, partial: bool = False) -> Write:
                if self.is_folder and not partial:
                    _refuse_leftovers(self.path, clip)
                next(sink := stack.enter_context(closing(self._sink(draft, clip))))

                def write(image: Image) -> None:
                    with suppress(StopIteration):
                        sink.send(image)

                sinks.append(sink)
                return write

            sinks: list[Any] = []
            yield begin
            if not sinks or sinks[0].gi_frame:
                raise ValueError(f"{self.name}: was not given all of its frames")

    def _sink(self, draft: Path, clip: Clip) -> Sink:
        with writing(self.name, av.FFmpegError):
            if self.is_folder:
                draft.mkdir()
                for index in range(len(clip.times) - 1):
                    write_image(draft / f"{clip.name(index)}.png", (yield))
            elif self.suffix == ".gif":
                yield from write_gif(draft, clip.times)
            else:
                container = CONTAINERS[self.suffix]
                yield from write_video(draft, clip, self.quality, self.prores, container)


def write_clip(name: str | Path, images: Iterable[Image], like: Clip, **options: Any) -> None:
    """With the size, timing and sound of another clip."""
    with Output(name, **options).claimed(inputs=[like.path, *like.files]) as begin:
        write = begin(like)
        for image in images:
            write(image)


def _refuse_leftovers(folder: Path, clip: Clip) -> None:
    """Frames of a longer clip would pass for the end of this one, and are not ours to delete."""
    files = sorted(folder.glob("*.png"))
    names = {clip.name(index) for index in range(len(clip.times) - 1)} if files else ()
    for file in files:
        if pattern(file.stem) == pattern(clip.name(0)) and file.stem not in names:
            raise WarpaintError(f"{folder}: holds frames of another clip, such as {file.name}")
