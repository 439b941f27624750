"""Marks, such as tattoos, labels and lettering: paint that lies on a surface and rides with it."""

import os
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import repeat

import numpy as np

from warpaint.bookmarks import Bookmark, joined, part
from warpaint.composite.layers import Layer
from warpaint.composite.mattes import changed
from warpaint.images import Field, Image
from warpaint.models.edits.decal import Decal, layer_of
from warpaint.models.edits.thing import ThingModel
from warpaint.models.protocol import Keyframe
from warpaint.streams import opencv_limited
from warpaint.tracking.planes.chart import Chart
from warpaint.tracking.planes.pieces import Box, pieces
from warpaint.tracking.planes.tracker import SurfaceTracker

CONFIDENCE_SIDE = 64  # pixels: the longer side of a layer's confidence


class MarkModel(ThingModel):
    """Its keyframes equal their source exactly, except where the marks are."""

    def layer(self, keyframe: Keyframe) -> Layer:
        decals = (Decal(*keyframe, *piece) for piece in _pieces(keyframe))
        return layer_of([(decal.box, decal.paint) for decal in decals], keyframe.source.shape)

    def propagate(
        self, keyframe: Keyframe, frames: Iterable[Image], bookmark: Bookmark | None = None
    ) -> Iterator[Layer]:
        shape, parts = keyframe.source.shape, _pieces(keyframe)
        marks = [Mark(keyframe, piece, part(bookmark or {}, n)) for n, piece in enumerate(parts)]
        # Their pictures are too small to share out, so each mark takes a core of its own.
        with opencv_limited(1), ThreadPoolExecutor(os.cpu_count()) as pool:
            for frame in frames:
                found = [*pool.map(Mark.__call__, marks, repeat(frame), repeat(self.stick))]
                patches = [(patch, trust) for patch, trust in found if patch]
                least = min((trust for _, trust in found), default=1)
                yield layer_of([patch for patch, _ in patches], shape)._replace(
                    confidence=_confidence([(box, c) for (box, _), c in patches], least, shape),
                    bookmark=joined({n: mark.surface.bookmark() for n, mark in enumerate(marks)}),
                )


class Mark:
    def __init__(self, keyframe: Keyframe, piece: tuple[Box, Image], bookmark: Bookmark) -> None:
        self.decal = Decal(*keyframe, *piece)
        self.surface = SurfaceTracker(Chart.around(keyframe.source, *piece))
        if bookmark:
            self.surface.resume(bookmark)

    def __call__(self, frame: Image, stick: float) -> tuple[tuple[Box, Field] | None, float]:
        """Its paint, unless that is out of sight, and its confidence."""
        if not (pose := self.surface(frame)):
            return None, 0
        pose = pose._replace(shade=pose.shade ** (1 - stick))
        return self.decal.drawn(self.surface.chart, pose, frame.shape), pose.confidence


def _pieces(keyframe: Keyframe) -> list[tuple[Box, Image]]:
    return pieces(changed(keyframe.painted, keyframe.source))


def _confidence(marks: list[tuple[Box, float]], least: float, shape: tuple[int, ...]) -> Field:
    """Each mark's own where it lies. Elsewhere the least, since a lost one may be anywhere."""
    scale = min(CONFIDENCE_SIDE / max(shape[:2]), 1)
    field = np.full([max(round(side * scale), 1) for side in shape[:2]], least, np.float32)
    for box, confidence in marks:
        down, across = (
            slice(max(int(s.start * scale) - 1, 0), int(s.stop * scale) + 2) for s in box
        )
        field[down, across] = confidence
    return field
