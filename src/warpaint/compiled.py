"""For loops over pixels that arrays do badly."""

from collections.abc import Callable
from functools import partial
from typing import TypeVar, cast

import numba

F = TypeVar("F", bound=Callable)


def compiled(function: F) -> F:
    """Compiled on first use, and kept on disk. Other threads run while it does."""
    jit = partial(numba.njit, nogil=True, fastmath=True, error_model="numpy")
    try:
        return cast(F, jit(cache=True)(function))
    except RuntimeError:  # neither the package's folder nor the user's cache can be written
        return cast(F, jit()(function))
