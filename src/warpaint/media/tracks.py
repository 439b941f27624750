"""Carry a source's sound and subtitles into a new file, in step with the picture."""

import math
from collections.abc import Iterator
from fractions import Fraction
from typing import Any, cast

import av
from av.container import InputContainer, OutputContainer
from av.stream import Disposition, Stream

from warpaint.media.formats import Container
from warpaint.media.subtitles import Subtitles
from warpaint.media.tags import copy_track_tags, tag

PRIMING = 0.1  # seconds before the picture that decoders need, to start cleanly
LONGEST_PACKET = 2  # seconds
OPUS_RATE = 48000
AAC_RATES = {8000, 11025, 12000, 16000, 22050, 24000, 32000, 44100, 48000, 64000, 88200, 96000}


def _codec(stream: Stream) -> str | None:
    """None if FFmpeg cannot read it, as with the spatial sound that phones add."""
    codec: Any = stream.cctx
    readable = codec and (stream.type != "audio" or codec.sample_rate)
    return codec.codec.canonical_name if readable else None


def _carried(source: InputContainer, container: Container) -> list[Any]:
    def fits(stream: Any) -> bool:
        convertible = stream.type == "audio" or stream.cctx.codec.text_sub
        return convertible or _codec(stream) in container.playable

    streams = [*source.streams.audio, *source.streams.subtitles]
    return [stream for stream in streams if _codec(stream) and fits(stream)]


def track_losses(source: InputContainer, container: Container | None) -> list[str]:
    """In words that follow "the source's". Stills and GIFs have no `container`."""
    carried = {stream.index for stream in _carried(source, container)} if container else ()
    pictures = [x for x in source.streams.video if Disposition.attached_pic not in x.disposition]
    chapters, lost = len(source.chapters()), []
    for stream in source.streams:
        if stream.index in carried:
            if container and stream.type == "audio" and _codec(stream) not in container.playable:
                lost.append(f"{_codec(stream)} sound as it is (it is encoded anew)")
        elif stream.type == "audio":
            lost.append("extra sound track" if carried else "sound")
        elif stream.type == "subtitle":
            lost.append("subtitles")
        elif stream.type == "video" and stream is not pictures[0]:
            lost.append("other video tracks" if stream in pictures else "cover art")
        elif stream.type == "attachment" and not (container and container.format == "matroska"):
            lost.append("attachments")
        elif stream.type == "data" and not ("timecode" in stream.metadata or chapters):
            lost.append("data tracks")  # QuickTime keeps those two in such tracks
    if not container:
        lost += ["chapters"] * bool(chapters) + ["timecode"] * bool(tag(source, "timecode"))
    lost += ["reel"] * bool(
        tag(source, "reel_name") and (not container or container.format == "mp4")
    )
    return [*dict.fromkeys(lost)]


class Tracks:
    """Copies each track that the container's players know, and encodes the others anew.

    `origin` and `end` are on the source's clock. Without an `end`, sound may outlast the picture.
    """

    def __init__(
        self,
        source: InputContainer,
        output: OutputContainer,
        origin: Fraction,
        end: Fraction | None,
        container: Container,
    ) -> None:
        self.output, self.origin = output, origin
        self.length = math.inf if end is None else end - origin
        self.tracks: dict[int, Any] = {}
        self.copied: set[int] = set()
        self.subtitles: dict[int, Subtitles] = {}
        for stream in (streams := _carried(source, container)):
            playable = _codec(stream) in container.playable
            if stream.type == "subtitle":
                encoder = None if playable else container.subtitle_encoder
                self.subtitles[stream.index] = Subtitles(stream, output, encoder)
                track = self.subtitles[stream.index].track
            elif playable:
                track = output.add_stream_from_template(stream, opaque=True)
                self.copied.add(stream.index)
            else:
                track = _add_encoder(output, container.audio_encoder, stream.cctx)
            copy_track_tags(stream, track)
            self.tracks[stream.index] = track
        for font in source.streams.attachments if container.format == "matroska" else ():
            output.add_attachment(font.name or "attachment", font.mimetype or "", font.data)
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
            if index not in playing:
                continue
            if index in self.subtitles:
                yield from () if time is None else self._cue(packet, time)
            elif time is not None and time < -LONGEST_PACKET:
                continue
            elif index not in self.copied:
                yield from self._encoded(packet, self.tracks[index])
            elif packet.pts is not None:
                packet.pts = packet.dts = packet.pts - round(self.origin / packet.time_base)
                if packet.pts * packet.time_base > -PRIMING:
                    packet.stream = self.tracks[index]
                    yield packet
        for index in self.tracks.keys() - self.copied:
            subtitles = self.subtitles.get(index)
            yield from subtitles.flush() if subtitles else self.tracks[index].encode(None)

    def _cue(self, packet: av.Packet, time: Fraction) -> Iterator[av.Packet]:
        """A subtitle, cut to the range."""
        stop = Fraction(min(time + (packet.duration or 0) * packet.time_base, self.length))
        if time >= 0 or stop > 0:
            yield from self.subtitles[packet.stream_index].cue(packet, max(time, Fraction(0)), stop)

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
