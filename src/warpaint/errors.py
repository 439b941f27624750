"""The one kind of error that users are meant to see, and checks that raise it."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from numbers import Integral, Real
from typing import Any


class WarpaintError(ValueError):
    """Input that cannot be used. The message is one line that names the culprit and the cause."""


def check_number(name: str, value: object, low: float, high: float, *, whole: bool) -> None:
    """None passes, since it leaves an option to its default."""
    number: Any = value if isinstance(value, Integral if whole else Real) else math.nan
    if value is not None and not low <= number <= high:
        kind = "a whole number" if whole else "a number"
        raise WarpaintError(f"{name} must be {kind} from {low} to {high}, not {value!r}")


def check_count(name: str, value: object, least: int = 1) -> None:
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < least:
        raise WarpaintError(f"{name} must be a whole number of at least {least}, not {value!r}")


@contextmanager
def writing(place: object, also: type[Exception] = OSError, advice: str = "") -> Iterator[None]:
    """Turn the system's refusal into a line that names the place."""
    try:
        yield
    except (OSError, also) as error:
        cause = getattr(error, "strerror", None) or error
        line = f"{place}: cannot be written ({cause})"
        raise WarpaintError(f"{line}; {advice}" if advice else line) from error


@contextmanager
def needs_extra(extra: str) -> Iterator[None]:
    """Turn a failed import of an optional library into a line that says how to install it."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise WarpaintError(
            f"{error.name} is not installed: run pip install '.[{extra}]' in warpaint's checkout"
        ) from error
