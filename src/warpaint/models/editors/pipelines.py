"""A diffusers pipeline as an editor. It is called as it is, with what its signature takes."""

import inspect
import math
from collections.abc import Callable
from contextlib import nullcontext
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import PIL.Image
import torch

from warpaint import tome
from warpaint.composite.enlarge import lift
from warpaint.digests import code_digest, digest
from warpaint.errors import WarpaintError
from warpaint.images import Image, resize
from warpaint.models.editors.families import DISTILLED, family_of
from warpaint.models.flowvid.loading.sources import quietly
from warpaint.models.flowvid.memory import fitting_in_memory
from warpaint.models.flowvid.network.parts import in_pieces, working_shape
from warpaint.models.flowvid.options import FOR_STABLE, PromptOptions

MOST_TOKENS = 512  # that the pipelines with a language model read
PATCH = 2  # latent pixels along a transformer's token


class PipelineEditor:
    def __init__(
        self,
        kind: Any,
        load: Callable[[], Any],
        fingerprint: str,
        options: PromptOptions,
        *,
        steps: int | None,
        merge: float,
    ) -> None:
        """`load` gives a pipeline of that `kind`, once the options have been checked."""
        self.options, self.merge = options, merge
        self.takes = inspect.signature(kind.__call__).parameters
        names = (Path(str(name)).name for name in (options.model, options.lora))
        self.family = family_of(kind, distilled=options.fast or any(map(DISTILLED.search, names)))
        self.steps = steps or self.family.steps or self.takes["num_inference_steps"].default
        self.edit_fingerprint = digest(code_digest(__name__), fingerprint, options, steps, merge)
        if not {"image", "prompt"} <= self.takes.keys() or "mask_image" in self.takes:
            raise WarpaintError(f"{kind.__name__} does not edit a whole picture from a prompt")
        changed = options.changed().keys()
        unknown = {"strength", "negative_prompt"} - self.takes.keys()
        for name in sorted(changed & (unknown | FOR_STABLE)):
            raise WarpaintError(f"{name} has no effect on a {kind.__name__}")
        self.pipeline = load()

    def draw(self, source: Image, start: Image, share: float, seed: int) -> Image:
        pipeline = self.pipeline
        picture = resize(start, self._shape(start.shape), cv2.INTER_CUBIC)
        merged = tome.patched(pipeline, self.merge, mode="keys") if self.merge else nullcontext()
        with fitting_in_memory(), torch.no_grad(), quietly(), merged:
            drawn = self._drawn(picture, share, seed)
            if not np.isfinite(drawn).all() and pipeline.dtype == torch.float16:
                pipeline.to(torch.float32)
                drawn = self._drawn(picture, share, seed)
        if not np.isfinite(drawn).all():
            raise WarpaintError(f"{self.options.model}: overflowed, and its result is no image")
        return lift(cv2.convertScaleAbs(drawn, alpha=255), source)

    def _drawn(self, picture: Image, share: float, seed: int) -> Any:
        options, family, (height, width) = self.options, self.family, picture.shape[:2]
        strength = share * (options.strength or family.strength)
        offered = {
            "image": PIL.Image.fromarray(picture),
            "height": height,
            "width": width,
            "max_area": height * width,
            "_auto_resize": False,
            "strength": strength,
            # A pipeline takes the strength's share of its steps, which must not round to none.
            "num_inference_steps": max(self.steps, math.ceil(1.001 / strength))
            if "strength" in self.takes
            else self.steps,
            "guidance_scale": family.guidance if family.guides == "guidance_scale" else None,
            family.guides: options.guidance_scale or family.guidance,
            "generator": torch.Generator().manual_seed(seed),
            "output_type": "np",
        }
        given = offered | self._text()
        arguments = {name: x for name, x in given.items() if x is not None and name in self.takes}
        return self.pipeline(**arguments).images[0]

    def _text(self) -> dict[str, Any]:
        prompt, negative = self.options.prompt or "", self.options.negative_prompt
        words: dict[str, Any] = {
            "prompt": prompt,
            "negative_prompt": negative or self.family.negative,
        }
        if negative and self.family.guides == "guidance_scale":  # which FLUX only imitates
            words["true_cfg_scale"] = self.options.guidance_scale or self.family.guidance
        if reader := getattr(self.pipeline, self.family.reader or "", None):
            tokenizer = getattr(reader, "tokenizer", reader)
            count = max(len(tokenizer(text).input_ids) for text in (prompt, negative))
            if count > MOST_TOKENS:
                raise WarpaintError(f"a prompt of {count} tokens is more than {MOST_TOKENS}")
            usual = getattr(self.takes.get("max_sequence_length"), "default", 0)
            return words | {"max_sequence_length": max(count, usual)}
        pieces = in_pieces(self.pipeline.tokenizer, [prompt, negative])
        if len(pieces[0]) == 1:
            return words
        return self._embedded(pieces[0], "") | self._embedded(pieces[1], "negative_")

    def _embedded(self, pieces: list[str], prefix: str) -> dict[str, Any]:
        """Side by side. The pooled form, where there is one, is that of the first piece."""
        pipeline = self.pipeline
        encode = getattr(pipeline, "encode_prompt", None) or pipeline._encode_prompt
        how = {"num_images_per_prompt": 1, "do_classifier_free_guidance": False}
        found = encode(prompt=pieces, device=pipeline._execution_device, **how)
        tokens, _, *pooled = found if isinstance(found, tuple) else (found, None)
        return {
            f"{prefix}prompt_embeds": tokens.flatten(0, 1)[None],
            f"{prefix}pooled_prompt_embeds": pooled[0][:1] if pooled else None,
        }

    def _shape(self, shape: tuple[int, ...]) -> tuple[int, int]:
        pipeline, scale = self.pipeline, getattr(self.pipeline, "vae_scale_factor", 8)
        if unet := getattr(pipeline, "unet", None):
            side, multiple = unet.config.sample_size, 2**unet.num_upsamplers
        else:
            side, multiple = getattr(pipeline, "default_sample_size", 128), PATCH
        return working_shape(shape, self.options.size or side * scale, multiple * scale)
