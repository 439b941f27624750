"""How common each colour is in a region."""

import cv2
import numpy as np
from numpy.typing import NDArray

from warpaint.images import Field

BIN = 12  # levels
BINS = 255 // BIN + 1

Bins = NDArray[np.intp]  # each pixel's place in a histogram


def binned(colour: np.ndarray) -> Bins:
    red, green, blue = cv2.split(cv2.convertScaleAbs(colour) // BIN)
    return (red.astype(np.intp) * BINS + green) * BINS + blue


def histogram(bins: Bins, weight: np.ndarray) -> Field:
    """Each pixel's weight counts for its own colour, and a little for those beside it."""
    counts = np.bincount(bins.ravel(), weight.ravel(), BINS**3).astype(np.float32)
    kernel = np.array([0.3, 1, 0.3], np.float32)
    counts = cv2.sepFilter2D(counts.reshape(BINS, BINS, BINS), -1, kernel, kernel)
    return cv2.sepFilter2D(counts.reshape(-1, BINS), -1, kernel, np.ones(1, np.float32)).ravel()
