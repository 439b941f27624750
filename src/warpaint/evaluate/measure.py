"""One pass over a case's videos, which gives every score of every frame."""

import math
from collections import defaultdict
from collections.abc import Callable
from contextlib import closing
from typing import NamedTuple

import cv2
import numpy as np

from warpaint.evaluate import metrics
from warpaint.evaluate.judges import Judges, cosine
from warpaint.evaluate.lineup import Lineup
from warpaint.evaluate.manifest import SOURCE
from warpaint.evaluate.temporal import Motion, colour_step, sharpness, unit, warp_error
from warpaint.images import Image, resize
from warpaint.streams import ahead

THUMBNAIL = 320  # pixels on the longer side
HOTTEST = 0.25  # the change that the brightest colour of an error's picture stands for

Curves = dict[str, list[float]]  # each score's value at each frame; NaN where it has none


class Exhibit(NamedTuple):
    """A frame whose warp error exceeds the source's, and pictures that show why."""

    excess: float
    frame: int
    pictures: list[Image]  # the source, the frame before, the frame, its error, the occlusions


class Measured(NamedTuple):
    curves: dict[str, Curves]  # of the source and of each result
    occluded: list[float]  # the share of each frame that the warp error leaves out
    worst: dict[str, list[Exhibit]]


def measure(lineup: Lineup, judges: Judges, exhibits: int, tick: Callable[[], object]) -> Measured:
    prompt, cuts = lineup.case.prompt, set(lineup.cuts)
    text = judges.clip.read(prompt) if judges.clip and prompt else None
    followers = {name: _Follower(judges, text) for name in (SOURCE, *lineup.case.results)}
    source = followers[SOURCE]
    worst: dict[str, list[Exhibit]] = {name: [] for name in lineup.case.results}
    occluded: list[float] = []
    before: dict[str, Image] = {}
    with closing(ahead(lineup)) as moments:
        for index, (now, truth) in enumerate(moments):
            continues = index > 0 and index not in cuts
            motion = Motion.between(before[SOURCE], now[SOURCE]) if continues else None
            occluded.append(1 - float(motion.visible.mean()) if motion else math.nan)
            for name, follower in followers.items():
                follower.see(now[name], motion, now[SOURCE], source, truth)
            for name, kept in worst.items():
                excess = followers[name].curves["warp_error"][-1] - source.curves["warp_error"][-1]
                if motion and excess > (kept[-1].excess if len(kept) == exhibits else -math.inf):
                    pictures = _pictures(motion, now[SOURCE], before[name], now[name])
                    kept.append(Exhibit(excess, index, pictures))
                    kept[:] = sorted(kept, key=lambda exhibit: -exhibit.excess)[:exhibits]
            before = now
            tick()
    return Measured({name: dict(f.curves) for name, f in followers.items()}, occluded, worst)


class _Follower:
    """Scores one video frame by frame, and remembers what the next frame is compared with."""

    def __init__(self, judges: Judges, text: np.ndarray | None) -> None:
        self.networks = {"consistency": judges.features, "clip_frame": judges.clip}
        self.text = text
        self.curves: Curves = defaultdict(list)
        self.last: dict[str, np.ndarray] = {}
        self.colour = np.zeros(3)  # how far its surfaces' colours have moved since the last cut

    def see(
        self,
        image: Image,
        motion: Motion | None,
        original: Image,
        source: "_Follower",
        truth: Image | None,
    ) -> None:
        """There is no `motion` into a shot's first frame. The `source` has seen its frame first."""
        picture, last = unit(image), self.last
        vectors = {name: embed(image) for name, embed in self.networks.items() if embed}
        colours = cv2.cvtColor(picture, cv2.COLOR_RGB2Lab)
        self.last = {"picture": picture, "colours": colours, **vectors}
        if motion:
            self.colour += colour_step(motion, last["colours"], colours)
        else:
            self.colour[:] = 0
        scores = {
            "warp_error": warp_error(motion, last["picture"], picture) if motion else math.nan,
            **{n: cosine(last[n], vector) if motion else math.nan for n, vector in vectors.items()},
            "sharpness": sharpness(picture),
            "colour_drift": float(np.linalg.norm(self.colour - source.colour)),
            "edit": cv2.norm(image, original, cv2.NORM_L1) / image.size,
        }
        if self.text is not None:
            scores["clip_text"] = cosine(self.text, vectors["clip_frame"])
        if truth is not None:
            scores |= {"psnr": metrics.psnr(image, truth), "ssim": metrics.ssim(image, truth)}
        for name, value in scores.items():
            self.curves[name].append(value)


def summarise(curves: Curves) -> dict[str, float]:
    """Means over frames. PSNR is that of the mean error, or one exact frame would be infinite."""
    summary = {}
    for name, curve in curves.items():
        values = np.array([value for value in curve if not math.isnan(value)] or [math.nan])
        if name == "psnr":
            error = np.mean(10 ** (-values / 10))
            summary[name] = -10 * math.log10(error) if error else math.inf
        else:
            summary[name] = float(values.mean())
    return summary


def _pictures(motion: Motion, source: Image, before: Image, now: Image) -> list[Image]:
    error = np.abs(motion.change(unit(before), unit(now))).max(2) * motion.visible
    heat = cv2.applyColorMap(cv2.convertScaleAbs(error, alpha=255 / HOTTEST), cv2.COLORMAP_INFERNO)
    hidden = np.where(motion.visible[..., None], source // 3, np.uint8(255))
    scale = min(1, THUMBNAIL / max(now.shape))
    shape = tuple(max(1, round(side * scale)) for side in now.shape[:2])
    pictures = source, before, now, cv2.cvtColor(heat, cv2.COLOR_BGR2RGB), hidden
    return [resize(picture, shape) for picture in pictures]
