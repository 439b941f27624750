"""Time every feature through each interface that offers it: python -m benchmarks.speed

Each row is one fresh process with an empty cache; `resumed` follows a finished run. Seconds are
those of the whole process for the command line, of the call for Python, and from upload to
download for the page. Processor seconds and peak memory are always the whole process's.
"""

import json
import os
import shlex
import shutil
import subprocess
import sys
import tempfile
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import pairwise, product
from math import prod
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple

from cyclopts import App, Parameter

from benchmarks.speed.features import API, CLI, FEATURES, HD, PAGE, Feature, restyle
from benchmarks.speed.inputs import Film, Inputs
from benchmarks.tables import show
from warpaint.api import CLIP

NAMES = (*FEATURES, "start", "stages", "peer")
SEVERAL = Parameter(consume_multiple=True, negative="", show_default=False)
NARROW = Film(384, 216, 30)
QUICK_FRAMES = 8
WITHOUT_DEVICE = ("suggest", "pdiff sample", "pdiff audit")
WARPAINT = [sys.executable, "-m", "warpaint"]
# A child's peak memory starts from its parent's, so a small process stands between them.
METER = """import os, sys, time
start = time.perf_counter()
_, status, used = os.wait4(os.posix_spawnp(sys.argv[1], sys.argv[1:], os.environ), 0)
peak = used.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
print(f"\\n{time.perf_counter() - start}", used.ru_utime + used.ru_stime, peak)
sys.exit(status != 0)
"""

app = App(help=__doc__, result_action="return_none")


class Cost(NamedTuple):
    seconds: float
    processor: float
    megabytes: float

    def cells(self, amount: int, unit: str) -> list:
        rate = amount / self.seconds
        shown = f"{rate:,.{2 if rate < 100 else 0}f} {unit}"
        return [self.seconds, shown, self.processor, f"{self.megabytes:,.0f}"]


class Bench:
    def __init__(self, inputs: Inputs, device: str) -> None:
        self.inputs, self.device = inputs, device
        self.scratch, self.cache = inputs.folder / "scratch", inputs.folder / "cache"
        self.series: dict[str, list[tuple[Any, Cost]]] = defaultdict(list)

    def run(self, words: Sequence, *, resumed: bool = False) -> tuple[Cost, str]:
        """A process's cost, and what it printed."""
        for folder in [self.scratch] if resumed else [self.scratch, self.cache]:
            shutil.rmtree(folder, ignore_errors=True)
            folder.mkdir()
        command = [sys.executable, "-S", "-c", METER, *map(str, words)]
        fresh = os.environ | {"WARPAINT_CACHE": str(self.cache)}
        done = subprocess.run(command, env=fresh, capture_output=True, text=True)
        if done.returncode:
            sys.exit(f"{shlex.join(command[4:])} failed:\n{done.stderr}")
        *lines, figures = done.stdout.splitlines()
        return Cost(*map(float, figures.split())), "\n".join(lines).strip()

    def call(self, function: str, *arguments: Any, resumed: bool = False) -> tuple[Cost, Any]:
        given = json.dumps(arguments, default=str)
        words = [sys.executable, "-m", "benchmarks.speed.calls", function, given]
        cost, printed = self.run(words, resumed=resumed)
        return cost, json.loads(printed.splitlines()[-1])

    def use(self, feature: Feature, size: Any, interface: str, *, resumed: bool = False) -> Cost:
        arguments, options = feature.given(self.inputs, size)
        options["output"] = self.scratch / feature.output
        if feature.command not in WITHOUT_DEVICE:
            options["device"] = self.device
        if interface == CLI:
            words = [*WARPAINT, *feature.command.split(), *arguments, *flags(options)]
            return self.run(words, resumed=resumed)[0]
        function = {API: "calls:python", PAGE: "page:visit"}[interface]
        cost, seconds = self.call(function, feature.command, arguments, options, resumed=resumed)
        return cost._replace(seconds=seconds)

    def features(self, names: Sequence[str], *, quick: bool) -> Iterator[list]:
        for name, feature in ((name, FEATURES[name]) for name in names):
            for size in feature.sizes[: 1 if quick else None]:
                if (film := isinstance(size, Film)) and quick:
                    size = size._replace(frames=QUICK_FRAMES)
                if name == "resumed":
                    self.use(feature, size, CLI)
                label = size if film else f"{size:,} {feature.unit}"
                amount = 1 if name == "frame" else size.frames if film else size
                for interface in feature.interfaces[: 1 if quick and name != "restyle" else None]:
                    cost = self.use(feature, size, interface, resumed=name == "resumed")
                    if interface == API:
                        self.series[name].append((label, prod(size) if film else size, cost))
                    yield [name, label, interface, *cost.cells(amount, feature.unit)]

    def growth(self) -> Iterator[list]:
        for name, series in self.series.items():
            for (small, work, cost), (large, more, dearer) in pairwise(series):
                ratios = dearer.seconds / cost.seconds, dearer.megabytes / cost.megabytes
                yield [name, small, large, more / work, *ratios]

    def start(self) -> Iterator[list]:
        helps = (self.run([*WARPAINT, "restyle", "--help"])[0].seconds for _ in range(5))
        yield ["`warpaint restyle --help`", min(helps)]
        output = self.scratch / "out.mp4"
        given = restyle(self.inputs, NARROW._replace(frames=8), output=output, device=self.device)
        waits = (self.call("calls:second_frame", *given)[1] for _ in range(3))
        yield ["From torch's import to the second frame at 384x216", min(waits)]

    def stages(self, films: Sequence[tuple[Film, str]]) -> Iterator[list]:
        for film, suffix in films:
            paths = self.inputs.film(film, suffix), self.inputs.painting(film)
            rows = self.call("stages:shares", *paths, self.scratch / f"out{suffix}", self.device)[1]
            yield from ([f"{film}, {'H.264' if suffix else 'PNG'}", *row] for row in rows)

    def peer(self, command: str, films: Sequence[Film]) -> Iterator[list]:
        ours = "restyle {source} --keyframe {keyframe} --output {output} --device " + self.device
        tools = {"peer": shlex.split(command), "warpaint": [*WARPAINT, *ours.split()]}
        seconds = {}
        for film, (tool, words) in product(films, tools.items()):
            paths = {"source": self.inputs.film(film, ""), "keyframe": self.inputs.painting(film)}
            cost = self.run([word.format(output=self.scratch / "out", **paths) for word in words])[
                0
            ]
            if len([*self.scratch.glob("out/*")]) != film.frames:
                sys.exit(f"{tool} did not write {film.frames} frames")
            seconds[tool] = cost.seconds
            yield [tool, film, *cost.cells(film.frames, "frames"), seconds["peer"] / cost.seconds]


def flags(options: dict[str, Any]) -> Iterator[Any]:
    for name, values in options.items():
        for value in values if isinstance(values, list) else [values]:
            yield f"--{name.replace('_', '-')}"
            if value is not True:
                yield "none" if value is None else value


@app.default
def main(
    *,
    clip: Path = CLIP,
    only: Annotated[tuple[Literal[NAMES], ...], SEVERAL] = NAMES,
    device: str = "auto",
    against: str | None = None,
    peer_frames: tuple[int, int] = (200, 20),
    quick: bool = False,
) -> None:
    """
    Args:
        clip: Footage, whose first 100 frames are stretched to each size and played back and forth.
        only: The rows and tables to make. By default, all.
        device: Where the networks run.
        against: A peer's command. It gets `{source}`, a folder of PNGs, and `{keyframe}`, and
            writes as many PNGs into `{output}`.
        peer_frames: Frames for that comparison, at 384 px and at 1080p.
        quick: Only the smallest sizes, at 8 frames, and but for `restyle` only the first interface.
    """
    costs, sizes = ["Seconds", "A second", "Processor s", "Peak MB"], 1 if quick else 2
    with tempfile.TemporaryDirectory() as folder:
        bench = Bench(Inputs(clip, Path(folder)), device)
        if names := [name for name in only if name in FEATURES]:
            show(["Feature", "Input", "Interface", *costs], bench.features(names, quick=quick))
        if growth := [*bench.growth()]:
            show(["Through Python", "From", "To", "Work, x", "Seconds, x", "Peak, x"], growth)
        if "start" in only:
            show(["Best of several", "Seconds"], bench.start())
        if "stages" in only:
            columns = ["Input", "Stage", "Processor ms a frame", "Share", "Floor", "Over it, x"]
            films = [(NARROW, ""), (HD._replace(frames=20), ".mp4")]
            show(columns, bench.stages(films[:sizes]))
        if against and "peer" in only:
            films = [NARROW._replace(frames=peer_frames[0]), HD._replace(frames=peer_frames[1])]
            show(["Tool", "PNGs", *costs, "Speed, x"], bench.peer(against, films[:sizes]))


if __name__ == "__main__":
    app()
