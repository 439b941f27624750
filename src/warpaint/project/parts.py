"""What a user made, in whatever form they gave it."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from warpaint.project.pictures import Pictures


@dataclass
class Parts:
    """They take the forms that `restyle` takes."""

    source: Any
    keyframes: Pictures | None = None
    masks: Pictures | None = None
    options: dict[str, Any] = field(default_factory=dict)
    folder: Path | None = field(default=None, compare=False)  # that they were loaded from
