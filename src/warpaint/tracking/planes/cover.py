"""Tell what passes in front of a surface from the light that falls on it."""

import cv2
import numpy as np

from warpaint.images import Field
from warpaint.tracking.fields import dot, grey, grow, grown, local_mean, mean, scaled, shrink, size
from warpaint.tracking.flow import Mask
from warpaint.tracking.planes.chart import Chart, View
from warpaint.tracking.planes.textures import Texture, correlation, ramp

BLACK = 8  # levels added before taking ratios, which noise would rule in the dark
GLOSS = 50  # levels that a reflection can add or take away, however dark the surface
LIGHT_WINDOW = 5  # pixels
RATIO_STEPS = 50  # for each unit of a gain's logarithm, in a byte
PLAIN_CHANGE = 16  # levels, in the channel that differs most
TINT = 0.15  # of a change of light, the share that may be a change of colour
SLIP = 0.35  # of the contrast within a pixel's reach: what a slight misfit explains
STRONG = 1.5  # times a plain change
WEAK = 0.6
TEXTURED = (0.45, 0.7)  # mean squares of texture
UNLIKE = (0.6, 0.3)  # correlations
SEEDS = 10  # pixels of strong change that make a region a thing
BESIDE = 21  # pixels: the window in which a cover reaches past the edge of an object
EDGE = 5  # pixels: the window in which a cover's soft edge lies
FAINT_EDGE = 12  # levels between a cover and the surface, below which colour cannot part them
OPAQUE = (0.15, 0.8)  # shares of a cover's colour: from not hiding at all to hiding wholly


def log_gain(now: Field, then: Field) -> Field:
    """The light on each pixel, with the edges of shadows but without any texture."""
    return median_gain(np.log((grey(now) + BLACK) / (grey(then) + BLACK)), LIGHT_WINDOW)


def median_gain(logarithms: Field, window: int) -> Field:
    coded = cv2.convertScaleAbs(logarithms.clip(-2.5, 2.5), alpha=RATIO_STEPS, beta=128)
    return (cv2.medianBlur(coded, window) - np.float32(128)) / RATIO_STEPS


def lit(colour: Field, gain: Field) -> Field:
    return scaled(colour + BLACK, gain) - BLACK


def change(now: Field, then: Field, gains: tuple[float, float]) -> Field:
    """How far a picture differs from another in light within these gains, where 1 is plainly."""
    light, wanted = grey(then), np.exp(log_gain(now, then))
    gain = wanted.clip(*gains)
    moved = np.abs(gain - 1) * light
    spare = (GLOSS - moved).clip(0)
    gloss = np.minimum(np.maximum((wanted - gain) * (light + BLACK), -spare), spare)
    contrast = (grow(light, 3) - shrink(light, 3)) * gain
    allowed = PLAIN_CHANGE + TINT * (moved + np.abs(gloss)) + SLIP * contrast
    red, green, blue = (np.abs(x - gloss) for x in cv2.split(now - lit(then, gain)))
    return np.maximum(np.maximum(red, green), blue) / allowed


def erased(seen: Texture, wanted: Texture) -> Field:
    """1 where a clear texture has given way to another, or to none."""
    alike = correlation(seen.detail, wanted.detail, 5)
    return ramp(wanted.power, *TEXTURED) * ramp(alike, *UNLIKE)


def things(chart: Chart, amount: Field, known: Mask, before: Mask) -> Mask:
    """The regions of change that are strong somewhere, and that came from outside the mark."""
    weak = _closed(known & (amount > WEAK))
    count, regions = cv2.connectedComponents(weak.view(np.uint8), connectivity=4)
    outside = (chart.away > 2) | before | grown(~known, 3)
    seeds = np.bincount(regions[known & (amount > np.where(before, 1, STRONG))], minlength=count)
    chosen = (seeds >= SEEDS) & (np.bincount(regions[outside], minlength=count) > 0)
    chosen[0] = False
    return chosen[regions]


def in_front(changed: Mask, doubtful: Mask) -> Mask:
    """Beyond an object's edge, the scene changes with nothing in front. A stroke that runs over
    that edge is therefore hidden only by what also hides the object beside it."""
    sure = grow(shrink((changed & ~doubtful).view(np.uint8), 5), BESIDE).view(bool)
    return changed & (sure | ~doubtful)


def visibility(view: View, look: Field, cover: Mask) -> Field:
    """1 where the surface shows. At a cover's edge, its share of the pixel's colour."""
    if not cover.any():
        return np.ones(cover.shape, np.float32)
    now, mask = view.colour, cover.view(np.uint8)
    core, clear = shrink(mask, 3), 1 - grow(mask, 3)
    behind = lit(look, np.exp(local_mean(log_gain(now, look), clear, 2 * EDGE + 1)))
    differing = np.square(size(now - behind)) * (core + np.float32(0.05) * mask)
    front = local_mean(now, differing / (mean(differing, EDGE) + 1) * mask, EDGE + 2)
    contrast = front - behind
    power = dot(contrast, contrast)
    doubt = np.float32(FAINT_EDGE**2)
    share = (dot(now - behind, contrast) + doubt * mean(mask, 3)) / (power + doubt)
    hidden = np.maximum(ramp(share, *OPAQUE) * grow(mask, 3), shrink(mask, EDGE + 2))
    return 1 - cv2.GaussianBlur(hidden, (3, 3), 0.5)


def _closed(mask: Mask) -> Mask:
    """Without hairlines, which the edges of shadows leave, and without pinholes."""
    opened = grow(shrink(mask.view(np.uint8), 3), 3)
    return shrink(grow(opened, 3), 3).view(bool)
