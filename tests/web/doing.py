"""Actions for the tests' film, by name and at random."""

import numpy as np

from tests.footage import HEIGHT, WIDTH, strokes
from warpaint.media.read import frame_at, open_clip
from warpaint.web.painting.pictures import keep
from warpaint.web.work import actions as do

RED, GREEN = (225, 29, 72), (0, 255, 0)


def stroke(frame=0, x=30, y=30, colour="#e11d48", **more):
    points = [(x - 8, y, 1), (x + 8, y, 1)]
    return do.Stroke(**{"frame": frame, "points": points, "size": 10, "colour": colour} | more)


def source_frame(journal, frame):
    return frame_at(open_clip(journal.folder / journal.about.source), frame)


def look(journal, frame=0, **more):
    painting = strokes(source_frame(journal, frame)) // 2 + 20
    return do.Painting(frame=frame, picture=keep(journal.folder, painting), **more)


def selection(journal, frame=0, box=np.s_[10:60, 10:70]):
    matte = np.zeros((HEIGHT, WIDTH), np.uint8)
    matte[box] = 255
    return do.Select(frame=frame, picture=keep(journal.folder, matte))


def command(name):
    return do.Command(type=name)


def at_random(journal, rng):
    """The few actions of one thing that a user might do next."""
    frame, (x, y) = int(rng.integers(journal.about.count)), rng.integers(20, 50, 2).tolist()
    own = [*journal.work.keyframes]
    choices = [
        *(lambda at=at: [stroke(frame, x, y, layer=at)] for at in (None, "keyframe", "touch-up")),
        lambda: [stroke(own[0], x, y, colour=None)] if own else [stroke(frame)],
        lambda: [look(journal, frame)],
        lambda: [selection(journal, frame, np.s_[:, : 2 * x]), do.Mask(invert=x % 4 == 0)],
        lambda: [do.Delete(part="keyframe", frame=own[-1] if own else frame)],
        lambda: [do.Cut(frame=max(frame, 1))],
        lambda: [do.Setting(name="on", value=x % 3 + 1)],
        lambda: [command("undo")],
        lambda: [command("redo")],
    ]
    return choices[rng.integers(len(choices))]()
