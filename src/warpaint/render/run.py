"""One run of a project, from its files to finished frames. Every front comes through here."""

from collections.abc import Callable, Generator
from contextlib import ExitStack, closing
from functools import partial

from warpaint.errors import WarpaintError
from warpaint.models.options import ModelOptions
from warpaint.models.protocol import Model
from warpaint.notices import Notify
from warpaint.project.inputs import Inputs
from warpaint.project.options import ProjectOptions
from warpaint.project.parts import Parts
from warpaint.render import outputs
from warpaint.render.film import Film, Finished
from warpaint.render.launch import Place
from warpaint.render.stack import painted_edits
from warpaint.render.store import open_store
from warpaint.streams import ahead

PREVIEW_RESOLUTION = 192


def run(
    project: Parts,
    model: Model | None,
    claim: outputs.Claim,
    place: Place,
    progress: Callable[[int, int], object] | None,
    notify: Notify,
    at: int | None = None,
) -> Generator[Finished, None, None]:
    """Yield each frame once it has been written to the outputs. With `at`, only that frame."""
    from warpaint.models.choice import load_model, load_trackers  # which wait for torch

    options, chosen, lines = project.options, ProjectOptions.among(project.options), list[str]()
    if place.processes > 1 and not chosen.resume:
        raise WarpaintError("several processes share their work on disk, so they need resume")
    if chosen.preview:
        resolution = min(ModelOptions.among(options).resolution, PREVIEW_RESOLUTION)
        options = options | {"resolution": resolution}
    inputs = Inputs(project.source, project.keyframes, project.masks, chosen, lines.append, at)
    prompted = model.prompted if model else options.get("prompt") is not None
    if not inputs.given and not prompted:
        raise WarpaintError(
            "give a keyframe or a prompt; `warpaint frame` exports a frame to paint"
        )
    with ExitStack() as stack:
        store = stack.enter_context(
            open_store(
                lasting=chosen.resume,
                bounded=place.processes == 1,
                finishes=not place.rank,
                notify=notify,
            )
        )
        claim = partial(outputs.claimed, {}) if place.rank else claim
        begin = stack.enter_context(claim(chosen, inputs.files))
        inputs.place(prompted=prompted)
        count, gpu = len(inputs.footage.wanted), place.on_machine
        trackers = load_trackers(options, gpu, shared=bool(inputs.stills))
        model = model or load_model(options, trackers, count // place.processes, gpu)
        plain = model
        if model.prompted and inputs.touch_ups:  # a prompt would paint all of their frames anew
            plain = load_model(options | {"prompt": None}, trackers, gpu=gpu)
        edits = [*painted_edits(inputs, model, plain, store)]
        film, write = Film(inputs, edits, trackers, store, place), begin(inputs.footage)
        for line in () if place.rank else lines:  # only now, so that an error is the only line
            notify(line)
        steps = film.steps
        for done, frame in enumerate(stack.enter_context(closing(ahead(film.frames()))), 1):
            if frame:
                write(frame)
                yield frame
            if progress and not place.rank:  # the output's frames, in proportion to all the work
                progress(done * count // steps, count)
    rendered, reused = sum(x.rendered for x in film.paint), sum(x.reused for x in film.paint)
    if place.processes > 1:
        notify(f"process {place.rank + 1} of {place.processes} rendered {rendered} frames")
    elif reused:
        notify(f"reused {reused} stored frames, and rendered {rendered}")
