"""What the viewer is sent, rendered here as a worker would."""

import numpy as np
import pytest

import warpaint
from tests.footage import error
from tests.web.doing import GREEN, RED, at_random, command, look, selection, source_frame, stroke
from warpaint.web.painting.pictures import jpeg
from warpaint.web.rendering.channel import Channel
from warpaint.web.rendering.editing import PinRequest
from warpaint.web.rendering.frames import FrameCache, SourceFrames
from warpaint.web.rendering.preview import DRAFT, Preview, next_range
from warpaint.web.rendering.studio import Snapshot
from warpaint.web.work import actions as do
from warpaint.web.work.journal import Journal
from warpaint.web.work.recipes import SOURCE, recipes

pytestmark = pytest.mark.usefixtures("without_sam")


@pytest.fixture
def without_sam(monkeypatch):
    """As without the objects extra, since its weights are a download."""
    monkeypatch.setattr("warpaint.tracking.objects.segmenter.Segmenter.folder", None)


def snapshot(journal):
    options = ("resolution", 64), ("device", "cpu")
    return Snapshot(journal.folder, journal.revision, journal.folder.parent / "scratch", options)


QUIET = Channel(lambda _: None)


def result(journal, *actions, ranges=(range(10),), sketched=()):
    for action in actions:
        journal.append(action)
    studio, work = snapshot(journal).open(QUIET)
    studio.contents(work).publish()
    scene, frames = studio.scene(work), {}
    for wanted in ranges:
        frames.update(zip(wanted, (x.image for x in scene.frames(wanted, sketched)), strict=True))
    return [frames[index] for index in sorted(frames)]


def centre(frame, colour):
    return np.argwhere(np.abs(frame - np.int16(colour)).max(2) < 30).mean(0)[::-1] + 0.5


@pytest.mark.parametrize("seed", range(2))
def test_a_recipe_names_one_picture_which_the_command_line_also_gives(journal, seed):
    if seed % 2:
        journal.path.write_text(journal.path.read_text().replace("[]}", "[[4,7]]}"))
        journal = Journal(journal.folder)
        assert journal.work.dissolves
    rng, pictures = np.random.default_rng(seed), {}
    for _ in range(8):
        frames = result(journal, *at_random(journal, rng), ranges=(range(3, 10), range(3)))
        for run in recipes(journal.work):
            for index in run.frames:
                known = source_frame(journal, index) if run.recipe == SOURCE else frames[index]
                assert np.array_equal(
                    pictures.setdefault((run.recipe, index), known), frames[index]
                )
    frames = result(journal, stroke(1))
    assert np.array_equal([*warpaint.restyle_frames(journal.folder, resume=False)], frames)


def test_a_new_keyframe_starts_from_the_look_that_is_carried_there(journal):
    before = result(journal, look(journal))[3]
    after = result(journal, stroke(3))[3]
    assert error(before, source_frame(journal, 3)) > 20
    assert error(after[40:], before[40:]) < 0.1
    assert tuple(after[30, 30]) == RED
    erased = result(journal, stroke(3, colour=None))[3]
    assert np.array_equal(erased[27:33, 25:35], source_frame(journal, 3)[27:33, 25:35])


def test_two_marks_both_last_through_their_shot_and_a_draft_is_close(journal):
    marks = stroke(0), stroke(4, x=70, y=50, colour="#00ff00")
    draft, frames = result(journal, *marks, sketched=[0, 4]), result(journal)
    for index in range(5):
        for frame in (draft[index], frames[index]):
            assert centre(frame, RED) == pytest.approx((30 - 2 * index, 30), abs=1.5)
            assert centre(frame, GREEN) == pytest.approx((78 - 2 * index, 50), abs=1.5)
    assert np.array_equal(frames[7], source_frame(journal, 7))
    assert np.array_equal([*warpaint.restyle_frames(journal.folder)], frames)  # no draft is reused


@pytest.mark.parametrize("invert", [False, True])
def test_paint_keeps_to_one_side_of_a_selection(journal, invert):
    frame = result(journal, look(journal), selection(journal), do.Mask(invert=invert))[2]
    changed = (frame != source_frame(journal, 2)).any(2)
    assert (changed[20:50, 15:55].any(), changed[:, 80:].any()) == (not invert, invert)


def test_a_stroke_keeps_within_the_selection(journal):
    frame = result(journal, selection(journal, box=np.s_[:, :30]), stroke(), ranges=[range(1)])[0]
    assert tuple(frame[30, 29]) == RED
    assert np.array_equal(frame[:, 30:], source_frame(journal, 0)[:, 30:])


def test_a_selection_is_recoloured_or_removed(journal):
    thing, plain = np.s_[20:40, 40:60], source_frame(journal, 0)
    frame = result(journal, selection(journal, box=thing), do.Recolour(colour="#20c020"))[0]
    assert frame[thing].mean((0, 1)) == pytest.approx((32, 192, 32), abs=4)
    frames = result(journal, command("undo"), command("remove"))
    assert error(frames[0][thing], plain[thing]) > 5
    assert np.array_equal(frames[0][:, 80:], plain[:, 80:])
    assert np.array_equal([*warpaint.restyle_frames(journal.folder)], frames)


def test_each_pin_is_read_off_the_result_of_those_before(journal):
    def pin(shows, belongs):
        request, at = (
            PinRequest(type="pin", frame=2, shows=shows, belongs=belongs),
            snapshot(journal),
        )
        request.task(at, Channel(lambda x: x[0] == "action" and journal.append(x[1])))
        return centre(result(journal)[2], RED)

    journal.append(stroke(x=50))
    assert pin((40, 30), (40, 45)) == pytest.approx((46, 45), abs=1)
    assert pin((40, 45), (45, 45)) == pytest.approx((51, 45), abs=1)  # the same pin, dragged on
    assert pin((57, 45), (45, 57)) == pytest.approx((45, 51), abs=1)  # which turns it
    with pytest.raises(warpaint.WarpaintError, match="touches no paint"):
        pin((100, 5), (100, 9))
    assert len(journal.work.pins[2].pins) == 2


def test_it_drafts_first_and_then_renders_only_what_is_stale(journal, tmp_path):
    preview = Preview(journal, FrameCache(tmp_path / "frames"), "")
    preview.seen_at, preview.playhead = np.inf, 2

    def batches(action):
        journal.append(action)
        done = []
        while job := preview.next_job(lambda _: snapshot(journal), nearby=False):
            job.task(Channel(lambda report: job.hear(*report)))
            job.status = "done"
            done += [([*preview.batch.frames], preview.batch.is_draft)] * bool(preview.batch.frames)
        return done

    batches(look(journal, 7))
    ahead, behind = [2, 3, 4], [0, 1]
    expected = [(ahead, True), (behind, True), (ahead, False), (behind, False)]
    assert batches(look(journal, 2)) == expected
    assert batches(command("undo")) == batches(command("redo")) == []
    runs, _ = preview.shown()
    assert sum(stop - start for start, stop, name in runs if not name.endswith(DRAFT)) == 10


def test_the_look_is_weak_where_it_is_not_tracked(journal, tmp_path):
    for action in (look(journal), do.Cut(frame=5)):  # so that it has to cross to another scene
        journal.append(action)
    preview = Preview(journal, FrameCache(tmp_path / "frames"), "")
    preview.seen_at = np.inf
    job = preview.next_job(lambda _: snapshot(journal), nearby=False)
    job.task(Channel(lambda report: job.hear(*report)))
    assert preview.shown()[1] == [(5, 10, 7)]


@pytest.mark.parametrize("seed", range(10))
def test_ranges_spread_from_the_playhead_and_leave_nothing_out(seed):
    rng = np.random.default_rng(seed)
    missing, playhead = [*np.flatnonzero(rng.random(50).repeat(8) < 0.8)], int(rng.integers(400))
    while frames := next_range(missing, playhead, lead=10):
        assert set(frames) <= set(missing)
        nearest = min(abs(frame - playhead) for frame in missing)
        assert min(abs(frame - playhead) for frame in frames) <= nearest + 10
        missing = [frame for frame in missing if frame not in frames]
    assert not missing


def test_source_frames_come_in_any_order_through_a_small_cache(journal, tmp_path):
    cache = FrameCache(tmp_path / "frames", 3 * len(jpeg(source_frame(journal, 0))))
    frames = SourceFrames(journal.folder / journal.about.source, cache)
    for index in np.random.default_rng(0).integers(10, size=30).tolist():
        assert frames.read(index) == jpeg(source_frame(journal, index))
        assert sum(file.stat().st_size for file in cache.folder.iterdir()) <= cache.most_bytes
