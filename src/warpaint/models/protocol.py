"""All that the renderer knows of a model."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import NamedTuple
from uuid import uuid4

from warpaint.bookmarks import Bookmark
from warpaint.composite.layers import Layer, over
from warpaint.composite.mattes import changed
from warpaint.images import Image


class Keyframe(NamedTuple):
    """A frame of the source and its painted version, of one size."""

    source: Image
    painted: Image


class Model(ABC):
    """A new model needs only `propagate`."""

    prompted = False  # it has a look of its own, and so needs no keyframe
    looks_ahead = False  # a frame's result depends on where its span ends
    reworks = False  # it adds keyframes of its own, where the look grows weak
    drawn_share = 0.0  # of the frames: each of so many takes about as long as one `edit`

    @abstractmethod
    def propagate(
        self, keyframe: Keyframe, frames: Iterable[Image], bookmark: Bookmark | None = None
    ) -> Iterator[Layer]:
        """Paint the frames that lead away from a keyframe, in either direction of time.

        The keyframe itself is not among them. Yields one layer for each, in order, and holds
        only a bounded number. The same arguments give the same layers on every call. Given a
        layer's bookmark and the frames after it, it gives the layers that would have followed.
        """

    def layer(self, keyframe: Keyframe) -> Layer:
        """The keyframe's own frame."""
        opacity = changed(keyframe.painted, keyframe.source)
        return Layer(keyframe.painted, opacity=None if opacity.all() else opacity)

    def edit(self, frame: Image, like: Keyframe | None) -> Image:
        """A keyframe for a shot that has none: `like` another shot's, unless it is `prompted`."""
        assert like
        (layer,) = self.propagate(like, [frame])
        return over(layer, frame)

    def rework(self, frame: Image, carried: Layer, like: Keyframe) -> Image:
        """A keyframe from the paint that was `carried` to a frame, and began as `like`."""
        return over(carried, frame)

    def describe(self, keyframe: Keyframe) -> str | None:
        """What it takes a keyframe's edit for, such as "a mark", unless that is a look."""
        return None

    def variant(self, keyframe: Keyframe) -> object:
        """Whatever decides this keyframe's layers, but is too slow to find for `fingerprint`."""
        return None

    @cached_property
    def fingerprint(self) -> str:
        """Differs whenever its layers might. By default no other run takes up its stored work."""
        return uuid4().hex

    @cached_property
    def edit_fingerprint(self) -> str:
        return self.fingerprint
