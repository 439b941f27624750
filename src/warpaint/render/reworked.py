"""Keyframes that a model adds where its look grows weak, each from the result so far."""

from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import closing

from warpaint.digests import digest
from warpaint.images import Image, resize
from warpaint.media.read import frame_at
from warpaint.models.protocol import Keyframe
from warpaint.project.footage import Footage
from warpaint.project.timeline import Span, plan, unmixed_frames
from warpaint.render.edits import Edit
from warpaint.render.keyframes import Keyframes, stored
from warpaint.render.spans import read
from warpaint.render.store import Store
from warpaint.tracking.holding import TRACKERS, held

WEAK = 0.5  # the share of a frame on which paint still holds
LEAST_GAP = 16  # frames from one keyframe to the next, since each costs a picture
LEAST_USE = 6  # frames that a keyframe must have beyond it


class Reworked:
    """Call it with a frame's number, as the `Keyframes` that it adds to."""

    def __init__(self, given: Keyframes, keys: Sequence[int]) -> None:
        self.given, self.pictures = given, given.store.spool()
        self.footage, self.model, self.store = given.footage, given.model, given.store
        self.origins = dict(_additions(self.footage, keys, self.store))
        self.made: dict[int, tuple[int, int]] = {}  # each one's picture, and the first of its line

    def __call__(self, index: int) -> Keyframe:
        if index not in self.origins:
            return self.given(index)
        due = [index]
        while due[-1] in self.origins and due[-1] not in self.made:
            due.append(self.origins[due[-1]])
        for each in due[-2::-1]:
            self._make(each)
        return Keyframe(frame_at(self.footage.clip, index), self.pictures[self.made[index][0]])

    def _make(self, index: int) -> None:
        footage, origin = self.footage, self.origins[index]
        first = self.made[origin][1] if origin in self.made else origin

        def rework() -> Image:
            # The film finds this span in the store, and so does not render it again.
            shots, frame = [footage.shot_of(index)], frame_at(footage.clip, index)
            edit = Edit(model=self.model, keyframe=self, keys=[origin], shots=shots, waits=False)
            (layer,) = deque(
                edit.renderer(footage, self.store, range(index, index + 1)).layers(), 1
            )
            assert layer
            like = self.given(first)
            with self.given.forecast.picture():
                return self.model.rework(frame, layer, like)

        between = footage.source.checksums[min(origin, index) : max(origin, index) + 1]
        key = self(origin)
        models = self.model.fingerprint, self.model.variant(key), self.model.edit_fingerprint
        name = digest("reworked", *models, *key, *self.given(first), index - origin, between)
        self.pictures.append(stored(self.store, name, rework))
        self.made[index] = len(self.pictures) - 1, first


def _additions(footage: Footage, keys: Sequence[int], store: Store) -> Iterator[tuple[int, int]]:
    """Each frame that needs a keyframe, with the keyframe whose look is carried to it."""
    for stretch in plan(footage.shots, keys, footage.wanted):
        forward, backward = stretch.spans()
        if forward and backward:  # the later keyframe serves as far back as its paint holds
            reach, _ = next(_weak(footage, backward, store), (stretch.frames.start, 0))
            forward = forward._replace(indices=range(forward.key + 1, reach + 1))
        if (span := forward or backward) and span.indices:
            yield from _weak(footage, span, store)


def _weak(footage: Footage, span: Span, store: Store) -> Iterator[tuple[int, int]]:
    key, shape = span.key, TRACKERS.shape((footage.clip.height, footage.clip.width))
    unmixed, last = unmixed_frames(footage.shot_of(key), footage.dissolves), span.indices[-1]
    tracker = TRACKERS.dense(resize(frame_at(footage.clip, key), shape))
    with closing(read(footage.clip, span.indices, span.step, store.folder)) as frames:
        for index, frame in zip(span.indices, frames, strict=True):
            is_weak = held(small := resize(frame, shape), tracker(small)).mean() < WEAK
            has_room = abs(index - key) >= LEAST_GAP and abs(last - index) >= LEAST_USE
            if is_weak and has_room and index in unmixed:
                yield index, key
                key, tracker = index, TRACKERS.dense(small)
