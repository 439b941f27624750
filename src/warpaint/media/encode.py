"""Encode frames as a video with its source's timing and sound."""

import math
from contextlib import ExitStack
from fractions import Fraction
from itertools import pairwise
from pathlib import Path
from statistics import median_low
from typing import NamedTuple, cast

import av
from av.video.reformatter import ColorPrimaries, ColorRange, Colorspace, ColorTrc, VideoReformatter

from warpaint.media.audio import Soundtrack
from warpaint.media.clip import Clip, Sink
from warpaint.media.display import EXACT
from warpaint.media.video import open_container


class Container(NamedTuple):
    format: str
    video_encoder: str
    audio_encoder: str
    playable: set[str]  # audio codecs that its usual players know, which are copied as they are


_APPLE = {"aac", "mp3", "ac3", "eac3", "alac"}
_PCM = {"pcm_s16le", "pcm_s24le", "pcm_s16be", "pcm_s24be"}
CONTAINERS = {
    ".mp4": Container("mp4", "libx264", "aac", _APPLE),
    ".mov": Container("mov", "libx264", "aac", _APPLE | _PCM),
    ".mkv": Container("matroska", "libx264", "aac", _APPLE | _PCM | {"flac", "opus", "vorbis"}),
    ".webm": Container("webm", "libvpx-vp9", "libopus", {"opus", "vorbis"}),
}


def write_video(path: Path, clip: Clip, quality: int, prores: bool, container: Container) -> Sink:
    times = [time - clip.times[0] for time in clip.times]
    tick = Fraction(1, math.lcm(*(time.denominator for time in times)))
    tick = tick / math.ceil(10_000 * tick) if tick > Fraction(1, 2**24) else Fraction(1, 90_000)
    durations = {a: b - a for a, b in pairwise(round(time / tick) for time in times)}
    encoder = "prores_ks" if prores else container.video_encoder
    pixels, options = _settings(encoder, quality, odd=bool(clip.width % 2 or clip.height % 2))
    if len(set(durations.values())) > 1:
        options["bf"] = "0"  # reordered frames would swap their durations
    streamable = {"movflags": "+faststart"} if container.format in ("mp4", "mov") else {}
    with ExitStack() as stack:
        output = av.open(str(path.absolute()), "w", container.format, container_options=streamable)
        stack.enter_context(output)
        rate = 1 / (median_low(durations.values()) * tick)
        added = output.add_stream(encoder, rate, options, width=clip.width, height=clip.height)
        stream = cast(av.VideoStream, added)
        codec = stream.codec_context
        codec.pix_fmt, codec.time_base, stream.time_base, codec.thread_type = (
            pixels,
            tick,
            tick,
            "AUTO",
        )
        codec.colorspace, codec.color_range = Colorspace.ITU709, ColorRange.MPEG
        codec.color_primaries, codec.color_trc = ColorPrimaries.BT709, ColorTrc.BT709
        sound = None
        if clip.path.is_file():
            source = stack.enter_context(open_container(clip.path))
            end = clip.times[-1] if clip.ends_early else None
            sound = Soundtrack(
                source, output, clip.times[0], end, container.playable, container.audio_encoder
            )
        output.start_encoding()

        def mux(frame: av.VideoFrame | None) -> None:
            for packet in stream.encode(frame):
                stamp = cast(int, packet.pts)
                packet.duration = durations[stamp]
                output.mux(packet)
                if sound:
                    sound.write_until(stamp * tick)

        reformatter = VideoReformatter()
        for stamp in durations:
            image = yield
            frame = reformatter.reformat(
                av.VideoFrame.from_ndarray(image, "rgb24"),
                format=pixels,
                dst_colorspace=Colorspace.ITU709,
                dst_color_range=ColorRange.MPEG,
                interpolation=EXACT,
            )
            frame.pts, frame.time_base = stamp, tick
            frame.color_primaries, frame.color_trc = codec.color_primaries, codec.color_trc
            mux(frame)
        mux(None)
        if sound:
            sound.write_until()
            clip.check()


def _settings(encoder: str, quality: int, *, odd: bool) -> tuple[str, dict[str, str]]:
    """The pixel format and the encoder's options."""
    crf = 45 - 0.4 * quality
    if encoder == "prores_ks":
        return "yuv422p10le", {"profile": "hq"}
    if encoder == "libvpx-vp9":
        return "yuv420p", {"crf": str(round(1.3 * crf)), "b": "0", "cpu-used": "5", "row-mt": "1"}
    # With AVX-512, x264 otherwise writes another file on every run.
    options = {"crf": f"{crf:.1f}", "preset": "veryfast", "x264-params": "cpu-independent=1"}
    # H.264 can halve the colour's resolution only at even sizes.
    return "yuv444p" if odd else "yuv420p", options
