"""A queue of jobs, and the worker process that runs them."""

import math
import os
import pickle
import subprocess
import sys
import time
import traceback
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from queue import Empty, SimpleQueue
from threading import Condition, Thread
from typing import Any, Literal

from warpaint.errors import WarpaintError
from warpaint.web.rendering.channel import Task

GRACE = 0.5  # seconds that a cancelled job has to stop, before its process is killed
PATIENCE = 20.0  # the same for a preview that has to give way; a new process is slow to start
LOOK_EVERY = 0.02  # seconds
IDLE_WAIT = 0.5  # seconds between asking for background work, when there was none
DIED = "its process ended, perhaps for want of memory"

Status = Literal["waiting", "running", "done", "failed", "cancelled"]


@dataclass(eq=False)
class Job:
    task: Task
    hear: Callable[..., object] = field(default=lambda *_: None)  # each report, but for progress
    status: Status = "waiting"
    progress: float | None = None
    outcome: Any = None  # what the task returned, or why it failed
    kill_at: float = field(default=math.inf, repr=False)

    @property
    def is_over(self) -> bool:
        return self.status not in ("waiting", "running")

    def stop(self, patience: float) -> None:
        self.kill_at = min(self.kill_at, time.monotonic() + patience)


class Worker:
    """Not `multiprocessing`, which would run the caller's script again in the new process."""

    def __init__(self) -> None:
        program = "from warpaint.web.rendering.channel import main; main()"
        self.process = subprocess.Popen(
            [sys.executable, "-P", "-c", program],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=os.environ
            | {"PYTHONPATH": os.pathsep.join(str(Path(x).absolute()) for x in sys.path)},
        )
        self.reports = SimpleQueue[tuple[Any, ...]]()
        Thread(target=self._listen, daemon=True).start()

    def run(self, job: Job) -> tuple[Status, Any]:
        self._send(pickle.dumps(job.task))
        told = False
        while time.monotonic() < job.kill_at:
            if job.kill_at < math.inf and not told:
                self._send(None)
                told = True
            with suppress(Empty):
                kind, *details = self.reports.get(timeout=LOOK_EVERY)
                if kind in ("done", "failed", "cancelled"):
                    return kind, details[0]
                if kind == "progress":
                    job.progress = details[0]
                elif not job.is_over:
                    job.hear(kind, *details)
        self.kill()
        return "cancelled", None

    def kill(self) -> None:
        self.process.kill()
        self.process.wait()
        with suppress(OSError):
            assert self.process.stdin
            self.process.stdin.close()

    def _send(self, order: bytes | None) -> None:
        assert self.process.stdin
        with suppress(OSError):  # it has died, which `_listen` reports
            pickle.dump(order, self.process.stdin)
            self.process.stdin.flush()

    def _listen(self) -> None:
        assert self.process.stdout
        with self.process.stdout as reports, suppress(EOFError, pickle.UnpicklingError):
            while True:
                self.reports.put(pickle.load(reports))
        self.process.wait()
        self.reports.put(("failed", DIED))


class Lane:
    """Jobs run in order. With none waiting it runs `background` jobs, which give way to others."""

    def __init__(self, background: Callable[[], Job | None] = lambda: None) -> None:
        self.background, self.changed = background, Condition()
        self.queue: list[Job] = []  # the first may be running
        self.filler: Job | None = None
        self.worker: Worker | None = None
        self.is_closed = False
        self.thread = Thread(target=self._serve, daemon=True)
        self.thread.start()

    def submit(self, job: Job) -> None:
        with self.changed:
            self.queue.append(job)
            self.interrupt()

    def interrupt(self) -> None:
        """Think again about what to do in the background."""
        with self.changed:
            if self.filler:
                self.filler.stop(PATIENCE)
            self.changed.notify()

    def cancel(self, job: Job) -> None:
        with self.changed:
            if job.status == "waiting" and job in self.queue:
                self.queue.remove(job)
            if not job.is_over:
                job.status = "cancelled"
                job.stop(GRACE)

    def ahead_of(self, job: Job) -> int:
        with self.changed:
            return self.queue.index(job) if job in self.queue else 0

    def close(self) -> None:
        with self.changed:
            self.is_closed = True
            for job in filter(None, [*self.queue, self.filler]):
                job.stop(0)
            self.changed.notify()
        self.thread.join()

    def _serve(self) -> None:
        while job := self._next():
            status, outcome = self._run(job)
            with self.changed:
                if not job.is_over:
                    job.outcome, job.status = outcome, status
                self.queue, self.filler = [each for each in self.queue if each is not job], None
        if self.worker:
            self.worker.kill()

    def _next(self) -> Job | None:
        with self.changed:
            while not self.is_closed:
                self.filler = None if self.queue else self.background()
                if job := self.filler or next(iter(self.queue), None):
                    job.status = "running"
                    return job
                self.changed.wait(IDLE_WAIT)
        return None

    def _run(self, job: Job) -> tuple[Status, Any]:
        try:
            if not self.worker or self.worker.process.poll() is not None:
                self.worker = Worker()
            return self.worker.run(job)
        except Exception as error:  # the worker's next reports would be taken for another job's
            if self.worker:
                self.worker.kill()
            if not isinstance(error, WarpaintError | OSError):
                traceback.print_exc()
            return "failed", getattr(error, "strerror", None) or str(error)
