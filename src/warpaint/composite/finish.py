"""Lay paint on a plate at the plate's own depth, and part the edit from it again."""

from dataclasses import replace

import cv2
import numpy as np

from warpaint.composite.layers import Layer, over
from warpaint.images import Field, Image, fitted, resize
from warpaint.media.colour import VIEW
from warpaint.media.plate import Form, Plate, retyped, strips, white
from warpaint.tracking.fields import largest, scaled

HIDING = 16  # levels: paint that changes the view so much hides what the view clips
BLEED = 9  # pixels: the side of the square over which paint's colour spreads into the clear


def painted_plate(plate: Plate, layer: Layer, frame: Image, image: Image) -> Plate:
    """`frame` is the plate's view at the layer's size, and `image` is the layer over that.

    The view's change is added to the exact view, so that finer shades than 8 bits outlive a grade.
    What the view clips, such as highlights, shows as far as the paint is thin or changes nothing.
    """
    if frame.shape != plate.pixels.shape:
        layer, frame = _resized(layer, plate.pixels.shape), plate.view()
        image = over(layer, frame)
    touched = layer.opacity
    if (cover := plate.cover()) is not None and not cover.all():
        touched = cv2.copyTo(layer.cover, cover)
    if plate.pixels.dtype == np.uint8 and plate.colour == VIEW and not plate.premultiplied:
        pixels = image if plate.alpha is None else cv2.copyTo(image, cover, plate.pixels.copy())
        return replace(plate, pixels=pixels, touched=touched)
    pixels, opacity = plate.pixels.copy(), layer.cover if touched is None else touched
    for rows in strips(pixels.shape):
        if not opacity[rows].any():
            continue
        change = cv2.subtract(image[rows], frame[rows], dtype=cv2.CV_32F)
        size, source = largest(np.abs(change)), plate.straight(rows)
        view = plate.colour.viewed(source)
        clipped = source - plate.colour.unviewed(view)
        shows = np.maximum(1 - opacity[rows] / np.float32(255), 1 - size / HIDING)
        painted = plate.colour.unviewed((view + change / 255).clip(0, 1)) + scaled(clipped, shows)
        changed = (size > 0) & (opacity[rows] > 0)
        np.copyto(pixels[rows], plate.stored(painted, rows), where=changed[..., None])
    return replace(plate, pixels=pixels, touched=touched)


def _resized(layer: Layer, shape: tuple[int, ...]) -> Layer:
    if layer.opacity is None:
        return Layer(fitted(layer.colour, shape))
    weight = layer.opacity.astype(np.float32)
    opacity, colour = resize(weight, shape), resize(layer.colour * weight[..., None], shape)
    colour = cv2.convertScaleAbs(scaled(colour, 1 / np.maximum(opacity, 1e-3)))
    return Layer(colour, opacity=cv2.convertScaleAbs(opacity))


def edit_alone(source: Plate | None, result: Plate, opacity: Image, form: Form) -> Plate:
    """The layer that gives the result when it is laid over the source, all in one `form`.

    It has the paint's `opacity`, and more wherever no colour would do with so little.
    """
    if source is None:
        return Plate(result.pixels, retyped(opacity, result.pixels.dtype), result.colour)
    if (cover := source.cover()) is not None:
        opacity = cv2.copyTo(opacity, cover)
    pixels: np.ndarray = np.zeros(result.pixels.shape, form.dtype)
    alphas, steps = np.zeros_like(opacity, pixels.dtype), white(form.dtype)
    for rows in strips(pixels.shape):
        if not opacity[rows].any() and np.array_equal(source.pixels[rows], result.pixels[rows]):
            continue
        under, top = (x.colour.converted(x.straight(rows), form.colour) for x in (source, result))
        alpha = np.maximum(retyped(opacity[rows], np.float32), _least(under, top, form))
        # Rounded first, so that the colour can make up for it.
        alphas[rows] = alpha if form.is_float else np.ceil(alpha * steps - 0.01)
        alpha = retyped(alphas[rows], np.float32)
        gain = np.divide(1, alpha, out=np.zeros_like(alpha), where=alpha > 0)
        pixels[rows] = retyped(scaled(top - scaled(under, 1 - alpha), gain), form.dtype)
    return Plate(
        _bled(pixels, alphas) if form.codec in ("vp9", "prores4444") else pixels,
        alphas,
        form.colour,
    )


def _least(under: Field, top: Field, form: Form) -> Field:
    """With any less opacity, paint would be darker than black, or lighter than its format holds."""
    change = top - under
    darker = -change / np.maximum(under, np.abs(change) + 1e-9)
    if form.is_float:
        return np.maximum(largest(darker), 0)
    return largest(np.maximum(darker, change / np.maximum(1 - under, np.abs(change) + 1e-9)))


def _bled(pixels: np.ndarray, alpha: np.ndarray) -> np.ndarray:
    """A lossy codec would mix the black beside the paint into its edge."""
    weight = alpha.astype(np.float32)
    around = cv2.blur(pixels * weight[..., None], (BLEED, BLEED))
    around = scaled(around, 1 / np.maximum(cv2.blur(weight, (BLEED, BLEED)), 1e-3))
    return np.where(
        alpha[..., None] > 0, pixels, around.clip(0, white(pixels.dtype)).astype(pixels.dtype)
    )
