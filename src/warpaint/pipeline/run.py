"""The Python API for restyling."""

import logging
from collections import deque
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Any

import cv2

from warpaint.errors import WarpaintError
from warpaint.images import Image
from warpaint.media.spool import Spool, spool
from warpaint.media.write import Write, open_output
from warpaint.motion.fields import resize
from warpaint.pipeline.job import Finished, Job, Notify
from warpaint.pipeline.launch import Place, launched
from warpaint.pipeline.options import Options, Progress
from warpaint.pipeline.pictures import Pictures
from warpaint.pipeline.store import open_store
from warpaint.streams import ahead


def restyle(
    source: str | Path,
    keyframe: Pictures | None = None,
    *,
    output: str | Path,
    mask: Pictures | None = None,
    alpha_matte: str | Path | None = None,
    confidence_matte: str | Path | None = None,
    progress: Progress | None = None,
    notify: Notify | None = None,
    distributed: bool = False,
    **options: Any,
) -> Path:
    """Give a video, or a folder of frames, the look of its painted keyframes or of a prompt.

    `keyframe` is a picture of the first frame, a mapping of frames to pictures, or a folder of
    numbered images. `mask` is a picture or such a mapping, to be tracked, or a video or folder.
    An exception from `progress` stops the run; the same call then goes on where it stopped.
    `notify` hears what a user should know, which is logged otherwise. With `distributed`, the
    processes of one `torchrun` share the work, and the first writes the output.
    `options` are the fields of `Options`. Input that cannot be used raises `WarpaintError`.
    """
    chosen, place = Options(**options), launched() if distributed else Place()
    if place.processes > 1 and not chosen.resume:
        raise WarpaintError("several processes share their work on disk, so they need resume")
    job, notify = Job(source, keyframe, mask, chosen), notify or logging.getLogger("warpaint").info
    mattes = {"alpha": alpha_matte, "confidence": confidence_matte}
    outputs = {name: path for name, path in {"image": output, **mattes}.items() if path is not None}
    with open_store(lasting=chosen.resume, finishes=not place.rank) as store, ExitStack() as stack:
        writers = {} if place.rank else _open_outputs(outputs, job, stack)
        job.load(store, place, notify)
        if place.rank:
            deque(stack.enter_context(closing(job.share(place))), 0)
        else:
            waiting = {
                name: stack.enter_context(spool(store.folder)) for name in mattes if name in writers
            }
            items = stack.enter_context(closing(job.frames(place, alpha="alpha" in writers)))
            finished = _counted(stack.enter_context(closing(ahead(items))), job, place, progress)
            writers["image"](_images(finished, waiting))
            for name, matte in waiting.items():
                writers[name](cv2.cvtColor(image, cv2.COLOR_GRAY2RGB) for image in matte)
    if place.processes > 1:
        notify(
            f"process {place.rank + 1} of {place.processes} rendered {job.painter.rendered} frames"
        )
    elif job.painter.reused:
        notify(f"reused {job.painter.reused} stored frames, and rendered {job.painter.rendered}")
    return Path(output).expanduser()


def _open_outputs(
    outputs: Mapping[str, str | Path], job: Job, stack: ExitStack
) -> dict[str, Write]:
    places = [Path(path).expanduser().resolve() for path in outputs.values()]
    for place in places:
        if sum(other.is_relative_to(place) for other in places) > 1:
            raise WarpaintError(f"{place}: the output and each matte need a place of their own")
    footage, options = job.footage, job.options
    return {
        name: stack.enter_context(
            open_output(
                path,
                footage.shown,
                quality=options.quality,
                prores=options.prores and (name == "image" or Path(path).suffix.lower() == ".mov"),
                overwrite=options.overwrite,
                inputs=job.inputs,
                partial=footage.start > 0 or footage.stop is not None,
            )
        )
        for name, path in outputs.items()
    }


def _counted(
    items: Iterable[Finished | None], job: Job, place: Place, progress: Progress | None
) -> Iterator[Finished]:
    """Progress counts the output's frames, in proportion to all the work that they take."""
    count, steps = len(job.footage.wanted), job.steps(place)
    for done, item in enumerate(items, 1):
        if item:
            yield item
        if progress:
            progress(done * count // steps, count)


def _images(frames: Iterable[Finished], mattes: Mapping[str, Spool]) -> Iterator[Image]:
    for frame in frames:
        for name, matte in mattes.items():
            matte.append(
                cv2.convertScaleAbs(resize(getattr(frame, name), frame.image.shape), alpha=255)
            )
        yield frame.image
