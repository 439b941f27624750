"""How well a keyframe's paint would hold in a frame, judged on small pictures."""

import numpy as np

from warpaint.images import Field, Image, resize
from warpaint.tracking.fields import distortion, grey, mean, slopes
from warpaint.tracking.flow import magnitude
from warpaint.tracking.track import Track
from warpaint.tracking.trackers import Trackers

TRACKERS = Trackers(resolution=112)
GRID = 8, 8  # cells
CHANGED, BENT = 8.0, 0.4  # the mismatch in levels, and the distortion, at which paint half holds


def held(frame: Image, track: Track) -> Field:
    """For each cell, how well the keyframe's paint holds, which is 1 less its part in the failure.

    Paint fails where it is lost, bent or lies on something that has changed. That shows where the
    picture has structure, and hardly on a blank wall, so cells count by their contrast.
    """
    bent = np.square(distortion(track.to_key) / BENT)
    holds = track.tracked / (1 + np.square(track.mismatch / CHANGED) + bent)
    structure = np.sqrt(mean(magnitude(*slopes(grey(frame))), 5) + 1)
    return 1 - resize((1 - holds) * structure / structure.mean(), GRID)
