"""A project's footage, paintings and masks: opened, checked, and each put on its frame."""

from pathlib import Path
from typing import Any

from warpaint.errors import WarpaintError
from warpaint.media.stills import Picture
from warpaint.notices import Notify
from warpaint.project.footage import Footage
from warpaint.project.masks import MovingMask, StillMasks, moving_part
from warpaint.project.options import ProjectOptions
from warpaint.project.pictures import Pictures, listed
from warpaint.project.placing import Painting, place_paintings


class Inputs:
    """Making one checks all that it can without reading the source through, which `place` does."""

    def __init__(
        self,
        source: Any,
        keyframes: Pictures | None,
        masks: Pictures | None,
        options: ProjectOptions,
        notify: Notify,
    ) -> None:
        self.options, self.notify = options, notify
        self.footage = Footage(source, options, notify)
        clip, invert = self.footage.whole, options.invert_mask
        self.given = [*listed(keyframes, clip, notify)]
        if invert and masks is None:
            raise WarpaintError("invert_mask needs a mask")
        frames = moving_part(masks, clip)
        self.moving = None if frames is None else MovingMask(frames, clip, invert)
        self._stills = StillMasks(None if self.moving else masks, clip, notify, invert)
        self.files = [clip.path, *clip.files, *self._stills.files]
        self.files += [each.picture for each in self.given if isinstance(each.picture, Path)]
        self.files += [self.moving.clip.path, *self.moving.clip.files] if self.moving else []
        self.paintings: dict[int, Painting] = {}
        self.stills: dict[int, Picture] = {}

    def place(self, *, prompted: bool) -> None:
        self.paintings = place_paintings(self.given, self.footage, self.notify, prompted=prompted)
        self.footage.aim(self.paintings)
        self.stills = self._stills.place(self.footage)
        if self.moving:
            self.moving.check(self.footage)
