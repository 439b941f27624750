"""Keep paint inside a mask: still images that follow the motion, or one image for each frame."""

from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

import cv2
import numpy as np

from warpaint.bookmarks import Bookmark
from warpaint.errors import WarpaintError
from warpaint.images import Field, Image
from warpaint.media.clip import Clip
from warpaint.media.read import frame_at, open_clip
from warpaint.media.stills import SUFFIXES, Picture, check_shape, read_mask
from warpaint.models.protocol import Keyframe, Rendered
from warpaint.motion.fields import grey, grow, mean, paste, reduced, resize, scaled, shrink, size
from warpaint.motion.flow import Mask, warp
from warpaint.motion.tracker import Track, Tracker
from warpaint.pipeline.blend import fade
from warpaint.pipeline.footage import Footage
from warpaint.pipeline.models import code_digest
from warpaint.pipeline.pictures import Pictures, check_frames
from warpaint.pipeline.render import Renderer, Results
from warpaint.pipeline.store import Store, digest
from warpaint.pipeline.timeline import plan

NOISE = 12  # levels: compression leaves a mask's black and white about this far off
WINDOWS = (61, 15)  # pixels within which a new surface looks for ones of its colour


class Follower:
    """A model that carries a mask, in place of a painting, along the motion."""

    def __init__(self, resolution: int) -> None:
        self.resolution = resolution

    def propagate(
        self, keyframe: Keyframe, frames: Iterable[Image], bookmark: Bookmark | None = None
    ) -> Iterator[Rendered]:
        source, mask = keyframe
        shape = reduced(source.shape, self.resolution)
        tracker, small_mask = Tracker(resize(source, shape)), resize(mask, shape)
        previous = small_mask
        if bookmark:
            tracker.resume(bookmark)
            previous = bookmark["mask"]
        scale = mask.shape[1] / shape[1], mask.shape[0] / shape[0]
        for frame in frames:
            track = tracker(small := resize(frame, shape))
            previous = _carried(small, track, small_mask, previous)
            # Where it is tracked, the outline is as fine as it was drawn.
            drawn = warp(mask, resize(cv2.multiply(track.to_key, scale), mask.shape))
            sure = resize(shrink(track.tracked.view(np.uint8), 3), mask.shape, cv2.INTER_NEAREST)
            full = resize(previous, mask.shape)
            paste(full, drawn, sure > 0)
            yield Rendered(
                full, mean(track.tracked.view(np.uint8), 5), tracker.bookmark() | {"mask": previous}
            )


def _carried(frame: Image, track: Track, in_key: Image, previous: Image) -> Image:
    mask = warp(previous, track.to_previous, cv2.INTER_NEAREST)
    paste(mask, warp(in_key, track.to_key), track.tracked)
    new = track.revealed & ~track.tracked
    if new.any():
        paste(mask, _by_colour(frame, mask, ~new), new)
    return cv2.medianBlur(mask, 3)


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


def moving_mask(mask: Pictures | None) -> Path | None:
    """The video or folder, if that is what was given."""
    only = mask[0] if isinstance(mask, list | tuple) and len(mask) == 1 else mask
    if isinstance(only, str | Path) and (path := Path(only).expanduser()).exists():
        return path if path.is_dir() or path.suffix.lower() not in {*SUFFIXES, ".psd"} else None
    return None


def open_moving(path: Path, footage: Footage) -> Clip:
    clip = open_clip(path, limit=footage.limit)
    check_shape(path, (clip.width, clip.height), (footage.source.width, footage.source.height))
    return clip


def each_frame(masks: Clip, footage: Footage) -> Results:
    count, wanted = len(masks.times) - 1, footage.wanted
    if not wanted.stop <= count <= footage.count:
        more = " or more" * footage.source.ends_early
        raise WarpaintError(
            f"{masks.path}: has {count} frames, but {footage.source.path} has {footage.count}{more}"
        )
    images: Iterator[Image] = map(grey, masks.frames(wanted.start, wanted.stop))
    if masks.path.is_dir():
        images = (read_mask(file) for file in masks.files[wanted.start : wanted.stop])
    return (Rendered(image, np.ones((1, 1), np.float32)) for image in images)


def tracked(stills: Mapping[int, Picture], footage: Footage, store: Store) -> Renderer:
    check_frames(stills, footage)
    resolution = footage.options.working_resolution
    # Only runs that take their locks in the same order share these spans, so none waits for ever.
    order = footage.wanted.start, footage.keys

    def keyframe(index: int) -> Keyframe:
        frame = frame_at(footage.clip, index)
        return Keyframe(frame, resize(read_mask(stills[index]), frame.shape))

    return Renderer(
        clip=footage.clip,
        model=Follower(resolution),
        store=store,
        recipe=digest("mask", footage.recipe, code_digest(), resolution, order),
        keyframe=keyframe,
        stretches=plan(footage.shots, stills, footage.wanted),
        mix=fade,
        longest_lead=footage.longest_lead,
    )


def opacity(mask: Image, shape: tuple[int, ...], feather: float, *, invert: bool) -> Field:
    """The feather lies inside the mask, so that what is outside stays exactly as it was."""
    alphas = ((np.arange(256, dtype=np.float32) - NOISE) / (255 - 2 * NOISE)).clip(0, 1)
    alpha = cv2.LUT(resize(mask, shape), alphas[::-1] if invert else alphas)
    if feather and not alpha.all():
        depth = cv2.distanceTransform((alpha > 0).view(np.uint8), cv2.DIST_L2, 5)
        ramp = np.minimum(depth / np.float32(feather + 1), 1)
        alpha *= ramp * ramp * (3 - 2 * ramp)
    return alpha


def changed(image: Image, source: Image) -> Mask:
    """Where there is paint, including specks of it that came out in the source's own colour."""
    return shrink(grow(255 - cv2.inRange(image, source, source), 5), 5) > 0
