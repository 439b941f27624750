"""A video file as a clip."""

import math
from array import array
from bisect import bisect_right
from collections import deque
from collections.abc import Generator, Iterator
from contextlib import closing, suppress
from copy import copy
from dataclasses import replace
from fractions import Fraction
from itertools import chain, islice, pairwise
from pathlib import Path
from typing import Any, cast

import av
from av.container import InputContainer
from av.rational import AVRational
from av.stream import Disposition
from isal.isal_zlib import crc32

from warpaint.errors import WarpaintError
from warpaint.images import Image
from warpaint.media.clip import MOST_FRAMES, check_length, check_size, exact_rate
from warpaint.media.display import Display, is_transparent
from warpaint.media.fields import FIELD_ORDERS, field_order, progressive
from warpaint.media.numbering import Numbering
from warpaint.media.plate import Plate
from warpaint.media.unchanged import Unchanged

# FFmpeg also opens text as a video of its characters, and playlists that name other files.
NOT_VIDEOS = {"tty", "bin", "xbin", "adf", "idf", "concat", "hls", "dash"}
VIDEO_HEADS = (b"ftyp", b"\x1aE\xdf\xa3", b"RIFF", b"GIF8")
LIBVPX = {"vp8": "libvpx", "vp9": "libvpx-vp9"}
COARSEST_TICK = Fraction(1, 8)  # of a frame: on a coarser clock, two ticks are no rounding
SHORTFALL = Fraction(1, 4)  # seconds by which a whole file may end before its header says

Checked = tuple[av.VideoFrame, int]  # with a checksum of the packets up to its own


def open_container(path: Path) -> InputContainer:
    try:
        # Absolute, or a name such as take:1.mp4 would be read as a protocol.
        return av.open(str(path.absolute()), options={"protocol_whitelist": "file"})
    except (PermissionError, FileNotFoundError) as error:
        raise WarpaintError(f"{path}: cannot be read ({error.strerror})") from error
    except av.FFmpegError as error:
        with path.open("rb") as file:
            head = file.read(12)
        began_well = any(mark in head for mark in VIDEO_HEADS)
        cause = "the video is truncated or damaged" if began_well else "not a video"
        raise WarpaintError(f"{path}: {cause}") from error


class Video:
    start = 0

    def __init__(self, path: Path) -> None:
        self.path, self.files, self.numbering = path, [path], Numbering()
        self.unchanged = Unchanged(self.files)
        self.limit: int | None = None
        self.checksums = array("I")
        self._times: list[Fraction] = []
        self._entries: dict[int, int] = {}  # the index of each frame that decodes alone, by pts
        self._entry_stamps: list[int] = []
        with open_container(path) as container:
            if container.format.name in NOT_VIDEOS:
                raise WarpaintError(f"{path}: not a video")
            streams = [
                s for s in container.streams.video if Disposition.attached_pic not in s.disposition
            ]
            if not streams:
                raise WarpaintError(f"{path}: has no video stream")
            stream = streams[0]
            if (codec := stream.codec_context) is None:
                raise WarpaintError(f"{path}: its video codec cannot be decoded")
            if codec.width:
                check_size(path, codec.width, codec.height)
            self.index, pixel_aspect = stream.index, _fraction(stream.sample_aspect_ratio, 1)
            declared, codec_name = codec.field_order, codec.name
            self.tick = _fraction(stream.time_base, Fraction(1, 90000))
            self.rate = exact_rate(_fraction(stream.guessed_rate, 25)) or Fraction(1, 1000)
            # FFmpeg's own decoders for these drop the alpha.
            tags = {name.lower(): value for name, value in stream.metadata.items()}
            self.alpha_decoder = LIBVPX.get(codec.name) if tags.get("alpha_mode") == "1" else None
            # A header's average rate may be a clock's, such as 1000, so this is only a first look.
            seconds = Fraction(container.duration or 0, av.time_base)
            self.promised = stream.frames or round(seconds * min(self.rate, Fraction(60)))
            if self.promised > MOST_FRAMES and not stream.frames:  # or it is a time-lapse
                self.promised = sum(1 for _ in islice(container.demux(stream), MOST_FRAMES + 2)) - 1
            check_length(path, self.promised)
        with closing(self._decode()) as frames:
            first, _ = next(frames)
        self.field_order = field_order(first) or FIELD_ORDERS.get(declared)
        self.display = Display(first, pixel_aspect)
        try:
            self.display.thumbnail(first)
        except av.FFmpegError as error:
            raise WarpaintError(
                f"{path}: FFmpeg cannot turn its kind of colour into RGB"
            ) from error
        self.form = replace(
            self.display.form, field_order=self.field_order, codec=codec_name, container=path
        )
        self.width, self.height = self.display.width, self.display.height
        check_size(path, self.width, self.height)

    @property
    def times(self) -> list[Fraction]:
        if not self._times:
            deque(self._scan(), 0)
        return self._times

    @property
    def ends_early(self) -> bool:
        return len(self.times) - 1 == self.limit

    def until(self, limit: int | None) -> "Video":
        if limit == self.limit:
            return self
        part = copy(self)
        part.limit, part._times = limit, []
        return part

    def thumbnails(self) -> Iterator[Image]:
        return map(self.display.thumbnail, self._scan())

    def frames(self, start: int = 0, stop: int | None = None) -> Iterator[Image]:
        yield from map(self.display.view, self.plates(start, stop))

    def plates(self, start: int = 0, stop: int | None = None) -> Iterator[Plate]:
        stop = self.limit if stop is None else stop
        margin = int(bool(self.field_order))  # deinterlacing looks at the frames on either side
        first, decoded = self._decode_from(begin := max(start - margin, 0))
        frames = progressive(islice(decoded, begin - first, None), self.field_order)
        wanted = islice(frames, start - begin, None if stop is None else max(stop - begin, 0))
        yield from map(self.display.plate, wanted)

    def name(self, index: int) -> str:
        return f"{index:0{max(4, len(str(self.promised - 1)))}}"

    def check(self) -> None:
        self.unchanged.check()

    def _scan(self) -> Iterator[av.VideoFrame]:
        """Only decoding tells how many frames there are: headers and packets both miscount."""
        stamps: list[int | None] = []
        entries, shapes, last_duration = {}, set(), 0
        checksums, order, transparent = array("I"), self.field_order, False
        for frame, checksum in islice(self._decode(), self.limit):
            order, transparent = order or field_order(frame), transparent or is_transparent(frame)
            checksums.append(checksum)
            if frame.key_frame and frame.pts is not None:
                entries[frame.pts] = len(stamps)
            stamps.append(frame.pts)
            check_length(self.path, len(stamps))
            shapes.add(math.log(frame.width / frame.height))
            last_duration = frame.duration
            yield frame
        if max(shapes) - min(shapes) > 0.05:
            raise WarpaintError(f"{self.path}: its frames change shape part of the way through")
        # AVI's guessed times come out of order, and raw streams have none.
        ordered = sorted({stamp for stamp in stamps if stamp is not None})
        times = [stamp * self.tick for stamp in ordered]
        if len(times) < len(stamps):
            times = [min(times, default=0) + index / self.rate for index in range(len(stamps))]
        times.append(times[-1] + (last_duration * self.tick or 1 / self.rate))
        times = self._evened(times)
        if len(stamps) != self.limit:
            self._check_whole(max(after - before for before, after in pairwise(times)))
        self._times, self.checksums = times, checksums
        self.form = replace(self.form, field_order=order, transparent=transparent)
        if len(ordered) == len(stamps):  # or a stamp would not tell where a seek has landed
            self._entries, self._entry_stamps = entries, [*entries]

    def _evened(self, times: list[Fraction]) -> list[Fraction]:
        """Matroska rounds times to milliseconds, which an editor would take for an uneven rate."""
        if (1 / self.rate) % self.tick == 0:
            return times
        even = [times[0] + index / self.rate for index in range(len(times))]
        rounded = all(abs(a - b) < 2 * self.tick for a, b in zip(times, even, strict=True))
        return even if rounded and self.tick * self.rate < COARSEST_TICK else times

    def _decode_from(self, start: int) -> tuple[int, Iterator[av.VideoFrame]]:
        """Decode from as shortly before a frame as can be done, and say from which frame."""
        before = bisect_right(self._entry_stamps, start, key=self._entries.__getitem__)
        # Some containers land after the place asked for, so earlier places are tried too.
        for stamp in self._entry_stamps[max(1, before - 3) : before][::-1]:
            decoded = (frame for frame, _ in self._decode(stamp))
            with suppress(WarpaintError):
                entry = next((frame for frame in decoded if frame.key_frame), None)
                if entry and (index := self._entries.get(entry.pts or 0, math.inf)) <= start:
                    return int(index), chain([entry], decoded)
        return 0, (frame for frame, _ in self._decode())

    def _decode(self, stamp: int | None = None) -> Generator[Checked, None, None]:
        started, checksum, checksums = False, 0, {}
        with open_container(self.path) as container:
            self.check()
            stream = cast(av.VideoStream, container.streams[self.index])
            stream.codec_context.thread_type = "AUTO"
            other = _alpha_decoder(self.alpha_decoder, stream) if self.alpha_decoder else None
            try:
                if stamp is not None:
                    container.seek(stamp, stream=stream)
                for packet in container.demux(stream):
                    checksums[packet.pts] = checksum = crc32(packet, checksum)
                    for frame in _frames_of(packet, other, lenient=not started):
                        started = True
                        self.check()
                        yield frame, checksums.pop(frame.pts, checksum)
            except av.FFmpegError as error:
                raise self._damaged() from error
        if not started:
            raise self._damaged()

    def _check_whole(self, longest_frame: Fraction) -> None:
        """A file that was cut short often just ends early; only its header gives that away."""
        with open_container(self.path) as container:
            reached, cut = Fraction(0), False
            for packet in container.demux():
                stamp = packet.dts if packet.pts is None else packet.pts
                if stamp is not None:
                    reached = max(reached, (stamp + (packet.duration or 0)) * packet.time_base)
                    cut = packet.is_corrupt
            promised = Fraction(container.duration or 0, av.time_base)
            if container.format.name == "avi":  # FFmpeg shortens its duration to fit the file
                promised = container.streams[self.index].frames * self.tick
            # A transport stream may be cut anywhere; recorders do so as a matter of course.
            cut &= container.format.name != "mpegts"
        if cut or promised - reached > max(SHORTFALL, 2 * longest_frame):
            raise self._damaged()

    def _damaged(self) -> WarpaintError:
        self.check()
        return WarpaintError(f"{self.path}: the video is truncated or damaged")


def _fraction(ratio: AVRational, unset: Fraction | int) -> Fraction:
    return Fraction(ratio.num, ratio.den) if ratio else Fraction(unset)


def _alpha_decoder(name: str, stream: av.VideoStream) -> av.VideoCodecContext:
    """With the tags that only the container holds."""
    decoder, own = cast(av.VideoCodecContext, av.CodecContext.create(name, "r")), stream.cctx
    decoder.color_primaries, decoder.color_trc = own.color_primaries, own.color_trc
    return decoder


def _frames_of(packet: av.Packet, decoder: Any, *, lenient: bool) -> list[av.VideoFrame]:
    """A recording that begins between key frames starts with packets that players skip."""
    try:
        if not decoder:
            return packet.decode()
        for frame in (frames := decoder.decode(packet)):
            frame.key_frame = packet.is_keyframe  # which libvpx does not say
        return frames
    except av.InvalidDataError:
        if lenient:
            return []
        raise
