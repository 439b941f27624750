"""A whole video through Stable Diffusion 1.5's architecture, saved and loaded as a user's is.

python -m benchmarks.flowvid.video [--preset default|fast|paper]
python -m benchmarks.flowvid.video --frames 5 --size 64 --steps 2    # shows on a CPU that it runs
"""

import tempfile
import time
from pathlib import Path
from typing import Literal

import cv2
import cyclopts
import numpy as np
import torch

from benchmarks.flowvid.architecture import save
from warpaint.models.choice import load_model
from warpaint.models.protocol import Keyframe
from warpaint.options import Options

PRESETS = {
    "default": {},
    # The work of --fast, whose LoRA is folded in and would change nothing but the random weights.
    "fast": {"steps": 4, "guidance_scale": 1, "between": "flow"},
    "paper": {"strength": 1, "tracked_strength": 1, "fusion": 0.5, "reuse": 1},
}


def main(
    *,
    preset: Literal["default", "fast", "paper"] = "default",
    frames: int = 120,
    size: int = 512,
    steps: int | None = None,
    compile: bool | None = None,
    device: str = "auto",
) -> None:
    """`paper` takes every step whole, with guidance 7.5 and inversion."""
    coarse = np.random.default_rng(0).integers(0, 256, (32, 64, 3), np.uint8)
    scene = cv2.resize(coarse, (size + frames, size), interpolation=cv2.INTER_CUBIC)
    first, *later = (scene[:, x : x + size].copy() for x in range(frames))
    with tempfile.TemporaryDirectory() as folder:
        save(Path(folder))
        options = Options(
            prompt="ink wash painting",
            model=f"{folder}/base",
            controlnet=f"{folder}/controlnet",
            size=size,
            compile=compile,
            device=device,
            **PRESETS[preset] | ({"steps": steps} if steps else {}),
        )
        began = time.perf_counter()
        model = load_model(vars(options), frames=frames)
        print(f"loading, with every weight found: {time.perf_counter() - began:.1f} s")
        for name in ("cold", "warm"):
            began = time.perf_counter()
            made = 1 + sum(
                1 for _ in model.propagate(Keyframe(first, model.edit(first, None)), later)
            )
            print(f"{name}: {made} frames in {time.perf_counter() - began:.1f} s")
    if torch.cuda.is_available():
        print(f"GPU memory: {torch.cuda.max_memory_reserved() / 1e9:.1f} GB")


if __name__ == "__main__":
    cyclopts.run(main)
