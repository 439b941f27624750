"""One subtitle track on its way into a new file."""

import math
from collections.abc import Iterator
from fractions import Fraction
from typing import Any

import av
from av.container import OutputContainer
from av.subtitles.subtitle import SubtitleSet

TICK = Fraction(1, 1000)
BEFORE_TEXT = 8  # fields of an ASS event, which is the form that all text is decoded to


class Subtitles:
    """Copied, or else converted by an `encoder`. Times are in seconds from the output's start."""

    def __init__(self, source: Any, output: OutputContainer, encoder: str | None) -> None:
        self.source, self.encoder = source, encoder
        self.showing: list[tuple[bytes, Fraction]] = []  # with when each ends
        self.written = Fraction(0)
        if not encoder:
            self.track = output.add_stream_from_template(source, opaque=True)
            return
        source.cctx.open(strict=False)  # which makes the header that names its styles
        self.track = output.add_stream(encoder)
        self.track.cctx.subtitle_header = source.cctx.subtitle_header
        self.track.time_base = self.track.cctx.time_base = TICK

    def cue(self, packet: av.Packet, start: Fraction, stop: Fraction) -> Iterator[av.Packet]:
        if not self.encoder:
            yield self._timed(packet, start, stop)
            return
        try:
            events = [part.ass for part in self.source.cctx.decode2(packet) or ()]
        except av.InvalidDataError:
            return
        if self.encoder != "mov_text":
            yield from (self._encoded(event, start, stop) for event in events)
            return
        yield from self.flush(start)
        self.showing += [(event, stop) for event in events]
        self.written = max(self.written, start)

    def flush(self, until: Fraction | float = math.inf) -> Iterator[av.Packet]:
        """QuickTime shows one cue at a time, so those that overlap become its lines."""
        while self.showing and self.written < until:
            stop = Fraction(min(until, *(end for _, end in self.showing)))
            first, *others = (event for event, _ in self.showing)
            lines = [first, *(event.split(b",", BEFORE_TEXT)[-1] for event in others)]
            if stop - self.written >= TICK:
                yield self._encoded(rb"\N".join(lines), self.written, stop)
            self.written = max(self.written, stop)
            self.showing = [(event, end) for event, end in self.showing if end > stop]

    def _encoded(self, event: bytes, start: Fraction, stop: Fraction) -> av.Packet:
        cue = SubtitleSet.create(event, 0, round((stop - start) / TICK))
        return self._timed(self.track.cctx.encode_subtitle(cue), start, stop)

    def _timed(self, packet: av.Packet, start: Fraction, stop: Fraction) -> av.Packet:
        packet.stream, packet.time_base = self.track, TICK
        packet.pts = packet.dts = round(start / TICK)
        packet.duration = round(stop / TICK) - packet.pts
        return packet
