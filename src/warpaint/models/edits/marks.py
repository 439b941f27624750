"""Marks, such as tattoos, labels and lettering: paint that lies on a surface and rides with it."""

from collections.abc import Iterable, Iterator
from contextlib import ExitStack, closing

import numpy as np

from warpaint.bookmarks import Bookmark, joined, part
from warpaint.composite.layers import Layer
from warpaint.composite.mattes import changed
from warpaint.images import Field, Image
from warpaint.models.edits.decal import Decal, layer_of
from warpaint.models.edits.thing import ThingModel
from warpaint.models.protocol import Keyframe
from warpaint.streams import ahead, copies, threads_limited
from warpaint.tracking.planes.chart import Chart
from warpaint.tracking.planes.pieces import Box, pieces
from warpaint.tracking.planes.tracker import Pose, SurfaceTracker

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
        decals = [Decal(*keyframe, *piece) for piece in parts]
        charts = [Chart.around(keyframe.source, *piece) for piece in parts]
        frames, *own = copies(frames, len(parts) + 1)
        # Their pictures are too small to share out, so each surface takes a core of its own.
        with threads_limited(1), ExitStack() as running:
            tracks = [
                running.enter_context(closing(ahead(_poses(*each, part(bookmark or {}, n)))))
                for n, each in enumerate(zip(charts, own, strict=True))
            ]
            for _, *found in zip(frames, *tracks, strict=True):
                poses = [pose for pose, _ in found]
                drawn = self._drawn(zip(decals, charts, poses, strict=True), shape)
                yield drawn._replace(bookmark=joined({n: x for n, (_, x) in enumerate(found)}))

    def _drawn(
        self, marks: Iterable[tuple[Decal, Chart, Pose | None]], shape: tuple[int, ...]
    ) -> Layer:
        patches, trusts, least = [], [], 1.0
        for decal, chart, pose in marks:
            least = min(least, pose.confidence if pose else 0)
            lit = pose and pose._replace(shade=pose.shade ** (1 - self.stick))
            if lit and (patch := decal.drawn(chart, lit, shape)):
                patches.append(patch)
                trusts.append((patch[0], lit.confidence))
        return layer_of(patches, shape)._replace(confidence=_confidence(trusts, least, shape))


def _poses(
    chart: Chart, frames: Iterable[Image], bookmark: Bookmark
) -> Iterator[tuple[Pose | None, Bookmark]]:
    surface = SurfaceTracker(chart)
    if bookmark:
        surface.resume(bookmark)
    for frame in frames:
        yield surface(frame), surface.bookmark()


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
