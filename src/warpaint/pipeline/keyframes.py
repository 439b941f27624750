"""The keyframes that a user painted, and those made for the shots that have none."""

from collections.abc import Callable, Mapping
from functools import cached_property, partial

import numpy as np

from warpaint.digests import code_digest, digest
from warpaint.images import Field, Image
from warpaint.media.read import frame_at
from warpaint.models.protocol import Keyframe, Rendered
from warpaint.motion.shots import palette
from warpaint.pipeline.footage import Footage
from warpaint.pipeline.looks import in_look_of
from warpaint.pipeline.models import Artist
from warpaint.pipeline.placing import Painting
from warpaint.pipeline.reel import packed
from warpaint.pipeline.store import Store


class Keyframes:
    """Call it with a frame's number. Pictures load when needed, so there can be any number."""

    def __init__(
        self, painted: Mapping[int, Painting], footage: Footage, artist: Artist, store: Store
    ) -> None:
        self.painted, self.footage, self.artist, self.store = painted, footage, artist, store
        self.last: dict[int, Keyframe] = {}

    def __call__(self, index: int) -> Keyframe:
        if index not in self.last:
            self.last = {index: self._read(index) if index in self.painted else self._make(index)}
        return self.last[index]

    def lender(self, index: int) -> int:
        """The painted keyframe whose scene is most like this frame's."""
        own = palette(frame_at(self.footage.clip, index))
        return max(self._palettes, key=lambda key: own @ self._palettes[key])

    @cached_property
    def _palettes(self) -> dict[int, Field]:
        return {index: palette(frame_at(self.footage.clip, index)) for index in self.painted}

    def _read(self, index: int) -> Keyframe:
        frame = frame_at(self.footage.source, index)
        return Keyframe(*map(self.footage.clip.fit, (frame, self.painted[index].on(frame))))

    def _make(self, index: int) -> Keyframe:
        frame = frame_at(self.footage.clip, index)
        if paint := self.artist.paint:
            return self._stored(frame, paint, self.artist.paint_recipe)
        lender = self._read(self.lender(index))
        recipe = digest(self.artist.recipe, code_digest(in_look_of.__module__), *lender)
        return self._stored(frame, partial(in_look_of, lender, model=self.artist.model), recipe)

    def _stored(self, frame: Image, make: Callable[[Image], Image], recipe: str) -> Keyframe:
        with self.store.reel(digest("keyframe", recipe, frame), [0]) as reel:
            if len(reel):
                return Keyframe(frame, reel[0].image)
            made = Rendered(make(frame), np.ones((1, 1), np.float32))
            self.store.keep(reel, packed(made), {}, needed=False)
            return Keyframe(frame, made.image)
