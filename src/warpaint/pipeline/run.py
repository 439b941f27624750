"""The Python API for restyling."""

from collections import deque
from collections.abc import Mapping
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Any

import cv2

from warpaint.errors import WarpaintError
from warpaint.images import Image
from warpaint.media.write import Output
from warpaint.motion.fields import resize
from warpaint.notices import Notify, log
from warpaint.pipeline.job import Job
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
    job, notify = Job(source, keyframe, mask, chosen), notify or log
    names = {"image": output, "alpha": alpha_matte, "confidence": confidence_matte}
    outputs = {} if place.rank else _outputs(names, chosen)
    alone = place.processes == 1
    rules: dict = {"overwrite": chosen.overwrite, "inputs": job.inputs}
    with ExitStack() as stack:
        store = stack.enter_context(
            open_store(lasting=chosen.resume, bounded=alone, finishes=not place.rank, notify=notify)
        )
        claims = {kind: stack.enter_context(out.claimed(**rules)) for kind, out in outputs.items()}
        job.load(store, place)
        if place.rank:
            deque(stack.enter_context(closing(job.share(place))), 0)
        else:
            footage = job.footage
            partial = footage.start > 0 or footage.stop is not None
            writers = {
                kind: begin(footage.shown, partial=partial) for kind, begin in claims.items()
            }
            for line in job.notices:  # only now, so that an error is the only line
                notify(line)
            items = stack.enter_context(closing(ahead(job.frames(place, alpha="alpha" in writers))))
            # Progress counts the output's frames, in proportion to all the work that they take.
            count, steps = len(footage.wanted), job.steps(place)
            for done, item in enumerate(items, 1):
                for kind, write in writers.items() if item else ():
                    write(_picture(item, kind))
                if progress:
                    progress(done * count // steps, count)
    if place.processes > 1:
        notify(
            f"process {place.rank + 1} of {place.processes} rendered {job.painter.rendered} frames"
        )
    elif job.painter.reused:
        notify(f"reused {job.painter.reused} stored frames, and rendered {job.painter.rendered}")
    return Path(output).expanduser()


def _outputs(names: Mapping[str, str | Path | None], options: Options) -> dict[str, Output]:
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
    return outputs


def _picture(frame: Any, kind: str) -> Image:
    if kind == "image":
        return frame.image
    matte = cv2.convertScaleAbs(resize(getattr(frame, kind), frame.image.shape), alpha=255)
    return cv2.cvtColor(matte, cv2.COLOR_GRAY2RGB)
