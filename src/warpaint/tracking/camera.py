"""Follow the camera by the part of the picture that stands still.

A motion is a 3x3 matrix on (x, y, 1). It leads from a frame to the picture that its name says.
"""

from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from warpaint.bookmarks import Stage
from warpaint.images import Image
from warpaint.tracking.fields import grey, shrunk
from warpaint.tracking.flow import Mask
from warpaint.tracking.light import overall_gain

Motion = NDArray[np.floating]

CORNERS, FEWEST = 300, 8
WINDOW = 15  # pixels round a corner
ASTRAY = 0.7  # pixels between a corner and the motion
STILL = 0.12  # pixels: a camera that seems to move less is on a tripod
PERSPECTIVE = 1.1  # the factor by which a homography must explain more corners to be believed
OVERLAP = 0.6  # of what it first matched, below which the reference is replaced


class Camera(Stage):
    """Each frame is aligned with a reference, so errors add up only when that is replaced."""

    REMEMBERS = ("previous", "reference", "to_reference", "onward", "matched")

    def __init__(self, key: Image, *, perspective: bool) -> None:
        self.previous = self.reference = grey(key)
        self.to_reference: Motion = np.eye(3)
        self.onward: Motion = np.eye(3)  # from the reference to the keyframe
        self.perspective, self.matched = perspective, np.array(0)

    @property
    def to_key(self) -> Motion:
        return self.onward @ self.to_reference

    def __call__(self, frame: Image, where: Mask, near: Mask | None = None) -> Motion:
        """To the keyframe, judged by the pixels in `where`: those `near`, if they are enough."""
        now, where = grey(frame), shrunk(where, WINDOW // 2)
        for region in [where] if near is None else [where & near, where]:
            corners = cv2.goodFeaturesToTrack(now, CORNERS, 0.005, 4, mask=region.view(np.uint8))
            if corners is not None and len(corners) > 4 * FEWEST:
                break
        guess = self.to_reference @ self._motion(now, self.previous, corners)[0]
        rest, matched = self._motion(now, pulled(self.reference, guess, now.shape), corners)
        self.to_reference, self.previous = guess @ rest, now
        self.matched = np.array(max(int(self.matched), matched))
        if apart(self.to_reference, now.shape, region) < STILL:
            self.to_reference = np.eye(3)
        to_key = self.to_key
        if matched < OVERLAP * self.matched or not matched:
            self.reference, self.onward, self.to_reference = now, to_key, np.eye(3)
            self.matched = np.array(0)
        return to_key

    def _motion(self, now: Image, other: Image, corners: Any) -> tuple[Motion, int]:
        """With the number of corners that agree. Where too few do, nothing has moved."""
        if corners is None:
            return np.eye(3), 0
        other = cv2.convertScaleAbs(other, alpha=overall_gain(now, other))
        there, found, _ = cv2.calcOpticalFlowPyrLK(now, other, corners, None, winSize=(WINDOW,) * 2)
        pairs = corners[found > 0], there[found > 0]
        if found.sum() < FEWEST:
            return np.eye(3), 0
        matrix, agreeing = cv2.estimateAffinePartial2D(*pairs, None, cv2.RANSAC, ASTRAY)
        if matrix is None or agreeing.sum() < FEWEST:
            return np.eye(3), 0
        if self.perspective:
            homography, more = cv2.findHomography(*pairs, cv2.RANSAC, ASTRAY)
            if homography is not None and more.sum() > PERSPECTIVE * agreeing.sum() + FEWEST / 2:
                return homography, int(more.sum())
        return np.vstack([matrix, [0, 0, 1]]), int(agreeing.sum())


def pulled(
    image: NDArray[Any],
    to_image: Motion,
    shape: tuple[int, ...],
    kind: int = cv2.INTER_LINEAR,
    border: int = cv2.BORDER_REPLICATE,
) -> NDArray[Any]:
    flags = kind | cv2.WARP_INVERSE_MAP
    return cv2.warpPerspective(image, to_image, shape[1::-1], None, flags, border)


def rescaled(motion: Motion, small: tuple[int, ...], large: tuple[int, ...]) -> Motion:
    """The same motion between pictures of another size."""
    x, y = large[1] / small[1], large[0] / small[0]
    grown = np.array([[x, 0, (x - 1) / 2], [0, y, (y - 1) / 2], [0, 0, 1]])
    return grown @ motion @ np.linalg.inv(grown)


def shifted(x: float, y: float) -> Motion:
    return np.array([[1, 0, x], [0, 1, y], [0, 0, 1]], np.float64)


def apart(motion: Motion, shape: tuple[int, ...], where: Mask | None = None) -> float:
    """The furthest that a motion takes a corner of the picture, or of the box round `where`."""
    box = (0, 0, *shape[1::-1]) if where is None else cv2.boundingRect(where.view(np.uint8))
    corners = box[:2] + np.array([[[0, 0], [0, 1], [1, 0], [1, 1]]], np.float64) * box[2:]
    return float(np.abs(cv2.perspectiveTransform(corners, motion) - corners).max())
