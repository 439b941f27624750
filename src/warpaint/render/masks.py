"""Where paint may go: a matte for each frame, from a user's masks."""

from collections.abc import Sequence
from functools import lru_cache, partial

import numpy as np

from warpaint.composite.blend import fade
from warpaint.composite.layers import Layer
from warpaint.composite.mattes import feathered
from warpaint.digests import digest
from warpaint.errors import WarpaintError
from warpaint.images import Image
from warpaint.media.masks import is_empty
from warpaint.media.read import frame_at
from warpaint.models.matte import MatteModel
from warpaint.models.protocol import Keyframe
from warpaint.project.coordinates import written
from warpaint.project.footage import Footage
from warpaint.project.inputs import Inputs
from warpaint.project.masks import Still
from warpaint.render.edits import Edit, Stream
from warpaint.render.keyframes import stored
from warpaint.render.spans import Renderer
from warpaint.render.store import Store
from warpaint.tracking.trackers import Trackers


def drawn(still: Still, index: int, footage: Footage, trackers: Trackers, store: Store) -> Keyframe:
    """A frame, with the matte of all that is drawn or selected on it."""
    frame = frame_at(footage.clip, index)
    matte = still.picture(frame.shape)
    for selection in still.selections:
        place = footage.scaled(selection)
        name = digest("selection", trackers.fingerprint, frame, place)
        selected = stored(store, name, partial(trackers.select, frame, place))
        if is_empty(selected):
            number = footage.source.numbering.shown(index)
            raise WarpaintError(f"{written(selection)}: selects nothing in frame {number}")
        matte = np.maximum(matte, selected)
    return Keyframe(frame, matte)


class Masks:
    """They are rendered in step with the `paint`. `alone`, they are taken to be of objects."""

    def __init__(
        self,
        inputs: Inputs,
        trackers: Trackers,
        store: Store,
        paint: Sequence[Renderer],
        *,
        alone: bool,
    ) -> None:
        self.store, self.alone = store, alone
        self.inputs, self.footage, self.trackers = inputs, inputs.footage, trackers
        self.renderers = (
            [self._tracked(paint).renderer(self.footage, store)] if inputs.stills else []
        )

    def stream(self) -> Stream:
        wanted = self.footage.wanted
        if self.inputs.moving:
            return wanted, (Layer(mask) for mask in self.inputs.moving.frames(wanted))
        return wanted, self.renderers[0].layers()

    def matte(self, layer: Layer) -> Image:
        """Of one of the stream's layers."""
        options, clip = self.inputs.options, self.footage.clip
        feather = options.feather * clip.width / self.footage.source.width
        return feathered(
            layer.colour, (clip.height, clip.width), feather, invert=options.invert_mask
        )

    def _tracked(self, paint: Sequence[Renderer]) -> Edit:
        footage, stills = self.footage, self.inputs.stills
        fates = ("black", "white") if self.alone else ("left as it is", "painted whole")
        for shot in footage.shots_without(stills):
            fate = fates[bool(self.inputs.options.invert_mask)]
            self.inputs.notify(f"{footage.name(shot)} has no mask, and is {fate}")

        @lru_cache(1)
        def keyframe(index: int) -> Keyframe:
            return drawn(stills[index], index, footage, self.trackers, self.store)

        selected = [index for index, still in stills.items() if still.selections]
        for index in selected:  # now, so that one that selects nothing stops no run half way
            if footage.shot_of(index) in footage.wanted_shots:
                keyframe(index)
        return Edit(
            model=MatteModel(self.trackers, objects=self.alone or bool(selected)),
            keyframe=keyframe,
            keys=[*stills],
            shots=footage.shots,
            mix=fade,
            # Only runs that take their locks in the same order share these, so none waits for ever.
            recipe=digest([x.stretches for x in paint if x.waits], footage.wanted, [*stills]),
        )
