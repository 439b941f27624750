"""Each stage of a restyle, on one thread, beside the least that its work could take."""

import time
from collections import Counter, deque
from collections.abc import Callable
from contextlib import contextmanager
from functools import partial
from itertools import pairwise
from pathlib import Path

import av
import cv2
import torch
from torch.utils.flop_counter import FlopCounterMode, sdpa_flop_count

import warpaint
from warpaint.devices import fast_dtype
from warpaint.media.read import open_clip
from warpaint.media.stills import over, read_layer
from warpaint.media.write import write_clip
from warpaint.models.builtin.painter import Painter
from warpaint.models.choice import load_model
from warpaint.models.protocol import Keyframe

MATRIX = 1024
H264 = {"crf": "15", "preset": "veryfast"}  # as at the default quality
# The counter knows only the GPU's kernels for attention.
ATTENTION = {
    torch.ops.aten._scaled_dot_product_flash_attention_for_cpu: lambda *shapes, **_: (
        sdpa_flop_count(*shapes[:3])
    )
}


def seconds(work: Callable, *arguments) -> float:
    start = time.process_time()
    work(*arguments)
    return time.process_time() - start


def matrix_rate(device: torch.device) -> float:
    """Operations a second, at best."""
    side = MATRIX * (1 if device.type == "cpu" else 8)
    matrix = torch.randn(side, side).to(device, fast_dtype(device))
    return 2 * side**3 / min(seconds(lambda: (matrix @ matrix)[0, 0].item()) for _ in range(8))


def paint(model, keyframe: Keyframe, frames: list, meter: Callable) -> tuple[list, list]:
    """The results, and the frames at the size that they were tracked at."""
    results, small = [keyframe.painted], []
    with meter("fit"):
        painter = Painter(model, keyframe, None)
    for frame in frames[1:]:
        with meter("track"):
            tracked = painter.track(frame)
        with meter("plan"):
            planned = painter.plan(tracked)
        with meter("paint"):
            painted = painter.paint(planned)
        with meter("finish"):
            results.append(painter.finish(painted).colour)
        small.append(cv2.cvtColor(tracked.small, cv2.COLOR_RGB2GRAY))
    return results, small


def bare_read(source: Path) -> float:
    with av.open(str(source / "%04d.png" if source.is_dir() else source)) as file:
        return seconds(deque, file.decode(video=0), 0)


def bare_write(images: list, *, png: bool) -> float:
    if png:
        return sum(seconds(cv2.imencode, ".png", image) for image in images)
    frames = [av.VideoFrame.from_ndarray(image).reformat(format="yuv420p") for image in images]
    codec = av.CodecContext.create("libx264", "w")
    codec.height, codec.width = images[0].shape[:2]
    codec.pix_fmt, codec.framerate, codec.options = "yuv420p", 24, dict(H264)
    for index, frame in enumerate(frames):
        frame.pts = index
    return sum(seconds(codec.encode, frame) for frame in [*frames, None])


def shares(source: str, painting: str, output: str, device: str) -> list[list]:
    """For each stage: ms a frame, its share of a whole run, its floor, and the ratio of the two."""
    spent, floors = Counter(), Counter()

    @contextmanager
    def timed(stage: str):
        start = time.process_time()
        yield
        spent[stage] += time.process_time() - start

    @contextmanager
    def counted(stage: str):
        with FlopCounterMode(display=False, custom_mapping=ATTENTION) as counter:
            yield
        floors[stage] += counter.get_total_flops() / rate

    torch.set_num_threads(1)
    cv2.setNumThreads(1)
    clip, model = open_clip(source), load_model({"device": device}).look()
    frames, rate = [*clip.frames()], matrix_rate(model.device)
    keyframe = Keyframe(frames[0], over(read_layer(painting), frames[0]))
    paint(model, keyframe, frames, counted)
    with timed("read"):
        deque(clip.frames(), 0)
    results, small = paint(model, keyframe, frames, timed)
    with timed("write"):
        write_clip(output, results, clip)
    flow = cv2.DISOpticalFlow_create(cv2.DISOPTICAL_FLOW_PRESET_MEDIUM).calc
    floors["track"] += sum(seconds(flow, *pair, None) for pair in pairwise([*small, small[-2]]))
    floors.update(read=bare_read(clip.path), write=bare_write(results, png=clip.path.is_dir()))
    run = partial(warpaint.restyle, output=output, overwrite=True, device=device)
    whole, each = seconds(run, source, painting), 1000 / len(frames)
    spent["all else"] = whole - spent.total()
    total = f"whole, at {rate / 1e9:.0f} GFLOP/s"
    spent[total], floors[total] = whole, floors.total()
    return [
        [stage, each * cost, f"{cost / whole:.0%}"]
        + ([each * floors[stage], cost / floors[stage]] if floors[stage] else ["", ""])
        for stage, cost in spent.items()
    ]
