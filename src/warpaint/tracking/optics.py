"""How a surface's light and sharpness differ from the keyframe's."""

import cv2
import numpy as np

from warpaint.bookmarks import Stage
from warpaint.images import Field
from warpaint.tracking.chart import Chart
from warpaint.tracking.cover import median_gain, spread
from warpaint.tracking.fields import grey, mean, scaled, slopes, soften
from warpaint.tracking.mesh import Matrix, Nodes, by_cell
from warpaint.tracking.textures import ramp

LEGIBLE = (40, 110)  # levels: on a darker surface, a change is more likely gloss than light
BROAD = 15  # pixels: the window of light that varies slowly
SHADOW = 0.08  # a deviation of the gain's logarithm: less is texture, and not a shadow's edge
SHADOW_WINDOW = 11  # pixels: a shadow is at least half as wide
DARK = 2  # levels added before taking ratios
GREYING = 0.5  # of a surface's brightness, added to each channel: a weak one says little of tint
BRIGHTEST = 1.5  # paint that was put on a dark frame is not multiplied without end
BLURS = np.array([0, 0.6, 1, 1.5, 2.2, 3.2, 4.5])  # pixels: the deviations that are tried
COARSE = 2.5  # pixels: detail is measured against what a blur of this deviation leaves
FINE = 0.7
SOFTENING = 0.35  # square pixels of blur that resampling and compression alone account for
PIXEL = 0.7  # square pixels of blur in a sharp frame
ENOUGH = (0.05, 0.3)  # shares of the surface that match: from no evidence of blur to enough
FOCUS_RATE = 0.4  # a frame's share of the defocus
SLOW = 3.0  # pixels a frame: slower motion says little of the shutter
FAINT_SLOPE = 1.0  # levels a pixel, squared


def shade(chart: Chart, now: Field, shown: Field) -> Field:
    """The gain of each channel at each pixel, from the pixels where the surface is `shown`."""
    then, light = chart.key.colour, grey(chart.key.colour)
    legible = ramp(soften(light, 5), *LEGIBLE)
    weight = shown * (legible + np.float32(0.01))
    ratio = np.log((grey(now) + DARK) / (light + DARK))
    overall = weighted_median(ratio, weight * chart.near)
    ratio -= overall
    ratio += (1 - shown) * (spread(ratio, shown, BROAD) - ratio)
    ratio = _flattened(median_gain(ratio, SHADOW_WINDOW)) * legible + overall
    sums = [soften(scaled(x, weight), BROAD).clip(0) for x in (now, then)]
    tints = [(x + cv2.merge([grey(x) * GREYING + DARK] * 3)) for x in sums]
    tint = scaled(tints[0] / tints[1], grey(tints[1]) / grey(tints[0]))
    return scaled(tint, np.minimum(np.exp(ratio), np.float32(BRIGHTEST)))


def _flattened(gain: Field) -> Field:
    """Smooth but for the edges of shadows: a guided filter (He et al. 2010) that guides itself."""
    usual = mean(gain, BROAD)
    variance = (mean(gain * gain, BROAD) - usual * usual).clip(0)
    kept = variance**2 / (variance**2 + np.float32(SHADOW**4))
    return mean(kept, BROAD) * mean(gain, 3) + mean((1 - kept) * usual, BROAD)


def weighted_median(values: Field, weights: Field) -> np.float32:
    """Of a sparse grid of the values, or 0 if none has any weight."""
    values, weights = values[::3, ::3].ravel(), weights[::3, ::3].ravel()
    order = values.argsort(kind="stable")
    total = weights[order].cumsum()
    return values[order[total.searchsorted(total[-1] / 2)]] if total[-1] > 0 else np.float32(0)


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
        sure = np.interp(weight.sum() / self.chart.own.sum(), ENOUGH, (0, 1))
        fast = sure * travel**2 / (travel + SLOW**2)
        smear = 12 * (variances[0] - variances[1])  # a line's squared length, from its variance
        self.shutter_sums = self.shutter_sums + fast * np.array([smear, travel])
        self.defocus = np.array(self.defocus + sure * FOCUS_RATE * (variances.min() - self.defocus))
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
