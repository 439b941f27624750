"""Running out of a GPU's memory, as one line."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch

from warpaint.errors import WarpaintError


def out_of_memory(error: RuntimeError) -> bool:
    """MPS has no class of its own for it, and other words for one buffer that is too large."""
    said = any(words in str(error) for words in ("out of memory", "Invalid buffer size"))
    return said or isinstance(error, torch.OutOfMemoryError)


@contextmanager
def fitting_in_memory(
    what: str = "the model", advice: str = "lower --size, or use the CPU"
) -> Iterator[None]:
    try:
        yield
    except RuntimeError as error:
        if not out_of_memory(error):
            raise
        raise WarpaintError(f"{what} does not fit in the GPU's memory: {advice}") from error
