"""Where a film cuts, and which shots look alike.

PySceneDetect proposes cuts, set to miss few. A false cut would part a shot from its keyframe, so
each must then fail a test that a jolt, a flash or a lamp switched on all pass: that optical flow
can lay the one picture's detail over the other's.
"""

from collections import deque
from collections.abc import Iterable, Iterator

import cv2
import numpy as np

from warpaint.images import Field, Image, resize
from warpaint.tracking.dissolves import REACH, Dissolves
from warpaint.tracking.fields import grey, mean
from warpaint.tracking.flow import dis_flow, warp

WINDOW = 2  # frames on each side, against which the detector judges a change
LONGEST_FLASH = 3  # frames
LOOKAHEAD = 2 * REACH  # frames after a cut or the start of a dissolve that have a say in it
SAME_SCENE = 0.35  # the least correlation of detail between two frames of one shot
BLANK = 1.0  # detail, in 8-bit levels, that is only noise


def find_transitions(thumbnails: Iterable[Image]) -> tuple[list[int], list[range]]:
    """The cuts, with one in the middle of each dissolve; and the mixed frames of those."""
    finder = Dissolves(lambda before, after: continuity(before, after) > SAME_SCENE)
    cuts, dissolves = find_cuts(finder.watch(thumbnails)), [*finder.found()]
    mixed = {index for sag in finder.sags for index in (*sag.frames, sag.frames.stop)}
    cuts = [cut for cut in cuts if cut not in mixed]  # a quick dissolve or fade passes for some
    return sorted([*cuts, *map(middle, dissolves)]), [*filter(None, dissolves)]


def middle(dissolve: range) -> int:
    """Where its second shot is taken to begin."""
    return (dissolve.start + dissolve.stop) // 2


def find_cuts(thumbnails: Iterable[Image]) -> list[int]:
    """The first frame of each shot but the first."""
    from scenedetect import AdaptiveDetector, FrameTimecode

    # The score averages hue, saturation and brightness, so grey footage reaches a third of it.
    detector = AdaptiveDetector(1.3, min_scene_len=0, window_width=WINDOW, min_content_val=4)
    recent: deque[Image] = deque(maxlen=WINDOW + LONGEST_FLASH + 2)
    cuts: list[int] = []
    for padded_index, image in enumerate(_padded(thumbnails)):
        recent.append(image)
        bgr = cv2.cvtColor(image, cv2.COLOR_RGB2BGR)
        if not detector.process_frame(FrameTimecode(padded_index, 24.0), bgr):
            continue
        index, after = padded_index - 2 * WINDOW, recent[-1 - WINDOW]
        # Frames that interrupt a scene for a moment are a flash, and belong to its shot.
        for cut in [cut for cut in cuts[-LONGEST_FLASH:] if index - cut <= LONGEST_FLASH]:
            if continuity(recent[cut - index - 2 - WINDOW], after) > SAME_SCENE:
                del cuts[cuts.index(cut) :]
                break
        else:
            if continuity(recent[-2 - WINDOW], after) <= SAME_SCENE:
                cuts.append(index)
    return cuts


def _padded(images: Iterable[Image]) -> Iterator[Image]:
    """With both ends held, or the detector would not look at the first and last frames."""
    image = None
    for index, image in enumerate(images):
        yield from [image] * (1 if index else 1 + WINDOW)
    yield from [] if image is None else [image] * WINDOW


def continuity(before: Image, after: Image) -> float:
    """Near 1 for two views of one scene, in any light, and near 0 for two scenes."""
    first, second = (_detail(image) for image in (before, after))
    if min(first.std(), second.std()) < BLANK / 8:  # as at the end of a fade
        return float(cv2.absdiff(before, after).mean() < 24)
    flow = dis_flow(*((128 + 60 * x).clip(0, 255).astype(np.uint8) for x in (second, first)))
    y, x = (side // 3 for side in first.shape)
    place = cv2.minMaxLoc(cv2.matchTemplate(first, second[y:-y, x:-x], cv2.TM_CCORR))[3]
    jolt = place[0] - x, place[1] - y
    # Smoothed, or flow could bend any detail into any other.
    motions = mean(flow, 15), np.full_like(flow, jolt)
    return max(_correlation(warp(first, motion), second) for motion in motions)


def _detail(image: Image) -> Field:
    """Of even strength wherever there is any."""
    light = cv2.GaussianBlur(grey(image).astype(np.float32), (0, 0), 0.7)
    detail = light - mean(light, 5)
    return detail / (np.sqrt(mean(detail**2, 9).clip(0)) + 2 * BLANK)


def _correlation(a: Field, b: Field) -> float:
    return float((a * b).sum() / (np.sqrt((a * a).sum() * (b * b).sum()) + 1e-6))


def palette(image: Image) -> Field:
    """A unit vector of a picture's colours and their rough places; similar shots' are close."""
    small = cv2.cvtColor(resize(image, (64, 64)), cv2.COLOR_RGB2YCrCb)
    parts = [small, small[:32], small[32:]]
    counts = [cv2.calcHist([p], [0, 1, 2], None, [6, 16, 16], [0, 256] * 3).ravel() for p in parts]
    return np.sqrt(np.concatenate(counts) / (2 * 64 * 64))
