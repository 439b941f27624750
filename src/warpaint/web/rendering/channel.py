"""The worker process: it runs one task after another, and talks to its server through pipes."""

import os
import pickle
import signal
import sys
import traceback
from collections.abc import Callable
from queue import SimpleQueue
from threading import Event, Lock, Thread
from typing import IO, Any

from warpaint.errors import WarpaintError


class Stopped(Exception):
    pass


class Channel:
    """A task's way to its server. Each report is a kind, and what goes with that."""

    def __init__(self, send: Callable[[tuple[Any, ...]], object]) -> None:
        self.send, self.stopped = send, Event()

    def tick(self) -> None:
        if self.stopped.is_set():
            raise Stopped

    def report(self, kind: str, *details: Any) -> None:
        self.send((kind, *details))

    def notify(self, line: str) -> None:
        self.report("note", line)

    def progress(self, done: int, total: int) -> None:
        self.tick()
        self.report("progress", done / total)


Task = Callable[[Channel], object]


def main() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl+C is for the server
    replies, sending = os.fdopen(os.dup(1), "wb"), Lock()
    os.dup2(2, 1)  # what a library prints is no report

    def send(message: tuple[Any, ...]) -> None:
        with sending:
            pickle.dump(message, replies)
            replies.flush()

    channel, tasks = Channel(send), SimpleQueue[bytes]()
    Thread(target=_listen, args=(sys.stdin.buffer, channel, tasks), daemon=True).start()
    while True:
        channel.report(*_outcome(tasks.get(), channel))


def _listen(orders: IO[bytes], channel: Channel, tasks: SimpleQueue[bytes]) -> None:
    """An order is a task, or None to stop the last. Only our own server writes to this pipe."""
    try:
        while True:
            if task := pickle.load(orders):
                channel.stopped.clear()
                tasks.put(task)
            else:
                channel.stopped.set()
    finally:
        os._exit(0)  # the server has gone


def _outcome(task: bytes, channel: Channel) -> tuple[str, Any]:
    try:
        return "done", pickle.loads(task)(channel)
    except Stopped:
        return "cancelled", None
    except WarpaintError as error:
        return "failed", str(error)
    except Exception as error:
        traceback.print_exc()
        return "failed", f"an unexpected {type(error).__name__} stopped it; see the server's log"
