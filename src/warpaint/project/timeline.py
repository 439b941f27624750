"""Which keyframes paint which frames. Only numbers: nothing here touches a picture."""

from bisect import bisect_left
from collections.abc import Iterable, Sequence
from itertools import pairwise
from typing import NamedTuple


class Span(NamedTuple):
    """The unit of work: the frames that one keyframe paints, in one direction of time."""

    key: int
    indices: Sequence[int]  # leading away from the keyframe
    lead: int  # how many of the first only carry the paint to where it is wanted

    @property
    def step(self) -> int:
        return 1 if self.indices[0] > self.key else -1

    @property
    def unbroken(self) -> bool:
        return abs(self.indices[-1] - self.key) == len(self.indices)


class Stretch(NamedTuple):
    """A keyframe's own frame, or frames that share their nearest keyframes within one shot."""

    frames: range
    before: int | None
    after: int | None

    @property
    def is_key(self) -> bool:
        return self.before == self.frames.start

    def spans(self, longest_lead: int | None = None) -> tuple[Span | None, Span | None]:
        """Forward and backward. A lead that would be longer than `longest_lead` skips frames."""
        if self.is_key:
            return None, None
        return (
            _span(self.before, self.frames, longest_lead),
            _span(self.after, self.frames[::-1], longest_lead),
        )


def _span(key: int | None, frames: range, longest_lead: int | None) -> Span | None:
    if key is None:
        return None
    lead = range(key + frames.step, frames.start, frames.step)
    if longest_lead is None or len(lead) <= longest_lead:
        return Span(key, range(lead.start, frames.stop, frames.step), len(lead))
    lead = lead[:: -(-len(lead) // longest_lead)]
    return Span(key, [*lead, *frames], len(lead))


def shots_of(count: int, cuts: Iterable[int]) -> list[range]:
    edges = sorted({0, count, *(cut for cut in cuts if 0 < cut < count)})
    return [range(*ends) for ends in pairwise(edges)]


def overlap(a: range, b: range) -> range:
    return range(max(a.start, b.start), min(a.stop, b.stop))


def keys_in(shot: range, keys: Sequence[int]) -> Sequence[int]:
    """`keys` are in order."""
    return keys[bisect_left(keys, shot.start) : bisect_left(keys, shot.stop)]


def plan(shots: Iterable[range], keys: Iterable[int], wanted: range) -> list[Stretch]:
    """Stretches that hold each wanted frame once, in order."""
    ordered, stretches = sorted(set(keys)), []
    for shot in shots:
        for before, after in pairwise([None, *keys_in(shot, ordered), None]):
            start = shot.start if before is None else before + 1
            stretches.append(
                Stretch(range(start, shot.stop if after is None else after), before, after)
            )
            if after is not None:
                stretches.append(Stretch(range(after, after + 1), after, after))
    trimmed = (stretch._replace(frames=overlap(stretch.frames, wanted)) for stretch in stretches)
    return [stretch for stretch in trimmed if stretch.frames]


def share_out(spans: Sequence[Span], processes: int) -> list[list[Span]]:
    """Longest first, each to whoever has least. Every process works out the same answer."""
    shares: list[list[Span]] = [[] for _ in range(processes)]
    loads = [0] * processes
    for span in sorted(spans, key=lambda span: -len(span.indices)):
        idlest = loads.index(min(loads))
        shares[idlest].append(span)
        loads[idlest] += len(span.indices)
    return shares
