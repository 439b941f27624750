"""SAM 2.1 (Ravi et al. 2024), one frame at a time. The caller keeps its memories."""

from collections.abc import Generator, Iterable, Sequence
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import numpy as np
import torch
import transformers
from torch import Tensor

from warpaint.devices import fast_dtype, pick_device, takes_threads
from warpaint.images import Field, Image, resize
from warpaint.streams import ahead

T = TypeVar("T")

SIDE = 384  # pixels: far below the 1024 that it was trained at
WINDOWS = [8, 4, 12, 6]  # tokens, at each stage: as near to its own as divides that side
PATCH = 16  # pixels
MEAN, DEVIATION = 255 * np.array([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]], np.float32)
POINT, CORNERS = [1], [2, 3]  # its labels for a click on the object, and for a box


class Memory(NamedTuple):
    """What it keeps of one frame."""

    features: Field
    pointer: Field


class Encoded(NamedTuple):
    pixels: Tensor
    features: dict[str, Any]


class Sam:
    """`start` and `follow` give logits on a coarse, square grid, and the frame's memory."""

    def __init__(self, folder: Path, device: torch.device | None) -> None:
        settings, _ = transformers.Sam2VideoConfig.get_config_dict(folder)
        settings.pop("memory_attention_rope_theta", None)  # the default, under a name that warns
        config = transformers.Sam2VideoConfig.from_dict(settings)
        config.image_size = config.prompt_encoder_config.image_size = SIDE
        config.memory_attention_rope_feat_sizes = [SIDE // PATCH] * 2
        config.vision_config.backbone_feature_sizes = [[n * SIDE // PATCH] * 2 for n in (4, 2, 1)]
        config.vision_config.backbone_config.window_size_per_stage = WINDOWS
        self.device = device or pick_device()
        self.dtype = fast_dtype(self.device)
        transformers.utils.logging.disable_progress_bar()
        self.network = transformers.Sam2VideoModel.from_pretrained(
            folder, config=config, dtype=self.dtype, use_safetensors=True
        ).to(self.device)
        self.threads = max(torch.get_num_threads() // 2, 1)
        self.places: Tensor | None = None  # the memories' positional encoding

    @torch.inference_mode()
    def encode(self, frame: Image) -> Encoded:
        """Two thirds of the work. It needs no memories, and so may run ahead."""
        pixels = self._tensor((resize(frame, (SIDE, SIDE)) - MEAN) / DEVIATION).permute(2, 0, 1)
        found = self.network.get_image_features(pixels[None], return_dict=True)
        features = found.fpn_hidden_states, found.fpn_position_encoding
        return Encoded(
            pixels, dict(zip(("vision_feats", "vision_pos_embeds"), features, strict=True))
        )

    def start(self, frame: Image, prompt: Image | tuple[float, ...]) -> tuple[Field, Memory]:
        """From a mask, a point or a box."""
        session = self._session()
        if isinstance(prompt, tuple):
            points = (np.reshape(prompt, (1, 1, -1, 2)) + 0.5) * SIDE / frame.shape[1::-1]
            labels = torch.tensor([[POINT if len(prompt) == 2 else CORNERS]], dtype=torch.int32)
            inputs = {"point_coords": torch.tensor(points).float(), "point_labels": labels}
            session.add_point_inputs(0, 0, inputs)
        else:
            mask = torch.from_numpy(resize(prompt, (SIDE, SIDE)) > 127)
            session.add_mask_inputs(0, 0, mask[None, None])
        session.obj_with_new_inputs = [0]
        return self._run(session, self.encode(frame), 0)

    def follow(self, frame: Encoded, memories: Sequence[Memory]) -> tuple[Field, Memory]:
        """`memories` are the one from `start`, and then the latest few in order."""
        session = self._session()
        for index, (features, pointer) in enumerate(memories):
            outputs = {
                "maskmem_features": self._tensor(features),
                "maskmem_pos_enc": self.places,
                "object_pointer": self._tensor(pointer),
            }
            session.store_output(0, index, None, outputs, is_conditioning_frame=not index)
        return self._run(session, frame, len(memories))

    def stage(self, items: Iterable[T]) -> Generator[T, None, None]:
        """One of two side by side. That uses the cores better than each with all of them."""
        if takes_threads(self.device):
            return ahead(items, torch_threads=self.threads)
        return (item for item in items)

    def _session(self) -> Any:
        """A new one for each frame, since a session keeps all that it has seen."""
        session = transformers.Sam2VideoInferenceSession(
            inference_device=self.device, inference_state_device=self.device, dtype=self.dtype
        )
        session.obj_id_to_idx(0)
        return session

    def _run(self, session: Any, frame: Encoded, index: int) -> tuple[Field, Memory]:
        session.cache.cache_vision_features(index, frame.features)
        logits = self.network(session, index, frame.pixels).pred_masks[0, 0]
        features, places, pointer = (
            session.get_output(0, index, name, is_conditioning_frame=not index)
            for name in ("maskmem_features", "maskmem_pos_enc", "object_pointer")
        )
        self.places = places
        return _array(logits), Memory(_array(features), _array(pointer))

    def _tensor(self, values: Field) -> Tensor:
        return torch.tensor(values, dtype=self.dtype, device=self.device)


def _array(values: Tensor) -> Field:
    return values.float().contiguous().cpu().numpy()
