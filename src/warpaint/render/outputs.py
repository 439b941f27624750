"""The files that a run writes: the picture, the edit alone, and its mattes."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

import cv2

from warpaint.composite.finish import edit_alone, painted_plate
from warpaint.composite.layers import Layer
from warpaint.composite.unmix import unmixed
from warpaint.errors import WarpaintError
from warpaint.images import Image, fitted, resize
from warpaint.media.plate import Form, Plate
from warpaint.media.stills import write_image
from warpaint.media.write import Output
from warpaint.notices import Caution, Notify
from warpaint.project.footage import Footage
from warpaint.project.options import FileOptions
from warpaint.staging import staged


class Finished(NamedTuple):
    image: Image  # the result's view
    layer: Layer  # its `paint`, through the `matte` of the masks
    paint: Layer
    matte: Image | None = None
    plate: Plate | None = None  # the source, unless paint hides all that it holds
    frame: Image | None = None  # the plate's view

    def result(self, form: Form) -> Plate:
        """In the source's own form."""
        if self.plate is None or self.frame is None:
            return Plate(fitted(self.image, (form.height, form.width)), colour=form.colour)
        return painted_plate(self.plate, self.layer, self.frame, self.image)

    def opacity(self, shape: tuple[int, int]) -> Image:
        """The paint's own. A model's layer may hold some of the source, in gaps and margins."""
        paint = self.paint
        if paint.opacity is not None and self.frame is not None:
            paint = unmixed(paint, self.frame)
        layer = paint if self.matte is None else paint.through(self.matte)
        return resize(layer.cover, shape)


Write = Callable[[Finished], None]
Begin = Callable[[Footage, Notify], Write]
Claim = Callable[[FileOptions, Sequence[Path]], AbstractContextManager[Begin]]  # given the inputs


@contextmanager
def claimed(
    names: Mapping[str, str | Path | None], options: FileOptions, inputs: Sequence[Path]
) -> Iterator[Begin]:
    """Check the `names` now, and begin to write them later.

    They are of the image, the layer, the alpha and the confidence; or of a film that is a matte.
    """
    outputs = {
        kind: _output(kind, name, options) for kind, name in names.items() if name is not None
    }
    places = [output.path.resolve() for output in outputs.values()]
    for place in places:
        if sum(other.is_relative_to(place) for other in places) > 1:
            raise WarpaintError(
                f"{place}: the output, its layer and its mattes need a place of their own"
            )
    with ExitStack() as stack:
        claims = {
            kind: stack.enter_context(output.claimed(overwrite=options.overwrite, inputs=inputs))
            for kind, output in outputs.items()
        }

        def begin(footage: Footage, notify: Notify) -> Write:
            clip, is_part = footage.shown, footage.start > 0 or footage.stop is not None
            writers = []
            for kind, output in outputs.items():
                form = output.form(_content(kind, clip.form), (clip.width, clip.height))
                if kind == "image" and not clip.side and (line := output.losses(clip.form, form)):
                    notify(Caution(line))
                writers.append((claims[kind](clip, form, partial=is_part), kind, form))

            def write(frame: Finished) -> None:
                result = frame.result(clip.form) if {"image", "layer"} & {*outputs} else None
                for writer, kind, form in writers:
                    writer(_picture(kind, frame, result, form))

            return write

        yield begin


@contextmanager
def still(path: Path, options: FileOptions, inputs: Sequence[Path]) -> Iterator[Begin]:
    """As `claimed`, for a run of one frame, whose view it writes."""

    def write(frame: Finished) -> None:
        image, cover = frame.image, frame.plate.cover() if frame.plate else None
        write_image(
            draft, image if cover is None else cv2.merge([image, fitted(cover, image.shape)])
        )

    with staged(path, overwrite=options.overwrite, inputs=inputs, folder=False) as draft:
        yield lambda *_: write


def _output(kind: str, name: str | Path, options: FileOptions) -> Output:
    """The codec that is asked for is the main output's, and a matte's where that can hold it."""
    make = partial(Output, name, quality=options.quality, depth=options.depth)
    if kind in ("image", "matte"):
        return make(prores=options.prores, codec=options.codec)
    if kind != "layer":
        codec = options.codec if make().holds(options.codec) else "auto"
        return make(prores=options.prores and make().holds("prores"), codec=codec)
    if (output := make(silent=True)).suffix in (".mp4", ".gif"):
        raise WarpaintError(
            f"{name}: cannot hold a layer's alpha; end it in .mov, .mkv, .webm, / or ####.exr"
        )
    return output


def _content(kind: str, source: Form) -> Form:
    """The form that an output would have if its format could hold anything."""
    if kind == "layer":
        return replace(source, has_alpha=True, transparent=True, field_order=None)
    return source if kind == "image" else source.plain()


def _picture(kind: str, frame: Finished, result: Plate | None, form: Form) -> Plate:
    shape = form.height, form.width
    if result and kind == "image":
        return result
    if result and kind == "layer":
        return edit_alone(frame.plate, result, frame.opacity(shape), form)
    if kind == "matte":
        grey = fitted(frame.image[..., 0], shape)
    elif kind == "confidence":
        grey = cv2.convertScaleAbs(resize(frame.layer.confidence, shape), alpha=255)
    else:
        grey = frame.opacity(shape)
    # These are shares, so they are said to be in the output's colour, and no curve bends them.
    return Plate(cv2.cvtColor(grey, cv2.COLOR_GRAY2RGB), colour=form.colour)
