"""One thing that a user did, held by its keyframes, and the renderer that carries it."""

from collections.abc import Generator, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from typing import Any

from warpaint.composite.blend import dissolve
from warpaint.composite.layers import Layer
from warpaint.composite.unmix import Palette
from warpaint.digests import digest
from warpaint.models.protocol import Model
from warpaint.project.footage import Footage
from warpaint.project.timeline import drawings, plan
from warpaint.render.held import Drawings, Held
from warpaint.render.spans import KeyframeAt, Mix, Renderer
from warpaint.render.store import Store
from warpaint.streams import close

WHOLE = 0.5  # of the frame: paint that covers more is no mark

Stream = tuple[range, Iterator[Layer | None]]  # the frames that it has layers for, and those


@dataclass(kw_only=True)
class Edit:
    model: Model
    keyframe: KeyframeAt
    keys: Sequence[int]
    shots: Sequence[range]  # that it lies in, with none left out between them
    painted: Sequence[int] = ()  # those of the keys that the user painted
    mix: Mix = dissolve
    palette: Palette | None = None  # of its paint, where that was given apart from the source
    recipe: str = ""  # keeps its stored work apart from that of other edits
    on: int = 1  # frames for which each drawing is held
    waits: bool = True  # for a run that is rendering the same span

    def renderer(self, footage: Footage, store: Store, wanted: range | None = None) -> Renderer:
        wanted, checksums = wanted or footage.wanted, footage.source.checksums
        shared: dict[str, Any] = {
            "model": self.model,
            "store": store,
            "mix": self.mix,
            "longest_lead": footage.longest_lead,
            "waits": self.waits,
        }
        if self.on == 1:
            return Renderer(
                clip=footage.clip,
                checksums=checksums,
                recipe=digest(self.model.fingerprint, self.recipe),
                keyframe=self.keyframe,
                stretches=plan(self.shots, self.keys, wanted, footage.dissolves),
                **shared,
            )
        clip = Drawings(footage.clip, drawn := drawings(footage.shots, self.keys, self.on))
        return Held(
            clip=clip,
            checksums=[checksums[index] for index in drawn],
            recipe=digest(self.model.fingerprint, self.recipe, self.on),
            keyframe=lambda drawing: self.keyframe(drawn[drawing]),
            stretches=plan(
                [*map(clip.within, self.shots)],
                map(clip.shown_at, self.keys),
                range(clip.shown_at(wanted.start), clip.shown_at(wanted[-1]) + 1),
                [*filter(None, map(clip.within, footage.dissolves))],
            ),
            wanted=wanted,
            palette=self.palette,
            **shared,
        )


def is_whole(layer: Layer) -> bool:
    return bool(layer.cover.mean() > WHOLE * 255)


def in_step(
    streams: Sequence[Stream], wanted: range
) -> Generator[list[Layer | None] | None, None, None]:
    """For each frame, each stream's layer or None; and None for a frame's worth of other work.

    They take turns on their detours too, so that they share their tracks.
    """
    with ExitStack() as stack:
        for _, layers in streams:
            stack.callback(close, layers)
        for index in wanted:
            found: list[Layer | None] = [None] * len(streams)
            while due := [
                place
                for place, (frames, _) in enumerate(streams)
                if index in frames and not found[place]
            ]:
                for place in due:
                    found[place] = next(streams[place][1])
                    if not found[place]:
                        yield None
            for frames, layers in streams:
                if index + 1 == frames.stop:  # or its model would hold its memory to the end
                    close(layers)
            yield found
