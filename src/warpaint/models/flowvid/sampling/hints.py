"""The ControlNet's view of the source: (frames, 3, height, width), from 0 to 1."""

from collections.abc import Callable, Sequence

import cv2
import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from warpaint.images import Image
from warpaint.models.flowvid.loading.sources import Source, blaming, quietly

Hints = Callable[[Sequence[Image] | Image], Tensor]

CANNY_THRESHOLDS = 100, 200  # ControlNet's own defaults


def canny_hints(frames: Sequence[Image] | Image) -> Tensor:
    edges = np.stack([cv2.Canny(frame, *CANNY_THRESHOLDS) for frame in frames])
    return (torch.from_numpy(edges) / 255)[:, None].expand(-1, 3, -1, -1)


class DepthHints:
    """Nearness, stretched over each frame as the depth ControlNet saw it in training."""

    def __init__(self, model: str, device: torch.device) -> None:
        from transformers import AutoModelForDepthEstimation
        from transformers.models.auto.image_processing_auto import AutoImageProcessor

        source = Source.find(model)
        with blaming(model), quietly():
            self.prepare = AutoImageProcessor.from_pretrained(source.folder)
        self.estimator = source.load(AutoModelForDepthEstimation, "", torch.float32).to(device)

    @torch.no_grad()
    def __call__(self, frames: Sequence[Image] | Image) -> Tensor:
        return torch.cat([self._nearness(frame) for frame in frames]).expand(-1, 3, -1, -1)

    def _nearness(self, frame: Image) -> Tensor:
        pixels = self.prepare(frame, return_tensors="pt", input_data_format="channels_last")
        near = self.estimator(**pixels.to(self.estimator.device)).predicted_depth
        near = F.interpolate(near[:, None], frame.shape[:2], mode="bilinear")
        return (near - near.min()) / (near.max() - near.min()).clamp_min(1e-12)
