"""A painting that has found its frame, and whether it is a touch-up on top of the others."""

from collections.abc import Callable, Sequence
from pathlib import Path

import cv2
import numpy as np
import PIL.Image

from warpaint.images import Image, resize
from warpaint.media.stills import Picture, label, read_layer
from warpaint.media.unchanged import Unchanged
from warpaint.project.framing import WHOLE, laid_on, placed_layer
from warpaint.project.timeline import keys_in

FAINTEST = 16  # of 255: the colour of paint with less opacity is mostly rounding


class Painting:
    """A picture that is read when needed, so that there can be any number."""

    def __init__(self, picture: Picture) -> None:
        self.picture, self.framing = picture, WHOLE
        self.is_layer = False  # it holds paint, but is mostly transparent
        self.cover: Callable[[], Image | None] = lambda: None  # its frame's alpha
        self.unchanged = Unchanged([picture]) if isinstance(picture, Path) else None

    def name(self, frame: int) -> str:
        """For a user, who knows a picture in memory only by its `frame`."""
        return label(self.picture) if isinstance(self.picture, Path) else f"keyframe {frame}"

    def on(self, frame: Image) -> Image:
        """On a cut-out, it counts only as far as that shows, and is as opaque as that at most."""
        layer, cover = self._read(), self.cover()
        if cover is None:
            return laid_on(frame, layer, self.framing)
        if self.framing == WHOLE:
            alpha = np.asarray(layer.getchannel("A"))
            share = cv2.divide(alpha, resize(cover, alpha.shape), scale=255)
            layer.putalpha(PIL.Image.fromarray(share))
        return cv2.copyTo(laid_on(frame, layer, self.framing), cover, frame.copy())

    def aligned(self, frame: Image) -> Image:
        """In the frame's own framing, and still transparent where it was."""
        if self.framing == WHOLE:
            return np.asarray(self._read())
        if self.is_layer:
            return np.asarray(placed_layer(self._read(), self.framing, frame.shape[1::-1]))
        return self.on(frame)

    def colours(self) -> Image:
        """Of its paint, as (count, 3)."""
        layer = np.asarray(self._read())
        return layer[layer[..., 3] >= min(FAINTEST, layer[..., 3].max())][:, :3]

    def _read(self) -> PIL.Image.Image:
        layer = read_layer(self.picture)
        if self.unchanged:
            self.unchanged.check()
        return layer


ByFrame = dict[int, Painting]


def base_and_touch_ups(
    opaque: ByFrame, layers: ByFrame, shots: Sequence[range], *, other_look: bool
) -> tuple[ByFrame, ByFrame]:
    """With no opaque keyframe or `other_look` to lie on, each shot's first layer is the base."""
    if opaque or other_look:
        return opaque, layers
    base = {key: layers[key] for shot in shots for key in keys_in(shot, [*layers])[:1]}
    return base, {key: layer for key, layer in layers.items() if key not in base}
