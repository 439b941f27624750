"""Let the stages of a stream work at the same time."""

from collections import deque
from collections.abc import Generator, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

T = TypeVar("T")


def ahead(items: Iterable[T], depth: int = 2) -> Generator[T, None, None]:
    """The same items, of which a thread of its own prepares the next few. Errors pass through."""
    boxed = ([item] for item in items)
    worker = ThreadPoolExecutor(1)
    try:
        coming = deque(worker.submit(next, boxed, None) for _ in range(depth))
        while box := coming.popleft().result():
            coming.append(worker.submit(next, boxed, None))
            yield box[0]
    finally:
        worker.shutdown(cancel_futures=True)
        boxed.close()
