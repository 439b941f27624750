"""Where paint may go: a matte for each frame, from a user's masks."""

from collections.abc import Sequence

from warpaint.composite.blend import fade
from warpaint.composite.layers import Layer
from warpaint.composite.mattes import feathered
from warpaint.digests import digest
from warpaint.images import Image, resize
from warpaint.media.masks import read_mask
from warpaint.media.read import frame_at
from warpaint.models.matte import MatteModel
from warpaint.models.protocol import Keyframe
from warpaint.project.inputs import Inputs
from warpaint.render.edits import Edit, Stream
from warpaint.render.spans import Renderer
from warpaint.render.store import Store
from warpaint.tracking.trackers import Trackers


class Masks:
    """For inputs that have any. They are rendered in step with the `paint`."""

    def __init__(
        self, inputs: Inputs, trackers: Trackers, store: Store, paint: Sequence[Renderer]
    ) -> None:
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
        for shot in footage.shots_without(stills):
            fate = "painted whole" if self.inputs.options.invert_mask else "left as it is"
            self.inputs.notify(f"{footage.name(shot)} has no mask, and is {fate}")

        def keyframe(index: int) -> Keyframe:
            frame = frame_at(footage.clip, index)
            return Keyframe(frame, resize(read_mask(stills[index]), frame.shape))

        return Edit(
            model=MatteModel(self.trackers),
            keyframe=keyframe,
            keys=[*stills],
            shots=footage.shots,
            mix=fade,
            # Only runs that take their locks in the same order share these, so none waits for ever.
            recipe=digest([x.stretches for x in paint if x.waits], footage.wanted, [*stills]),
        )
