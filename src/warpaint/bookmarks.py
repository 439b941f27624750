"""What a stream's stages remember between frames, so that a span can go on where it stopped."""

from collections.abc import Mapping
from typing import Any, ClassVar

from numpy.typing import NDArray

Bookmark = Mapping[str, NDArray[Any]]


class Stage:
    """The attributes in `REMEMBERS` are arrays that each frame replaces, and none edits."""

    REMEMBERS: ClassVar[tuple[str, ...]]

    def bookmark(self) -> dict[str, NDArray[Any]]:
        return {self._prefix + name: getattr(self, name) for name in self.REMEMBERS}

    def resume(self, bookmark: Bookmark) -> None:
        for name in self.REMEMBERS:
            setattr(self, name, bookmark[self._prefix + name])

    @property
    def _prefix(self) -> str:
        """A subclass takes up the bookmarks of the class that says what to remember."""
        return next(f"{kind.__name__}." for kind in type(self).__mro__ if "REMEMBERS" in vars(kind))


def joined(parts: Mapping[Any, Bookmark]) -> dict[str, NDArray[Any]]:
    """Several bookmarks as one, in which each stays apart under its name."""
    return {f"{name}/{key}": x for name, each in parts.items() for key, x in each.items()}


def part(bookmark: Bookmark, name: object) -> Bookmark:
    start = f"{name}/"
    return {key.removeprefix(start): x for key, x in bookmark.items() if key.startswith(start)}
