"""What a user should know of a run that goes on all the same."""

import logging
from collections.abc import Callable, Sequence

Notify = Callable[[str], object]
Progress = Callable[[int, int], object]  # frames done, and frames in all


class Caution(str):
    """A line that says that the result may not be what the user meant."""


def in_words(names: Sequence[str]) -> str:
    """As in "a, b and c"."""
    return " and ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))


def log(line: str) -> None:
    """Python shows a logger's warnings even where logging was never set up."""
    level = logging.WARNING if isinstance(line, Caution) else logging.INFO
    logging.getLogger("warpaint").log(level, "%s", line)
