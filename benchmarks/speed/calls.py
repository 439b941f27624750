"""One use of the Python API or the page, in a process of its own. Its last line is the result."""

import json
import sys
import time
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

import warpaint


def _train(videos: str, output: str, device: str, **recipe: Any) -> None:
    module = sys.modules["warpaint.training.stable"]
    module.train_stable(Path(videos), Path(output), module.Recipe(**recipe), device=device)


def _fit(checkpoints: str, output: str, **options: Any) -> None:
    warpaint.pdiff.fit(checkpoints, **options).save(output)


def _sample(generator: str, output: str, count: int) -> None:
    warpaint.pdiff.Generator.load(generator).sample(count).save(output)


def _audit(generator: str, checkpoints: str, output: str, task: str, **options: Any) -> None:
    pdiff = warpaint.pdiff
    given = pdiff.Generator.load(generator), checkpoints, pdiff.Task.from_script(Path(task))
    pdiff.audit(*given, **options).save(output)


# What a program imports for each command, and what it then calls if that is not the same.
API = {
    "restyle": ("warpaint:restyle", None),
    "frame": ("warpaint:export_frame", None),
    "suggest": ("warpaint:suggest", None),
    "score": ("warpaint:score", None),
    "tome study": ("warpaint.evaluate.study:study", None),
    "train": ("warpaint.training.stable", _train),
    "pdiff fit": ("warpaint:pdiff", _fit),
    "pdiff sample": ("warpaint:pdiff", _sample),
    "pdiff audit": ("warpaint:pdiff", _audit),
}


def python(command: str, arguments: list, options: dict) -> float:
    name, call = API[command]
    imported, start = resolve_name(name), time.perf_counter()
    (call or imported)(*arguments, **options)
    return time.perf_counter() - start


def second_frame(arguments: list, options: dict) -> float:
    import torch  # noqa: F401

    start, times = time.perf_counter(), {}
    warpaint.restyle(
        *arguments, progress=lambda done, _: times.setdefault(done, time.perf_counter()), **options
    )
    return min(moment for done, moment in times.items() if done >= 2) - start


if __name__ == "__main__":
    print(json.dumps(resolve_name(f"benchmarks.speed.{sys.argv[1]}")(*json.loads(sys.argv[2]))))
