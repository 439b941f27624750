"""Marks, such as tattoos, labels and lettering: paint that lies on a surface and rides with it."""

from collections.abc import Iterable, Iterator

import numpy as np

from warpaint.bookmarks import Bookmark
from warpaint.composite.layers import Layer
from warpaint.composite.mattes import changed
from warpaint.digests import code_digest, digest
from warpaint.images import Field, Image
from warpaint.models.edits.decal import Decal, layer_of
from warpaint.models.protocol import Keyframe, Model
from warpaint.tracking.planes.chart import Chart
from warpaint.tracking.planes.pieces import Box, pieces
from warpaint.tracking.planes.tracker import SurfaceTracker
from warpaint.tracking.trackers import Trackers

CONFIDENCE_SIDE = 64  # pixels: the longer side of a layer's confidence


class MarkModel(Model):
    """Its keyframes equal their source exactly, except where the marks are."""

    def __init__(self, trackers: Trackers) -> None:
        self.trackers = trackers
        self.fingerprint = digest(code_digest(__name__), trackers.fingerprint)

    def layer(self, keyframe: Keyframe) -> Layer:
        decals = (Decal(*keyframe, *piece) for piece in _pieces(keyframe))
        return layer_of([(decal.box, decal.paint) for decal in decals], keyframe.source.shape)

    def propagate(
        self, keyframe: Keyframe, frames: Iterable[Image], bookmark: Bookmark | None = None
    ) -> Iterator[Layer]:
        shape, parts = keyframe.source.shape, _pieces(keyframe)
        decals = [Decal(*keyframe, *piece) for piece in parts]
        surfaces = [SurfaceTracker(Chart.around(keyframe.source, *piece)) for piece in parts]
        for number, surface in enumerate(surfaces if bookmark else []):
            surface.resume(_of_mark(bookmark or {}, number))
        for frame in frames:
            patches, trusts = [], []
            state: dict[str, np.ndarray] = {}
            for number, (decal, surface) in enumerate(zip(decals, surfaces, strict=True)):
                pose = surface(frame)
                trusts.append(pose.confidence if pose else 0)
                if pose and (patch := decal.drawn(surface.chart, pose, shape)):
                    patches.append((*patch, pose.confidence))
                state |= {f"{name}.{number}": x for name, x in surface.bookmark().items()}
            confidence = _confidence(
                [(box, c) for box, _, c in patches], min(trusts, default=1), shape
            )
            layer = layer_of([(box, paint) for box, paint, _ in patches], shape)
            yield layer._replace(confidence=confidence, bookmark=state)


def _pieces(keyframe: Keyframe) -> list[tuple[Box, Image]]:
    return pieces(changed(keyframe.painted, keyframe.source))


def _of_mark(bookmark: Bookmark, number: int) -> Bookmark:
    suffix = f".{number}"
    return {name.removesuffix(suffix): x for name, x in bookmark.items() if name.endswith(suffix)}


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
