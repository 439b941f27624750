"""The miniature paints the keyframes of long clips, with and without those that are added.

python -m benchmarks.flowvid.keyframes
"""

import cyclopts
import numpy as np

import warpaint
from benchmarks.flowvid.ablation_scores import MINIATURE, Task

MODEL = {"model": str(MINIATURE / "base"), "controlnet": str(MINIATURE / "controlnet")}
WAYS = "first keyframe alone", "with added keyframes"


def scores(number: int, length: int) -> dict[str, list[float]]:
    """PSNR, the share of frames with the look that was asked for, and flicker, for each way."""
    task, found = Task(number), {}
    task.times = range(length)
    for way, more in zip(WAYS, ({"rework": 0}, {"route": "keyframes"}), strict=True):
        options = MODEL | {"prompt": task.look.caption, "steps": 10, "strength": 1} | more
        video = np.stack(
            [*warpaint.restyle_frames(task.source, **options, resume=False, cuts="none")]
        )
        found[way] = [task.psnr(video), task.obeyed(video).all(1).mean(), task.flicker(video)]
    return found


def main(*, first: int = 0, scenes: int = 12, length: int = 60) -> None:
    found = [scores(number, length) for number in range(first, first + scenes)]
    print(f"{'':24}   PSNR  obeyed flicker")
    for way in WAYS:
        print(f"{way:24}", *(f"{x:6.2f} " for x in np.mean([row[way] for row in found], 0)))
    gains = [row[WAYS[1]][0] - row[WAYS[0]][0] for row in found]
    print(f"gain {np.mean(gains):.2f} dB, standard error {np.std(gains, ddof=1) / scenes**0.5:.2f}")


if __name__ == "__main__":
    cyclopts.run(main)
