"""The pretrained networks that see frames: an image model, and CLIP, which also reads prompts."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import numpy as np
import PIL.Image
import torch

from warpaint.errors import WarpaintError, needs_extra
from warpaint.images import Image

FEATURES = "facebook/dinov2-small"
CLIP = "openai/clip-vit-base-patch32"

T = TypeVar("T")


class Features:
    """A pretrained image model's pooled features."""

    def __init__(self, model: str, device: torch.device) -> None:
        from transformers import AutoImageProcessor, AutoModel

        from warpaint.models.flowvid.loading.sources import Source, blaming

        source = Source.find(model)
        source.config("preprocessor_config.json")
        with blaming(model):
            self.prepare = AutoImageProcessor.from_pretrained(source.folder)
        self.network = source.load(AutoModel, "", torch.float32).to(device)
        self.network = getattr(self.network, "vision_model", self.network)
        self.device = device

    @torch.no_grad()
    def __call__(self, image: Image) -> np.ndarray:
        pixels = self.prepare(PIL.Image.fromarray(image), return_tensors="pt").pixel_values
        return self.network(pixels.to(self.device)).pooler_output.flatten().cpu().numpy()


class Clip:
    """Embeds pictures and text in one space."""

    def __init__(self, model: str, device: torch.device) -> None:
        from transformers import CLIPModel, CLIPProcessor

        from warpaint.models.flowvid.loading.sources import Source, blaming

        source = Source.find(model)
        if source.config("config.json").get("model_type") != "clip":
            raise WarpaintError(f"{model}: is not a CLIP model")
        # By name, so that transformers finds safetensors that the Hub keeps on a side branch.
        where = source.folder if Path(model).expanduser().is_dir() else model
        with blaming(model):
            self.prepare = CLIPProcessor.from_pretrained(where)
            self.network, found = CLIPModel.from_pretrained(
                where, dtype=torch.float32, use_safetensors=True, output_loading_info=True
            )
        if found["missing_keys"]:
            raise WarpaintError(f"{model}: lacks weights, such as {min(found['missing_keys'])}")
        self.network.to(device)

    def __call__(self, image: Image) -> np.ndarray:
        return self._embed(self.network.get_image_features, images=PIL.Image.fromarray(image))

    def read(self, prompt: str) -> np.ndarray:
        most = self.network.config.text_config.max_position_embeddings
        embed = self.network.get_text_features
        return self._embed(embed, text=prompt, truncation=True, max_length=most)

    @torch.no_grad()
    def _embed(self, embed: Callable[..., Any], **given: Any) -> np.ndarray:
        inputs = self.prepare(**given, return_tensors="pt").to(self.network.device)
        return embed(**inputs).pooler_output.flatten().cpu().numpy()


class Judges(NamedTuple):
    features: Features | None
    clip: Clip | None
    names: dict[str, str]  # of those that were loaded
    notes: list[str]  # on those that were not


def load_judges(features: str | None, clip: str | None, device: torch.device) -> Judges:
    """A model that the user named must load. One left at `auto` may be absent, with a note."""
    names, notes = {}, []

    def load(role: str, name: str | None, default: str, make: Callable[..., T]) -> T | None:
        if name is None:
            return None
        model = default if name == "auto" else str(name)
        try:
            with needs_extra("score"):
                from warpaint.models.flowvid.loading.sources import quietly

                with quietly():
                    judge = make(model, device)
        except WarpaintError as error:
            if name != "auto":
                raise
            notes.append(f"The scores that need --{role} are left out. {error}")
            return None
        names[role] = model
        return judge

    return Judges(
        load("features", features, FEATURES, Features),
        load("clip", clip, CLIP, Clip),
        names,
        notes,
    )


def cosine(a: np.ndarray, b: np.ndarray) -> float:
    return float(a @ b / (np.linalg.norm(a) * np.linalg.norm(b)))
