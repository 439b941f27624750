"""Interlaced video. Paint follows each frame's first field, which is made a whole picture."""

from collections.abc import Iterable, Iterator
from itertools import chain

from av import VideoFrame

from warpaint.media.filters import filtered
from warpaint.media.plate import Decoded

FIELD_ORDERS = {2: "tff", 3: "bff", 4: "tff", 5: "bff"}  # by FFmpeg's codes


def field_order(frame: VideoFrame) -> str | None:
    if not frame.interlaced_frame:
        return None
    # PyAV shows only the one flag, but a filter sees both.
    return "tff" if filtered("select", "eq(interlace_type,TOPFIRST)", frame) else "bff"


def flagged(frame: VideoFrame, order: str | None) -> VideoFrame:
    return filtered("setfield", order or "prog", frame)[0]


def progressive(frames: Iterable[VideoFrame], order: str | None) -> Iterator[Decoded]:
    """A frame's result depends only on its neighbours, and so not on where decoding began."""
    if not order:  # a broadcast may turn interlaced part of the way through
        for frame in frames:
            own = field_order(frame)
            yield Decoded(frame, _deinterlaced(frame, own) if own else frame)
        return
    before: VideoFrame | None = None
    current: VideoFrame | None = None
    for after in chain(frames, [None]):
        if current:
            yield Decoded(current, _deinterlaced(current, order, before, after))
        before, current = current, after


def _deinterlaced(
    frame: VideoFrame, order: str, before: VideoFrame | None = None, after: VideoFrame | None = None
) -> VideoFrame:
    frames = [x for x in (before, frame, after) if x]
    if not after or len({(x.width, x.height, x.format.name) for x in frames}) > 1:
        # From its own field alone, since bwdif would take the picture for still and leave it.
        return filtered("estdif", f"mode=frame:parity={order}", frame)[0]
    return filtered("bwdif", f"mode=send_frame:parity={order}", *frames)[-2]
