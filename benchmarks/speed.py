"""Time `warpaint restyle`, whole process, on the demo's clip with a keyframe in oil strokes.

    python -m benchmarks.speed [--side 384] [--frames 200] [--against COMMAND]

The clip plays back and forth to the length asked for. COMMAND is a peer to time in the same run,
as in `benchmarks.quality`. Both read and write folders of PNGs.
"""

import argparse
import os
import shlex
import shutil
import subprocess
import sys
import tempfile
import time
from itertools import cycle, islice
from pathlib import Path

from benchmarks.edits import Case
from benchmarks.oil import oil
from benchmarks.quality import footage, write_case
from warpaint.pipeline.demo import CLIP

WARPAINT = (
    f"{shlex.quote(sys.executable)} -m warpaint restyle {{source}} -k {{keyframe}} -o {{output}}/"
)


def measure(command: str, paths: dict[str, Path]) -> tuple[float, float]:
    """Seconds, and peak memory in MB."""
    started = time.perf_counter()
    words = [word.format(**paths) for word in shlex.split(command)]
    fresh = os.environ | {"WARPAINT_CACHE": str(paths["output"].with_name("cache"))}
    _, status, usage = os.wait4(
        subprocess.Popen(words, env=fresh, stdout=subprocess.DEVNULL).pid, 0
    )
    if status:
        sys.exit(f"{words[0]} failed")
    return time.perf_counter() - started, usage.ru_maxrss / 1024


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("--side", type=int, default=384, help="the long side, in pixels")
    parser.add_argument("--frames", type=int, default=200)
    parser.add_argument("--against", help="a peer's command")
    args = parser.parse_args()
    clip = footage(CLIP, args.frames, args.side)
    case = Case([*islice(cycle(clip + clip[-2:0:-1]), args.frames)], [oil(clip[0])])
    with tempfile.TemporaryDirectory() as work:
        paths = write_case(case, Path(work))
        del clip, case  # a child's peak memory starts from its parent's
        for name, command in {"warpaint": WARPAINT, "peer": args.against}.items():
            if command:
                seconds, megabytes = measure(command, paths)
                print(
                    f"{name}: {seconds:.1f} s, {args.frames / seconds:.2f} fps, {megabytes:.0f} MB"
                )
                shutil.rmtree(paths["output"])


if __name__ == "__main__":
    main()
