"""Lend a keyframe's look to another shot."""

import numpy as np

from warpaint.images import Image
from warpaint.models.builtin.model import BuiltinModel
from warpaint.models.builtin.painter import Painter, Tracked
from warpaint.models.protocol import Keyframe
from warpaint.motion.fields import resize
from warpaint.motion.tracker import standing_still
from warpaint.pipeline.steady import Brushwork
from warpaint.streams import opencv_limited, worker

PASSES = 4  # over the one frame, in which patches of borrowed strokes grow together


def in_look_of(keyframe: Keyframe, frame: Image, model: BuiltinModel) -> Image:
    """Paint a frame as if all of it had just come into view, so that nothing is dragged along."""
    if np.array_equal(*keyframe):
        return frame
    # Small operations on several threads would only spin, waiting for one another.
    with worker(torch_threads=1) as alone, opencv_limited(1):
        return alone.submit(_painted, keyframe, frame, model).result()


def _painted(keyframe: Keyframe, frame: Image, model: BuiltinModel) -> Image:
    painter = Painter(model, keyframe, None)
    if (extent := painter.witness.extent) and not extent.most_of_it:
        return frame  # a local edit belongs to a thing in its own shot
    small = resize(frame, painter.shape)
    nowhere = np.zeros(painter.shape, bool)
    lost = standing_still(small)._replace(tracked=nowhere, held=nowhere)
    for track in [lost._replace(revealed=~nowhere), *[lost] * (PASSES - 1)]:
        result = painter.finish(*painter.denoise(*painter.gather(Tracked(frame, small, track, {}))))
    return Brushwork(keyframe).restore(result, frame)
