"""Training examples: the evidence that real tracking gathers on a scene, and the right answer.

Tracking is slow, so a fixed number of scenes is kept on disk, and batches are crops of them.
"""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch

from warpaint.images import Field, to_field
from warpaint.models.builtin.analogy import Fit
from warpaint.models.builtin.filters.evidence import Gatherer
from warpaint.models.builtin.look import Look
from warpaint.staging import staged
from warpaint.tracking.fields import difference
from warpaint.tracking.flow import warp
from warpaint.tracking.track import standing_still
from warpaint.tracking.trackers import Trackers
from warpaint.training.builtin.edits import random_edit
from warpaint.training.builtin.scenes import SIZE, scene

RUN = 5  # frames in a row, from the end of a scene
CROP = 64
FIT_STEPS = 150
PLANES = {
    "analogy": 3,
    "terms": 27,
    "hints": 7,
    "to_previous": 2,
    "change": 3,
    "steady": 1,
    "source": 3,
}


def example(seed: int) -> Field:
    """(1 + RUN, planes, height, width): the keyframe, then the run."""
    rng = np.random.default_rng(seed)
    source, edit = random_edit(rng, scene(rng, int(rng.integers(RUN + 2, 15))))
    look = Look(source[0], edit[0], Fit(FIT_STEPS, seed, torch.device("cpu")))
    gatherer, tracker, rows = Gatherer(look), Trackers().dense(source[0], look.marks), []
    for index, frame in enumerate(source):
        track = tracker(frame) if index else standing_still(frame)
        evidence = gatherer(frame, track)[0]
        before, after = (to_field(image).transpose(2, 0, 1) for image in (frame, edit[index]))
        steady = difference(edit[index], warp(edit[index - 1], track.to_previous), 1) < 12
        planes = (*evidence, after - before, steady, before)
        rows.append(np.concatenate([part.reshape(-1, SIZE, SIZE) for part in planes]))
    return np.stack([rows[0], *rows[-RUN:]])


@dataclass
class Examples:
    """Called with a seed, it gives a batch: (1 + RUN, clips, planes, CROP, CROP)."""

    folder: Path
    count: int
    clips: int

    def __call__(self, seed: int) -> Field:
        rng = np.random.default_rng(seed)
        crops = []
        for number in rng.integers(self.count, size=self.clips).tolist():
            y, x = rng.integers(-8, SIZE - CROP + 9, 2).clip(0, SIZE - CROP)
            crops.append(self.stored(number)[..., y : y + CROP, x : x + CROP])
        return np.stack(crops, 1)

    def stored(self, number: int) -> Field:
        path = self.folder / f"{number:06}.npy"
        if not path.exists():
            with staged(path, overwrite=True) as draft:
                np.save(draft, example(number).astype(np.float16))
        return np.load(path, mmap_mode="r")
