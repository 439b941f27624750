"""Keep paint inside a mask: still images that follow the motion, or one image for each frame."""

from pathlib import Path

import cv2
import numpy as np

from warpaint.digests import code_digest, digest
from warpaint.errors import WarpaintError
from warpaint.images import Field, Image
from warpaint.media.clip import Source
from warpaint.media.masks import NOISE, MaskClip, is_empty, read_mask
from warpaint.media.read import frame_at
from warpaint.media.stills import SUFFIXES, Picture, label, same_shape, wrong_shape
from warpaint.models.protocol import Keyframe, Rendered
from warpaint.motion.fields import grow, resize, shrink
from warpaint.motion.flow import Mask
from warpaint.notices import Caution, Notify
from warpaint.pipeline.blend import fade
from warpaint.pipeline.follower import Follower
from warpaint.pipeline.footage import Footage
from warpaint.pipeline.pictures import Pictures, by_frame, listed, named
from warpaint.pipeline.render import Renderer, Results
from warpaint.pipeline.store import Store
from warpaint.pipeline.timeline import plan


class StillMasks:
    """Each is drawn on one frame, and tracked from there."""

    def __init__(
        self, masks: Pictures | None, source: Source, notify: Notify, invert: bool
    ) -> None:
        self.given, self.source, self.notify = [*listed(masks, source, notify)], source, notify
        self.files = [each.picture for each in self.given if isinstance(each.picture, Path)]
        empty = []
        for each in self.given:
            _check_shape(label(each.picture), (mask := read_mask(each.picture)).shape, source)
            empty += [_empty(label(each.picture), invert)] * is_empty(mask, invert=invert)
        if empty and len(empty) == len(self.given):
            raise WarpaintError(empty[0])
        for line in empty:
            notify(Caution(line))

    def place(self, footage: Footage) -> dict[int, Picture]:
        """By frame. With no frame given, a mask is of the keyframe that it names, or the first."""
        entries, shown = [], self.source.numbering.shown
        keys = footage.keys or [footage.first or 0]
        for each in self.given:
            first, *others = named(each, self.source.numbering, keys[:1]).frames
            frame = (
                first if each.frame is not None else next(f for f in (first, *others) if f in keys)
            )
            if frame != first:
                self.notify(
                    Caution(
                        f"{label(each.picture)} is taken as the mask of frame {shown(frame)}; "
                        f"for frame {shown(first)}, give it as {shown(first)}={label(each.picture)}"
                    )
                )
            entries.append((frame, each.picture))
        footage.aim(footage.keys, [frame for frame, _ in entries])
        footage.read()
        return by_frame(entries, footage.source)


def moving_mask(mask: Pictures | None) -> Path | None:
    """The video or folder, if that is what was given."""
    only = mask[0] if isinstance(mask, list | tuple) and len(mask) == 1 else mask
    if isinstance(only, str | Path) and (path := Path(only).expanduser()).exists():
        return path if path.is_dir() or path.suffix.lower() not in {*SUFFIXES, ".psd"} else None
    return None


def open_moving(path: Path, source: Source) -> MaskClip:
    masks = MaskClip(path)
    _check_shape(str(path), (masks.clip.height, masks.clip.width), source)
    return masks


def each_frame(masks: MaskClip, footage: Footage, *, invert: bool) -> Results:
    count, wanted = len(masks.clip.until(footage.limit).times) - 1, footage.wanted
    if not wanted.stop <= count <= footage.count:
        more = " or more" * footage.source.ends_early
        raise WarpaintError(
            f"{masks.clip.path}: has {count} frames, "
            f"but {footage.source.path} has {footage.count}{more}"
        )
    if all(is_empty(mask, invert=invert) for mask in masks.masks(0, count)):
        raise WarpaintError(_empty(str(masks.clip.path), invert))
    images = masks.masks(wanted.start, wanted.stop)
    return (Rendered(image, np.ones((1, 1), np.float32)) for image in images)


def tracked(stills: dict[int, Picture], footage: Footage, store: Store) -> Renderer:
    resolution = footage.options.working_resolution
    # Only runs that take their locks in the same order share these spans, so none waits for ever.
    order = footage.wanted.start, footage.keys

    def keyframe(index: int) -> Keyframe:
        frame = frame_at(footage.clip, index)
        return Keyframe(frame, resize(read_mask(stills[index]), frame.shape))

    return Renderer(
        clip=footage.clip,
        checksums=footage.source.checksums,
        model=Follower(resolution),
        store=store,
        recipe=digest(code_digest(Follower.__module__), resolution, order),
        keyframe=keyframe,
        stretches=plan(footage.shots, stills, footage.wanted),
        mix=fade,
        longest_lead=footage.longest_lead,
    )


def _check_shape(name: str, shape: tuple[int, ...], source: Source) -> None:
    if not same_shape(size := shape[::-1], video := (source.width, source.height)):
        raise wrong_shape(name, size, video)


def _empty(name: str, invert: bool) -> str:
    return (
        f"{name}: the mask is all {'white' if invert else 'black'}, which leaves nothing to paint"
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
