"""Feature reuse (Ma et al. 2023): deep features change little from one step to the next."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
from torch import Tensor


class Reuse:
    """Lets one whole pass of the U-Net and ControlNet serve `steps` steps of one batch.

    In the others, only the U-Net's first and last layers see the new sample.
    """

    def __init__(self, steps: int) -> None:
        self.steps, self.left = steps, 0

    def serves(self, inputs: Tensor) -> bool:
        """Guidance that starts or ends changes the batch, and so needs a whole pass."""
        return self.left > 0 and len(inputs) == len(self.deep)

    @contextmanager
    def recording(self, unet: Any, control: Tensor) -> Iterator[None]:
        """Around a whole pass. `control` is what the ControlNet adds to the outermost skip."""

        def keep(_layer: Any, inputs: tuple[Tensor, ...]) -> None:
            self.deep = inputs[0][:, : -control.shape[1]].clone()

        with unet.up_blocks[-1].resnets[-1].register_forward_pre_hook(keep):
            yield
        self.control, self.left = control, self.steps - 1

    def predict(self, unet: Any, inputs: Tensor, timestep: Tensor, text: Tensor) -> Tensor:
        self.left -= 1
        block, time = unet.up_blocks[-1], unet.time_embedding(unet.get_time_embed(inputs, timestep))
        joined = torch.cat([self.deep, unet.conv_in(inputs) + self.control], dim=1)
        hidden = block.resnets[-1](joined, time)
        for transformer in getattr(block, "attentions", [])[-1:]:
            (hidden,) = transformer(hidden, text, return_dict=False)
        return unet.conv_out(unet.conv_act(unet.conv_norm_out(hidden)))
