"""The four steps that each frame of a span goes through, whatever its medium."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import cv2
import numpy as np

from warpaint.bookmarks import Bookmark, Stage
from warpaint.composite.layers import Layer, over
from warpaint.composite.mattes import changed
from warpaint.images import Field, Image, resize, to_field
from warpaint.models.builtin.analogy import Fit
from warpaint.models.builtin.decals import Decals
from warpaint.models.builtin.extent import Extent
from warpaint.models.builtin.fills.medium import Fills
from warpaint.models.builtin.fills.palette import MISSED, PLAINLY_CEL, read_cel
from warpaint.models.builtin.filters.medium import Filter
from warpaint.models.builtin.look import FILTER, Look, Medium
from warpaint.models.builtin.settings import Settings
from warpaint.models.builtin.strokes.medium import Strokes
from warpaint.models.protocol import Keyframe
from warpaint.tracking.fields import mean
from warpaint.tracking.light import in_light_of
from warpaint.tracking.track import Track, standing_still

MOSTLY = 0.9  # of the picture, that an edit must cover to be a cel


class Work(NamedTuple):
    """A frame on its way. Each step adds its results, and what it remembers to the bookmark."""

    frame: Image
    small: Image
    shown: Image  # `small` at the keyframe's exposure or, if `stick` decides, wholly in its light
    track: Track
    bookmark: dict
    inner: Any = None  # the medium's own
    opacity: Field | None = None
    change: Field = np.zeros(0, np.float32)


class Painter:
    """Each step may run on a thread of its own, but must see the frames in order."""

    def __init__(self, settings: Settings, keyframe: Keyframe, bookmark: Bookmark | None) -> None:
        self.stick, self.shape = settings.stick, settings.trackers.shape(keyframe.source.shape)
        source, painted = (resize(image, self.shape) for image in keyframe)
        look = Look(source, painted, Fit(settings.fit_steps, settings.seed, settings.device))
        self.medium = _medium(look, keyframe, settings)
        marks = None if isinstance(self.medium, Fills) or not look.marks.any() else look.marks
        self.tracker = settings.trackers.dense(source, marks)
        self.decals = None if marks is None else Decals(to_field(source), look.change, marks)
        self.extent = None if look.edited.all() else Extent(look.edited)
        self.planning = [*self.medium.stages[0], *filter(None, [self.extent])]
        if bookmark:
            self.tracker.resume(bookmark)
            for stage in (*self.planning, *self.medium.stages[1]):
                stage.resume(bookmark)

    def track(self, frame: Image) -> Work:
        track = self.tracker(small := resize(frame, self.shape))
        shown = track.lit
        if self.stick is None:
            shown = cv2.convertScaleAbs(small, alpha=1 / track.exposure)
        return Work(frame, small, shown, track, self.tracker.bookmark())

    def plan(self, work: Work) -> Work:
        inner, likeness = self.medium.plan(work.shown, work.track)
        opacity = self.extent(work.track, likeness) if self.extent else None
        return _noted(work._replace(inner=inner, opacity=opacity), self.planning)

    def paint(self, work: Work) -> Work:
        inner, change = self.medium.paint(work.inner)
        return _noted(work._replace(inner=inner, change=change), self.medium.stages[1])

    def finish(self, work: Work) -> Layer:
        frame, small, shown, track, bookmark, inner, alpha, change = work
        if self.decals:
            change = self.decals.draw(change, to_field(shown), track)
        if self.stick is None and isinstance(self.medium, Fills):  # not even rounding may show
            change = (change + to_field(shown) + 1) * np.float32(track.exposure) - to_field(small)
            change -= 1
        elif self.stick is None:
            change = change * track.exposure
        else:
            painted = in_light_of(small, shown, shown + 127.5 * change, 1 - self.stick)
            change = (painted - small) / 127.5
        if frame.shape == small.shape:
            colour = cv2.addWeighted(frame, 1, change, 127.5, 0, dtype=cv2.CV_8U)
        else:
            light = track.exposure ** (1 - (self.stick or 0))
            colour = self.medium.enlarge(inner, change, frame, small, light)
        opacity = None
        if alpha is not None:
            opacity = cv2.convertScaleAbs(resize(alpha, frame.shape), alpha=255)
            opacity = cv2.min(opacity, changed(colour, frame))
            colour = cv2.copyTo(colour, opacity, frame.copy())
        return Layer(colour, mean(track.confidence, 5), opacity, bookmark)

    def afresh(self, frame: Image) -> Image:
        """Paint a frame as if all of it had just come into view."""
        if self.extent and not self.extent.most_of_it:
            return frame  # a local edit belongs to a thing in its own shot
        small, nowhere = resize(frame, self.shape), np.zeros(self.shape, bool)
        away = np.full((*self.shape, 2), 2 * max(self.shape), np.float32)
        new = standing_still(small)._replace(
            tracked=nowhere, held=nowhere, revealed=~nowhere, backdrop=nowhere, to_previous=away
        )
        return over(self.finish(self.paint(self.plan(Work(frame, small, small, new, {})))), frame)


def _medium(look: Look, keyframe: Keyframe, settings: Settings) -> Medium:
    most_missed = MISSED if look.unexplained > FILTER else PLAINLY_CEL
    if look.edited.mean() > MOSTLY and (cel := read_cel(look.painted, most_missed)):
        return Fills(look, keyframe, cel)
    return Strokes(look, keyframe) if look.is_handwork else Filter(look, keyframe, settings)


def _noted(work: Work, stages: Iterable[Stage]) -> Work:
    for stage in stages:
        work.bookmark.update(stage.bookmark())
    return work
