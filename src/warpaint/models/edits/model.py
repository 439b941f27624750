"""Give each edit of a keyframe to the model of its kind, and stack their layers."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack
from functools import cached_property, reduce

from warpaint.bookmarks import Bookmark, joined, part
from warpaint.composite.layers import Layer, stacked
from warpaint.digests import code_digest, digest
from warpaint.images import Image
from warpaint.models.edits.backdrop import BackdropModel
from warpaint.models.edits.kinds import Edit, alone, split
from warpaint.models.edits.marks import MarkModel
from warpaint.models.edits.recolour import RecolourModel
from warpaint.models.edits.removal import RemovalModel
from warpaint.models.options import Kind
from warpaint.models.protocol import Keyframe, Model
from warpaint.notices import in_words
from warpaint.streams import close, copies
from warpaint.tracking.trackers import Trackers

NAMES = {
    "look": "a look",
    "mark": "marks",
    "recolour": "a recoloured object",
    "removal": "a removal",
    "backdrop": "a backdrop",
}


class EditsModel(Model):
    def __init__(
        self, look: Callable[[], Model], trackers: Trackers, kind: Kind | None, stick: float
    ) -> None:
        """`look` gives the model of looks. `kind` overrides what each keyframe seems to hold."""
        self.look, self.kind = look, kind
        self.models: dict[Kind, Model] = {
            "mark": MarkModel(trackers, stick),
            "recolour": RecolourModel(trackers, stick),
            "removal": RemovalModel(trackers),
            "backdrop": BackdropModel(trackers, stick),
        }
        self.last: tuple[str, list[Edit]] = "", []

    @cached_property
    def fingerprint(self) -> str:
        """Those of the kinds' own models are in each keyframe's `variant`."""
        return digest(code_digest(__name__), self.kind)

    @cached_property
    def edit_fingerprint(self) -> str:
        return digest(self.fingerprint, self.look().edit_fingerprint)

    def describe(self, keyframe: Keyframe) -> str | None:
        counts = Counter(edit.kind for edit in self._edits(keyframe))
        names = [
            NAMES[kind] + f" ({count} of them)" * (count > 1) for kind, count in counts.items()
        ]
        return in_words(names) or None

    def variant(self, keyframe: Keyframe) -> object:
        models = [self._model(edit.kind) for edit in self._edits(keyframe)] or [self.look()]
        return [(model.fingerprint, model.variant(keyframe)) for model in models]

    def edit(self, frame: Image, like: Keyframe | None) -> Image:
        """An edit to a thing stays in the shot of that thing."""
        return frame if like and self._edits(like) else self.look().edit(frame, like)

    def layer(self, keyframe: Keyframe) -> Layer:
        if not (edits := self._edits(keyframe)):
            return super().layer(keyframe)
        if len(edits) == 1:
            return self.models[edits[0].kind].layer(keyframe)
        return reduce(stacked, (self._model(x.kind).layer(alone(keyframe, x)) for x in edits))

    def propagate(
        self, keyframe: Keyframe, frames: Iterable[Image], bookmark: Bookmark | None = None
    ) -> Iterator[Layer]:
        if not (edits := self._edits(keyframe)):
            yield from self.look().propagate(keyframe, frames, bookmark)
            return
        with ExitStack() as stack:
            streams = []
            for number, (edit, own) in enumerate(
                zip(edits, copies(frames, len(edits)), strict=True)
            ):
                model = self._model(edit.kind)
                streams.append(
                    model.propagate(alone(keyframe, edit), own, part(bookmark or {}, number))
                )
                stack.callback(close, streams[-1])
            for layers in zip(*streams, strict=True):
                marks = {n: x.bookmark for n, x in enumerate(layers) if x.bookmark is not None}
                mark = joined(marks) if len(marks) == len(layers) else None
                yield reduce(stacked, layers)._replace(bookmark=mark)

    def _model(self, kind: Kind) -> Model:
        return self.look() if kind == "look" else self.models[kind]

    def _edits(self, keyframe: Keyframe) -> list[Edit]:
        name, last = digest(*keyframe), self.last
        if name != last[0]:
            self.last = last = name, split(keyframe, self.kind)
        return last[1]
