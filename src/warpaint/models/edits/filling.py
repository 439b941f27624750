"""Continue a picture where nothing is known of it: its tones smoothly, its texture in patches."""

import cv2
import numpy as np

from warpaint.images import Field, Image, resize
from warpaint.models.builtin.strokes.canvas import MOST_PATCHES, repaint
from warpaint.models.builtin.strokes.guide import guide, stroke_strength
from warpaint.models.builtin.strokes.origins import enlarged_origins
from warpaint.models.builtin.strokes.patches import BARE, KEPT, Painting, Sheet
from warpaint.tracking.fields import (
    halved,
    largest,
    reduced,
    scaled,
    shrink,
    shrunk,
    soften,
    spread,
)
from warpaint.tracking.flow import Mask, pixel_grid, sample

RESOLUTION = 640
TONE = 15  # pixels: the window that parts tone from texture
DEGREE = 4  # of the polynomial that carries a gradient across a hole
SAMPLES = 4000
OUTLIER = 6.0  # levels from that polynomial
BOLDEST = 5.0  # times the usual texture
SMOOTH = 8.0  # levels: a picture that strays further from it has no gradient to carry


def filled(picture: Image, known: Mask) -> Image:
    shape = reduced(picture.shape, RESOLUTION)
    sure = resize(255 * known.view(np.uint8), shape) == 255
    if known.all() or not sure.any():
        return picture
    small = resize(picture, shape).astype(np.float32)
    trend = _trend(small, sure)
    smooth = trend + spread(small - trend, sure)
    tone = trend + soften(smooth - trend, TONE)
    sheet = _patches(smooth, tone, sure)
    at = enlarged_origins(sheet.labels, sheet.patches, sheet.origins, *known.shape)
    texture = cv2.subtract(picture, resize(tone, known.shape), dtype=cv2.CV_16S)
    texture[~known] = 0  # a patch's rim may reach there
    patched = cv2.copyTo(
        sample(texture, at), resize(sheet.labels, known.shape, 0).clip(0, 1).astype(np.uint8)
    )
    # Next to what is known, its own colours lead on. Further in, the patches take over.
    depth = cv2.distanceTransform((~sure).view(np.uint8), cv2.DIST_L2, 3)
    share = np.minimum(depth / 4, 1)
    base = resize(smooth + scaled(tone - smooth, share), known.shape)
    made = cv2.add(
        base, scaled(_tamed(patched, smooth, sure), resize(share, known.shape)), dtype=cv2.CV_8U
    )
    return cv2.copyTo(picture, known.view(np.uint8), made)


def _tamed(texture: Field, picture: Field, known: Mask) -> Field:
    """No bolder than is usual nearby, or scraps of a sun's rim would stray over a clear sky."""
    levels = cv2.convertScaleAbs(picture)
    grain = largest(cv2.absdiff(levels, cv2.medianBlur(levels, TONE))).astype(np.float32)
    usual = cv2.medianBlur(cv2.convertScaleAbs(spread(grain[..., None], known)), 2 * TONE + 1)
    most = resize(BOLDEST * spread(usual.astype(np.float32)[..., None], known), texture.shape)
    return scaled(texture, np.minimum(most / (largest(np.abs(texture)) + np.float32(1e-3)), 1))


def continued(picture: Field, known: Mask) -> Field:
    """Its tones alone."""
    trend = _trend(picture, known)
    return trend + spread(picture - trend, known)


def _trend(picture: Field, known: Mask) -> Field:
    """A polynomial in x and y, of which only the slope goes on beyond what is known."""
    x, y, width, height = cv2.boundingRect(known.view(np.uint8))
    grid = (2 * (pixel_grid(*known.shape) - (x, y)) / (width, height) - 1).astype(np.float32)
    u, v = cv2.split(grid.clip(-1, 1))
    powers = [(i, n - i) for n in range(DEGREE + 1) for i in range(n + 1) if n != 1]
    basis = np.dstack([grid, *(u**i * v**j for i, j in powers)])
    step = max(np.count_nonzero(known) // SAMPLES, 1)
    terms, colours = (array[known][::step].astype(np.float64) for array in (basis, picture))
    weight = np.ones((len(terms), 1))
    for _ in range(4):
        weighted = (terms * weight / weight.sum()).T
        fit = np.linalg.solve(weighted @ terms + 1e-6 * np.eye(len(weighted)), weighted @ colours)
        error = np.abs(terms @ fit - colours).mean(1, keepdims=True)
        weight = 1 / (1 + np.square(error / OUTLIER)) ** 2
    return basis @ (fit / (1 + (np.quantile(error, 0.7) / SMOOTH) ** 4)).astype(np.float32)


def _patches(picture: Field, tone: Field, known: Mask) -> Sheet:
    usable = shrunk(known, 5)
    blocks = halved(tone).clip(0, 255)
    trusted = halved(shrink(255 * known.view(np.uint8), TONE)) == 255
    strength = spread(stroke_strength(picture)[..., None], trusted)[..., 0]
    guides = guide(blocks.astype(np.uint8), blocks, strength, np.zeros_like(strength))
    sheet = Sheet(
        guides,
        np.zeros(known.shape, np.uint16),
        np.tile(np.array([1, 0], np.complex64), (MOST_PATCHES, 1)),
        pixel_grid(*known.shape).view(np.complex64)[..., 0].copy(),
        np.where(known, KEPT, BARE).astype(np.float32),
    )
    free = np.arange(1, MOST_PATCHES, dtype=np.uint16)
    repaint(Painting(guides, usable, turns=False), sheet, free, np.random.default_rng(0))
    return sheet
