import numpy as np
import pytest

from tests.web.doing import at_random, command, look, selection, stroke
from warpaint.errors import WarpaintError
from warpaint.web.work import actions as do
from warpaint.web.work.journal import Journal
from warpaint.web.work.recipes import SOURCE, recipes
from warpaint.web.work.state import PARTS, Carried


def summary(work):
    return recipes(work), work.selection, [[*work.part(part)] for part in PARTS], work.cuts


def steps(sheet):
    return [each.step for each in sheet.downwards()][::-1]


@pytest.mark.parametrize("seed", range(4))
def test_repeats_crashes_and_a_second_server_all_give_the_same_work(journal, seed):
    rng, sent, other = np.random.default_rng(seed), [], Journal(journal.folder)
    for _ in range(30):
        for action in at_random(journal, rng):
            sent.append(action)
            assert [journal, other][rng.integers(2)].append(action) == len(sent)
        again = rng.integers(len(sent))
        assert journal.append(sent[again]) == again + 1
        if rng.random() < 0.3:
            with journal.path.open("ab") as file:
                file.write(stroke().model_dump_json().encode()[: rng.integers(1, 400)])
        assert journal.revision == len(sent)
        assert summary(Journal(journal.folder).work) == summary(journal.work)


def test_undo_and_redo_cover_every_action_and_outlast_a_restart(journal):
    corners = (0, 0), (9, 0), (9, 9), (0, 9)
    actions = [
        *(look(journal), stroke(), stroke(3), stroke(colour=None), stroke(2, layer="touch-up")),
        do.Placement(frame=1, picture=look(journal).picture, corners=corners),
        *(selection(journal), command("deselect"), selection(journal), do.Mask()),
        *(selection(journal), command("remove"), selection(journal), do.Recolour(colour="#00ff00")),
        do.Pins(frame=4, pins=(((1, 1), (2, 2)),)),
        *(do.Cut(frame=2), do.Setting(name="stick", value=1), do.Delete(part="keyframe", frame=0)),
    ]
    states = [summary(journal.work)]
    for action in actions:
        journal.append(action)
        states.append(summary(journal.work))
        assert states[-1] != states[-2]
    for name, expected in (("undo", states[-2::-1]), ("redo", states[1:])):
        for state in [*expected, expected[-1]]:
            (journal := Journal(journal.folder)).append(command(name))
            assert summary(journal.work) == state


def test_new_paint_mends_a_look_but_lies_on_top_of_a_mark(journal):
    journal.append(stroke(0))
    journal.append(stroke(3))
    assert ([*journal.work.keyframes], [*journal.work.touch_ups]) == ([0], [3])
    journal.append(look(journal, 0))
    journal.append(stroke(2))
    assert isinstance(steps(journal.work.keyframes[2])[0], Carried)


def test_a_painting_replaces_only_what_was_there_when_it_was_dropped(journal):
    dropped_at, meanwhile = journal.append(stroke()), stroke(y=50)
    journal.append(meanwhile)
    journal.append(painting := look(journal, revision=dropped_at))
    journal.append(layer := look(journal, opaque=False))
    assert steps(journal.work.keyframes[0]) == [painting, meanwhile, layer]


def test_a_change_makes_stale_only_the_frames_that_it_reaches(journal):
    def names():
        return [run.recipe for run in recipes(journal.work) for _ in run.frames]

    assert names() == [SOURCE] * 10
    for frame in (0, 2, 4, 7):
        journal.append(look(journal, frame))
    for action, stale in (
        (stroke(0), [0, 1]),
        (stroke(2), [1, 2, 3]),
        (stroke(8, layer="touch-up"), [5, 6, 7, 8, 9]),
        (selection(journal), []),
    ):
        before = names()
        journal.append(action)
        assert [index for index, name in enumerate(names()) if name != before[index]] == stale


@pytest.mark.parametrize(
    ("action", "message"),
    [
        (stroke(10), "no frame 10"),
        (stroke(colour=None), "nothing to erase"),
        (do.Painting(frame=0, picture="0" * 32), "not in this project"),
        (command("remove"), "select a thing first"),
        (do.Setting(name="feather", value=-1), "feather must be"),
    ],
)
def test_a_refused_action_leaves_no_trace(journal, action, message):
    before = journal.path.read_bytes()
    with pytest.raises(WarpaintError, match=message):
        journal.append(action)
    assert (journal.revision, journal.path.read_bytes()) == (0, before)


def test_a_later_version_is_not_misread(journal):
    journal.path.write_text(journal.path.read_text().replace('"version":1', '"version":2'))
    with pytest.raises(WarpaintError, match="newer warpaint"):
        Journal(journal.folder)
