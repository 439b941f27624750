"""From a project's placed inputs to finished frames: paint, through its masks, over the source."""

from collections.abc import Generator, Iterable, Iterator
from contextlib import ExitStack, closing
from typing import NamedTuple

from warpaint.composite.blend import dissolve, fade
from warpaint.composite.layers import Layer, over
from warpaint.composite.mattes import feathered
from warpaint.digests import digest
from warpaint.images import Image, resize
from warpaint.media.clip import Clip
from warpaint.media.masks import read_mask
from warpaint.media.read import frame_at
from warpaint.models.matte import MatteModel
from warpaint.models.protocol import Keyframe, Model
from warpaint.project.inputs import Inputs
from warpaint.project.timeline import Span, keys_in, overlap, plan, share_out
from warpaint.render.keyframes import Keyframes
from warpaint.render.launch import Place
from warpaint.render.spans import KeyframeAt, Layers, Mix, Renderer
from warpaint.render.store import Store
from warpaint.tracking.trackers import Trackers

STORED_BYTES = 1.8  # for a pixel, roughly


class Finished(NamedTuple):
    image: Image
    layer: Layer


class Film:
    def __init__(
        self, inputs: Inputs, model: Model, trackers: Trackers, store: Store, place: Place
    ) -> None:
        self.inputs, self.footage, self.store, self.place = inputs, inputs.footage, store, place
        self.paint = self._paint(model)
        self.mattes = self._mattes(MatteModel(trackers)) if inputs.stills else None
        self.renderers = [self.paint, *filter(None, [self.mattes])]
        pixels = self.footage.clip.width * self.footage.clip.height
        if caution := store.caution(STORED_BYTES * pixels * _length(self.paint.spans)):
            inputs.notify(caution)

    @property
    def steps(self) -> int:
        """How many items `frames` yields."""
        shared = _length(span for _, span in self._share())
        return shared + len(self.footage.wanted) + sum(r.detours for r in self.renderers)

    def frames(self) -> Generator[Finished | None, None, None]:
        """Each frame in order, and None for each frame's worth of work in between.

        Of several processes, each renders its share into the store, and only the first goes on.
        """
        for renderer, span in self._share():
            yield from (None for _ in renderer.prepare(span))
        if self.place.rank:
            return
        source, index = _Reader(self.footage.shown), 0
        with closing(self._masked()) as layers:
            for layer in layers:
                if layer is None:
                    yield None
                    continue
                opaque = layer.opacity is None
                yield Finished(layer.colour if opaque else over(layer, source[index]), layer)
                index += 1

    def _masked(self) -> Layers:
        """Paint and mattes go in step, also on their detours, so that they share their tracks."""
        options, footage = self.inputs.options, self.footage
        feather = options.feather * footage.clip.width / footage.source.width
        with ExitStack() as stack:
            paint = stack.enter_context(closing(self.paint.layers()))
            if self.mattes:
                mattes: Iterator = stack.enter_context(closing(self.mattes.layers()))
            elif self.inputs.moving:
                masks = stack.enter_context(closing(self.inputs.moving.frames(footage.wanted)))
                mattes = map(Layer, masks)
            else:
                yield from paint
                return
            for _ in footage.wanted:
                layer = matte = None
                while not (layer and matte):
                    if not layer and not (layer := next(paint)):
                        yield None
                    if not matte and not (matte := next(mattes)):
                        yield None
                shape, invert = layer.colour.shape, options.invert_mask
                yield layer.through(feathered(matte.colour, shape, feather, invert=invert))

    def _paint(self, model: Model) -> Renderer:
        footage, painted = self.footage, self.inputs.paintings
        keyframes = Keyframes(painted, footage, model, self.store)
        made = {overlap(shot, footage.wanted).start: shot for shot in self._without(painted)}
        for index, shot in made.items() if len(footage.shots) > 1 or painted else ():
            look = "one from the prompt"
            if not model.prompted:
                closest = footage.source.numbering.shown(keyframes.closest(index))
                look = f"the look of keyframe {closest}"
            self.inputs.notify(f"{footage.name(shot)} has no painted keyframe, and takes {look}")
        return self._renderer(model, model.fingerprint, keyframes, [*painted, *made], dissolve)

    def _mattes(self, model: Model) -> Renderer:
        footage, stills = self.footage, self.inputs.stills
        for shot in self._without(stills):
            fate = "painted whole" if self.inputs.options.invert_mask else "left as it is"
            self.inputs.notify(f"{footage.name(shot)} has no mask, and is {fate}")

        def keyframe(index: int) -> Keyframe:
            frame = frame_at(footage.clip, index)
            return Keyframe(frame, resize(read_mask(stills[index]), frame.shape))

        # Only runs that take their locks in the same order share these, so none waits for ever.
        recipe = digest(model.fingerprint, footage.wanted, footage.keys, [*stills])
        return self._renderer(model, recipe, keyframe, stills, fade)

    def _renderer(
        self, model: Model, recipe: str, keyframe: KeyframeAt, keys: Iterable[int], mix: Mix
    ) -> Renderer:
        return Renderer(
            clip=self.footage.clip,
            checksums=self.footage.source.checksums,
            model=model,
            store=self.store,
            recipe=recipe,
            keyframe=keyframe,
            stretches=plan(self.footage.shots, keys, self.footage.wanted),
            mix=mix,
            longest_lead=self.footage.longest_lead,
        )

    def _share(self) -> Iterator[tuple[Renderer, Span]]:
        for renderer in self.renderers if self.place.processes > 1 else ():
            for span in share_out(renderer.spans, self.place.processes)[self.place.rank]:
                yield renderer, span

    def _without(self, keys: Iterable[int]) -> list[range]:
        return [shot for shot in self.footage.wanted_shots if not keys_in(shot, [*keys])]


class _Reader:
    """Frames in rising order, decoded only where a layer lets the source show."""

    def __init__(self, clip: Clip) -> None:
        self.clip, self.next = clip, -1

    def __getitem__(self, index: int) -> Image:
        if index != self.next:
            self.frames = self.clip.frames(index)
        self.next = index + 1
        return next(self.frames)


def _length(spans: Iterable[Span]) -> int:
    return sum(len(span.indices) for span in spans)
