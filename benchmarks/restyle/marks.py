"""Small letters on a moving surface, which the rabbit covers and a shadow then falls on.

    python -m benchmarks.restyle.marks

The scene and the cut-out are the demo clip's first frame, so the right result is known throughout.
"""

import time

import cv2
import numpy as np

import warpaint
from benchmarks.restyle.edits import BASE, Case, Frames, blur, pixel_grid, sample, to_uint8
from benchmarks.restyle.truth import footage, placement
from warpaint.api import CLIP

LENGTH = 48
SIDE = 640  # pixels
# Places are in pixels of a picture that is BASE wide.
RABBIT = [
    (88, 150), (84, 125), (92, 98), (100, 78), (128, 60), (140, 45), (160, 42), (172, 58),
    (181, 80), (172, 105), (172, 140), (163, 165), (156, 180), (135, 176), (108, 174),
]  # fmt: skip
BELLY = 130, 125
SURFACES = {"rock": (292, 108), "grass": (262, 160), "sky": (322, 42)}  # where the letters are
INK = 200, 20, 40
SHADE = 0.5  # of the light


def covered_and_shaded(still: np.ndarray, place: tuple[int, int], length: int = LENGTH) -> Case:
    """The rabbit crosses the letters in the first half, and the shadow comes in the second."""
    scale = max(still.shape) / BASE
    centre = scale * np.array(place)
    corner = np.int32(centre + scale * np.array([-20, 3])).tolist()
    lettered = cv2.putText(still.copy(), "Est. 1892", corner, 0, 0.3 * scale, INK, 2, cv2.LINE_AA)
    outline = cv2.fillPoly(np.zeros(still.shape[:2]), [np.int32(scale * np.array(RABBIT))], 1)
    outline, view = blur(outline, 0.6 * scale), np.array(still.shape[1::-1]) // 2
    centred = (pixel_grid(*view[::-1]) - view / 2) @ [1, 1j]
    scenes: tuple[Frames, Frames] = [], []
    for t in np.linspace(0, 1, length):
        seen = centred * np.exp(-0.15 * t + 0.2j * t) + scale * (50 * t - 25 + 8j * np.sin(6 * t))
        at = np.dstack([seen.real, seen.imag])
        on_rabbit = at + scale * (np.array(BELLY) + np.array([110 - 440 * t, 0]))
        cover = sample(outline, on_rabbit.clip(0, 2 * view - 1)).clip(0, 1)[..., None]
        shadow = (70 * (t - 0.7) / 0.2 - (seen.real + 0.5 * seen.imag) / scale) / 4
        light = 1 - (1 - SHADE) * shadow.clip(0, 1)[..., None]
        for scene, texture in zip(scenes, (still, lettered), strict=True):
            behind = light * sample(texture, at + centre)
            scene.append(to_uint8(behind + cover * (sample(still, on_rabbit) - behind)))
    return Case(*scenes)


def scores(output: Frames, case: Case) -> dict[str, float]:
    """Over all frames, and over the last quarter alone, when the letters lie in the shade."""
    last = np.s_[-len(output) // 4 :]
    shaded = placement(output[last], Case(case.source[last], case.truth[last]))
    return placement(output, case) | {"shaded IoU": shaded["IoU"]}


def main() -> None:
    (still,) = footage(CLIP, 1, SIDE)
    for name, place in SURFACES.items():
        case = covered_and_shaded(still, place)
        start = time.perf_counter()
        output = [*warpaint.restyle_frames(case.source, case.truth[0], resume=False)]
        figures = {"frames a second": LENGTH / (time.perf_counter() - start)} | scores(output, case)
        print(f"{name:8}", *(f"{key} {x:.3f} " for key, x in figures.items()))


if __name__ == "__main__":
    main()
