"""Does the look survive real motion? Compare a tool's frames with what the painter paints on them.

    python -m benchmarks.restyle.handwork [PAINTER[:VIDEO] ...] [--run COMMAND] [--pictures FOLDER]

A painter paints the first of 40 frames, and the tool sees only that. Strokes are random, so the
scores compare their local statistics, never their pixels. The video is by default the demo's, and
the tool warpaint's Python API. COMMAND is as for benchmarks.restyle.truth.
"""

import argparse
import tempfile
from itertools import pairwise
from pathlib import Path

import cv2
import numpy as np

from benchmarks.restyle.edits import Case, blur, grey, pixel_grid
from benchmarks.restyle.painters import PAINTERS
from benchmarks.restyle.truth import footage, run, show, write_case
from warpaint.api import CLIP
from warpaint.media.read import open_clip
from warpaint.media.stills import write_image

JUDGED = (13, 20, 26, 33, 39)
OFF_BY = 0.5  # stops of local contrast
LEAK = 0.3  # of correlation with the footage's finest detail, above the painter's own


def takes(painter, source, index):
    """Two paintings of one frame."""
    rngs = (np.random.default_rng([index, take]) for take in range(2))
    return np.stack([painter(source[index], source[0], rng) for rng in rngs])


def stroke_strength(frame):
    """The local contrast in three octaves, in stops."""
    levels = [frame.astype(np.float32), *(blur(frame, sigma) for sigma in (1, 2, 4))]
    bands = (np.abs(fine - coarse).mean(2) for fine, coarse in pairwise(levels))
    return np.mean([np.log2(blur(band, 8) + 0.3) for band in bands], 0)


def likeness(frame, source):
    """The local correlation of the finest detail with the footage's."""
    a, b = (grey(image) - blur(grey(image), 1) for image in (frame, source))
    return blur(a * b, 4) / np.sqrt((blur(a * a, 4) + 0.5) * (blur(b * b, 4) + 0.5))


def faults(frame, source, paintings):
    stops = stroke_strength(frame) - np.mean([*map(stroke_strength, paintings)], 0)
    excess = likeness(frame, source) - np.mean([likeness(p, source) for p in paintings], 0)
    return {"faded": stops < -OFF_BY, "harsh": stops > OFF_BY, "leaked": excess > LEAK}


def judge(frame, source, paintings):
    """Percent of the frame that is off-style, and PSNR after a blur."""
    areas = faults(frame, source, paintings)
    areas = {"off": np.any([*areas.values()], 0)} | areas
    shape = min(cv2.PSNR(blur(frame, 3), blur(paintings.mean(0), 3)), 50)
    return {name: 100 * area.mean() for name, area in areas.items()} | {"shape": shape}


def flicker(output, source):
    """Mean change in 8-bit levels, along the flow or at rest, whichever the footage allows."""
    dis = cv2.DISOpticalFlow_create(cv2.DISOPTICAL_FLOW_PRESET_MEDIUM)
    grid, changes = pixel_grid(*source[0].shape[:2]), []

    def change(clip, i, at):
        before = cv2.remap(clip[i - 1], at, None, cv2.INTER_CUBIC, borderMode=cv2.BORDER_REPLICATE)
        return blur(cv2.absdiff(clip[i], before).mean(2), 2)

    for i in range(1, len(source)):
        back = grid + dis.calc(grey(source[i]), grey(source[i - 1]), None)
        moved, rested = change(source, i, back), change(source, i, grid)
        ours = change(output, i, back)
        ours = np.where(rested < moved + 0.3, np.minimum(ours, change(output, i, grid)), ours)
        changes.append(ours[moved < 4].mean())
    return float(np.mean(changes))


def score(output, source, paintings):
    """`paintings` holds the takes of each frame that is judged."""
    rows = [judge(output[index], source[index], both) for index, both in paintings.items()]
    means = {name: float(np.mean([row[name] for row in rows])) for name in rows[0]}
    return means | {"flicker": flicker(output, source)}


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("cases", nargs="*", default=[*PAINTERS], help=", ".join(PAINTERS))
    parser.add_argument("--run", help="the command under test")
    parser.add_argument("--pictures", type=Path, help="the tool above, and the painter below")
    args, rows = parser.parse_args(), []
    for case in args.cases:
        name, _, video = case.partition(":")
        painter, source = PAINTERS[name], footage(Path(video or CLIP), JUDGED[-1] + 1)
        keyframe = painter(source[0], source[0], np.random.default_rng(0))
        with tempfile.TemporaryDirectory() as work:
            run(args.run, paths := write_case(Case(source, [keyframe]), Path(work)))
            output = [*open_clip(paths["output"]).frames()]
        paintings = {i: takes(painter, source, i) for i in JUDGED if i < len(source)}
        rows.append(score(output, source, paintings))
        show(label := f"{name}-{Path(video or CLIP).stem}", rows[-1:])
        if args.pictures:
            args.pictures.mkdir(parents=True, exist_ok=True)
            columns = [np.vstack([output[i], both[0]]) for i, both in paintings.items()]
            write_image(args.pictures / f"{label}.png", np.hstack(columns))
    show("mean", rows)


if __name__ == "__main__":
    main()
