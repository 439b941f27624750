"""What the ffmpeg command makes of a file: a witness that shares no code with our reader."""

import json
import subprocess
from fractions import Fraction
from typing import NamedTuple

import numpy as np


class Played(NamedTuple):
    frames: np.ndarray
    times: list
    duration: float
    stream: dict


def run(*words):
    return subprocess.run(
        [words[0], "-v", "error", *words[1:]], capture_output=True, check=True
    ).stdout


def probe(path):
    return json.loads(run("ffprobe", "-of", "json", "-show_streams", "-show_packets", path))


def play(path, *, sited=False):
    """ffmpeg takes colour to lie between pixels, unless told where the file has it `sited`."""
    facts = probe(path)
    stream = facts["streams"][0]
    packets = [packet for packet in facts["packets"] if packet["stream_index"] == 0]
    packets.sort(key=lambda packet: packet["pts"])
    times = [float(packet["pts_time"]) - float(packets[0]["pts_time"]) for packet in packets]
    width = round(
        stream["width"] * Fraction(stream.get("sample_aspect_ratio", "1").replace(":", "/"))
    )
    scale = f"scale={width}:ih:flags=bicubic+accurate_rnd+full_chroma_int"
    if sited:
        scale += {"left": ":in_h_chr_pos=0:in_v_chr_pos=128"}[stream["chroma_location"]]
    exact = f"-vf {scale} -fps_mode passthrough"
    raw = run("ffmpeg", "-i", path, *exact.split(), "-pix_fmt", "rgb24", "-f", "rawvideo", "-")
    frames = np.frombuffer(raw, np.uint8).reshape(-1, stream["height"], width, 3)
    last = packets[-1].get("duration_time")  # left out for an MP4 with reordered frames
    duration = times[-1] + float(last) if last else float(stream["duration"])
    return Played(frames, times, duration, stream)


def tone_starts(path):
    """Seconds from the first frame to the first loud sample, or None without sound."""
    video, *audio = probe(path)["streams"]
    if not audio:
        return None
    from_zero = "-af aresample=8000:async=1:min_hard_comp=0.001:first_pts=0 -ac 1 -f f32le -"
    samples = np.frombuffer(run("ffmpeg", "-copyts", "-i", path, *from_zero.split()), np.float32)
    return np.argmax(np.abs(samples) > 0.2) / 8000 - float(video["start_time"])
