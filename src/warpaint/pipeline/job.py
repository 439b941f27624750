"""One run's inputs, and the way from them to finished frames."""

import shutil
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import ExitStack, closing
from itertools import repeat
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from warpaint.errors import WarpaintError
from warpaint.images import Field, Image
from warpaint.media.read import open_clip
from warpaint.media.stills import check_shape, read_layer, read_mask
from warpaint.models.protocol import Rendered
from warpaint.pipeline import masks
from warpaint.pipeline.blend import blend
from warpaint.pipeline.footage import Footage
from warpaint.pipeline.keyframes import Keyframes
from warpaint.pipeline.launch import Place
from warpaint.pipeline.models import Artist
from warpaint.pipeline.options import Options
from warpaint.pipeline.pictures import Pictures, check_frames, files_of, label, numbered, placed
from warpaint.pipeline.render import Renderer, Results
from warpaint.pipeline.steady import Steady
from warpaint.pipeline.store import Store, digest
from warpaint.pipeline.timeline import keys_in, overlap, plan, share_out

Notify = Callable[[str], object]

STORED_BYTES = 1.8  # for a pixel, roughly


class Finished(NamedTuple):
    image: Image
    confidence: Field  # at any size
    alpha: Field | None  # of the paint over the source, if a mask or a matte needs it


class Job:
    """Making one checks all that can be checked without reading the whole source."""

    def __init__(
        self, source: str | Path, keyframe: Pictures | None, mask: Pictures | None, options: Options
    ) -> None:
        self.options, clip = options, open_clip(source, options.fps)
        self.painted = placed(keyframe, clip, options.start)
        if not self.painted and options.prompt is None:
            raise WarpaintError(
                "give a keyframe or a prompt; `warpaint frame` exports a frame to paint"
            )
        if options.invert_mask and mask is None:
            raise WarpaintError("invert_mask needs a mask")
        moving = masks.moving_mask(mask)
        lone = min(self.painted, default=options.start or 0)
        self.stills = {} if moving else numbered(mask, clip, lone)
        for picture in (*self.painted.values(), *self.stills.values()):
            check_shape(label(picture), read_layer(picture).size, (clip.width, clip.height))
        if self.stills and not any(read_mask(still).any() for still in self.stills.values()):
            raise WarpaintError(f"{label(self.stills[min(self.stills)])}: the mask is all black")
        self.footage = Footage(source, options, self.painted, self.stills)
        self.moving = masks.open_moving(moving, self.footage) if moving else None
        self.inputs = [*files_of(self.painted), *files_of(self.stills)]
        self.inputs += [self.moving.path, *self.moving.files] if self.moving else []

    def load(self, store: Store, place: Place, notify: Notify) -> None:
        """Read the source through, load the model, and settle what paints each frame."""
        footage, options = self.footage, self.options
        check_frames(self.painted, footage)
        self.each_mask = masks.each_frame(self.moving, footage) if self.moving else None
        self.follower = masks.tracked(self.stills, footage, store) if self.stills else None
        artist = Artist(options, len(footage.wanted) // place.processes, place.on_machine)
        keyframes = Keyframes(self.painted, footage, artist, store)
        made = {
            overlap(shot, footage.wanted).start: shot for shot in self._without([*self.painted])
        }
        self.painter = Renderer(
            clip=footage.clip,
            model=Steady(artist.model),
            store=store,
            recipe=digest(footage.recipe, artist.recipe),
            keyframe=keyframes,
            stretches=plan(footage.shots, [*self.painted, *made], footage.wanted),
            mix=blend,
            longest_lead=footage.longest_lead,
            looks_ahead=options.prompt is not None,
        )
        self.renderers = [self.painter, *filter(None, [self.follower])]
        if place.rank:
            return
        for index, shot in made.items() if len(footage.shots) > 1 or self.painted else ():
            look = (
                "one from the prompt"
                if artist.paint
                else f"the look of keyframe {keyframes.lender(index)}"
            )
            notify(f"{self._name(shot)} has no painted keyframe, and takes {look}")
        for shot in self._without([*self.stills]) if self.stills else ():
            fate = "painted whole" if options.invert_mask else "left as it is"
            notify(f"{self._name(shot)} has no mask, and is {fate}")
        self._warn_of_disk(store, notify)

    def share(self, place: Place) -> Results:
        """Render this process's spans into the store."""
        for renderer in self.renderers if place.processes > 1 else ():
            for span in share_out(renderer.spans, place.processes)[place.rank]:
                yield from renderer.prepare(span)

    def steps(self, place: Place) -> int:
        """How many items `share` and `frames` yield together."""
        shared = (share_out(r.spans, place.processes)[place.rank] for r in self.renderers)
        own = sum(len(s.indices) for spans in shared for s in spans) * (place.processes > 1)
        return own + len(self.footage.wanted) + sum(r.detours for r in self.renderers)

    def frames(self, place: Place, *, alpha: bool) -> Generator[Finished | None, None, None]:
        """Each frame in order, and None for each frame's worth of work in between."""
        yield from (None for _ in self.share(place))
        with ExitStack() as stack:
            results = stack.enter_context(closing(self.painter.results()))
            mattes = self.follower.results() if self.follower else self.each_mask
            if mattes is not None:
                stack.callback(mattes.close)
            needed = alpha or mattes is not None
            sources: Iterator = self.footage.shown.frames() if needed else repeat(None)
            for result in results:
                matte = None
                while result and mattes is not None and (matte := next(mattes)) is None:
                    yield None
                yield result and self._finish(result, next(sources), matte, alpha)

    def _finish(
        self, result: Rendered, source: Image, mask: Rendered | None, matte: bool
    ) -> Finished:
        image, alpha = result.image, None
        if mask:
            feather = self.options.feather * source.shape[1] / self.footage.source.width
            alpha = masks.opacity(
                mask.image, source.shape, feather, invert=self.options.invert_mask
            )
            image = cv2.blendLinear(image, source, alpha, 1 - alpha)
        if matte:
            painted = masks.changed(result.image, source).astype(np.float32)
            alpha = painted if alpha is None else alpha * painted
        return Finished(image, result.confidence, alpha)

    def _without(self, keys: Sequence[int]) -> list[range]:
        return [shot for shot in self.footage.wanted_shots if not keys_in(shot, keys)]

    def _name(self, shot: range) -> str:
        shown = overlap(shot, self.footage.wanted)
        return f"shot {self.footage.shots.index(shot) + 1} (frames {shown[0]} to {shown[-1]})"

    def _warn_of_disk(self, store: Store, notify: Notify) -> None:
        clip = self.footage.clip
        frames = sum(len(span.indices) for span in self.painter.spans)
        needed, free = (
            STORED_BYTES * clip.width * clip.height * frames,
            shutil.disk_usage(store.folder).free,
        )
        if store.lasting and needed > free:
            notify(
                f"the whole run stores about {needed / 1e9:.1f} GB in {store.folder}, which has "
                f"{free / 1e9:.1f} GB free; --no-resume stores less, and WARPAINT_CACHE moves it"
            )
