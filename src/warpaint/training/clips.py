"""Random clips from captioned videos, with the flow conditions that need no network."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path

import cv2
import numpy as np
from torch.utils.data import get_worker_info

from warpaint.errors import WarpaintError
from warpaint.images import Field, Image, resize
from warpaint.media.clip import Clip
from warpaint.media.read import open_clip
from warpaint.models.flowvid.sampling.conditions import measure_motion, warp_first
from warpaint.tracking.flow import dis_flow
from warpaint.training.captions import Video
from warpaint.training.recipe import Recipe

log = logging.getLogger(__name__)


@dataclass
class Example:
    """Stacks with one entry for each frame."""

    frames: Image
    warped: Image  # the first frame, moved to each frame's place
    occlusion: Field
    hint: Image | None
    caption: str
    broken: int = 0  # how many videos were skipped on the way to this one


@dataclass
class Clips:
    videos: Sequence[Video]
    recipe: Recipe
    size: int
    _lengths: dict[Path, int] = field(default_factory=dict)  # counting decodes a whole video
    _reported: set[Path] = field(default_factory=set)

    def draw(self, seed: int) -> list[Example]:
        if get_worker_info():
            cv2.setNumThreads(0)  # its pool of threads does not survive a fork
        rng = np.random.default_rng(seed)
        return [self.example(rng) for _ in range(self.recipe.clips)]

    def example(self, rng: np.random.Generator) -> Example:
        """A clip from a random video, or from another if that one is broken or too short."""
        faults: dict[Path, WarpaintError] = {}
        for video in self._shuffled(rng):
            try:
                example = self._read(video, rng)
            except WarpaintError as error:
                faults[video.path] = error
                continue
            for path in faults.keys() - self._reported:
                log.warning("Skipped %s", faults[path])
            self._reported |= faults.keys()
            example.broken = len(faults)
            return example
        raise WarpaintError(f"no video can be trained on; {faults[min(faults)]}")

    def _shuffled(self, rng: np.random.Generator) -> Iterator[Video]:
        """Shuffling a large folder takes a while, and the first pick nearly always does."""
        first = int(rng.integers(len(self.videos)))
        yield self.videos[int(first)]
        yield from (self.videos[i] for i in rng.permutation(len(self.videos)) if i != first)

    def _read(self, video: Video, rng: np.random.Generator) -> Example:
        clip, gaps = open_clip(video.path), self.recipe.frames - 1
        length = self._length(clip)
        intervals = [interval for interval in self.recipe.intervals if gaps * interval < length]
        if not intervals:
            least = gaps * min(self.recipe.intervals) + 1
            raise WarpaintError(f"{video.path}: has {length} frames, and a clip spans {least}")
        interval = int(rng.choice(intervals))
        start = int(rng.integers(length - gaps * interval))
        chosen = range(start, start + gaps * interval + 1, interval)
        hint = None
        if video.hint:
            hints = open_clip(video.hint)
            if self._length(hints) != length:
                raise WarpaintError(f"{video.hint}: does not have its video's {length} frames")
            hint = self._squares(hints, chosen)
        frames = self._squares(clip, chosen)
        motion = measure_motion(frames, dis_flow)
        return Example(frames, warp_first(frames[0], motion), motion.occlusion, hint, video.caption)

    def _length(self, clip: Clip) -> int:
        if clip.path not in self._lengths:
            self._lengths[clip.path] = len(clip.times) - 1
        return self._lengths[clip.path]

    def _squares(self, clip: Clip, chosen: range) -> Image:
        """The largest square at the centre of each chosen frame, at the training size."""
        side = min(clip.width, clip.height)
        top, left = (clip.height - side) // 2, (clip.width - side) // 2
        frames = islice(clip.frames(chosen.start, chosen.stop), 0, None, chosen.step)
        crops = (frame[top : top + side, left : left + side] for frame in frames)
        return np.stack([resize(crop, (self.size, self.size), cv2.INTER_CUBIC) for crop in crops])
