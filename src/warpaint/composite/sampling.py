"""Sample a picture again and again without blurring it."""

import cv2

from warpaint.images import Field, Image, resize
from warpaint.tracking.fields import grow, padded
from warpaint.tracking.flow import sample

FINER = 3  # odd, so that the picture's own pixels are among the enlarged ones
SMALL, LARGE = 1e6, 9e6  # pixels: up to which the best kernel pays, and enlarging does at all


class Magnified:
    """Linear samples of an enlarged picture are as sharp as cubic ones, at a fifth of the cost."""

    def __init__(self, image: Image, *, ringing: bool = True) -> None:
        """Without `ringing`, no halo shows along a dark line on a flat fill."""
        pixels = image.shape[0] * image.shape[1]
        self.scale = FINER if pixels < LARGE else 1
        kind = cv2.INTER_LANCZOS4 if ringing and pixels < SMALL else cv2.INTER_CUBIC
        self.image = cv2.resize(padded(image), None, None, self.scale, self.scale, kind)
        if not ringing:
            lightest = resize(grow(padded(image), 3), self.image.shape, cv2.INTER_NEAREST)
            cv2.min(self.image, lightest, self.image)

    def __call__(self, at: Field) -> Image:
        finer = cv2.addWeighted(at, self.scale, at, 0, self.scale // 2)
        return cv2.cvtColor(sample(self.image, finer), cv2.COLOR_RGBA2RGB)
