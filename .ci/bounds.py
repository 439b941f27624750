"""Run the demo from a built wheel, on the lowest and on the newest versions that pyproject allows.

Each video must match the one that scripts/demo makes on the pinned versions.
"""

import os
import subprocess
import sys
import tempfile
import tomllib
from pathlib import Path

import av
import cv2
import numpy as np
from packaging.requirements import Requirement

from warpaint.api import CLIP

ROOT = Path(__file__).resolve().parents[1]
SAME = 34  # dB of PSNR, above which two videos show the same shapes
SAME_STROKES = 0.03  # the share by which their strokes may differ in strength


def floors() -> list[str]:
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    return [
        f"{requirement.name}=={bound.version}"
        for requirement in map(Requirement, project["dependencies"])
        for bound in requirement.specifier
        if bound.operator == ">="
    ]


def read(video: Path) -> np.ndarray:
    with av.open(video) as container:
        return np.stack([frame.to_ndarray(format="rgb24") for frame in container.decode(video=0)])


def demo(*command: str | Path) -> np.ndarray:
    # An empty store and another directory, so that nothing comes from the checkout or another run.
    with tempfile.TemporaryDirectory() as folder:
        env = os.environ | {"WARPAINT_CACHE": f"{folder}/cache"}
        subprocess.run([*command, "-o", "demo.mp4"], cwd=folder, env=env, check=True)
        return read(Path(folder, "demo.mp4"))


def demo_on(wheel: Path, pins: list[str]) -> np.ndarray:
    # One environment at a time, as each takes several GB with CUDA's libraries.
    with tempfile.TemporaryDirectory() as venv:
        subprocess.run([sys.executable, "-m", "venv", venv], check=True)
        pip = Path(venv, "bin", "pip")
        options = ["--quiet", "--no-compile", "--no-cache-dir", "--only-binary=:all:"]
        subprocess.run([pip, "install", *options, wheel, *pins], check=True)
        print(*subprocess.check_output([pip, "freeze"], text=True).split(), flush=True)
        return demo(pip.with_name("warpaint"), "demo")


def psnrs(video: np.ndarray, other: np.ndarray) -> list[float]:
    """Of the shapes, since any difference in rounding leads to other, equally good strokes."""
    if video.shape != other.shape:
        sys.exit(f"The demo's frames are {video.shape}, and should be {other.shape}")
    return [cv2.PSNR(shapes(a), shapes(b)) for a, b in zip(video, other, strict=True)]


def shapes(frame: np.ndarray) -> np.ndarray:
    return cv2.GaussianBlur(frame, (0, 0), 2)


def strokes(video: np.ndarray) -> float:
    return float(np.mean([cv2.absdiff(frame, shapes(frame)).mean() for frame in video]))


def main() -> None:
    pinned = demo(ROOT / "scripts" / "demo")
    closest = max(psnrs(pinned, read(CLIP)))
    print(f"pinned: at most {closest:.1f} dB from the source", flush=True)
    if closest > SAME:
        sys.exit("The demo left a frame unpainted")
    with tempfile.TemporaryDirectory() as folder:
        build = ["pip", "wheel", "--quiet", "--no-deps", "--wheel-dir", folder, ROOT]
        subprocess.run([sys.executable, "-m", *build], check=True)
        (wheel,) = Path(folder).glob("*.whl")
        for name, pins in (("lowest", floors()), ("newest", [])):
            video = demo_on(wheel, pins)
            worst, strength = min(psnrs(video, pinned)), strokes(video) / strokes(pinned)
            print(f"{name}: at least {worst:.1f} dB from the pinned versions' video", flush=True)
            if worst < SAME or abs(strength - 1) > SAME_STROKES:
                sys.exit(f"The demo gives another video on the {name} versions")


if __name__ == "__main__":
    main()
