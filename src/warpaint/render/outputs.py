"""The files that a run writes: the picture, and its mattes."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager
from pathlib import Path
from typing import NamedTuple

import cv2

from warpaint.composite.layers import Layer
from warpaint.errors import WarpaintError
from warpaint.images import Image, resize
from warpaint.media.stills import write_image
from warpaint.media.write import Output
from warpaint.project.footage import Footage
from warpaint.project.options import FileOptions
from warpaint.staging import staged


class Finished(NamedTuple):
    image: Image
    layer: Layer


Write = Callable[[Finished], None]
Begin = Callable[[Footage], Write]
Claim = Callable[[FileOptions, Sequence[Path]], AbstractContextManager[Begin]]  # given the inputs


@contextmanager
def claimed(
    names: Mapping[str, str | Path | None], options: FileOptions, inputs: Sequence[Path]
) -> Iterator[Begin]:
    """Check the `names` of the image, alpha and confidence now, and begin to write them later."""
    outputs = {
        kind: Output(
            name,
            quality=options.quality,
            prores=options.prores and (kind == "image" or Path(name).suffix.lower() == ".mov"),
        )
        for kind, name in names.items()
        if name is not None
    }
    places = [output.path.resolve() for output in outputs.values()]
    for place in places:
        if sum(other.is_relative_to(place) for other in places) > 1:
            raise WarpaintError(f"{place}: the output and each matte need a place of their own")
    with ExitStack() as stack:
        claims = {
            kind: stack.enter_context(output.claimed(overwrite=options.overwrite, inputs=inputs))
            for kind, output in outputs.items()
        }

        def begin(footage: Footage) -> Write:
            partial = footage.start > 0 or footage.stop is not None
            writers = {
                kind: claim(footage.shown, partial=partial) for kind, claim in claims.items()
            }

            def write(frame: Finished) -> None:
                for kind, writer in writers.items():
                    writer(_picture(frame, kind))

            return write

        yield begin


@contextmanager
def still(path: Path, options: FileOptions, inputs: Sequence[Path]) -> Iterator[Begin]:
    """As `claimed`, for a run of one frame."""
    with staged(path, overwrite=options.overwrite, inputs=inputs, folder=False) as draft:
        yield lambda _: lambda frame: write_image(draft, frame.image)


def _picture(frame: Finished, kind: str) -> Image:
    image, layer = frame
    if kind == "image":
        return image
    if kind == "confidence":
        matte = cv2.convertScaleAbs(resize(layer.confidence, image.shape), alpha=255)
    else:
        matte = layer.cover
    return cv2.cvtColor(matte, cv2.COLOR_GRAY2RGB)
