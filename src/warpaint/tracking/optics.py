"""How a surface's light and sharpness differ from the keyframe's."""

import cv2
import numpy as np

from warpaint.bookmarks import Stage
from warpaint.images import Field
from warpaint.tracking.chart import Chart, ramp
from warpaint.tracking.cover import BLACK, log_gain, spread
from warpaint.tracking.fields import grey, mean, scaled, slopes, soften
from warpaint.tracking.mesh import Matrix, Nodes, by_cell

LEGIBLE = (25, 90)  # levels: on a darker surface, a change is more likely gloss than light
BROAD = 15  # pixels: the window of light that varies slowly
SHADOW = (0.08, 0.25)  # logarithms of gain: a smaller departure from the broad light is texture
BRIGHTEST = 1.5  # paint that was put on a dark frame is not multiplied without end
BLURS = np.array([0, 0.6, 1, 1.5, 2.2, 3.2, 4.5])  # pixels: the deviations that are tried
COARSE = 2.5  # pixels: detail is measured against what a blur of this deviation leaves
FINE = 0.7
SOFTENING = 0.35  # square pixels of blur that resampling and compression alone account for
PIXEL = 0.7  # square pixels of blur in a sharp frame
FOCUS_RATE = 0.4  # a frame's share of the defocus
SLOW = 3.0  # pixels a frame: slower motion says little of the shutter
FAINT_SLOPE = 1.0  # levels a pixel, squared


def shade(chart: Chart, now: Field, shown: Field) -> Field:
    """The gain of each channel at each pixel, from the pixels where the surface is `shown`."""
    then = chart.key.colour
    legible = ramp(grey(then), *LEGIBLE)
    weight = shown * (legible + np.float32(0.01))
    sharp = log_gain(now, then)
    overall = _weighted_median(sharp[::3, ::3], (weight * chart.near)[::3, ::3])
    sums = [soften(scaled(x + BLACK, weight), BROAD) for x in (now, then)]
    prior = np.float32(0.1 * LEGIBLE[1])
    broad = np.log((sums[0] + prior * np.exp(overall)) / (sums[1] + prior))
    detail = spread(sharp - grey(broad), shown, 3)
    detail *= ramp(np.abs(mean(detail, 3)), *SHADOW) * mean(legible, 5)
    return np.minimum(np.exp(broad + cv2.merge([detail] * 3)), np.float32(BRIGHTEST))


def _weighted_median(values: Field, weights: Field) -> np.float32:
    order = values.argsort(None, "stable")
    total = weights.ravel()[order].cumsum()
    return (
        values.ravel()[order[total.searchsorted(total[-1] / 2)]] if total[-1] > 0 else np.float32(0)
    )


class Lens(Stage):
    """The shutter is one for a whole shot, so each frame only adds to the evidence for it."""

    REMEMBERS = ("defocus", "shutter_sums")

    def __init__(self, chart: Chart) -> None:
        self.chart, self.sharpness = chart, Sharpness(chart)
        self.defocus, self.shutter_sums = np.array(0.0), np.zeros(2)

    def __call__(
        self, now: Field, weight: Field, nodes: Nodes, speeds: Nodes
    ) -> tuple[Nodes, float]:
        """How far each node moved while the shutter was open, and the deviation of the defocus."""
        mesh, near = self.chart.mesh, self.chart.near_cells
        linear = mesh.affine(nodes, near)[:, :2]
        speed = np.average(mesh.at_cells @ speeds, 0, near.ravel())
        heading = np.linalg.pinv(linear) @ speed + (1e-6, 0)
        along = heading / np.hypot(*heading)
        directions = np.array([along, along[::-1] * (-1, 1)])
        zooms = np.square(directions @ linear.T).sum(1)
        variances = self.sharpness.blurs(now, weight, directions) * zooms
        # A surface that has shrunk is as sharp in the frame as ever, but not on the chart.
        variances = (variances - SOFTENING - PIXEL * (1 - zooms).clip(0)).clip(0)
        travel = speed @ speed
        fast = travel**2 / (travel + SLOW**2)
        smear = 12 * (variances[0] - variances[1])  # a line's squared length, from its variance
        self.shutter_sums = self.shutter_sums + fast * np.array([smear, travel])
        self.defocus = np.array(self.defocus + FOCUS_RATE * (variances.min() - self.defocus))
        shutter = np.clip(self.shutter_sums[0] / (self.shutter_sums[1] + SLOW**4), 0, 1) ** 0.5
        return shutter * speeds, float(self.defocus) ** 0.5


class Sharpness:
    """Compares the fine detail that is left with the keyframe's, at each of several blurs."""

    def __init__(self, chart: Chart) -> None:
        self.cells, light = chart.mesh.cells, grey(chart.key.colour)
        blurred = (cv2.GaussianBlur(light, (0, 0), blur) if blur else light for blur in BLURS)
        self.ladder = np.stack([self._energies(x) for x in blurred])

    def blurs(self, now: Field, weight: Field, directions: Matrix) -> np.ndarray:
        """The variance of the blur along each unit vector, in the chart's square pixels."""
        x, y = directions.T
        terms = np.stack([x * x, 2 * x * y, y * y])
        seen, ladder = self._energies(grey(now)) @ terms, self.ladder @ terms
        # Each cell counts alike, whatever its light, unless it has no edge in that direction.
        say = by_cell(weight, self.cells).reshape(-1, 1) * np.minimum(seen[1], ladder[0, 1])
        say = np.sqrt(say * say / (np.minimum(seen[1], ladder[0, 1]) + FAINT_SLOPE)) + 1e-9

        def sharpness(energies: np.ndarray) -> np.ndarray:
            ratio = np.log((energies[..., 0, :, :] + 1e-2) / (energies[..., 1, :, :] + 1e-2))
            return (say * ratio).sum(-2) / say.sum(0)

        rungs = np.minimum.accumulate(sharpness(ladder)).T
        return np.array(
            [np.interp(-s, -r, BLURS**2) for s, r in zip(sharpness(seen), rungs, strict=True)]
        )

    def _energies(self, light: Field) -> np.ndarray:
        """(fine or coarse, cell, xx or xy or yy)"""
        gradients = (slopes(cv2.GaussianBlur(light, (0, 0), blur)) for blur in (FINE, COARSE))
        products = (cv2.merge([x * x, x * y, y * y]) for x, y in gradients)
        return np.stack([by_cell(mean(p, 9), self.cells).reshape(-1, 3) for p in products])
