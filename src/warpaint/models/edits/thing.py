"""What the models of objects have in common."""

import cv2
import numpy as np

from warpaint.composite.layers import Layer
from warpaint.digests import code_digest, digest
from warpaint.images import Field, Image
from warpaint.models.protocol import Keyframe, Model
from warpaint.tracking.fields import scaled
from warpaint.tracking.flow import Mask
from warpaint.tracking.trackers import Trackers

STRONG = 0.3  # of an edit's usual strength: a weaker change is its fringe


class ObjectModel(Model):
    def __init__(self, trackers: Trackers) -> None:
        self.trackers = trackers
        self.fingerprint = digest(code_digest(type(self).__module__), trackers.fingerprint)

    def variant(self, keyframe: Keyframe) -> object:
        return bool(self.trackers.segmenter.folder)


def amount(source: Image, painted: Image) -> Image:
    """Each pixel's largest change in any channel."""
    return np.maximum.reduce(cv2.split(cv2.absdiff(source, painted)))


def core(amount: Image) -> Mask:
    """Where an edit is strong."""
    return amount > STRONG * np.quantile(amount[amount > 0], 0.8) if amount.any() else amount > 0


def unmixed(frame: Image, change: Field, opacity: Field) -> Layer:
    """A layer that adds `change`, in levels, to a frame. It is more opaque where it must be."""
    room = np.where(change > 0, 255 - frame, frame) + np.float32(0.5)
    needed = np.maximum.reduce(cv2.split(np.abs(change) / room))
    alpha = cv2.convertScaleAbs(np.maximum(opacity, needed), alpha=255)
    colour = cv2.add(frame, scaled(change, 255 / np.maximum(alpha, np.float32(1))), dtype=cv2.CV_8U)
    return Layer(colour, opacity=alpha)
