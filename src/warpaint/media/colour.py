"""What a file's numbers mean, and the way from them to the *view* and back.

The view is the picture that users paint on and that models see: sRGB, from 0 to 1.
"""

from dataclasses import dataclass, field, replace
from functools import lru_cache

import cv2
import numpy as np

from warpaint.images import Field
from warpaint.media.curves import Curve, curve

Primaries = tuple[float, ...]  # x and y of red, green, blue and white

D65 = 0.3127, 0.329
BT709: Primaries = (0.64, 0.33, 0.3, 0.6, 0.15, 0.06, *D65)
P3 = 0.68, 0.32, 0.265, 0.69, 0.15, 0.06
# By their codes in H.273. Those of television are so close to BT.709 that players show them alike.
WIDE_PRIMARIES: dict[int, Primaries] = {
    9: (0.708, 0.292, 0.17, 0.797, 0.131, 0.046, *D65),
    11: (*P3, 0.314, 0.351),
    12: (*P3, *D65),
}
TRANSFERS = {8: "linear", 16: "pq", 18: "hlg"}
BT709_CODE, UNTAGGED = 1, 2
BRADFORD = np.array(
    [[0.8951, 0.2664, -0.1614], [-0.7502, 1.7135, 0.0367], [0.0389, -0.0685, 1.0296]]
)
SAME_GAMUT = 0.003  # of the matrix between two sets of primaries

HDR = {"pq", "hlg", "log"}
BT1886_GAMMA = 2.4
KNEE = 0.6  # of diffuse white: brighter HDR is rolled off, so that the view keeps its highlights
SHOULDER = 0.10756  # the roll-off's softness, with which 1,000 nits become the view's white


@dataclass(frozen=True)
class Colour:
    """Colours are equal if their numbers mean the same, however their files tag that."""

    transfer: str | float = "srgb"  # a curve's name, or a gamma
    primaries: Primaries = BT709
    codes: tuple[int, int] | None = field(default=None, compare=False)  # primaries and transfer
    profile: bytes | None = field(default=None, compare=False, repr=False)  # ICC

    @classmethod
    def tagged(cls, primaries: int, transfer: int) -> "Colour":
        """By the codes that video and PNG share. SDR video is shown as its numbers are."""
        primaries, transfer = (
            BT709_CODE if x in (0, UNTAGGED) else x for x in (primaries, transfer)
        )
        gamut = WIDE_PRIMARIES.get(primaries, BT709)
        return cls(TRANSFERS.get(transfer, "srgb"), gamut, (primaries, transfer))

    @property
    def linear(self) -> "Colour":
        return self if self.transfer == "linear" else Colour("linear", self.primaries)

    def with_primaries(self, primaries: Primaries) -> "Colour":
        """Files round their figures, so those that are close to BT.709 are taken for it."""
        close = np.abs(_matrix(primaries, BT709) - np.eye(3)).max() < SAME_GAMUT
        return replace(self, primaries=BT709 if close else primaries)

    def viewed(self, signal: Field) -> Field:
        if self == VIEW:
            return signal.clip(0, 1)
        light = _mixed(curve(self.transfer).to_light(signal), self.primaries, BT709)
        if self.transfer in HDR:
            above = np.maximum(light - KNEE, 0)
            light = light - above + SHOULDER * np.log(1 + above / SHOULDER)
        return self._display.to_signal(light.clip(0, 1))

    def unviewed(self, view: Field) -> Field:
        """The inverse of `viewed`, for all that the view does not clip."""
        if self == VIEW:
            return view
        light = self._display.to_light(view)
        if self.transfer in HDR:
            above = np.maximum(light - KNEE, 0)
            light = light - above + SHOULDER * (np.exp(above / SHOULDER) - 1)
        return curve(self.transfer).to_signal(_mixed(light, BT709, self.primaries))

    def converted(self, signal: Field, other: "Colour") -> Field:
        """To the view, or to the same light in another colour."""
        if other == self:
            return signal
        if other == VIEW:
            return self.viewed(signal)
        light = _mixed(curve(self.transfer).to_light(signal), self.primaries, other.primaries)
        return curve(other.transfer).to_signal(light)

    @property
    def _display(self) -> Curve:
        """HDR video is viewed as its SDR version would be coded."""
        return curve(BT1886_GAMMA if self.transfer in ("pq", "hlg") else "srgb")


VIEW = Colour()


def _mixed(light: Field, old: Primaries, new: Primaries) -> Field:
    return light if old == new else cv2.transform(light, _matrix(old, new))


@lru_cache(16)
def _matrix(old: Primaries, new: Primaries) -> np.ndarray:
    return np.linalg.solve(_to_cones(new), _to_cones(old))


def _to_cones(primaries: Primaries) -> np.ndarray:
    """From RGB to the responses of an eye that has adapted to their white."""
    x, y = np.reshape(primaries, (4, 2)).T
    cones = BRADFORD @ np.stack([x, y, 1 - x - y])
    relative = cones[:, :3] / cones[:, 3:]
    return relative * np.linalg.solve(relative, np.ones(3))
