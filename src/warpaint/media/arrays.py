"""Pictures in the forms that programs hold them in."""

from typing import Any

import numpy as np

from warpaint.errors import WarpaintError
from warpaint.images import Image

CHANNELS = (1, 3, 4)
OVERSHOOT = 0.5  # by which resampling or a network may take floats beyond 1


def to_levels(picture: Any, *, guess: bool = True, deep: bool = False) -> Image:
    """Grey, RGB or RGBA bytes, channels last, from an array or a tensor of any usual type.

    Floats run from 0 to 1, or to 255 if we may `guess`, which a dark frame of a clip would mislead.
    With `deep`, 16-bit numbers stay as they are.
    """
    if hasattr(picture, "detach"):  # a tensor, known without waiting for torch to load
        picture = (picture.float() if picture.is_floating_point() else picture).numpy(force=True)
    values = np.asarray(picture)
    if values.ndim == 4 and len(values) == 1:
        values = values[0]
    if values.ndim == 3 and values.shape[0] in CHANNELS and values.shape[2] not in CHANNELS:
        values = values.transpose(1, 2, 0)
    is_picture = values.ndim == 2 or (values.ndim == 3 and values.shape[2] in CHANNELS)
    if not is_picture or not values.size or values.dtype.kind not in "biuf":
        raise WarpaintError(
            "a picture must be a path, a Pillow image, or numbers shaped (height, width, 3), "
            f"not {type(picture).__name__} {values.shape}"
        )
    if values.dtype != np.uint8 and not (deep and values.dtype == np.uint16):
        scale = np.float32(255 / _white(values, guess))
        values = np.rint(values * scale).clip(0, 255).astype(np.uint8)
    return np.ascontiguousarray(values[..., 0] if values.shape[2:] == (1,) else values)


def _white(values: np.ndarray, guess: bool) -> float:
    low, high = float(values.min()), float(values.max())
    whites = {"b": [1], "f": [1, 255]}.get(values.dtype.kind, [255, 65535])
    if values.dtype.str[1:] == "u2" and (high != 1 or not guess):  # a mask may hold 0 and 1
        whites = [65535]
    for white in whites if guess else whites[:1]:
        if -OVERSHOOT / 2 <= low <= high <= white + OVERSHOOT:
            return white
    raise WarpaintError(
        f"a picture's values must run from 0 to {whites[0]}, not from {low:.3g} to {high:.3g}"
    )
