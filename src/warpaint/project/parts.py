"""What a user made, in whatever form they gave it."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from warpaint.project.pictures import Pictures
from warpaint.project.pins import Pins
from warpaint.project.selections import Masks


@dataclass
class Parts:
    """They take the forms that `restyle` takes."""

    source: Any
    keyframes: Pictures | None = None
    masks: Masks | None = None
    options: dict[str, Any] = field(default_factory=dict)
    folder: Path | None = field(default=None, compare=False)  # that they were loaded from
    pins: Pins | None = field(default=None, kw_only=True)
    removals: Masks | None = field(default=None, kw_only=True)

    @property
    def has_work(self) -> bool:
        """Whether there is more to it than footage and options."""
        return not all(
            _is_nothing(part) for part in (self.keyframes, self.masks, self.pins, self.removals)
        )


def _is_nothing(part: object) -> bool:
    if isinstance(part, list | tuple):
        return all(map(_is_nothing, part))
    return part is None or (isinstance(part, Mapping) and not part)
