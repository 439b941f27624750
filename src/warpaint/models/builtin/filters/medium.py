"""A filter's three steps: gather the evidence, let the denoiser weigh it, and enlarge."""

from typing import NamedTuple

import cv2

from warpaint.bookmarks import Stage
from warpaint.images import Field, Image
from warpaint.models.builtin.filters.enlarger import Enlarger
from warpaint.models.builtin.filters.evidence import Evidence, Gatherer
from warpaint.models.builtin.filters.sampler import Sampler
from warpaint.models.builtin.look import Look
from warpaint.models.builtin.settings import Settings
from warpaint.models.protocol import Keyframe
from warpaint.tracking.track import Track, standing_still


class Plan(NamedTuple):
    evidence: Evidence
    to_texture: Field


class Filter:
    def __init__(self, look: Look, keyframe: Keyframe, settings: Settings) -> None:
        self.gatherer = gatherer = Gatherer(look)
        key = gatherer(look.source, standing_still(look.source))[0]
        self.sampler = Sampler(
            settings.denoiser, key, look.change, settings.steps, settings.seed, settings.merge
        )
        canvas: list[Stage] = [gatherer.canvas, gatherer.canvas.backdrop] if gatherer.canvas else []
        self.stages = [gatherer, *canvas], [self.sampler]
        if look.source.shape != keyframe.source.shape:
            self.enlarger = Enlarger(*keyframe, look.draft.change, look.fit)

    def plan(self, frame: Image, track: Track) -> tuple[Plan, Field]:
        evidence, likeness, to_texture = self.gatherer(frame, track)
        return Plan(evidence, to_texture), likeness

    def paint(self, plan: Plan) -> tuple[tuple[Plan, Field], Field]:
        change, share = self.sampler(plan.evidence)
        return (plan, share), change

    def enlarge(
        self, work: tuple[Plan, Field], change: Field, frame: Image, small: Image, light: float
    ) -> Image:
        (evidence, to_texture), share = work
        analogy = cv2.merge(evidence.analogy)
        change = self.enlarger(frame, small, change, analogy, to_texture, light * share)
        return cv2.addWeighted(frame, 1, change, 127.5, 0, dtype=cv2.CV_8U)
