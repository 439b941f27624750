"""What the models of marks and objects have in common."""

import cv2
import numpy as np

from warpaint.digests import code_digest, digest
from warpaint.images import Field, Image
from warpaint.models.protocol import Keyframe, Model
from warpaint.tracking.fields import largest
from warpaint.tracking.flow import Mask
from warpaint.tracking.trackers import Trackers

FAINT, SOLID = 5.0, 0.9  # levels of change that give no measure; an opacity that is whole
STRONG = 0.3  # of an edit's usual strength: a weaker change is its fringe


class ThingModel(Model):
    def __init__(self, trackers: Trackers, stick: float = 0) -> None:
        """With a `stick` of 1, paint keeps its colour when the light changes."""
        self.trackers, self.stick = trackers, stick
        self.fingerprint = digest(code_digest(type(self).__module__), trackers.fingerprint, stick)


class ObjectModel(ThingModel):
    def variant(self, keyframe: Keyframe) -> object:
        return bool(self.trackers.segmenter.folder)


def amount(source: Image, painted: Image) -> Image:
    """Each pixel's largest change in any channel."""
    return largest(cv2.absdiff(source, painted))


def core(amount: Image) -> Mask:
    """Where an edit is strong."""
    return amount > STRONG * np.quantile(amount[amount > 0], 0.8) if amount.any() else amount > 0


def opacity_of(done: Image, whole: Field | Image) -> Field:
    """From how much paint changed each pixel, and how much it would have if it were opaque."""
    around = cv2.medianBlur((done > 0).view(np.uint8), 5)
    share = np.minimum(done / (np.float32(SOLID) * whole + np.float32(1e-3)), 1)
    return np.where(whole > FAINT, share, around).astype(np.float32)
