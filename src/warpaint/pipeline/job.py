"""One run's inputs, and the way from them to finished frames."""

import shutil
from collections.abc import Generator, Iterator, Sequence
from contextlib import ExitStack, closing
from itertools import repeat
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from warpaint.errors import WarpaintError
from warpaint.images import Field, Image
from warpaint.models.protocol import Rendered
from warpaint.notices import Caution
from warpaint.pipeline import masks
from warpaint.pipeline.blend import blend
from warpaint.pipeline.footage import Footage
from warpaint.pipeline.keyframes import Keyframes
from warpaint.pipeline.launch import Place
from warpaint.pipeline.models import Artist
from warpaint.pipeline.options import Options
from warpaint.pipeline.pictures import Pictures, listed
from warpaint.pipeline.placing import place_paintings
from warpaint.pipeline.render import Renderer, Results
from warpaint.pipeline.steady import Steady
from warpaint.pipeline.store import Store, size_limit
from warpaint.pipeline.timeline import keys_in, overlap, plan, share_out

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
        self.options, self.notices = options, list[str]()
        self.footage = Footage(source, options, self.notices.append)
        clip = self.footage.whole
        self.given = [*listed(keyframe, clip, self.notices.append)]
        if not self.given and options.prompt is None:
            raise WarpaintError(
                "give a keyframe or a prompt; `warpaint frame` exports a frame to paint"
            )
        if options.invert_mask and mask is None:
            raise WarpaintError("invert_mask needs a mask")
        moving = masks.moving_mask(mask)
        self.moving = masks.open_moving(moving, clip) if moving else None
        stills = None if moving else mask
        self.stills = masks.StillMasks(stills, clip, self.notices.append, options.invert_mask)
        self.inputs = [clip.path, *clip.files, *self.stills.files]
        self.inputs += [each.picture for each in self.given if isinstance(each.picture, Path)]
        self.inputs += [self.moving.clip.path, *self.moving.clip.files] if self.moving else []

    def load(self, store: Store, place: Place) -> None:
        """Read the source through, load the model, and settle what paints each frame."""
        footage, options, notify = self.footage, self.options, self.notices.append
        self.painted = place_paintings(self.given, footage, notify)
        footage.aim(self.painted)
        stills = self.stills.place(footage)
        self.each_mask = None
        if self.moving:
            self.each_mask = masks.each_frame(self.moving, footage, invert=options.invert_mask)
        self.follower = masks.tracked(stills, footage, store) if stills else None
        artist = Artist(options, len(footage.wanted) // place.processes, place.on_machine)
        keyframes = Keyframes(self.painted, footage, artist, store)
        made = {
            overlap(shot, footage.wanted).start: shot for shot in self._without([*self.painted])
        }
        self.painter = Renderer(
            clip=footage.clip,
            model=Steady(artist.model),
            store=store,
            checksums=footage.source.checksums,
            recipe=artist.recipe,
            keyframe=keyframes,
            stretches=plan(footage.shots, [*self.painted, *made], footage.wanted),
            mix=blend,
            longest_lead=footage.longest_lead,
            looks_ahead=options.prompt is not None,
        )
        self.renderers = [self.painter, *filter(None, [self.follower])]
        shown = footage.source.numbering.shown
        for index, shot in made.items() if len(footage.shots) > 1 or self.painted else ():
            look = (
                "one from the prompt"
                if artist.paint
                else f"the look of keyframe {shown(keyframes.lender(index))}"
            )
            notify(f"{footage.name(shot)} has no painted keyframe, and takes {look}")
        for shot in self._without([*stills]) if stills else ():
            fate = "painted whole" if options.invert_mask else "left as it is"
            notify(f"{footage.name(shot)} has no mask, and is {fate}")
        self._warn_of_disk(store)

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

    def _warn_of_disk(self, store: Store) -> None:
        clip = self.footage.clip
        frames = sum(len(span.indices) for span in self.painter.spans)
        whole = STORED_BYTES * clip.width * clip.height * frames
        free, line = (
            shutil.disk_usage(store.folder).free,
            f"this run's work is {whole / 1e9:.1f} GB",
        )
        if store.lasting and min(whole, store.limit) > free:
            line += f", and {store.folder} has {free / 1e9:.1f} GB free; WARPAINT_CACHE moves it"
        elif store.lasting and whole > store.limit:
            line += (
                f", and the store keeps {store.limit / 1e9:g} GB, so after a stop it would render "
                "the rest again; WARPAINT_CACHE_GB raises that"
            )
        elif store.lasting and whole > size_limit():
            line += ", all of which waits in the store until the first process has written it"
        else:
            return
        self.notices.append(Caution(line))
