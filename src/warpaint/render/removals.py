"""Things that are taken out of their shot with no painting: each gets a keyframe without it."""

from collections.abc import Iterator
from contextlib import ExitStack, closing

from warpaint.digests import digest
from warpaint.images import Image
from warpaint.models.edits.removal import RemovalModel
from warpaint.models.protocol import Keyframe
from warpaint.project.footage import Footage
from warpaint.project.inputs import Inputs
from warpaint.render.edits import Edit
from warpaint.render.keyframes import stored
from warpaint.render.masks import drawn
from warpaint.render.spans import read
from warpaint.render.store import Store
from warpaint.tracking.trackers import Trackers


def removal_edits(inputs: Inputs, trackers: Trackers, store: Store) -> Iterator[Edit]:
    footage, model = inputs.footage, RemovalModel(trackers)
    for index, still in inputs.removals.items():
        if (shot := footage.shot_of(index)) in footage.wanted_shots:
            frame, matte = drawn(still, index, footage, trackers, store)
            keyframe = _cleared(Keyframe(frame, matte), index, model, footage, store)
            yield Edit(
                model=model,
                keyframe={index: keyframe}.__getitem__,
                keys=[index],
                shots=[shot],
                recipe="removal",
                waits=False,
            )


def _cleared(
    masked: Keyframe, index: int, model: RemovalModel, footage: Footage, store: Store
) -> Keyframe:
    shot = footage.shot_of(index)

    def clear() -> Image:
        with ExitStack() as stack:
            others = [
                stack.enter_context(closing(read(footage.clip, way, way.step, store.folder)))
                for way in (range(index + 1, shot.stop), range(index - 1, shot.start - 1, -1))
                if way
            ]
            return model.cleared(*masked, others)

    around = index - shot.start, footage.source.checksums[shot.start : shot.stop]
    name = digest("removal", model.fingerprint, model.variant(masked), *masked, around)
    return Keyframe(masked.source, stored(store, name, clear))
