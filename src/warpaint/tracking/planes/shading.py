"""The light on a surface, beside the keyframe's."""

import cv2
import numpy as np

from warpaint.images import Field
from warpaint.tracking.fields import grey, local_mean, mean, scaled, soften
from warpaint.tracking.planes.chart import Chart
from warpaint.tracking.planes.cover import median_gain
from warpaint.tracking.planes.textures import ramp

LEGIBLE = (40, 110)  # levels: on a darker surface, a change is more likely gloss than light
BROAD = 15  # pixels: the window of light that varies slowly
SHADOW = 0.08  # a deviation of the gain's logarithm: less is texture, and not a shadow's edge
SHADOW_WINDOW = 11  # pixels: a shadow is at least half as wide
DARK = 2  # levels added before taking ratios
GREYING = 0.5  # of a surface's brightness, added to each channel: a weak one says little of tint
BRIGHTEST = 1.5  # paint that was put on a dark frame is not multiplied without end


def shade(chart: Chart, now: Field, shown: Field) -> Field:
    """The gain of each channel at each pixel, from the pixels where the surface is `shown`."""
    then, light = chart.key.colour, grey(chart.key.colour)
    legible = ramp(soften(light, 5), *LEGIBLE)
    weight = shown * (legible + np.float32(0.01))
    ratio = np.log((grey(now) + DARK) / (light + DARK))
    overall = weighted_median(ratio, weight * chart.near)
    ratio -= overall
    ratio += (1 - shown) * (local_mean(ratio, shown, BROAD) - ratio)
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
