"""Part a painting from the picture beneath it: the paint's own colour, and its true opacity."""

import cv2
import numpy as np

from warpaint.images import Field, Image
from warpaint.tracking.cover import dot, spread
from warpaint.tracking.fields import grow, scaled

WIDEST_EDGE = 24  # pixels over which paint may fade in
RISING = 1.12  # a ring of paint that is this much stronger than the one outside it is still edge
PEAK = 0.9  # of the strongest paint nearby: a thin stroke is this strong along its middle
FAINT = 6  # levels: paint that differs less from its surface gives no measure of opacity
CLEAR_STEP = 6  # levels between two pixels, which would show through translucent paint
FEWEST_STEPS = 30
OPAQUE = 0.06  # the share of the surface that may seem to show through opaque paint


def unmixed(source: Image, painted: Image, where: Image) -> Field:
    """Premultiplied colour and an opacity up to 1, which over the source give the painting.

    The mask's border must be clear.
    """
    under, change = source.astype(np.float32), painted.astype(np.float32) - source
    strength = np.sqrt(dot(change, change)) * (where > 0)
    depth = cv2.distanceTransform(where, cv2.DIST_C, 3)
    edge = _edge_width(strength, depth)
    window = 2 * edge + 1
    body = depth > edge
    thin = grow(body.view(np.uint8), window) == 0
    core = body | (thin & (strength > 0) & (strength >= PEAK * grow(strength, window + 2)))
    through = _showing(under, painted.astype(np.float32), body)
    full = under + change / np.float32(1 - through)
    colour = spread(full, core + np.float32(0.02) * np.square(strength / 255) ** 2, window)
    contrast, doubt = colour - under, np.float32(FAINT**2)
    guess = (1 - through) * np.minimum(depth / np.float32(edge + 1), 1)
    alpha = (dot(change, contrast) + doubt * guess) / (dot(contrast, contrast) + doubt)
    alpha = np.where(core, 1 - through, alpha.clip(0, 1 - through))
    alpha = (np.maximum(alpha, _least_opacity(under, change)) * (where > 0)).astype(np.float32)
    return cv2.merge([scaled(change, (where > 0).astype(np.float32)) + scaled(under, alpha), alpha])


def _edge_width(strength: Field, depth: Field) -> int:
    """How many rings of pixels the paint takes to reach its full strength."""
    rings = depth.astype(int).clip(0, WIDEST_EDGE + 1).ravel()
    counts = np.bincount(rings)
    means = np.bincount(rings, strength.ravel()) / counts.clip(1)
    edge = 1
    while edge + 2 < len(means) and means[edge + 2] > RISING * means[edge + 1]:
        edge += 1
    return edge


def _showing(source: Field, painted: Field, body: np.ndarray) -> float:
    """The share of the source's detail that shows through the body of the paint."""
    shares = []
    for a, b in ((np.s_[1:], np.s_[:-1]), (np.s_[:, 1:], np.s_[:, :-1])):
        both = body[a] & body[b]
        under, over = (x[a][both] - x[b][both] for x in (source, painted))
        power = np.square(under).sum(1)
        clear = power > 3 * CLEAR_STEP**2
        shares.append((under * over).sum(1)[clear] / power[clear])
    found = np.concatenate(shares)
    share = float(np.median(found)) if len(found) >= FEWEST_STEPS else 0
    return min(share, 0.9) if share > OPAQUE else 0


def _least_opacity(source: Field, change: Field) -> Field:
    """With any less, the paint would have to be darker than black or lighter than white."""
    room = np.where(change > 0, 255 - source, source)
    return (np.abs(change) / room.clip(1)).max(2)
