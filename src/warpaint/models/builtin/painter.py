"""The four stages that each frame of a span goes through, at the model's working size."""

from typing import TYPE_CHECKING, NamedTuple

import cv2
import numpy as np

from warpaint.bookmarks import Bookmark
from warpaint.images import Field, Image, to_field
from warpaint.models.builtin.analogy import Fit
from warpaint.models.builtin.detail import Enlarger
from warpaint.models.builtin.evidence import Testimony, Witness
from warpaint.models.builtin.sampler import Sampler
from warpaint.models.protocol import Keyframe, Rendered
from warpaint.motion.fields import mean, reduced, resize, scaled
from warpaint.motion.light import in_light_of
from warpaint.motion.tracker import Track, Tracker, standing_still

if TYPE_CHECKING:
    from warpaint.models.builtin.model import BuiltinModel


class Tracked(NamedTuple):
    frame: Image
    small: Image
    track: Track
    bookmark: dict  # each stage adds what it remembers, before it moves on to the next frame


class Painter:
    """Each stage may run on a thread of its own, but must see the frames in order."""

    def __init__(
        self, model: "BuiltinModel", keyframe: Keyframe, bookmark: Bookmark | None
    ) -> None:
        self.stick = model.stick
        self.shape = reduced(keyframe.source.shape, model.resolution)
        source, painted = (resize(image, self.shape) for image in keyframe)
        fit = Fit(model.fit_steps, model.seed, model.device)
        self.witness = witness = Witness(source, painted, fit)
        self.tracker = Tracker(source, witness.marks)
        key = witness(source, standing_still(source)).evidence
        self.sampler = Sampler(
            model.denoiser, key, witness.change, model.steps, model.seed, model.merge
        )
        self.gatherers = [witness, witness.borrower, *filter(None, [witness.extent])]
        if bookmark:
            for stage in (self.tracker, *self.gatherers, self.sampler):
                stage.resume(bookmark)
        self.enlarger = None
        if self.shape != keyframe.source.shape[:2]:
            self.enlarger = Enlarger(*keyframe, witness.key_analogy, fit)

    def track(self, frame: Image) -> Tracked:
        small = resize(frame, self.shape)
        return Tracked(frame, small, self.tracker(small), self.tracker.bookmark())

    def gather(self, t: Tracked) -> tuple[Tracked, Testimony]:
        testimony = self.witness(self._shown(t), t.track)
        for stage in self.gatherers:
            t.bookmark.update(stage.bookmark())
        return t, testimony

    def denoise(self, t: Tracked, testimony: Testimony) -> tuple[Tracked, Testimony, Field, Field]:
        change, share = self.sampler(testimony.evidence)
        t.bookmark.update(self.sampler.bookmark())
        return t, testimony, change, share

    def finish(self, t: Tracked, testimony: Testimony, change: Field, share: Field) -> Rendered:
        shown, track = self._shown(t), t.track
        if decals := self.witness.decals:
            change = decals.draw(change, to_field(shown), track)
            share = np.maximum(share, track.held)
        if self.stick is None:
            change = change * track.exposure
        else:
            painted = in_light_of(t.small, shown, shown + 127.5 * change, 1 - self.stick)
            change = (painted - t.small) / 127.5
        if self.enlarger:
            analogy = cv2.merge(testimony.evidence.analogy)
            share = share * track.exposure ** (1 - (self.stick or 0))
            change = self.enlarger(t.frame, t.small, change, analogy, testimony.to_lender, share)
        if testimony.alpha is not None:
            change = scaled(change, resize(testimony.alpha, t.frame.shape))
        image = cv2.addWeighted(t.frame, 1, change, 127.5, 0, dtype=cv2.CV_8U)
        return Rendered(image, mean(track.confidence, 5), t.bookmark)

    def _shown(self, t: Tracked) -> Image:
        """The frame at the keyframe's exposure or, if `stick` decides, wholly in its light."""
        if self.stick is None:
            return cv2.convertScaleAbs(t.small, alpha=1 / t.track.exposure)
        return t.track.lit
