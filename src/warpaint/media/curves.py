"""Transfer curves, between a file's signal and linear light in which diffuse white is 1."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import cv2
import numpy as np

from warpaint.images import Field

WHITE_NITS = 203  # diffuse white in HDR, by BT.2408
PQ_NITS, HLG_NITS = 10000, 1000
PQ_M1, PQ_M2 = 2610 / 16384, 2523 / 32
PQ_C1, PQ_C2, PQ_C3 = 107 / 128, 2413 / 128, 2392 / 128
HLG_A, HLG_B, HLG_C, HLG_GAMMA = 0.17883277, 0.28466892, 0.55991073, 1.2
BT2020_LUMA = np.array([0.2627, 0.678, 0.0593], np.float32)
CINEON_WHITE, CINEON_DECADE = 685 / 1023, 300 / 1023  # of the signal
CINEON_BLACK = 10 ** ((95 - 685) / 300)
TINY = 1e-12


class Curve(NamedTuple):
    to_light: Callable[[Field], Field]
    to_signal: Callable[[Field], Field]


def _power(values: np.ndarray, exponent: float) -> Field:
    """Of what is above 0. OpenCV's is several times as fast as NumPy's."""
    return cv2.pow(np.maximum(values, TINY), exponent).reshape(values.shape)


def gamma(exponent: float) -> Curve:
    return Curve(partial(_power, exponent=exponent), partial(_power, exponent=1 / exponent))


def _toed(exponent: float, offset: float, slope: float, toe: float) -> Curve:
    """A power law that is straight below the signal `toe`, also for negative values."""
    return Curve(
        lambda x: np.where(x <= toe, x / slope, _power((x + offset) / (1 + offset), exponent)),
        lambda x: np.where(
            x <= toe / slope, x * slope, (1 + offset) * _power(x, 1 / exponent) - offset
        ),
    )


def _pq_light(signal: Field) -> Field:
    root = _power(signal, 1 / PQ_M2)
    return _power((root - PQ_C1) / (PQ_C2 - PQ_C3 * root), 1 / PQ_M1) * (PQ_NITS / WHITE_NITS)


def _pq_signal(light: Field) -> Field:
    root = _power(light * (WHITE_NITS / PQ_NITS), PQ_M1)
    return _power((PQ_C1 + PQ_C2 * root) / (1 + PQ_C3 * root), PQ_M2)


def _hlg_light(signal: Field) -> Field:
    upper = (np.exp((signal - HLG_C) / HLG_A) + HLG_B) / 12
    scene = np.where(signal <= 0.5, signal * signal / 3, upper)
    return scene * _power(scene @ BT2020_LUMA, HLG_GAMMA - 1)[..., None] * (HLG_NITS / WHITE_NITS)


def _hlg_signal(light: Field) -> Field:
    shown = np.maximum(light * (WHITE_NITS / HLG_NITS), 0)
    scene = shown * _power(shown @ BT2020_LUMA, 1 / HLG_GAMMA - 1)[..., None]
    upper = HLG_A * np.log(np.maximum(12 * scene - HLG_B, TINY)) + HLG_C
    return np.where(scene <= 1 / 12, np.sqrt(3 * scene), upper)


def _cineon_light(signal: Field) -> Field:
    return (10 ** ((signal - CINEON_WHITE) / CINEON_DECADE) - CINEON_BLACK) / (1 - CINEON_BLACK)


def _cineon_signal(light: Field) -> Field:
    exposure = np.maximum(light * (1 - CINEON_BLACK) + CINEON_BLACK, TINY)
    return (CINEON_WHITE + CINEON_DECADE * np.log10(exposure)).astype(np.float32, copy=False)


CURVES = {
    "srgb": _toed(2.4, 0.055, 12.92, 0.04045),
    "bt709": _toed(1 / 0.45, 0.099, 4.5, 0.081),
    "lightness": _toed(3, 0.16, 9.033, 0.08),  # CIE L*
    "linear": Curve(lambda x: x, lambda x: x),
    "pq": Curve(_pq_light, _pq_signal),
    "hlg": Curve(_hlg_light, _hlg_signal),
    "log": Curve(_cineon_light, _cineon_signal),
}


def curve(name: str | float) -> Curve:
    """By its name, or its gamma."""
    return CURVES[name] if isinstance(name, str) else gamma(name)
