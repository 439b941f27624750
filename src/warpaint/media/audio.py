"""Carry a source's sound into a new file, in step with the picture."""

import math
from collections.abc import Iterable, Iterator
from fractions import Fraction
from typing import cast

import av
from av.container import InputContainer, OutputContainer

PRIMING = 0.1  # seconds before the picture that decoders need, to start cleanly
LONGEST_PACKET = 2  # seconds
OPUS_RATE = 48000
AAC_RATES = {8000, 11025, 12000, 16000, 22050, 24000, 32000, 44100, 48000, 64000, 88200, 96000}


class Soundtrack:
    """Copies each track whose codec is `playable`, and encodes the others with `encoder`.

    `origin` and `end` are on the source's clock. Without an `end`, sound may outlast the picture.
    """

    def __init__(
        self,
        source: InputContainer,
        output: OutputContainer,
        origin: Fraction,
        end: Fraction | None,
        playable: Iterable[str],
        encoder: str,
    ) -> None:
        self.output, self.origin = output, origin
        self.length = math.inf if end is None else end - origin
        self.tracks: dict[int, av.AudioStream] = {}
        self.copied: set[int] = set()
        # Phones add spatial tracks that FFmpeg cannot read, beside an ordinary one.
        streams = [
            s for s in source.streams.audio if s.codec_context and s.codec_context.sample_rate
        ]
        for stream in streams:
            if stream.codec_context.codec.canonical_name in playable:
                track = output.add_stream_from_template(stream, opaque=True)
                self.copied.add(stream.index)
            else:
                track = _add_encoder(output, encoder, stream.codec_context)
            if stream.language:
                track.metadata["language"] = stream.language
            self.tracks[stream.index] = track
        self.packets = self._packets(source.demux(*streams)) if streams else iter(())

    def write_until(self, seconds: Fraction | float = math.inf) -> None:
        for packet in self.packets:
            time = (packet.pts or 0) * packet.time_base
            self.output.mux(packet)
            if time >= seconds:
                return

    def _packets(self, packets: Iterator[av.Packet]) -> Iterator[av.Packet]:
        playing = set(self.tracks)
        for packet in packets:
            index = packet.stream_index
            time = None if packet.pts is None else packet.pts * packet.time_base - self.origin
            if time is not None and time >= self.length:
                playing.discard(index)
                if not playing:
                    break
            if index not in playing or (time is not None and time < -LONGEST_PACKET):
                continue
            if index not in self.copied:
                yield from self._encoded(packet, self.tracks[index])
            elif packet.pts is not None:
                packet.pts = packet.dts = packet.pts - round(self.origin / packet.time_base)
                if packet.pts * packet.time_base > -PRIMING:
                    packet.stream = self.tracks[index]
                    yield packet
        for index in self.tracks.keys() - self.copied:
            yield from self.tracks[index].encode(None)

    def _encoded(self, packet: av.Packet, track: av.AudioStream) -> Iterator[av.Packet]:
        try:
            frames = packet.decode()
        except av.InvalidDataError:  # a click in the sound must not cost the whole render
            return
        for frame in frames:
            if frame.pts is not None:
                frame.pts -= round(self.origin / frame.time_base)
                if frame.time + frame.samples / frame.sample_rate <= 0:
                    continue
            yield from track.encode(frame)


def _add_encoder(
    output: OutputContainer, encoder: str, like: av.AudioCodecContext
) -> av.AudioStream:
    rate = like.sample_rate if encoder != "libopus" and like.sample_rate in AAC_RATES else OPUS_RATE
    layout = {1: "mono", 6: "5.1", 8: "7.1"}.get(like.channels, "stereo")
    track = cast(av.AudioStream, output.add_stream(encoder, rate=rate, layout=layout))
    track.codec_context.bit_rate = min(96_000, 4 * rate) * track.codec_context.channels
    return track
