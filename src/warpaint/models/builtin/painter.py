"""The four stages that each frame of a span goes through, at the model's working size."""

from typing import NamedTuple

import cv2
import numpy as np

from warpaint.bookmarks import Bookmark
from warpaint.composite.layers import Layer, over
from warpaint.composite.mattes import changed
from warpaint.images import Field, Image, resize, to_field
from warpaint.models.builtin.analogy import Fit
from warpaint.models.builtin.detail import Enlarger
from warpaint.models.builtin.evidence import Testimony, Witness
from warpaint.models.builtin.sampler import Sampler
from warpaint.models.builtin.settings import Settings
from warpaint.models.builtin.steady import Brushwork
from warpaint.models.protocol import Keyframe
from warpaint.tracking.fields import mean
from warpaint.tracking.light import in_light_of
from warpaint.tracking.track import Track, standing_still

PASSES = 4  # over a lone frame, in which patches of borrowed strokes grow together


class Tracked(NamedTuple):
    frame: Image
    small: Image
    track: Track
    bookmark: dict  # each stage adds what it remembers, before it moves on to the next frame


class Painter:
    """Each stage may run on a thread of its own, but must see the frames in order."""

    def __init__(self, model: Settings, keyframe: Keyframe, bookmark: Bookmark | None) -> None:
        self.stick = model.stick
        self.shape = model.trackers.shape(keyframe.source.shape)
        source, painted = (resize(image, self.shape) for image in keyframe)
        fit = Fit(model.fit_steps, model.seed, model.device)
        self.witness = witness = Witness(source, painted, fit)
        self.tracker = model.trackers.dense(source, witness.marks)
        self.brushwork = Brushwork(keyframe)
        key = witness(source, standing_still(source)).evidence
        self.sampler = Sampler(
            model.denoiser, key, witness.change, model.steps, model.seed, model.merge
        )
        self.gatherers = [witness, witness.borrower, *filter(None, [witness.extent])]
        if bookmark:
            self.tracker.resume(bookmark)
            for stage in (*self.gatherers, self.sampler):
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

    def finish(self, t: Tracked, testimony: Testimony, change: Field, share: Field) -> Layer:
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
        image = cv2.addWeighted(t.frame, 1, change, 127.5, 0, dtype=cv2.CV_8U)
        layer = Layer(image, mean(track.confidence, 5), bookmark=t.bookmark)
        layer = layer._replace(colour=self.brushwork.restore(layer, t.frame))
        if testimony.alpha is None:
            return layer
        alpha = cv2.convertScaleAbs(resize(testimony.alpha, image.shape), alpha=255)
        opacity = cv2.min(alpha, changed(layer.colour, t.frame))
        return Layer(
            cv2.copyTo(layer.colour, opacity, t.frame.copy()), layer.confidence, opacity, t.bookmark
        )

    def afresh(self, frame: Image) -> Image:
        """Paint a frame as if all of it had just come into view."""
        if (extent := self.witness.extent) and not extent.most_of_it:
            return frame  # a local edit belongs to a thing in its own shot
        small, nowhere = resize(frame, self.shape), np.zeros(self.shape, bool)
        lost = standing_still(small)._replace(tracked=nowhere, held=nowhere)
        for track in [lost._replace(revealed=~nowhere), *[lost] * (PASSES - 1)]:
            layer = self.finish(*self.denoise(*self.gather(Tracked(frame, small, track, {}))))
        return over(layer, frame)

    def _shown(self, t: Tracked) -> Image:
        """The frame at the keyframe's exposure or, if `stick` decides, wholly in its light."""
        if self.stick is None:
            return cv2.convertScaleAbs(t.small, alpha=1 / t.track.exposure)
        return t.track.lit
