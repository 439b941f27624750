"""Part a painting from the picture beneath it: the paint's own colour, and its true opacity."""

import cv2
import numpy as np

from warpaint.composite.unmix import least_opacity
from warpaint.images import Field, Image
from warpaint.tracking.fields import dot, grow, local_mean, mean, scaled, shrink, size
from warpaint.tracking.flow import Mask
from warpaint.tracking.planes.colours import binned, histogram

WIDEST_EDGE = 24  # pixels over which paint may fade in
RISING = 1.12  # a ring of paint that is this much stronger than the one outside it is still edge
PEAK = 0.9  # of the strongest paint nearby: a thin stroke is this strong along its middle
FAINT = 6  # levels: paint that differs less from its surface gives no measure of opacity
NOISE = 0.15  # of the strongest paint nearby: less is its faint edge, or ringing
FLAT = 60  # levels in all channels together, between neighbouring pixels of one colour
COMMON = 0.02  # of the paint: a colour that more of it has is one of its own
SURROUNDED = 0.7  # of its neighbours: a changed pixel amid so much paint is paint too
CLEAR_STEP = 6  # levels between two pixels, which would show through translucent paint
FEWEST_STEPS = 30
OPAQUE = 0.06  # the share of the surface that may seem to show through opaque paint


def unmixed(source: Image, painted: Image, where: Image) -> Field:
    """Premultiplied colour and an opacity up to 1, which over the source give the painting."""
    under, over = source.astype(np.float32), painted.astype(np.float32)
    change = scaled(over - under, (where > 0).astype(np.float32))
    strength = np.sqrt(dot(change, change))
    paint = _paint(painted, strength, where > 0)
    depth = cv2.distanceTransform(paint.view(np.uint8), cv2.DIST_C, 3).clip(0, WIDEST_EDGE + 1)
    edge = _edge_width(strength, depth)
    window, body = 2 * edge + 3, depth > edge
    thin = paint & (grow(body.view(np.uint8), window - 2) == 0)
    core = body | (thin & (strength >= PEAK * grow(strength, window)))
    most = np.float32(1 - _showing(under, over, body))
    weight = core + np.float32(0.02) * np.square(strength / (grow(strength, window) + 1)) ** 2
    contrast = local_mean(under + change / most, weight, window) - under
    doubt = np.float32(FAINT**2)
    guess = most * np.minimum(depth / np.float32(edge + 1), 1)
    alpha = (dot(change, contrast) + doubt * guess) / (dot(contrast, contrast) + doubt)
    alpha = np.maximum(np.where(core, most, alpha.clip(0, most)), least_opacity(under, change))
    near = grow(paint.view(np.uint8), window) * (where > 0).astype(np.float32)
    return scaled(cv2.merge([change + scaled(under, alpha), alpha]), near)


def _paint(painted: Image, strength: Field, where: Mask) -> Mask:
    """What plainly changed, and what has the same colours and only happened to lie on its like.

    That leaves out the gaps between letters, and the noise of a lossy file.
    """
    strong = strength > np.maximum(min(FAINT, strength.max() / 2), NOISE * grow(strength, 9))
    bins, inner = binned(painted), shrink(strong.view(np.uint8), 3)
    flat = inner * (
        size(cv2.morphologyEx(painted, cv2.MORPH_GRADIENT, None).astype(np.float32)) < FLAT
    )
    paint = strong | (where & (histogram(bins, flat)[bins] > COMMON * flat.sum()))
    return paint | (where & (strength > 0) & (mean(paint.view(np.uint8), 7) > SURROUNDED))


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
