"""Let the stages of a stream work at the same time, without fighting over the cores."""

from collections import deque
from collections.abc import Generator, Iterable, Iterator
from concurrent.futures import CancelledError, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from itertools import islice
from threading import Event, RLock, local
from typing import TypeVar

import cv2
from threadpoolctl import threadpool_limits

T = TypeVar("T")

_lock = RLock()
_limits = ExitStack()  # puts the user's numbers of threads back
_limiting: list[int] = []  # what each open `threads_limited` asked for
_thread = local()  # on the thread of a stream, `closed` is set once nobody waits for its items


def worker(torch_threads: int | None = None) -> ThreadPoolExecutor:
    """One thread, on which torch may use this many cores."""
    executor = ThreadPoolExecutor(1)
    if torch_threads:
        import torch  # which work without a network need not wait for

        with _lock:
            usual = torch.get_num_threads()
            executor.submit(torch.get_num_threads)  # a thread's first call would undo the next
            executor.submit(torch.set_num_threads, torch_threads).result()
            torch.set_num_threads(usual)  # that call also set the default for all new threads
    return executor


def ahead(
    items: Iterable[T], depth: int = 2, torch_threads: int | None = None
) -> Generator[T, None, None]:
    """The same items, of which a thread of its own prepares the next few. Errors pass through.

    Close it when you stop early, which also closes `items`. Left to the garbage collector, it
    would wait for its thread at any moment, even while holding a lock that the thread needs.
    """
    boxed = ([item] for item in items)
    executor, closed = worker(torch_threads), Event()
    executor.submit(setattr, _thread, "closed", closed)
    try:
        # One at first, so that no stage's second item competes with the stream's first.
        coming = deque([executor.submit(next, boxed, None)])
        while box := coming.popleft().result():
            coming.extend(executor.submit(next, boxed, None) for _ in range(depth - len(coming)))
            yield box[0]
    finally:
        closed.set()
        executor.shutdown(cancel_futures=True)
        boxed.close()
        close(items)


def copies(items: Iterable[T], count: int) -> list[Iterator[T]]:
    """As `tee`, for threads. Unlike that it frees each item at once, and not 57 at a time."""
    source, lock, queues = iter(items), RLock(), [deque[T]() for _ in range(count)]

    def copy(own: deque[T]) -> Iterator[T]:
        while True:
            with lock:
                for item in () if own else islice(source, 1):
                    for queue in queues:
                        queue.append(item)
            if not own:
                return
            yield own.popleft()

    return [*map(copy, queues)]


def check_wanted() -> None:
    """For long work on one item of `ahead`: give it up if the stream has been closed."""
    if hasattr(_thread, "closed") and _thread.closed.is_set():
        raise CancelledError


def close(items: Iterable[object]) -> None:
    """End a stream now, if it is of a kind that can be ended."""
    if isinstance(items, Generator):
        items.close()


@contextmanager
def threads_limited(threads: int) -> Iterator[None]:
    """For OpenCV and NumPy's matrices, whose threads would only spin beside those of a stream.

    Each has one setting for the process, which is put back when the last stream ends.
    """
    with _lock:
        usual = cv2.getNumThreads()
        blas = threadpool_limits(threads, "blas")
        cv2.setNumThreads(threads)
        if not _limiting:
            _limits.callback(cv2.setNumThreads, usual)
            _limits.enter_context(blas)
        _limiting.append(threads)
    try:
        yield
    finally:
        with _lock:
            _limiting.remove(threads)
            if not _limiting:
                _limits.close()
