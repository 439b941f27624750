"""The one kind of error that users are meant to see."""

from collections.abc import Iterator
from contextlib import contextmanager


class WarpaintError(ValueError):
    """Input that cannot be used. The message is one line that names the culprit and the cause."""


@contextmanager
def needs_extra(extra: str) -> Iterator[None]:
    """Turn a failed import of an optional library into a line that says how to install it."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise WarpaintError(
            f"{error.name} is not installed: run pip install '.[{extra}]' in warpaint's checkout"
        ) from error
