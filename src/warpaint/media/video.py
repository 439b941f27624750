"""A video file as a clip."""

import math
from collections.abc import Iterator
from contextlib import closing
from fractions import Fraction
from functools import cached_property
from itertools import islice, pairwise
from pathlib import Path

import av
from av.container import InputContainer
from av.stream import Disposition

from warpaint.errors import WarpaintError
from warpaint.images import Image
from warpaint.media.clip import check_size
from warpaint.media.display import Display

# FFmpeg also opens text as a video of its characters, and playlists that name other files.
NOT_VIDEOS = {"tty", "bin", "xbin", "adf", "idf", "concat", "hls", "dash"}
VIDEO_HEADS = (b"ftyp", b"\x1aE\xdf\xa3", b"RIFF", b"GIF8")
SHORTFALL = Fraction(1, 4)  # seconds by which a whole file may end before its header says


def open_container(path: Path) -> InputContainer:
    try:
        # Absolute, or a name such as take:1.mp4 would be read as a protocol.
        return av.open(
            str(path.absolute()), metadata_errors="replace", options={"protocol_whitelist": "file"}
        )
    except PermissionError as error:
        raise WarpaintError(f"{path}: cannot be read ({error.strerror})") from error
    except av.FFmpegError as error:
        with path.open("rb") as file:
            head = file.read(12)
        began_well = any(mark in head for mark in VIDEO_HEADS)
        cause = "the video is truncated or damaged" if began_well else "not a video"
        raise WarpaintError(f"{path}: {cause}") from error


class Video:
    def __init__(self, path: Path) -> None:
        self.path, self.files = path, [path]
        with open_container(path) as container:
            if container.format.name in NOT_VIDEOS:
                raise WarpaintError(f"{path}: not a video")
            streams = [
                s for s in container.streams.video if Disposition.attached_pic not in s.disposition
            ]
            if not streams:
                raise WarpaintError(f"{path}: has no video stream")
            stream = streams[0]
            if stream.codec_context is None:
                raise WarpaintError(f"{path}: its video codec cannot be decoded")
            if stream.width:
                check_size(path, stream.width, stream.height)
            self.index, pixel_aspect = stream.index, stream.sample_aspect_ratio
            self.tick = stream.time_base or Fraction(1, 90000)
            self.rate = stream.guessed_rate or Fraction(25)
        with closing(self._decode()) as frames:
            self.display = Display(next(frames), pixel_aspect)
        self.width, self.height = self.display.width, self.display.height
        check_size(path, self.width, self.height)

    @cached_property
    def times(self) -> list[Fraction]:
        # Only decoding tells how many frames there are: headers and packets both miscount.
        stamps, shapes, last_duration = [], set(), 0
        for frame in self._decode():
            stamps.append(frame.pts)
            shapes.add(math.log(frame.width / frame.height))
            last_duration = frame.duration
        if max(shapes) - min(shapes) > 0.05:
            raise WarpaintError(f"{self.path}: its frames change shape part of the way through")
        # AVI's guessed times come out of order, and raw streams have none.
        times = sorted({stamp * self.tick for stamp in stamps if stamp is not None})
        if len(times) < len(stamps):
            times = [min(times, default=0) + index / self.rate for index in range(len(stamps))]
        times.append(times[-1] + (last_duration * self.tick or 1 / self.rate))
        self._check_whole(max(after - before for before, after in pairwise(times)))
        return times

    def frames(self, start: int = 0, stop: int | None = None) -> Iterator[Image]:
        yield from map(self.display, islice(self._decode(), start, stop))

    def name(self, index: int) -> str:
        return f"{index:0{max(4, len(str(len(self.times) - 2)))}}"

    def _decode(self) -> Iterator[av.VideoFrame]:
        started = False
        with open_container(self.path) as container:
            stream = container.streams[self.index]
            stream.codec_context.thread_type = "AUTO"
            try:
                for packet in container.demux(stream):
                    for frame in _frames_of(packet, lenient=not started):
                        started = True
                        yield frame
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
        return WarpaintError(f"{self.path}: the video is truncated or damaged")


def _frames_of(packet: av.Packet, *, lenient: bool) -> list[av.VideoFrame]:
    """A recording that begins between key frames starts with packets that players skip."""
    try:
        return packet.decode()
    except av.InvalidDataError:
        if lenient:
            return []
        raise
