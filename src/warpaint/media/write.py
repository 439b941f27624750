"""Write a restyled clip in the form that the output's name asks for."""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import av
import numpy as np

from warpaint.errors import WarpaintError, writing
from warpaint.images import Image, fitted
from warpaint.media.clip import Clip, Sink
from warpaint.media.deep import write_deep
from warpaint.media.encode import write_video
from warpaint.media.folder import pattern
from warpaint.media.formats import (
    CODECS,
    CONTAINERS,
    STILL_DEPTHS,
    picture_losses,
    sequence_form,
    usual_codec,
    video_form,
)
from warpaint.media.gif import write_gif
from warpaint.media.patterns import pattern_of
from warpaint.media.plate import Form, Plate
from warpaint.media.png import encode_png
from warpaint.media.tracks import track_losses
from warpaint.media.video import open_container
from warpaint.notices import in_words
from warpaint.staging import staged

QUALITY = 75

Write = Callable[[Plate], None]


class Output:
    """Making one checks its name, so that a slip shows before any slow work."""

    def __init__(
        self,
        name: str | Path,
        *,
        quality: int = QUALITY,
        prores: bool = False,
        codec: str = "auto",
        depth: int | None = None,
        silent: bool = False,
    ) -> None:
        self.name, self.quality, self.prores, self.silent = name, quality, prores, silent
        self.path, self.codec, self.depth = Path(name).expanduser(), codec, depth
        # A Path drops the final slash, so there the lack of a suffix has to say it.
        self.is_folder = str(name).endswith(("/", os.sep)) or not self.path.suffix
        self.suffix = ".png" if self.is_folder else self.path.suffix.lower()
        self.pattern = None if self.is_folder else pattern_of(self.path)
        self.container = CONTAINERS.get(self.suffix)
        if self.suffix in STILL_DEPTHS and not (self.is_folder or self.pattern):
            example = self.path.with_stem(f"{self.path.stem}.####").name
            raise WarpaintError(f"{name}: names one picture; name a sequence, as in {example}")
        if self.suffix not in (*CONTAINERS, *STILL_DEPTHS, ".gif"):
            raise WarpaintError(
                f"{name}: unknown format; end it in {', '.join(CONTAINERS)} or .gif, "
                "in / for PNGs, or in ####.exr, .tif, .dpx or .png"
            )
        for wish in ["prores"] * prores + [codec] * (codec != "auto"):
            if not self.holds(wish):
                homes = ", ".join(end for end, x in CONTAINERS.items() if wish in x.codecs)
                title, homes = CODECS[wish].title, " or ".join(homes.rsplit(", ", 1))
                raise WarpaintError(f"{name}: {title} needs an output that ends in {homes}")

    def holds(self, codec: str) -> bool:
        return self.container is not None and codec in self.container.codecs

    def form(self, source: Form, view: tuple[int, int]) -> Form:
        """What it makes of a source, whose views have this width and height."""
        if self.suffix in STILL_DEPTHS:
            return sequence_form(source, self.suffix, self.depth)
        if not self.container:
            return source.plain(*view)
        wanted = replace(source, bits=self.depth or source.bits)
        codec = usual_codec(self.container, wanted, prores=self.prores)
        return video_form(source, codec if self.codec == "auto" else self.codec, wanted.bits)

    def losses(self, source: Form, form: Form) -> str | None:
        """The line that says what of a source it will lack."""
        lost = picture_losses(source, form, self.suffix)
        if source.container:
            with open_container(source.container) as container:
                lost += track_losses(container, self.container)
        if not lost:
            return None
        return f"{self.name} cannot keep the source's {in_words(lost)}"

    @contextmanager
    def claimed(
        self, *, overwrite: bool = False, inputs: Sequence[Path] = ()
    ) -> Iterator[Callable[..., Write]]:
        """Yield `begin(clip, form, partial=False)`, which gives a function to call with each plate.

        A `partial` clip is a range of frames, which may join the others in a folder.
        """
        place = self.path.parent if self.pattern else self.path
        staging = staged(
            place,
            overwrite=overwrite,
            inputs=inputs,
            folder=self.suffix in STILL_DEPTHS,
            own=self.pattern.fits if self.pattern else None,
        )
        with staging as draft, ExitStack() as stack:

            def begin(clip: Clip, form: Form, *, partial: bool = False) -> Write:
                if self.suffix in STILL_DEPTHS and not partial:
                    self._refuse_leftovers(clip)
                next(sink := stack.enter_context(closing(self._sink(draft, clip, form))))

                def write(plate: Plate) -> None:
                    with suppress(StopIteration):
                        sink.send(plate)

                sinks.append(sink)
                return write

            sinks: list[Any] = []
            yield begin
            if not sinks or sinks[0].gi_frame:
                raise ValueError(f"{self.name}: was not given all of its frames")

    def _sink(self, draft: Path, clip: Clip, form: Form) -> Sink:
        with writing(self.name, av.FFmpegError):
            if self.container:
                yield from write_video(
                    draft, clip, form, self.quality, self.container, silent=self.silent
                )
            elif self.suffix == ".gif":
                with closing(write_gif(draft, clip.times)) as gif, suppress(StopIteration):
                    next(gif)
                    while True:
                        gif.send(fitted((yield).over_black().view(), (form.height, form.width)))
            else:
                draft.mkdir()
                for name in self._names(clip):
                    _write_still(draft / name, (yield), form)

    def _names(self, clip: Clip) -> Iterator[str]:
        own = clip.numbering.own
        for index in range(len(clip.times) - 1):
            if self.pattern:
                yield self.pattern.name(own[clip.start + index] if own else clip.start + index)
            else:
                yield f"{clip.name(index)}.png"

    def _refuse_leftovers(self, clip: Clip) -> None:
        """Frames of a longer clip would pass for this one's end, and are not ours to delete."""
        if self.pattern:
            files = self.pattern.files()
        else:
            ours = pattern(clip.name(0))
            files = sorted(x for x in self.path.glob("*.png") if pattern(x.stem) == ours)
        names = {*self._names(clip)} if files else ()
        for file in files:
            if file.name not in names:
                raise WarpaintError(
                    f"{file.parent}: holds frames of another clip, such as {file.name}"
                )


def _write_still(path: Path, plate: Plate, form: Form) -> None:
    if path.suffix.lower() != ".png":
        write_deep(path, plate, form)
        return
    plate = plate.converted(form.colour, form.dtype)
    pixels = plate.pixels if plate.alpha is None else np.dstack([plate.pixels, plate.alpha])
    path.write_bytes(encode_png(pixels, form.colour, form.pixel_aspect))


def write_clip(name: str | Path, images: Iterable[Image], like: Clip, **options: Any) -> None:
    """Views, with the size, timing and sound of another clip."""
    output, size = Output(name, **options), (like.width, like.height)
    with output.claimed(inputs=[like.path, *like.files]) as begin:
        form = Form(
            width=size[0], height=size[1], container=like.path if like.path.is_file() else None
        )
        write = begin(like, output.form(form, size))
        for image in images:
            write(Plate(image))
