"""The renderer, set up once for some work and then asked for one range of frames after another."""

from collections.abc import Callable, Collection, Generator, Sequence
from contextlib import closing
from dataclasses import replace
from functools import partial

from warpaint.digests import digest
from warpaint.media.read import cover_at
from warpaint.notices import Notify
from warpaint.project.footage import Footage
from warpaint.project.inputs import Inputs
from warpaint.project.options import ProjectOptions
from warpaint.project.paintings import Painting, base_and_touch_ups
from warpaint.project.parts import Parts
from warpaint.render.edits import Edit
from warpaint.render.film import Film
from warpaint.render.launch import Place
from warpaint.render.outputs import Finished
from warpaint.render.pins import pinned
from warpaint.render.removals import removal_edits
from warpaint.render.stack import flattened, painted_edits
from warpaint.render.store import Store
from warpaint.streams import ahead
from warpaint.tracking.trackers import Trackers
from warpaint.web.painting.sheets import Files
from warpaint.web.rendering.sketch import Sketcher


class PlacedInputs(Inputs):
    """The editor's paintings lie on their frames already, and its footage has been read."""

    def __init__(
        self, parts: Parts, footage: Footage, paintings: tuple[Files, Files], notify: Notify
    ) -> None:
        super().__init__(parts, ProjectOptions.among(parts.options), notify)
        self.footage, self.given = footage, []
        self.place(prompted=False)
        opaque, layers = ({i: Painting(path) for i, path in x.items()} for x in paintings)
        for index, painting in (*opaque.items(), *layers.items()):
            painting.cover = partial(cover_at, footage.source, index)
        self.paintings, self.touch_ups = base_and_touch_ups(
            opaque, layers, footage.shots, other_look=False
        )


class Scene:
    """Its frames are those that `restyle` gives for the same range. `tick` may raise to stop it."""

    def __init__(
        self,
        inputs: Inputs,
        model: Sketcher,
        trackers: Trackers,
        store: Store,
        tick: Callable[[], object],
    ) -> None:
        self.inputs, self.model, self.trackers = inputs, model, trackers
        self.store, self.tick = store, tick
        model.new = set()
        self.painted = pinned([*painted_edits(inputs, model, model, store)], inputs, store, tick)
        self.edits = [*removal_edits(inputs, trackers, store), *self.painted]

    def frames(
        self, wanted: range, sketched: Collection[int] = (), edits: Sequence[Edit] | None = None
    ) -> Generator[Finished, None, None]:
        """The paint of the frames that are `sketched` is only drafted."""
        footage = self.inputs.footage
        self.model.new = {
            digest(edit.keyframe(key).painted)
            for edit in self.painted
            for key in edit.keys
            if key in sketched
        }
        footage.start, footage.stop = wanted.start, wanted.stop
        # An export may hold a span for minutes, and the viewer cannot wait for that.
        edits = [
            replace(edit, waits=False)
            for edit in (self.edits if edits is None else edits)
            if any(shot in edit.shots for shot in footage.wanted_shots)
        ]
        if not edits:
            for image in footage.clip.frames(wanted.start, wanted.stop):
                yield Finished(image, clear := flattened([], [], 0, image.copy), clear)
            return
        film = Film(self.inputs, edits, self.trackers, self.store, Place())
        for tracked in film.masks.renderers if film.masks else ():
            # As it never waits, its name need not depend on the range or on the paint.
            tracked.recipe, tracked.waits = digest(tracked.model.fingerprint, "mask"), False
        with closing(ahead(film.frames())) as frames:
            for frame in frames:
                self.tick()
                if frame:
                    yield frame

    def frame(self, index: int, edits: Sequence[Edit] | None = None) -> Finished:
        (finished,) = self.frames(range(index, index + 1), edits=edits)
        return finished
