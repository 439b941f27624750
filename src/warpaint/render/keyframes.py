"""The keyframes that a user painted, and those made for the shots that have none."""

from collections.abc import Callable, Mapping
from functools import cached_property

from warpaint.composite.layers import Layer
from warpaint.digests import digest
from warpaint.images import Field, Image
from warpaint.media.read import frame_at
from warpaint.models.protocol import Keyframe, Model
from warpaint.project.footage import Footage
from warpaint.project.paintings import Painting
from warpaint.render.forecast import Forecast
from warpaint.render.reel import packed
from warpaint.render.store import Store
from warpaint.tracking.shots import palette


class Keyframes:
    """Call it with a frame's number. Pictures load when needed, so there can be any number."""

    def __init__(
        self,
        painted: Mapping[int, Painting],
        footage: Footage,
        model: Model,
        store: Store,
    ) -> None:
        self.painted, self.footage, self.model, self.store = painted, footage, model, store
        self.forecast = Forecast()
        self.last: dict[int, Keyframe] = {}

    def __call__(self, index: int) -> Keyframe:
        if index not in self.last:
            self.last = {index: self._read(index) if index in self.painted else self._make(index)}
        return self.last[index]

    def closest(self, index: int) -> int:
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
        like = None if self.model.prompted else self._read(self.closest(index))
        name = digest("keyframe", self.model.edit_fingerprint, frame, *like or ())

        def edit() -> Image:
            with self.forecast.picture():
                return self.model.edit(frame, like)

        return Keyframe(frame, stored(self.store, name, edit))


def stored(store: Store, name: str, make: Callable[[], Image]) -> Image:
    """A picture that is slow to make, and that all processes and later runs must have alike."""
    with store.reel(name, [0]) as reel:
        if len(reel):
            return reel[0].colour
        picture = make()
        store.keep(reel, packed(Layer(picture)), {}, needed=False)
        return picture
