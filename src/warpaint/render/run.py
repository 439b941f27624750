"""One run of a project, from its files to finished frames. Every front comes through here."""

from collections.abc import Callable, Generator
from contextlib import ExitStack, closing
from functools import partial

from warpaint.errors import WarpaintError
from warpaint.models.choice import Own, load_model, load_trackers
from warpaint.models.options import ModelOptions
from warpaint.notices import Notify
from warpaint.project.inputs import Inputs
from warpaint.project.options import ProjectOptions
from warpaint.project.parts import Parts
from warpaint.render import outputs
from warpaint.render.edits import Edit
from warpaint.render.film import Film, Matte
from warpaint.render.launch import Place
from warpaint.render.outputs import Finished
from warpaint.render.pins import pinned
from warpaint.render.removals import removal_edits
from warpaint.render.stack import painted_edits
from warpaint.render.store import open_store
from warpaint.streams import ahead

PREVIEW_RESOLUTION = 192


def run(
    project: Parts,
    own: Own,
    claim: outputs.Claim,
    place: Place,
    progress: Callable[[int, int], object] | None,
    notify: Notify,
    *,
    at: int | None = None,
    matte: bool = False,
) -> Generator[Finished, None, None]:
    """Yield each frame once it is written: only the one `at`, or only its `matte`, if so asked."""
    options, chosen, lines = project.options, ProjectOptions.among(project.options), list[str]()
    begun = False

    def say(line: str) -> None:
        """Lines wait until all is checked, so that an error is the only one."""
        if not place.rank:
            (notify if begun else lines.append)(line)

    if place.processes > 1 and not chosen.resume:
        raise WarpaintError("several processes share their work on disk, so they need resume")
    if chosen.preview:
        resolution = min(ModelOptions.among(options).resolution, PREVIEW_RESOLUTION)
        options = options | {"resolution": resolution}
    inputs = Inputs(project, chosen, say, at)
    prompted = getattr(own, "prompted", own is not None or options.get("prompt") is not None)
    if matte and not inputs.masked:
        raise WarpaintError("give a mask, such as a point on the object: --mask 310,200")
    if not (matte or inputs.given or inputs.removes or prompted):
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
        trackers = load_trackers(
            options, gpu, shared=bool(inputs.stills) and not matte, notify=notify
        )
        edits: list[Edit] = []
        if inputs.given or prompted:
            share = count // place.processes
            plain = model = load_model(options, trackers, share, gpu, own=own, notify=say)
            if prompted and inputs.touch_ups:  # a prompt would paint all of their frames anew
                plain = load_model(options | {"prompt": None}, trackers, gpu=gpu)
            painted = [*painted_edits(inputs, model, plain, store)]
            edits = pinned(painted, inputs, store, lambda: progress and progress(0, count))
        edits = [*removal_edits(inputs, trackers, store), *edits]
        film = (Matte if matte else Film)(inputs, edits, trackers, store, place)
        write, begun = begin(inputs.footage, say), True
        for line in lines:
            notify(line)
        steps = film.steps
        for done, frame in enumerate(stack.enter_context(closing(ahead(film.frames()))), 1):
            if frame:
                write(frame)
                yield frame
            if progress and not place.rank:  # the output's frames, in proportion to all the work
                progress(done * count // steps, count)
    counted = film.paint or film.renderers
    rendered, reused = sum(x.rendered for x in counted), sum(x.reused for x in counted)
    if place.processes > 1:
        notify(f"process {place.rank + 1} of {place.processes} rendered {rendered} frames")
    elif reused:
        notify(f"reused {reused} stored frames, and rendered {rendered}")
