"""What lies behind a thing, gathered from the frames in which it was elsewhere."""

from typing import NamedTuple

import cv2
import numpy as np

from warpaint.bookmarks import Stage
from warpaint.images import Field, Image, resize
from warpaint.models.edits.filling import filled
from warpaint.tracking.camera import Motion, apart, pulled, rescaled, shifted
from warpaint.tracking.fields import (
    beyond,
    grey,
    grown,
    local_mean,
    mean,
    paste,
    size,
    soften,
    spread,
)
from warpaint.tracking.flow import Mask
from warpaint.tracking.light import overall_gain

MARGIN = 0.12  # of the picture: the plate's border, and how far the camera moves before it follows
UNKNOWN, PAINTED, SEEN, IN_KEY, LIKELY, CERTAIN = 0, 1, 2, 8, 10, 48  # votes for a pixel's colour
AGREES = 14.0  # levels between a frame and the plate, light aside
LIGHT = 31  # pixels: the window over which light changes


class View(NamedTuple):
    """The plate as one frame would show it."""

    picture: Image  # at full size
    foreign: Mask  # where the frame shows something else, at the working size
    recent: Mask  # where the plate has only lately taken its colour, as of someone who stopped


class CleanPlate(Stage):
    """Each pixel keeps the colour that most frames voted for, so passers-by leave no trace.

    It is held in the keyframe's light, and resampled only when the camera has moved far.
    """

    REMEMBERS = ("picture", "votes", "from_key")

    def __init__(self, painted: Image, hole: Mask) -> None:
        """`hole` is at the working size."""
        self.full, self.small = painted.shape[:2], hole.shape
        x, y = (round(MARGIN * side) for side in hole.shape[::-1])
        self.from_key = self.centred = shifted(x, y)
        votes = np.where(hole, PAINTED, IN_KEY).astype(np.uint8)
        self.votes = cv2.copyMakeBorder(votes, y, y, x, x, cv2.BORDER_CONSTANT)
        shape = [
            round(a * b / c)
            for a, b, c in zip(self.votes.shape, self.full, self.small, strict=True)
        ]
        self.picture = self._pulled(painted, np.linalg.inv(self.centred), tuple(shape))

    def __call__(
        self, frame: Image, small: Image, to_key: Motion, hole: Mask, resting: bool
    ) -> View:
        self._follow(to_key)
        to_plate = self.from_key @ to_key
        votes = pulled(self.votes, to_plate, self.small, cv2.INTER_NEAREST, cv2.BORDER_CONSTANT)
        held = self._pulled(self.picture, to_plate, self.full)
        before = resize(held, self.small)
        known = ~hole & (votes > UNKNOWN)
        gain = overall_gain(*(grey(x)[known, None] for x in (small, before))) if known.any() else 1
        error = small - np.float32(gain) * before
        light = _light(error, known)
        foreign = mean(beyond(small - light, np.float32(gain) * before), 3) > AGREES
        agrees = known & ~grown(foreign, 5)
        # Right at the hole's edge, every difference is carried on, so that no seam shows.
        seam = spread(error - light, agrees) if agrees.any() else 0
        picture = cv2.addWeighted(
            held, gain, resize(light + seam, self.full), 1, 0, dtype=cv2.CV_8U
        )
        if (unknown := hole & (votes == UNKNOWN)).any():
            paste(picture, frame, self._large(~hole))
            picture = filled(picture, ~self._large(unknown))
        seen = frame.copy()
        paste(seen, picture, self._large(unknown))
        unlit = cv2.addWeighted(
            seen, 1 / gain, resize(light, self.full), -1 / gain, 0, dtype=cv2.CV_8U
        )
        # Parallax outdates the plate, and a moving thing may cover someone who has just stopped.
        most = CERTAIN if resting and apart(to_key, self.small) < 1 else LIKELY
        differs = mean(size(error - light), 3) > 3 * AGREES
        counted = np.where(differs, votes - 1, np.minimum(votes + 1, most))
        new = ~hole & ((votes < SEEN) | (counted < SEEN))
        counted = np.where(hole, np.maximum(votes, PAINTED), np.where(new, SEEN, counted))
        self._keep(unlit, counted, new | unknown, np.linalg.inv(to_plate))
        return View(picture, foreign & known & (votes > SEEN), known & (votes < IN_KEY))

    def _keep(self, frame: Image, votes: Image, new: Mask, to_frame: Motion) -> None:
        votes, new, shown = (
            pulled(x, to_frame, self.votes.shape, cv2.INTER_NEAREST, cv2.BORDER_CONSTANT)
            for x in (votes, new.view(np.uint8), np.ones_like(votes))
        )
        self.votes = cv2.copyTo(votes, shown, self.votes.copy())
        if new.any():
            new = resize(new, self.picture.shape, cv2.INTER_NEAREST)
            self.picture = cv2.copyTo(
                self._pulled(frame, to_frame, new.shape), new, self.picture.copy()
            )

    def _follow(self, to_key: Motion) -> None:
        """Move the plate to the present view, before that leaves it."""
        back = self.from_key @ to_key @ np.linalg.inv(self.centred)
        if apart(back, self.votes.shape) > 0.8 * MARGIN * min(self.small):
            self.picture = self._pulled(self.picture, back, self.picture.shape)
            self.votes = pulled(
                self.votes, back, self.votes.shape, cv2.INTER_NEAREST, cv2.BORDER_CONSTANT
            )
            self.from_key = self.centred @ np.linalg.inv(to_key)

    def _pulled(self, picture: Image, motion: Motion, shape: tuple[int, ...]) -> Image:
        return pulled(picture, rescaled(motion, self.small, self.full), shape, cv2.INTER_CUBIC)

    def _large(self, mask: Mask) -> Mask:
        return resize(mask.view(np.uint8), self.full, cv2.INTER_NEAREST).view(bool)


def _light(error: Field, known: Mask) -> Field:
    """The part of a difference that varies slowly, whatever passes through it."""
    light = np.zeros_like(error)
    for _ in range(2):
        weight = known / (1 + np.square(size(error - light) / (3 * AGREES))) ** 2
        light = soften(local_mean(error, weight, LIGHT), LIGHT)
    return light
