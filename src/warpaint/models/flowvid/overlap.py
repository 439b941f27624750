"""Keep the host and the GPU busy at once, with the results that they would give in turn."""

from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import Future
from contextlib import ExitStack, contextmanager
from itertools import cycle
from typing import TypeVar

import torch

from warpaint.devices import takes_threads
from warpaint.streams import ahead, worker

T = TypeVar("T")
R = TypeVar("R")

CORES_PER_LANE = 4
MOST_LANES = 4  # each holds several frames at the source's size


def meanwhile(items: Generator[T, None, None], device: torch.device) -> Generator[T, None, None]:
    """The next item is made while the last is used."""
    return ahead(items, 1, torch.get_num_threads()) if takes_threads(device) else items


def count_lanes(device: torch.device) -> int:
    lanes = min(torch.get_num_threads() // CORES_PER_LANE, MOST_LANES)
    return max(1, lanes) if takes_threads(device) else 1


def side_by_side(
    work: Callable[[T], R], items: Iterable[T], device: torch.device
) -> Generator[R, None, None]:
    """`map`, on as many items at once as the cores allow."""
    cores, lanes = torch.get_num_threads(), count_lanes(device)
    running: deque[Future[R]] = deque()
    with ExitStack() as stack:
        workers = [stack.enter_context(worker(cores)) for _ in range(lanes)]
        for item, lane in zip(items, cycle(workers)):
            running.append(lane.submit(work, item))
            if len(running) == lanes:
                yield running.popleft().result()
        while running:
            yield running.popleft().result()


class Queue:
    """A CUDA stream of its own, so that other threads' short kernels need not wait in line."""

    def __init__(self, device: torch.device) -> None:
        self.stream = torch.cuda.Stream(device) if device.type == "cuda" else None

    @contextmanager
    def used(self) -> Iterator[None]:
        """For work whose inputs come from the host, and whose results go back there."""
        if self.stream is None:
            yield
            return
        self.stream.wait_stream(torch.cuda.current_stream(self.stream.device))  # for the weights
        with torch.cuda.stream(self.stream):
            yield
