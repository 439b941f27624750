"""What a stream's stages remember between frames, so that a span can go on where it stopped."""

from collections.abc import Mapping
from typing import Any, ClassVar

from numpy.typing import NDArray

Bookmark = Mapping[str, NDArray[Any]]


class Stage:
    """The attributes in `REMEMBERS` are arrays that each frame replaces, and none edits."""

    REMEMBERS: ClassVar[tuple[str, ...]]

    def bookmark(self) -> dict[str, NDArray[Any]]:
        return {f"{type(self).__name__}.{name}": getattr(self, name) for name in self.REMEMBERS}

    def resume(self, bookmark: Bookmark) -> None:
        for name in self.REMEMBERS:
            setattr(self, name, bookmark[f"{type(self).__name__}.{name}"])
