"""A project's footage, paintings, masks and pins: opened, checked, and each put on its frame."""

from pathlib import Path

from warpaint.errors import WarpaintError
from warpaint.media.clip import MOST_FRAMES
from warpaint.notices import Notify
from warpaint.project.footage import Footage
from warpaint.project.masks import MovingMask, Still, StillMasks
from warpaint.project.options import ProjectOptions
from warpaint.project.paintings import ByFrame, base_and_touch_ups
from warpaint.project.parts import Parts
from warpaint.project.pictures import check_frame, listed
from warpaint.project.pins import listed_pins
from warpaint.project.placing import place_paintings


def painted_back(look: str) -> WarpaintError:
    return WarpaintError(
        f"{look} would paint back what is removed; remove it first, and then restyle the result"
    )


class Inputs:
    """Making one checks all that it can without reading the source through, which `place` does."""

    def __init__(
        self, parts: Parts, options: ProjectOptions, notify: Notify, at: int | None = None
    ) -> None:
        self.options, self.notify = options, notify
        self.footage = Footage(parts.source, options, notify, at)
        clip, invert = self.footage.whole, options.invert_mask
        self.given = [*listed(parts.keyframes, clip, notify)]
        self.pins = listed_pins(parts.pins, clip, notify)
        if self.pins and not self.given:
            raise WarpaintError("a pin moves paint, and so needs a keyframe")
        self._stills = StillMasks("mask", parts.masks, clip, notify, invert=invert)
        if invert and not self._stills:
            raise WarpaintError("invert_mask needs a mask")
        frames = self._stills.frames
        self.moving = None if frames is None else MovingMask(frames, clip, invert)
        self._removals = StillMasks("remove", parts.removals, clip, notify, joins=True)
        if self._removals.frames is not None:
            raise WarpaintError(
                "remove takes points, boxes and still masks, but no mask for each frame"
            )
        self.files = [clip.path, *clip.files, *self._stills.files, *self._removals.files]
        self.files += [each.picture for each in self.given if isinstance(each.picture, Path)]
        self.files += [self.moving.clip.path, *self.moving.clip.files] if self.moving else []
        self.paintings: ByFrame = {}  # the keyframes of the base
        self.touch_ups: ByFrame = {}
        self.stills: dict[int, Still] = {}
        self.removals: dict[int, Still] = {}

    @property
    def masked(self) -> bool:
        return bool(self._stills)

    @property
    def removes(self) -> bool:
        return bool(self._removals)

    def place(self, *, prompted: bool) -> None:
        footage, start = self.footage, [self.footage.first or 0]
        if self.removes and prompted:
            raise painted_back("a prompt")
        if self.removes:  # a gap is filled from frames beyond the range too
            footage.aim([], [MOST_FRAMES])
        opaque, layers = place_paintings(self.given, footage, self.notify, prompted=prompted)
        self.removals = self._removals.place(footage, start)
        footage.aim((keys := sorted({*opaque, *layers})) or self.removals, self.pins)
        self.stills = self._stills.place(footage, keys or start)
        for index, (pin, *_) in self.pins.items():
            check_frame(index, f"pin {pin}", footage.source)
        self.paintings, self.touch_ups = base_and_touch_ups(
            opaque, layers, footage.shots, other_look=prompted
        )
        for index, painting in self.touch_ups.items():
            name = painting.name(footage.source.numbering.shown(index))
            self.notify(f"{name} is mostly transparent, so it is a touch-up on top of the rest")
        if self.moving:
            self.moving.check(self.footage)
