"""How much more a surface is blurred, by motion and by focus, than it is in the keyframe."""

import cv2
import numpy as np

from warpaint.bookmarks import Stage
from warpaint.images import Field
from warpaint.tracking.fields import mean, slopes
from warpaint.tracking.planes.chart import Chart, View
from warpaint.tracking.planes.mesh import Nodes, by_cell
from warpaint.tracking.planes.textures import WINDOW

DEFOCUS = np.array([0, 0.6, 1, 1.5, 2.2, 3.2, 4.5])  # pixels: the deviations that are tried
SMEARS = np.array([0, 2, 3.5, 5, 7, 10, 14])  # pixels: the lengths that are tried
HEADINGS = np.exp(0.25j * np.pi * np.arange(4))  # each is at right angles to the next but one
FINE, COARSE = 0.7, 2.5  # pixels: sharpness is what the one blur leaves, beside the other
FAINT_SLOPE = 1.0  # levels a pixel, squared
SOFTENING = 0.35  # square pixels of blur that resampling and compression alone account for
PIXEL = 0.7  # square pixels of blur in a sharp frame
ENOUGH = (0.05, 0.3)  # shares of the surface that match: from no evidence of blur to enough
FOCUS_RATE = 0.4  # a frame's share of the defocus
FACING = 6  # a power of its squared foreshortening: a turned surface says little of the shutter
SLOW = 3.0  # pixels a frame: slower motion says little of the shutter


class Lens(Stage):
    """Compares the fine detail that is left with the keyframe's, under each of several blurs.

    The shutter is one for a whole shot, so each frame only adds to the evidence for it.
    """

    REMEMBERS = ("defocus", "shutter_sums")

    def __init__(self, chart: Chart) -> None:
        self.chart, light = chart, chart.key.texture.light
        self.defocused = self._ladder([_blurred(light, blur) for blur in DEFOCUS])
        self.smeared = [self._ladder([_smeared(light, n * h) for n in SMEARS]) for h in HEADINGS]
        self.defocus = np.array(0.0)  # a variance
        self.shutter_sums = np.zeros(2)

    def __call__(
        self, view: View, weight: Field, nodes: Nodes, speeds: Nodes
    ) -> tuple[Nodes, float]:
        """How far each node moved while the shutter was open, and the deviation of the defocus."""
        mesh, near = self.chart.mesh, self.chart.near_cells
        linear = mesh.affine(nodes, near)[:, :2]
        speed = np.linalg.pinv(linear) @ np.average(mesh.at_cells @ speeds, 0, near.ravel())
        nearest = round(np.arctan2(speed[1], speed[0]) * len(HEADINGS) / np.pi) % len(HEADINGS)
        axes = HEADINGS[nearest] * np.array([1, 1j])
        smear, defocus = self._measured(view, weight, axes, self.smeared[nearest])
        # A surface that has shrunk is as sharp in the frame as ever, but not on the chart.
        zooms = np.square(linear @ [axes.real, axes.imag]).sum(0).clip(1e-3)
        shrunk = PIXEL * (1 / zooms - 1).clip(0)
        smear -= 12 * (shrunk[0] - shrunk[1])  # a line's squared length is 12 times its variance
        defocus = max((defocus - shrunk.max()) * zooms[1] - SOFTENING, 0)
        sure = np.interp(weight.sum() / self.chart.own.sum(), ENOUGH, (0, 1))
        travel = speed @ speed
        fast = sure * travel**2 / (travel + SLOW**2) * (zooms.min() / zooms.max()) ** FACING
        self.shutter_sums = self.shutter_sums + fast * np.array([smear, travel])
        self.defocus = np.array(self.defocus + sure * FOCUS_RATE * (defocus - self.defocus))
        shutter = np.clip(self.shutter_sums[0] / (self.shutter_sums[1] + SLOW**4), 0, 1) ** 0.5
        return shutter * speeds, float(self.defocus) ** 0.5

    def _measured(
        self, view: View, weight: Field, axes: np.ndarray, smeared: np.ndarray
    ) -> tuple[float, float]:
        """The squared length of the smear along the first axis, and the variance of the rest."""
        terms = np.stack([axes.real**2, 2 * axes.real * axes.imag, axes.imag**2])
        ladders = self._ladder([view.texture.light]), smeared, self.defocused
        energies = [ladder @ terms for ladder in ladders]
        # A cell counts by the lesser of its two contrasts, along each axis.
        power = np.minimum(energies[0][0, 1], energies[1][0, 1])
        say = by_cell(weight, self.chart.mesh.cells).reshape(-1, 1) * power
        say = say / np.sqrt(power + FAINT_SLOPE) + 1e-9
        (seen,), smears, defocuses = (_sharpness(each, say) for each in energies)
        smear = _reading(seen[0] - seen[1], smears[:, 0] - smears[:, 1], SMEARS**2)
        explained = np.interp(smear, SMEARS**2, smears[:, 1]) - smears[0, 1]
        return smear, _reading(seen[1] - explained, defocuses[:, 1], DEFOCUS**2)

    def _ladder(self, lights: list[Field]) -> np.ndarray:
        """(picture, fine or coarse, cell, xx or xy or yy)"""

        def energies(light: Field) -> Field:
            x, y = slopes(light)
            products = mean(cv2.merge([x * x, x * y, y * y]), WINDOW)
            return by_cell(products, self.chart.mesh.cells).reshape(-1, 3)

        return np.array([[energies(_blurred(x, blur)) for blur in (FINE, COARSE)] for x in lights])


def _sharpness(energies: np.ndarray, say: np.ndarray) -> np.ndarray:
    fine, coarse = (np.abs(energies[:, band]) + FAINT_SLOPE / 100 for band in (0, 1))
    return (say * np.log(fine / coarse)).sum(1) / say.sum(0)


def _reading(seen: float, falling: np.ndarray, values: np.ndarray) -> float:
    """The value at which a falling series reaches what was seen."""
    rising = np.maximum.accumulate(-falling) + 1e-4 * np.arange(len(falling))
    return float(np.interp(-seen, rising, values))


def _blurred(light: Field, deviation: float) -> Field:
    return cv2.GaussianBlur(light, (0, 0), deviation) if deviation else light


def _smeared(light: Field, line: complex) -> Field:
    reach = int(abs(line) / 2) + 1
    x, y = np.meshgrid(*[np.arange(-reach, reach + 1)] * 2)
    turned = (x + 1j * y) * np.exp(-1j * np.angle(line))
    along = (max(abs(line), 1) / 2 + 0.5 - abs(turned.real)).clip(0, 1)
    kernel = along * (abs(turned.imag) < 0.5)
    return cv2.filter2D(light, -1, kernel / kernel.sum()) if line else light
