"""Encode plates as a video with its source's timing, and all that goes with its picture."""

import math
import struct
from contextlib import ExitStack
from fractions import Fraction
from itertools import pairwise
from pathlib import Path
from statistics import median_low
from typing import cast

import av

from warpaint.media.clip import Clip, Sink
from warpaint.media.colour import BT709_CODE, UNTAGGED, VIEW
from warpaint.media.formats import CODECS, Container
from warpaint.media.packing import Packer
from warpaint.media.plate import Form
from warpaint.media.tags import advanced, copy_tags
from warpaint.media.tracks import Tracks
from warpaint.media.video import open_container

FIELD_ORDERS = {None: 1, "tff": 2, "bff": 3}  # FFmpeg's codes
CHROMATICITY_UNITS, NIT_UNITS = 50_000, 10_000  # in which HEVC describes a mastering display


def write_video(
    path: Path, clip: Clip, form: Form, quality: int, container: Container, *, silent: bool
) -> Sink:
    """A `silent` video takes only the source's tags, and none of its tracks."""
    times = [time - clip.times[0] for time in clip.times]
    tick = Fraction(1, math.lcm(*(time.denominator for time in times)))
    tick = tick / math.ceil(10_000 * tick) if tick > Fraction(1, 2**24) else Fraction(1, 90_000)
    durations = {a: b - a for a, b in pairwise(round(time / tick) for time in times)}
    packer, options = Packer(form), _options(form, quality)
    if len(set(durations.values())) > 1:
        options["bf"] = "0"  # reordered frames would swap their durations
    streamable = {"movflags": "+faststart"} if container.format in ("mp4", "mov") else {}
    with ExitStack() as stack:
        output = av.open(str(path.absolute()), "w", container.format, container_options=streamable)
        stack.enter_context(output)
        rate = 1 / (median_low(durations.values()) * tick)
        added = output.add_stream(CODECS[form.codec or ""].encoder, rate, options)
        stream = cast(av.VideoStream, added)
        stream.time_base = stream.cctx.time_base = tick
        _describe(stream, form, packer)
        if form.codec == "hevc" and streamable:
            stream.cctx.codec_tag = "hvc1"  # Apple's players refuse the other
        tracks = None
        if form.container:
            source = stack.enter_context(open_container(form.container))
            end = clip.times[-1] if clip.ends_early else None
            copy_tags(source, output, clip, end)
            tracks = None if silent else Tracks(source, output, clip.times[0], end, container)
        elif form.timecode:
            timecode = advanced(form.timecode, clip.start, round(rate))
            stream.metadata["timecode"] = output.metadata["timecode"] = timecode
        output.start_encoding()

        def mux(frame: av.VideoFrame | None) -> None:
            for packet in stream.encode(frame):
                stamp = cast(int, packet.pts)
                packet.duration = durations[stamp]
                output.mux(packet)
                if tracks:
                    tracks.write_until(stamp * tick)

        for stamp in durations:
            frame = packer((yield))
            frame.pts, frame.time_base = stamp, tick
            frame.color_primaries, frame.color_trc = _codes(form)
            mux(frame)
        mux(None)
        if tracks:
            tracks.write_until()
            clip.check()


def _describe(stream: av.VideoStream, form: Form, packer: Packer) -> None:
    codec = stream.cctx
    codec.width, codec.height, codec.pix_fmt = form.width, form.height, packer.layout
    codec.colorspace, codec.color_range = packer.matrix, packer.range
    codec.chroma_sample_location = packer.siting
    codec.color_primaries, codec.color_trc = _codes(form)
    codec.thread_type, codec.field_order = "AUTO", FIELD_ORDERS[form.field_order]
    if form.pixel_aspect != 1:
        codec.sample_aspect_ratio = form.pixel_aspect


def _codes(form: Form) -> tuple[int, int]:
    return form.colour.codes or (BT709_CODE, BT709_CODE if form.colour == VIEW else UNTAGGED)


def _options(form: Form, quality: int) -> dict[str, str]:
    crf = 45 - 0.4 * quality
    fields = {"flags": "+ildct+ilme"} if form.field_order else {}
    if form.codec == "vp9":
        return {"crf": str(round(1.3 * crf)), "b": "0", "cpu-used": "5", "row-mt": "1"}
    if form.codec == "ffv1":
        return {"level": "3"}
    if form.codec in ("prores", "prores4444"):
        return fields | {"profile": "hq" if form.codec == "prores" else "4444"}
    options = {"crf": f"{crf:.1f}", "preset": "veryfast"}
    if form.codec == "hevc":
        return options | {"x265-params": ":".join(["log-level=none", *_mastering(form)])}
    # With AVX-512, x264 otherwise writes another file on every run.
    return options | fields | {"x264-params": "cpu-independent=1"}


def _mastering(form: Form) -> list[str]:
    """HDR10's facts about the display that a source was graded on, and its brightest light."""
    found, sides = [], form.first.side_data if form.first and form.colour != VIEW else None
    if sides and (display := sides.get("MASTERING_DISPLAY_METADATA")):
        numbers = struct.unpack_from("20i", bytes(display))  # fractions
        *places, least, most = (
            a / (b or 1) for a, b in zip(numbers[::2], numbers[1::2], strict=True)
        )
        red, green, blue, white = (
            f"({x * CHROMATICITY_UNITS:.0f},{y * CHROMATICITY_UNITS:.0f})"
            for x, y in zip(places[::2], places[1::2], strict=True)
        )
        nits = f"({most * NIT_UNITS:.0f},{least * NIT_UNITS:.0f})"
        found.append(f"master-display=G{green}B{blue}R{red}WP{white}L{nits}")
    if sides and (light := sides.get("CONTENT_LIGHT_LEVEL")):
        found.append("max-cll={},{}".format(*struct.unpack_from("2I", bytes(light))))
    return found
