"""All that the pipeline knows of a model."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple, Protocol

from warpaint.bookmarks import Bookmark
from warpaint.images import Field, Image


class Keyframe(NamedTuple):
    """A frame of the source and its painted version, of one size."""

    source: Image
    painted: Image


class Rendered(NamedTuple):
    image: Image  # at the source's size
    confidence: Field  # 1 where paint was tracked from the keyframe, 0 where guessed; any size
    bookmark: Bookmark | None = None  # where the model can go on after this frame


class Model(Protocol):
    def propagate(
        self, keyframe: Keyframe, frames: Iterable[Image], bookmark: Bookmark | None = None
    ) -> Iterator[Rendered]:
        """Restyle the frames that lead away from a keyframe, in either direction of time.

        The keyframe itself is not among them. Yields one result for each, in order, and holds
        only a bounded number. The same arguments give the same results on every call. Given a
        result's bookmark and the frames after it, it gives the results that would have followed.
        """
        ...
