"""An editor and a carrier, as one model."""

import inspect
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Protocol
from uuid import uuid4

import cv2
import numpy as np

from warpaint.bookmarks import Bookmark
from warpaint.composite.enlarge import lift
from warpaint.composite.layers import TRACKED, Layer, over
from warpaint.errors import WarpaintError
from warpaint.images import Image, resize
from warpaint.models.flowvid.colour import Palette
from warpaint.models.protocol import Keyframe, Model
from warpaint.tracking.fields import soften

SEAM = 3  # pixels, at the size of the confidence


class Editor(Protocol):
    @property
    def edit_fingerprint(self) -> str: ...

    def draw(self, source: Image, start: Image, share: float, seed: int) -> Image:
        """A frame's new look, at its size: from a `start`, with a `share` of the usual strength."""
        ...


@dataclass(kw_only=True, eq=False, repr=False)
class EditorModel(Model):
    prompted = True
    editor: Editor
    carrier: Model
    seed: int
    lightly: float  # the share of the editor's strength with which it reworks a result
    calibration: bool

    def __post_init__(self) -> None:
        self.reworks = self.lightly > 0

    @cached_property
    def fingerprint(self) -> str:
        return self.carrier.fingerprint

    @cached_property
    def edit_fingerprint(self) -> str:
        return f"{self.editor.edit_fingerprint} {self.seed} {self.lightly} {self.calibration}"

    def edit(self, frame: Image, like: Keyframe | None = None) -> Image:
        return self.editor.draw(frame, frame, 1, self.seed)

    def rework(self, frame: Image, carried: Layer, like: Keyframe) -> Image:
        """Each pass would take the look further, so tracked paint and the first colours stay."""
        if isinstance(self.editor, FunctionEditor) and not self.editor.has_strength:
            return self.edit(frame)  # since it would apply its look twice
        drawn = self.editor.draw(frame, result := over(carried, frame), self.lightly, self.seed)
        if self.calibration:
            drawn = Palette(like).calibrate(drawn, frame)
        kept = resize(np.minimum(soften(carried.confidence, SEAM) / TRACKED, 1), frame.shape)
        return cv2.blendLinear(result, drawn, kept, 1 - kept)

    def propagate(
        self, keyframe: Keyframe, frames: Iterable[Image], bookmark: Bookmark | None = None
    ) -> Iterator[Layer]:
        return self.carrier.propagate(keyframe, frames, bookmark)

    def layer(self, keyframe: Keyframe) -> Layer:
        return self.carrier.layer(keyframe)

    def describe(self, keyframe: Keyframe) -> str | None:
        return self.carrier.describe(keyframe)

    def variant(self, keyframe: Keyframe) -> object:
        return self.carrier.variant(keyframe)


class FunctionEditor:
    def __init__(self, function: Callable[..., Any]) -> None:
        self.function, self.edit_fingerprint = function, uuid4().hex
        try:
            self.has_strength = "strength" in inspect.signature(function).parameters
        except ValueError:  # a compiled function has no signature
            self.has_strength = False

    def draw(self, source: Image, start: Image, share: float, seed: int) -> Image:
        strength = {"strength": share} if self.has_strength else {}
        picture = np.asarray(self.function(start.copy(), **strength))
        if picture.dtype != np.uint8 or picture.shape[2:] != (3,) or not picture.size:
            raise WarpaintError(
                "an editor must return an RGB picture of bytes, as a NumPy array or a Pillow "
                f"image, and not {picture.dtype} of shape {picture.shape}"
            )
        return lift(np.ascontiguousarray(picture), source)
