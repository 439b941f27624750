"""Keyframes, cuts and ranges in any arrangement."""

from itertools import chain, pairwise
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from warpaint.composite.layers import Layer
from warpaint.models.protocol import Keyframe, Model
from warpaint.project.timeline import drawings, plan, share_out, shots_of
from warpaint.render.spans import Renderer
from warpaint.render.store import Store

seeded = settings(derandomize=True, deadline=None, database=None)


@st.composite
def films(draw):
    count = draw(st.integers(1, 30))
    frame = st.integers(0, count - 1)
    start = draw(frame)
    wanted = range(start, draw(st.integers(start + 1, count)))
    cuts, keys = (draw(st.sets(frame, max_size=5)) for _ in range(2))
    return shots_of(count, cuts), keys, wanted


def neighbours(index, shots, keys):
    (shot,) = (shot for shot in shots if index in shot)
    own = [key for key in keys if key in shot]
    before, after = [key for key in own if key <= index], [key for key in own if key >= index]
    return max(before, default=None), min(after, default=None)


@seeded
@given(films())
def test_each_frame_comes_once_from_its_nearest_keyframes_in_its_shot(film):
    shots, keys, wanted = film
    planned = [(i, s.before, s.after) for s in plan(*film) for i in s.frames]
    assert planned == [(i, *neighbours(i, shots, keys)) for i in wanted]


@seeded
@given(films(), st.integers(1, 5))
def test_each_span_goes_to_one_process_and_loads_are_even(film, processes):
    spans = [span for stretch in plan(*film) for span in stretch.spans() if span]
    shares = share_out(spans, processes)
    assert sorted(map(spans.index, chain(*shares))) == [*range(len(spans))]
    loads = [sum(len(span.indices) for span in share) for share in shares]
    assert max(loads) - min(loads) <= max((len(span.indices) for span in spans), default=0)


@settings(seeded, max_examples=300)
@given(films(), st.integers(0, 3))
def test_both_shots_reach_through_a_dissolve(film, reach):
    shots, keys, wanted = film
    pairs = [(a, b) for a, b in pairwise(shots) if min(len(a), len(b)) > 2 * reach + 2]
    dissolves = {range(a.stop - reach, a.stop + reach + 1): (a, b) for a, b in pairs}
    planned = [(i, s) for s in plan(shots, keys, wanted, [*dissolves]) for i in s.frames]
    assert [index for index, _ in planned] == [*wanted]
    for index, stretch in planned:
        expected = neighbours(index, shots, keys)
        for a, b in (sides for frames, sides in dissolves.items() if index in frames):
            last, first = neighbours(a[-1], shots, keys)[0], neighbours(b[0], shots, keys)[1]
            if (-1 if last is None else last) < index < (first or 99):
                expected = last, first
        painting = {x.key for x in stretch.spans() if x and index in x.indices[x.lead :]}
        assert stretch.is_key or painting == {*expected} - {None}


@seeded
@given(films(), st.integers(1, 4))
def test_drawings_are_held_no_longer_than_asked_and_never_over_a_cut(film, on):
    shots, keys, _ = film
    drawn = drawings(shots, keys, on)
    starts = {*keys, *(shot.start for shot in shots)}
    assert starts <= {*drawn}
    for first, second in pairwise([*drawn, shots[-1].stop]):
        assert second - first == on or (
            second - first < on and {first, second} & {*starts, shots[-1].stop}
        )


def pixel(*values):
    return np.uint8([[values]])


class Counting:
    """A clip whose frames hold their own numbers."""

    width = height = 1

    def frames(self, start, stop):
        return (pixel(index, 0, 0) for index in range(start, stop))


class Signing(Model):
    """A model that adds its keyframe's number, and how many frames it has come."""

    def __init__(self, bookmarked):
        self.bookmarked = bookmarked  # one frame in so many

    def propagate(self, keyframe, frames, bookmark=None):
        for count, frame in enumerate(frames, 1 + int(bookmark["count"]) if bookmark else 1):
            image = pixel(frame[0, 0, 0], keyframe.painted[0, 0, 1], count)
            bookmark = None if count % self.bookmarked else {"count": np.array(count)}
            yield Layer(image, np.ones((1, 1), np.float32), bookmark=bookmark)


@settings(seeded, max_examples=150)
@given(
    st.lists(st.tuples(films(), st.sampled_from([None, 2])), min_size=1, max_size=2),
    st.sampled_from([0, 2500, 4000, 1e9]),
    st.sampled_from([0, 500, 1e9]),
    st.integers(1, 3),
)
def test_the_right_pictures_arrive_whatever_was_stored_before(runs, limit, block, bookmarked):
    def mix(early, late, time):
        return early._replace(colour=np.vstack([early.colour, late.colour]), bookmark=time)

    with TemporaryDirectory() as folder, pytest.MonkeyPatch.context() as patch:
        patch.setattr("warpaint.render.spans.REVERSED_BYTES", block)
        (work := Path(folder, "work-v0")).mkdir()
        for (shots, keys, wanted), longest_lead in runs:
            renderer = Renderer(
                clip=Counting(),
                checksums=range(30),
                model=Signing(bookmarked),
                store=Store(work, limit, lasting=True),
                recipe="",
                keyframe=lambda index: Keyframe(pixel(index, 0, 0), pixel(index, index, 0)),
                stretches=plan(shots, keys, wanted),
                mix=mix,
                longest_lead=longest_lead,
            )
            items = [*renderer.layers()]
            assert sum(file.stat().st_size for file in work.iterdir()) <= limit
            assert sum(item is None for item in items) == renderer.detours
            for index, result in zip(wanted, filter(None, items), strict=True):
                sides = sorted({*neighbours(index, shots, keys)} - {None})
                made = result.colour[:, 0].tolist() if sides else []
                assert [row[:2] for row in made] == [[index, key] for key in sides]
                if longest_lead is None:
                    assert [row[2] for row in made] == [abs(index - key) for key in sides]
                if len(sides) == 2:
                    assert result.bookmark == (index - sides[0]) / (sides[1] - sides[0])
