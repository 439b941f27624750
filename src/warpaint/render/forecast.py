"""Say how long an image model's pictures will take, as soon as the first has shown its pace."""

from collections.abc import Iterator
from contextlib import contextmanager
from time import monotonic

from warpaint.notices import Notify, log

LONG = 60  # seconds: less is not worth a line


class Forecast:
    def __init__(self, pictures: float = 0, notify: Notify = log) -> None:
        """Of a run that takes so many `pictures` in all."""
        self.pictures, self.notify = pictures, notify

    @contextmanager
    def picture(self) -> Iterator[None]:
        began = monotonic()
        yield
        seconds, left, self.pictures = monotonic() - began, round(self.pictures) - 1, 0
        if seconds * left > LONG:
            self.notify(
                f"a picture took {_span(seconds)}, so the other {left} "
                f"may take up to {_span(seconds * left)}"
            )


def _span(seconds: float) -> str:
    for unit, length in (("hours", 3600), ("minutes", 60)):
        if seconds >= 2 * length:
            return f"{seconds / length:.0f} {unit}"
    return f"{seconds:.2g} seconds" if seconds < 10 else f"{seconds:.0f} seconds"
