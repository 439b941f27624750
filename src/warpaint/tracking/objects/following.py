"""Follow an object's mask through frames that lead away from its keyframe."""

from collections.abc import Iterable, Iterator
from contextlib import closing
from itertools import islice
from typing import TYPE_CHECKING, NamedTuple

import cv2
import numpy as np

from warpaint.bookmarks import Bookmark
from warpaint.images import Field, Image, resize
from warpaint.tracking.fields import (
    difference,
    grey,
    grow,
    grown,
    largest,
    mean,
    paste,
    scaled,
    shrink,
    shrunk,
    size,
)
from warpaint.tracking.flow import Flows, Mask, warp
from warpaint.tracking.objects.matting import Known
from warpaint.tracking.track import Track, Tracker

if TYPE_CHECKING:
    from warpaint.tracking.objects.sam import Sam

EVERY = 3  # frames, of which SAM sees one
MEMORIES = 2  # of its latest frames, besides the keyframe; more are slower and no better
SURE = 6.0  # a logit
DOUBT = 8.0  # levels of mismatch along the flow, which halve a neighbouring frame's say
LOST, TOO_FAST = 0.08, 0.13  # a say that is none, and the share of the outline that may have it
SAME = 5.0  # levels within which a frame still shows what the keyframe did
RESAMPLED = 0.15  # of its local contrast, by which fine texture differs even so
WINDOWS = (61, 15)  # pixels within which a new surface looks for ones of its colour
STATE = "Sam.features", "Sam.pointers", "Sam.frame", "Sam.logits"


class Followed(NamedTuple):
    frame: Image
    mask: Image  # at the working size
    bookmark: Bookmark | None


def by_sam(
    sam: "Sam",
    flows: Flows,
    key: Image,
    mask: Image,
    frames: Iterable[Image],
    bookmark: Bookmark | None,
    exact: bool,
) -> Iterator[Followed]:
    """SAM sees every few frames, and flow carries its masks to those between, from both sides.

    For an `exact` outline, it also sees those in which the flow fails.
    A span's last frames may lack a later side. They get no bookmark, and so are never stored.
    """
    from warpaint.tracking.objects.sam import Memory

    first, latest, before = sam.start(key, mask)[1], [], list[tuple[Image, Field]]()
    if bookmark:
        features, pointers, frame, logits = (bookmark[name] for name in STATE)
        latest, before = [*map(Memory, features, pointers)], [(frame, logits)]
    shape, groups = mask.shape, _groups(iter(frames), EVERY if before else 1)
    with closing(sam.stage((group, sam.encode(group[-1])) for group in groups)) as encoded:
        for group, last in encoded:
            logits, memory = sam.follow(last, [first, *latest])
            after = resize(group[-1], shape), _logits(logits, shape)
            latest = [*latest, memory][-MEMORIES:]
            for frame in group[:-1]:
                between, unexplained = _between(resize(frame, shape), [*before, after], flows)
                if exact and unexplained > TOO_FAST:
                    between = _logits(sam.follow(sam.encode(frame), [first, *latest])[0], shape)
                yield Followed(frame, _mask(between), None)
            state = zip(STATE, (*map(np.stack, zip(*latest, strict=True)), *after), strict=True)
            is_whole, before = len(group) == EVERY or not before, [after]
            yield Followed(group[-1], _mask(after[1]), dict(state) if is_whole else None)


def _groups(frames: Iterator[Image], first: int) -> Iterator[list[Image]]:
    while group := [*islice(frames, first)]:
        yield group
        first = EVERY


def _between(frame: Image, sides: list[tuple[Image, Field]], flows: Flows) -> tuple[Field, float]:
    """Logits, and the share of their outline that neither side explains."""
    total = weights = np.zeros(frame.shape[:2], np.float32)
    for other, logits in sides:
        flow = flows.fine(frame, other)
        weight = 1 / (1 + np.square(difference(frame, warp(other, flow), 5) / DOUBT)) ** 2
        total, weights = total + weight * warp(logits, flow), weights + weight
    inside = total > 0
    outline = grown(inside, 9) & ~shrunk(inside, 9)
    return total / weights, float((weights[outline] < LOST).sum() / (outline.sum() + 1))


def _logits(coarse: Field, shape: tuple[int, ...]) -> Field:
    return resize(coarse.clip(-SURE, SURE), shape, cv2.INTER_CUBIC)


def _mask(logits: Field) -> Image:
    return 255 * (logits > 0).view(np.uint8)


class ByFlow:
    """Carries any shape, whether or not it is an object's. Call it with each small frame."""

    def __init__(self, tracker: Tracker, mask: Image, bookmark: Bookmark | None) -> None:
        self.tracker, self.in_key, self.mask = tracker, mask, mask
        if bookmark:
            tracker.resume(bookmark)
            self.mask = bookmark["ByFlow.mask"]

    def __call__(self, frame: Image) -> tuple[Image, Track, Bookmark]:
        track = self.tracker(frame)
        mask, new = track.carried(self.in_key, self.mask), track.revealed & ~track.tracked
        if new.any():
            paste(mask, _by_colour(frame, mask, ~new), new)
        self.mask = cv2.medianBlur(mask, 3)
        return self.mask, track, self.tracker.bookmark() | {"ByFlow.mask": self.mask}


def _by_colour(frame: Image, mask: Image, known: Mask) -> Image:
    """Each pixel joins the side of the mask whose known pixels nearby are closer to its colour."""
    colour, guess = frame.astype(np.float32), mask.copy()
    for window in WINDOWS:
        distances = []
        for side in (known & (mask > 127), known & (mask <= 127)):
            support = mean(side.view(np.uint8), window)
            typical = scaled(
                mean(cv2.copyTo(colour, side.view(np.uint8)), window), 1 / (support + 1e-6)
            )
            distances.append(np.where(support > 0.02, size(colour - typical), np.inf))
        paste(
            guess,
            255 * (distances[0] < distances[1]).view(np.uint8),
            np.isfinite(np.minimum(*distances)),
        )
    return guess


def tracked(key: Image, in_key: Field, track: Track) -> Known:
    """The keyframe's own matte, wherever a frame plainly still shows what the keyframe did.

    That keeps what SAM would not, such as a faint tower or a sky that fades into haze.
    """
    light = grey(track.lit)
    allowed = SAME + RESAMPLED * mean(grow(light, 3) - shrink(light, 3), 5)
    error = mean(cv2.absdiff(track.lit, warp(key, track.to_key, cv2.INTER_CUBIC)), 3)
    sure = track.tracked / (1 + (largest(error) / allowed) ** 4)
    to_key = resize(track.to_key * np.float32(in_key.shape[1] / key.shape[1]), in_key.shape)
    return Known(warp(in_key, to_key), resize(shrink(sure.astype(np.float32), 3), in_key.shape))
