"""A project's footage, paintings and masks: opened, checked, and each put on its frame."""

from pathlib import Path
from typing import Any

from warpaint.errors import WarpaintError
from warpaint.media.stills import Picture
from warpaint.notices import Notify
from warpaint.project.footage import Footage
from warpaint.project.masks import MovingMask, StillMasks, moving_part
from warpaint.project.options import ProjectOptions
from warpaint.project.paintings import ByFrame, base_and_touch_ups
from warpaint.project.pictures import Pictures, listed
from warpaint.project.placing import place_paintings


class Inputs:
    """Making one checks all that it can without reading the source through, which `place` does."""

    def __init__(
        self,
        source: Any,
        keyframes: Pictures | None,
        masks: Pictures | None,
        options: ProjectOptions,
        notify: Notify,
        at: int | None = None,
    ) -> None:
        self.options, self.notify = options, notify
        self.footage = Footage(source, options, notify, at)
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
        self.paintings: ByFrame = {}  # the keyframes of the base
        self.touch_ups: ByFrame = {}
        self.stills: dict[int, Picture] = {}

    @property
    def masked(self) -> bool:
        return bool(self.stills or self.moving)

    def place(self, *, prompted: bool) -> None:
        footage = self.footage
        opaque, layers = place_paintings(self.given, footage, self.notify, prompted=prompted)
        footage.aim({*opaque, *layers})
        self.stills = self._stills.place(footage)
        self.paintings, self.touch_ups = base_and_touch_ups(
            opaque, layers, footage.shots, other_look=prompted
        )
        for index, painting in self.touch_ups.items():
            name = painting.name(footage.source.numbering.shown(index))
            self.notify(f"{name} is mostly transparent, so it is a touch-up on top of the rest")
        if self.moving:
            self.moving.check(self.footage)
