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
    """A keyframe's own frame, or frames that share their nearest keyframes."""

    frames: range
    before: int | None
    after: int | None
    dissolve: range | None = None  # where the shot of the one gives way to the shot of the other

    @property
    def is_key(self) -> bool:
        return self.before == self.frames.start

    def spans(self, longest_lead: int | None = None) -> tuple[Span | None, Span | None]:
        """Forward and backward. A lead that would be longer than `longest_lead` skips frames."""
        if self.is_key:
            return None, None
        both = self.dissolve or self.frames
        return (
            _span(self.before, overlap(self.frames, range(both.stop)), longest_lead),
            _span(
                self.after,
                overlap(self.frames, range(both.start, self.frames.stop))[::-1],
                longest_lead,
            ),
        )


def _span(key: int | None, frames: range, longest_lead: int | None) -> Span | None:
    if key is None or not frames:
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


def unmixed_frames(shot: range, dissolves: Iterable[range]) -> range:
    for dissolve in dissolves:
        if dissolve.start <= shot.start < dissolve.stop:
            shot = range(min(dissolve.stop, shot.stop), shot.stop)
        elif dissolve.start in shot:
            shot = range(shot.start, dissolve.start)
    return shot


def plan(
    shots: Sequence[range], keys: Iterable[int], wanted: range, dissolves: Sequence[range] = ()
) -> list[Stretch]:
    """Stretches that hold each wanted frame once, in order. Shots reach through their dissolves."""
    ordered, stretches = sorted(set(keys)), []
    for shot in shots:
        for before, after in pairwise([None, *keys_in(shot, ordered), None]):
            start = shot.start if before is None else before + 1
            stretches.append(
                Stretch(range(start, shot.stop if after is None else after), before, after)
            )
            if after is not None:
                stretches.append(Stretch(range(after, after + 1), after, after))
    edges = sorted({edge for shot in shots for edge in (shot.start, shot.stop)})
    for dissolve in dissolves:
        for cut in keys_in(range(dissolve.start, dissolve.stop + 1), edges)[:1]:
            stretches = _dissolved(stretches, dissolve, cut)
    trimmed = (stretch._replace(frames=overlap(stretch.frames, wanted)) for stretch in stretches)
    return [stretch for stretch in trimmed if stretch.frames]


def _dissolved(stretches: list[Stretch], dissolve: range, cut: int) -> list[Stretch]:
    """Those that end or begin at its cut become one, so that each side is still one span."""
    tails = [x for x in stretches if x.frames.stop == cut and x.before is not None]
    heads = [x for x in stretches if x.frames.start == cut and x.after is not None]
    tail = next((x for x in tails if x.after is None), None)
    head = next((x for x in heads if x.before is None), None)
    start = tail.frames.start if tail else dissolve.start
    frames = range(start, head.frames.stop if head else dissolve.stop)
    mixed = overlap(dissolve, frames)  # which a keyframe within it shortens
    if not mixed or not (tail or head):
        return stretches
    joined = Stretch(frames, tail.before if tail else None, head.after if head else None, mixed)
    others = [x for x in stretches if x is not tail and x is not head]
    return [
        *(
            x._replace(frames=overlap(x.frames, range(start)))
            for x in others
            if x.frames.start < cut
        ),
        joined,
        *(
            x._replace(frames=range(max(x.frames.start, frames.stop), x.frames.stop))
            for x in others
            if x.frames.start >= cut
        ),
    ]


def drawings(shots: Iterable[range], keys: Iterable[int], on: int) -> list[int]:
    """The frames that are drawn if each is held for `on` frames. Every keyframe is among them."""
    ordered, drawn = sorted(set(keys)), set()
    for shot in shots:
        own = keys_in(shot, ordered) or [shot.start]
        drawn |= {shot.start, *range(own[0], shot.start, -on)}
        for key, following in pairwise([*own, shot.stop]):
            drawn.update(range(key, following, on))
    return sorted(drawn)


def share_out(spans: Sequence[Span], processes: int) -> list[list[Span]]:
    """Longest first, each to whoever has least. Every process works out the same answer."""
    shares: list[list[Span]] = [[] for _ in range(processes)]
    loads = [0] * processes
    for span in sorted(spans, key=lambda span: -len(span.indices)):
        idlest = loads.index(min(loads))
        shares[idlest].append(span)
        loads[idlest] += len(span.indices)
    return shares
