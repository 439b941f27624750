"""Make tiny videos and keyframes in the awkward forms that real users bring.

Needs numpy, Pillow and the ffmpeg command (5.1 or later, with libx264, libx265,
libvpx and libopus). `make_cases` lists the cases, with paths relative
to its folder. Every case has `name`, `video` (a file, or a folder of images),
`keyframe` (the first frame, `tinted`) and `expect`.

expect == "ok":
    width, height  size as displayed: upright, with square pixels
    frames         number of frames displayed
    times          when each frame appears, in seconds after the first one
    duration       of the picture, in seconds (both null for a folder of images)
    audio          whether there is sound
    beep           when the tone starts, in seconds after the first frame, or null
    reference      .npy of the displayed frames, uint8 RGB, (frames, height, width, 3)
    edited         .npy of those frames in the keyframe's look
    tolerance      largest mean absolute error (0-255) of a correctly read frame
expect == "error":
    culprit        "video" or "keyframe": the file that the message should name
    cause          what the message should say is wrong with it

References are the drawn scene itself, never a decoder's output, so that a
decoding mistake cannot end up on both sides of a comparison.
"""

import struct
import subprocess
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

Pixels = NDArray[Any]  # RGB in the last axis; uint8, or uint16 for deep colour

WIDTH, HEIGHT, COUNT, FPS = 96, 64, 12, 10
BEEP = 0.5  # seconds into the sound
TOLERANCE = 6.0  # 4:2:0 costs up to 5; a wrong matrix, range or frame costs 9 or more
H264 = "-c:v libx264 -crf 8"
H265 = "-c:v libx265 -crf 8 -x265-params log-level=error -tag:v hvc1"
VP9 = "-c:v libvpx-vp9 -crf 4 -b:v 0"


def scene(width: int = WIDTH, height: int = HEIGHT, count: int = COUNT) -> Pixels:
    """Draw saturated shapes on a panning backdrop; no turn or flip looks the same."""
    y, x = np.mgrid[:height, :width] + 0.5
    x, y = x * WIDTH / width, y * HEIGHT / height  # one picture at any size
    frames = []
    for t in range(count):
        u = x + 2 * t
        red = 128 + 110 * np.tanh((u - 62) / 14)
        green = 128 + 100 * np.tanh((34 - y) / 9)
        blue = np.full_like(u, 45)
        frame = np.stack([red, green, blue], -1) + (16 * np.sin(u / 2) * np.cos(y / 3))[..., None]
        for colour, distance in (
            ((235, 20, 25), np.hypot(x - 16 - 5 * t, y - 18 - t) - 11),
            ((20, 50, 235), np.maximum(abs(x - 78 + 3 * t), abs(y - 48)) - 9),
            ((240, 240, 240), np.maximum(abs(x - 10), abs(y - 54)) - 5),
        ):
            cover = np.clip(0.5 - distance / 3, 0, 1)[..., None]  # soft edges
            frame += cover * (np.array(colour) - frame)
        frames.append(frame)
    return np.stack(frames).clip(0, 255).round().astype(np.uint8)


def tinted(frames: Pixels) -> Pixels:
    """Rotate the hues. No contrast is lost, so a misread picture stays as wrong as it was."""
    return frames[..., [1, 2, 0]]


def to_hdr(frames: Pixels, transfer: str) -> Pixels:
    """Express SDR frames as 16-bit BT.2020 PQ or HLG, white at 203 nits (BT.2408)."""
    gamut = np.array([[0.6274, 0.3293, 0.0433], [0.0691, 0.9195, 0.0114], [0.0164, 0.088, 0.8956]])
    nits = 203 * ((frames / 255) ** 2.4 @ gamut.T)
    if transfer == "smpte2084":
        p = (nits / 10000) ** 0.1593017578125
        signal = ((0.8359375 + 18.8515625 * p) / (1 + 18.6875 * p)) ** 78.84375
    else:  # HLG, for a 1000-nit display
        luma = (nits / 1000 @ [0.2627, 0.678, 0.0593]).clip(1e-9)[..., None]
        e = nits / 1000 * luma ** (-1 / 6)
        upper = 0.17883277 * np.log((12 * e - 0.28466892).clip(1e-9)) + 0.55991073
        signal = np.where(e <= 1 / 12, np.sqrt(3 * e), upper)
    return np.asarray(np.rint(signal * 65535), dtype="<u2")


def yuv(pix_fmt: str = "yuv420p", matrix: str = "bt709", levels: str = "tv", then: str = "") -> str:
    """Options that convert to YUV with this matrix and range, and tag the file to match."""
    scale = f"scale=out_color_matrix={matrix}:out_range={levels}:flags=accurate_rnd+bicubic"
    tags = f"setparams=colorspace={matrix}:range={levels}"  # ProRes reads them from the frames
    return f"-vf {scale},format={pix_fmt},{tags}{then} -colorspace {matrix} -color_range {levels}"


def set_display_matrix(path: Path, a: int, b: int, c: int, d: int) -> None:
    """Mark an MP4 as turned or mirrored, as a phone does.

    Written directly because ffmpeg's option for this differs between versions.
    """
    data = bytearray(path.read_bytes())
    header = data.index(b"tkhd", data.rindex(b"moov"))  # the first track's header
    struct.pack_into(">5i", data, header + 44, a << 16, b << 16, 0, c << 16, d << 16)
    path.write_bytes(data)


@dataclass
class Cases:
    """Writes files under `root` and collects their entries."""

    root: Path
    entries: list[dict[str, Any]] = field(default_factory=list)

    def ffmpeg(self, options: str, name: str, stdin: bytes = b"") -> str:
        command = ["ffmpeg", "-v", "error", "-y", *options.split(), name]
        subprocess.run(command, input=stdin, cwd=self.root, check=True)
        return name

    def encode(self, name: str, frames: Pixels, options: str, rate: str = str(FPS)) -> str:
        height, width = frames.shape[1:3]
        pix_fmt = "rgb24" if frames.dtype == np.uint8 else "rgb48le"
        source = f"-f rawvideo -pix_fmt {pix_fmt} -s {width}x{height} -framerate {rate} -i -"
        return self.ffmpeg(f"{source} {options}", name, frames.tobytes())

    def image(self, name: str, image: Image.Image | Pixels, **options: Any) -> str:
        (self.root / name).parent.mkdir(exist_ok=True)
        picture = image if isinstance(image, Image.Image) else Image.fromarray(image)
        picture.save(self.root / name, **options)
        return name

    def write(self, name: str, data: bytes) -> str:
        (self.root / name).write_bytes(data)
        return name

    def cut(self, name: str, source: str) -> str:
        """Keep the first two thirds of a file, like an interrupted download."""
        data = (self.root / source).read_bytes()
        return self.write(name, data[: len(data) * 2 // 3])

    def ok(
        self,
        name: str,
        video: str,
        shown: Pixels,
        keyframe: str | None = None,
        *,
        edited: Pixels | None = None,
        delays: Sequence[float] | None = None,
        beep: float | None = None,
        tolerance: float = TOLERANCE,
    ) -> None:
        """Record a readable case; `delays` is how long each frame stays on screen."""
        count, height, width = shown.shape[:3]
        edges = np.cumsum([0, *(delays or [1 / FPS] * count)]).round(6).tolist()
        timed = (self.root / video).is_file()
        edited = tinted(shown) if edited is None else edited
        np.save(self.root / f"{name}.npy", shown)
        np.save(self.root / f"{name}.edited.npy", edited)
        self.entries.append(
            {
                "name": name,
                "video": video,
                "keyframe": keyframe or self.image(f"{name}.key.png", edited[0]),
                "expect": "ok",
                "width": width,
                "height": height,
                "frames": count,
                "times": edges[:-1] if timed else None,
                "duration": edges[-1] if timed else None,
                "audio": beep is not None,
                "beep": beep,
                "reference": f"{name}.npy",
                "edited": f"{name}.edited.npy",
                "tolerance": tolerance,
            }
        )

    def clip(self, file: str, shown: Pixels, options: str, **facts: Any) -> None:
        """Encode frames that should be displayed just as they are, and record the case."""
        self.ok(Path(file).stem, self.encode(file, shown, options), shown, **facts)

    def error(self, culprit: str, file: str, cause: str) -> None:
        """Record a bad file, paired with a good one in the other role."""
        pair = {"video": "plain.mp4", "keyframe": "plain.key.png", culprit: file}
        self.entries.append(
            {"name": Path(file).stem, **pair, "expect": "error", "culprit": culprit, "cause": cause}
        )


def geometry(cases: Cases, frames: Pixels) -> None:
    cases.clip("plain.mp4", frames, f"{yuv()} {H264}")  # BT.709, limited range
    # Phones store the sensor's picture and a matrix that says how to turn it.
    for name, stored, matrix in (
        ("rotate_90_cw", np.rot90(frames, 1, (1, 2)), (0, 1, -1, 0)),
        ("rotate_180", np.rot90(frames, 2, (1, 2)), (-1, 0, 0, -1)),
        ("rotate_90_ccw", np.rot90(frames, 3, (1, 2)), (0, -1, 1, 0)),
        ("mirrored", frames[:, :, ::-1], (-1, 0, 0, 1)),
    ):
        video = cases.encode(f"{name}.mp4", stored, f"{yuv()} {H264}")
        set_display_matrix(cases.root / video, *matrix)
        cases.ok(name, video, frames)
    cases.clip("odd_size.webm", scene(95, 63), f"{yuv()} {VP9}")
    cases.clip("one_frame.mp4", frames[:1], f"{yuv()} {H264}")
    # Wide pixels (DVD, HDV), declared in the bitstream or by the container alone.
    narrow = scene(72, HEIGHT)
    video = cases.encode("anamorphic.mp4", narrow, f"{yuv(then=',setsar=4/3')} {H264}")
    cases.ok("anamorphic", video, frames)
    square = cases.encode("narrow.mp4", narrow, f"{yuv(then=',setsar=1')} {H264}")
    video = cases.ffmpeg(f"-i {square} -c copy -aspect 3:2", "anamorphic_container.mkv")
    cases.ok("anamorphic_container", video, frames)
    # Camcorder footage: flagged as interlaced, though both fields show one instant.
    cases.clip("interlaced.mp4", frames, f"{yuv(then=',setfield=tff')} {H264} -flags +ildct")


def colour(cases: Cases, frames: Pixels) -> None:
    cases.clip("bt601.mp4", frames, f"{yuv(matrix='smpte170m')} {H264}")
    cases.clip("untagged.mp4", frames, f"-pix_fmt yuv420p {H264}")  # small, so taken as BT.601
    cases.clip("full_range.mp4", frames, f"{yuv(levels='pc')} {H264}")  # decodes as yuvj420p
    cases.clip("full_range_vp9.webm", frames, f"{yuv(levels='pc')} {VP9}")  # told by the tag alone
    cases.clip("mjpeg.avi", frames, "-pix_fmt yuvj422p -c:v mjpeg -q:v 1 -qmin 1")
    cases.clip("ten_bit.mp4", frames, f"{yuv('yuv420p10le')} {H265}")
    cases.clip("prores.mov", frames, f"{yuv('yuv422p10le')} -c:v prores_ks -profile:v 3")
    # Players tone-map differently, so the bound only rules out ignoring HDR altogether.
    for name, transfer in (("hdr_pq", "smpte2084"), ("hdr_hlg", "arib-std-b67")):
        tags = f",setparams=color_primaries=bt2020:color_trc={transfer}"
        options = f"{yuv('yuv420p10le', 'bt2020nc', then=tags)} {H265}"
        video = cases.encode(f"{name}.mp4", to_hdr(frames, transfer), options)
        cases.ok(name, video, frames, tolerance=20.0)


def timing(cases: Cases, frames: Pixels) -> None:
    video = cases.encode("ntsc_rate.mp4", frames, f"{yuv()} {H264}", rate="30000/1001")
    cases.ok("ntsc_rate", video, frames, delays=[1001 / 30000] * COUNT)
    # Variable frame rate: two pauses, as in a screen recording.
    delays = [0.1, 0.1, 0.1, 0.4, 0.1, 0.1, 0.1, 0.3, 0.1, 0.1, 0.1, 0.1]
    pauses = yuv(then=",setpts='PTS+3*gt(N,3)+2*gt(N,7)'")
    cases.clip("variable_rate.mp4", frames, f"{pauses} -fps_mode vfr {H264} -bf 0", delays=delays)
    # Browser recordings state neither a duration nor a frame count.
    cases.clip("no_duration.webm", frames, f"{yuv()} {VP9} -live 1")
    # AVI has no presentation times: with B-frames, the guessed ones are out of order.
    cases.clip("b_frames.avi", frames, f"{yuv()} {H264}")
    # Trimming without re-encoding leaves three frames in the file that players skip.
    longer = scene(count=COUNT + 3)
    source = cases.encode("untrimmed.mp4", longer, f"{yuv()} {H264}")
    cases.ok("trimmed", cases.ffmpeg(f"-ss 0.3 -i {source} -c copy", "trimmed.mp4"), longer[3:])
    first, *rest = (Image.fromarray(frame).quantize(256) for frame in frames)
    millis = [round(1000 * delay) for delay in delays]
    video = cases.image("gif.gif", first, save_all=True, append_images=rest, duration=millis)
    cases.ok("gif", video, frames, delays=delays)


def sound(cases: Cases, frames: Pixels) -> None:
    tone = f"aevalsrc='0.5*sin(2*PI*880*t)*gte(t,{BEEP})':s=48000:d={COUNT / FPS}"
    wav = cases.ffmpeg(f"-f lavfi -i {tone}", "tone.wav")
    cases.clip("audio_aac.mp4", frames, f"-i {wav} {yuv()} {H264} -c:a aac", beep=BEEP)
    cases.clip("audio_opus.webm", frames, f"-i {wav} {yuv()} {VP9} -c:a libopus", beep=BEEP)
    # Camera formats that have to be re-encoded for an MP4 to play everywhere.
    cases.clip("audio_pcm.mov", frames, f"-i {wav} {yuv()} {H264} -c:a pcm_s16le", beep=BEEP)
    cases.clip("audio_mulaw.mov", frames, f"-i {wav} {yuv()} {H264} -c:a pcm_mulaw", beep=BEEP)
    for file, options, beep in (
        ("audio_late.mkv", f"-i plain.mp4 -itsoffset 0.3 -i {wav} -c:a flac", BEEP + 0.3),
        ("video_late.mkv", f"-itsoffset 0.3 -i plain.mp4 -i {wav} -c:a flac", BEEP - 0.3),
        ("start_time.ts", "-i audio_aac.mp4 -c:a copy -output_ts_offset 10", BEEP),
    ):
        cases.ok(Path(file).stem, cases.ffmpeg(f"{options} -c:v copy", file), frames, beep=beep)
    # Cover art is listed as one more video stream, here the larger of the two.
    cover = cases.image("cover.jpg", Image.new("RGB", (200, 200), "purple"))
    attach = f"-i {cover} -map 0 -map 1 -c copy"
    video = cases.ffmpeg(f"-i audio_aac.mp4 {attach} -disposition:2 attached_pic", "cover_art.mp4")
    cases.ok("cover_art", video, frames, beep=BEEP)
    song = cases.ffmpeg(f"-i {wav} -c:a aac", "audio_only.mp4")
    cases.error("video", song, "no video stream")
    song = cases.ffmpeg(f"-i {song} {attach} -disposition:1 attached_pic", "cover_only.m4a")
    cases.error("video", song, "no video stream")


def paths(cases: Cases, frames: Pixels) -> None:
    keyframe = cases.image("vidéo 動画/ключ [1].png", tinted(frames[0]))
    video = cases.write("vidéo 動画/clip 100% [1].MP4", (cases.root / "plain.mp4").read_bytes())
    cases.ok("non_ascii_path", video, frames, keyframe)
    # Older editors write titles in a local code page, which is not valid UTF-8.
    titled = cases.root / cases.ffmpeg("-i plain.mp4 -c copy -metadata title=cafe", "title.mp4")
    video = cases.write("latin1_title.mp4", titled.read_bytes().replace(b"cafe", b"caf\xe9"))
    cases.ok("latin1_title", video, frames)
    for index, frame in enumerate(frames):
        cases.image(f"sequence_unpadded/frame{index + 1}.png", frame)  # 10 sorts before 2
        cases.image(f"sequence_stray_files/take2.{index + 1001}.JPG", frame, quality=98)
        cases.image(f"sequence_mixed_sizes/{index:03}.png", frame[:40] if index == 5 else frame)
    # File managers leave these behind; macOS's "._" companions even end in .JPG.
    for stray in (".DS_Store", "Thumbs.db", "._take2.1001.JPG"):
        cases.write(f"sequence_stray_files/{stray}", b"not an image\n")
    for folder in ("sequence_unpadded", "sequence_stray_files"):
        cases.ok(folder, folder, frames)
    cases.error("video", "sequence_mixed_sizes", "frames differ in size")
    (cases.root / "sequence_empty").mkdir(exist_ok=True)
    cases.error("video", "sequence_empty", "no images in the folder")


def keyframes(cases: Cases, frames: Pixels) -> None:
    edited = tinted(frames)
    first = Image.fromarray(edited[0])
    exif = Image.Exif()
    exif[0x0112] = 6  # orientation: turn a quarter clockwise to display
    for file in (
        cases.image("key_exif.jpg", first.rotate(90, expand=True), exif=exif, quality=98),
        cases.image("key_alpha_opaque.png", first.convert("RGBA")),
        cases.encode("key_16_bit.png", edited[:1].astype("<u2") * 257, "-pix_fmt rgb48be"),
        cases.image("key_palette.png", first.quantize(256)),
        cases.image("key_cmyk.jpg", first.convert("CMYK"), quality=98),
        cases.image("key_webp_named_png.png", first, format="WEBP", lossless=True),
        cases.image("key_larger.png", tinted(scene(2 * WIDTH, 2 * HEIGHT, 1)[0])),
        cases.image("key_smaller.png", tinted(scene(72, 48, 1)[0])),
        # Image generators round each side to their own grid: here the shape is 4% off.
        cases.image("key_near_aspect.png", tinted(scene(200, 128, 1)[0])),
    ):
        cases.ok(Path(file).stem, "plain.mp4", frames, file)
    # A layer with a transparent half: the black beneath it is not paint. Nothing moves in its
    # clip, so that the other half's place is known in every frame.
    layer, still = np.array(first.convert("RGBA")), frames[:1].repeat(COUNT, axis=0)
    layer[:, WIDTH // 2 :] = 0
    half = np.where(layer[..., 3:], tinted(still), still)
    keyframe = cases.image("key_alpha_layer.png", layer)
    cases.clip("key_alpha_layer.mp4", still, f"{yuv()} {H264}", keyframe=keyframe, edited=half)
    grey = frames[..., 1:2].repeat(3, axis=-1)
    keyframe = cases.image("key_16_bit_grey.png", grey[0, ..., 0].astype("<u2") * 257)
    cases.ok("key_16_bit_grey", "plain.mp4", frames, keyframe, edited=grey)


def broken(cases: Cases, frames: Pixels) -> None:
    # An MP4 with its index at the end cannot be opened once cut short; one with
    # its index in front opens as usual and fails part of the way through. Matroska
    # just ends early, and only the duration in its header gives that away.
    matroska = cases.ffmpeg("-i plain.mp4 -c copy", "whole.mkv")
    streamable = cases.ffmpeg("-i plain.mp4 -c copy -movflags +faststart", "streamable.mp4")
    for culprit, file, cause in (
        ("video", "missing.mp4", "does not exist"),
        ("video", cases.write("empty.mp4", b""), "file is empty"),
        ("video", cases.write("text.mp4", b"<html>Please sign in</html>\n"), "not a video"),
        ("video", cases.cut("truncated.mp4", "plain.mp4"), "truncated or damaged"),
        ("video", cases.cut("truncated_midway.mp4", streamable), "truncated or damaged"),
        ("video", cases.cut("truncated_quietly.mkv", matroska), "truncated or damaged"),
        ("keyframe", cases.write("key_text.png", b"<html>Not found</html>\n"), "not an image"),
        ("keyframe", cases.cut("key_truncated.png", "plain.key.png"), "truncated or damaged"),
        ("keyframe", cases.image("key_wrong_aspect.png", frames[0, :, :32]), "aspect ratio"),
    ):
        cases.error(culprit, file, cause)


def make_cases(root: Path) -> dict[str, dict[str, Any]]:
    cases, frames = Cases(root), scene()
    # `geometry` comes first: the other groups reuse its plain.mp4.
    for group in (geometry, colour, timing, sound, paths, keyframes, broken):
        group(cases, frames)
    return {entry["name"]: entry for entry in cases.entries}
