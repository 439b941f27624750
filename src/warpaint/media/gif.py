"""GIFs with one palette for the whole clip, since a palette for each frame would flicker."""

from collections.abc import Generator, Sequence
from fractions import Fraction
from itertools import pairwise
from pathlib import Path

import av

from warpaint.images import Image
from warpaint.media.filters import TICK, filter_graph
from warpaint.media.spool import spool

SHORTEST = 2  # ticks; browsers slow anything shorter down to ten


def write_gif(path: Path, times: Sequence[Fraction]) -> Generator[None, Image, None]:
    """The frames wait on disk until the palette is known."""
    ticks = [round((time - times[0]) / TICK) for time in times]
    shown: list[int] = []
    with spool(path.parent) as waiting:
        counting = None
        for tick in ticks[:-1]:
            image = yield
            if not shown or tick - shown[-1] >= SHORTEST:
                frame = _frame(image, tick)
                counting = counting or filter_graph("palettegen", "reserve_transparent=0", frame)
                counting[1].push(frame)
                waiting.append(image)
                shown.append(tick)
        assert counting
        counting[1].push(None)
        palette = counting[0].vpull()
        palette.pts = 0
        # Ordered dither stays put from frame to frame; error diffusion crawls.
        graph, pictures, palettes = filter_graph(
            "paletteuse", "dither=bayer:bayer_scale=4", frame, palette
        )
        palettes.push(palette)
        palettes.push(None)
        with av.open(str(path.absolute()), "w", format="gif") as output:
            stream = output.add_stream(
                "gif", width=frame.width, height=frame.height, time_base=TICK
            )
            stream.codec_context.pix_fmt = "pal8"
            turns = pairwise([*shown, max(ticks[-1], shown[-1] + SHORTEST)])
            for image, (tick, end) in zip(waiting, turns, strict=True):
                pictures.push(_frame(image, tick))
                for packet in stream.encode(graph.vpull()):
                    packet.duration = end - tick
                    output.mux(packet)


def _frame(image: Image, tick: int) -> av.VideoFrame:
    frame = av.VideoFrame.from_ndarray(image, "rgb24")
    frame.pts, frame.time_base = tick, TICK
    return frame
