"""What a tracker says of each frame."""

from typing import Any, NamedTuple, Protocol

import cv2
import numpy as np
from numpy.typing import NDArray

from warpaint.bookmarks import Bookmark
from warpaint.images import Field, Image
from warpaint.tracking.fields import paste
from warpaint.tracking.flow import Mask, warp

DOUBT = 16  # the mismatch, in 8-bit levels, that halves the confidence


class Track(NamedTuple):
    to_key: Field
    tracked: Mask  # elsewhere the surface is not in the keyframe, and `to_key` means nothing
    mismatch: Field  # between the frame and the keyframe at `to_key`, light aside
    to_previous: Field
    revealed: Mask  # not seen in the previous frame
    backdrop: Mask  # moves with the camera
    held: Mask  # part of a mark that moves as one piece
    lit: Image  # the frame in the keyframe's light
    exposure: float  # of the whole frame, where the keyframe's is 1

    @property
    def confidence(self) -> Field:
        return self.tracked / (1 + np.square(self.mismatch / DOUBT))

    def carried(self, in_key: NDArray[Any], previous: NDArray[Any]) -> NDArray[Any]:
        """A mask in this frame: the keyframe's where that is tracked, and else the last frame's."""
        mask = warp(previous, self.to_previous, cv2.INTER_NEAREST)
        paste(mask, warp(in_key, self.to_key), self.tracked)
        return mask


class Tracker(Protocol):
    """Call it with each frame in turn, leading away from its keyframe."""

    def __call__(self, frame: Image) -> Track: ...

    def bookmark(self) -> dict[str, NDArray[Any]]: ...

    def resume(self, bookmark: Bookmark) -> None: ...


def standing_still(key: Image) -> Track:
    """The keyframe's own track."""
    still, everywhere = np.zeros((*key.shape[:2], 2), np.float32), np.ones(key.shape[:2], bool)
    return Track(
        still, everywhere, still[..., 0], still, ~everywhere, everywhere, everywhere, key, 1
    )
