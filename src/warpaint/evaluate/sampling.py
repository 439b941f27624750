"""The study's pictures: each is made once, timed, and kept on disk for a later run."""

import hashlib
import json
import time
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import PIL.Image
import torch
from diffusers import AutoPipelineForText2Image
from PIL.PngImagePlugin import PngInfo

from warpaint import tome
from warpaint.devices import fast_dtype
from warpaint.errors import WarpaintError
from warpaint.evaluate.memory import PeakMemory
from warpaint.images import Image
from warpaint.models.flowvid.loading.sources import Source, blaming
from warpaint.staging import staged
from warpaint.tome.options import Mode

VERSION = 1  # of the stored pictures and the report; raise it when merging's results change


class Setting(NamedTuple):
    name: str
    mode: Mode = "auto"
    ratio: float = 0
    draw: int = 0  # settings of the same draw start from the same noise


class Sample(NamedTuple):
    image: Image
    seconds: float
    peak_bytes: int


class Sampler:
    """Runs a text-to-image pipeline, which it loads only if a picture is missing."""

    def __init__(
        self, model: str, folder: Path, device: torch.device, arguments: dict[str, Any]
    ) -> None:
        self.source = Source.find(model)
        self.parts = self.source.config("model_index.json")
        self.folder, self.device, self.arguments = folder, device, arguments
        self.peaks: dict[Setting, int] = {}
        self.identity = [VERSION, _fingerprint(self.source), device.type, arguments]

    def sample(self, setting: Setting, prompt: str, seed: int) -> Sample:
        key = json.dumps([self.identity, setting, prompt, seed]).encode()
        path = self.folder / f"{hashlib.sha256(key).hexdigest()[:20]}.png"
        try:
            with PIL.Image.open(path) as png:
                return Sample(np.asarray(png), *json.loads(png.info["warpaint"]))
        except (OSError, KeyError):  # not made yet, or damaged since
            sample = self._make(setting, prompt, seed)
        notes = PngInfo()
        notes.add_text("warpaint", json.dumps(sample[1:]))
        with staged(path, overwrite=True) as draft:
            PIL.Image.fromarray(sample.image).save(draft, pnginfo=notes)
        return sample

    def _make(self, setting: Setting, prompt: str, seed: int) -> Sample:
        def run(**changes: Any) -> Any:
            noise = torch.Generator().manual_seed(seed + setting.draw * 1_000_003)
            try:
                return self.pipeline(prompt=prompt, generator=noise, **self.arguments | changes)
            except ValueError as error:  # how pipelines refuse a size or a number of steps
                raise WarpaintError(f"{self.source.name}: {str(error).splitlines()[0]}") from error

        if setting.ratio:
            tome.apply_patch(self.pipeline, setting.ratio, mode=setting.mode)
        else:
            tome.remove_patch(self.pipeline)
        if setting not in self.peaks:  # this also warms the kernels up, ahead of the timing
            with PeakMemory() as memory:
                run(num_inference_steps=2, output_type="latent")
            self.peaks[setting] = memory.peak
        start = time.perf_counter()
        image = np.asarray(run().images[0])
        return Sample(image, time.perf_counter() - start, self.peaks[setting])

    @cached_property
    def pipeline(self) -> Any:
        weights = [file.name for file in self.source.folder.glob("*/*.safetensors")]
        only_half = weights and all(".fp16" in name for name in weights)
        # A checker's black squares would be scored as the error of merging.
        unchecked = {"safety_checker": None, "requires_safety_checker": False}
        with blaming(self.source.name):
            pipeline = AutoPipelineForText2Image.from_pretrained(
                self.source.name if self.source.on_hub else self.source.folder,
                dtype=fast_dtype(self.device),
                variant="fp16" if only_half else None,
                use_safetensors=True,
                **(unchecked if "safety_checker" in self.parts else {}),
            )
        pipeline.set_progress_bar_config(disable=True)
        return tome.remove_patch(tome.apply_patch(pipeline.to(self.device)))  # refuse early


def _fingerprint(source: Source) -> Any:
    """Changes when the model does. A snapshot from the Hub is named for its commit."""
    if source.on_hub:
        return source.folder.name
    files = sorted(f for end in ("json", "safetensors") for f in source.folder.glob(f"*/*.{end}"))
    parts = source.config("model_index.json")
    stats = [file.stat() for file in files if file.parent.name in parts]
    return [str(source.folder.resolve()), [(stat.st_size, stat.st_mtime_ns) for stat in stats]]
