"""Optical flow from a network, for a GPU."""

import numpy as np
import torch
import torch.nn.functional as F

from warpaint.errors import needs_extra
from warpaint.images import Field, Image
from warpaint.tensors import to_tensor
from warpaint.tracking.flow import Flows

SMALLEST_SIDE = 128


def raft_flows(device: torch.device) -> Flows:
    """torchvision's large RAFT, whose weights are downloaded on first use."""
    with needs_extra("raft"):
        from torchvision.models.optical_flow import raft_large
    raft = raft_large(weights="DEFAULT").eval().to(device)

    @torch.inference_mode()
    def flow(start: Image, end: Image) -> Field:
        height, width = start.shape[:2]
        right, below = (max(-side % 8, SMALLEST_SIDE - side) for side in (width, height))
        pair = F.pad(
            to_tensor(np.stack([start[..., :3], end[..., :3]]), device),
            (0, right, 0, below),
            "replicate",
        )
        last = raft(*pair.contiguous().chunk(2))[-1]
        return last[0, :, :height, :width].permute(1, 2, 0).contiguous().cpu().numpy()

    return Flows("raft", flow, flow, flow, flow)
