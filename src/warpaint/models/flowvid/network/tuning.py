"""Faster forms of the networks that compute the same thing. For inference only."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
from diffusers.models.resnet import ResnetBlock2D
from diffusers.models.transformers.transformer_2d import Transformer2DModel
from diffusers.models.upsampling import Upsample2D
from torch import nn

from warpaint.models.flowvid.network.parts import Parts
from warpaint.models.flowvid.network.video_net import VideoNet, layers_of

COMPILE_SECONDS = 90.0  # a cautious guess at the cost of compiling
COMPILE_SAVES = 0.25  # and at the share of each step's time that it saves
MOST_GRAPHS = 128  # each kind of block compiles once per shape, and PyTorch stops at 8


def tune(parts: Parts) -> Parts:
    """The result takes only sizes that are multiples of `parts.size_multiple`."""
    for network in (parts.net, parts.vae):
        for upsampler in layers_of(network, Upsample2D):
            _fold_upsampling(upsampler)
        network.requires_grad_(False).to(memory_format=torch.channels_last)  # type: ignore[call-overload]
    return parts


@torch.no_grad()
def _fold_upsampling(upsampler: Any) -> None:
    """Doubling pixels and then convolving by 3x3 is one transposed 4x4, at 4/9 of the work."""
    conv = upsampler.conv
    folded = nn.ConvTranspose2d(conv.in_channels, conv.out_channels, 4, 2, 1, device="meta")
    kernel = conv.weight.float()
    taps = kernel.new_tensor([[0, 0, 1], [0, 1, 1], [1, 1, 0], [1, 0, 0]])
    weight = torch.einsum("ay,oiyx,bx->ioab", taps, kernel, taps)
    folded.weight, folded.bias = nn.Parameter(weight.to(conv.weight.dtype)), conv.bias
    upsampler.conv, upsampler.use_conv_transpose = folded, True


def compiling_pays(device: torch.device, seconds_left: float) -> bool:
    return device.type == "cuda" and COMPILE_SAVES * seconds_left > COMPILE_SECONDS


class Compiler:
    """Compiles a network when told to, or once its pace shows that the rest of a run repays it."""

    def __init__(self, net: VideoNet, wanted: bool | None, frames: int, **settings: Any) -> None:
        self.net, self.wanted, self.frames_left, self.settings = net, wanted, frames, settings
        self.compiled = False
        if wanted:
            self._compile()

    def record(self, frames: int, seconds: float) -> None:
        self.frames_left -= frames
        seconds_left = self.frames_left * seconds / frames
        undecided = self.wanted is None and not self.compiled
        if undecided and compiling_pays(self.net.unet.device, seconds_left):
            self._compile()

    @contextmanager
    def running(self, *, graphs: bool) -> Iterator[None]:
        """Without `graphs`, run eagerly: a shape that comes only once is not worth compiling."""
        if not self.compiled:
            yield
            return
        # Unless hooks are checked, a block with temporal layers reuses the graph of one without.
        with (
            torch._dynamo.config.patch(
                recompile_limit=MOST_GRAPHS,
                skip_nnmodule_hook_guards=False,
                suppress_errors=not self.wanted,  # without Triton, as on Windows, it runs eagerly
            ),
            torch.compiler.set_stance("default" if graphs else "force_eager"),
        ):
            yield

    def _compile(self) -> None:
        """Block by block, so that blocks of one shape share a graph."""
        for block in layers_of(self.net, (ResnetBlock2D, Transformer2DModel)):
            block.forward = torch.compile(block.forward, dynamic=False, **self.settings)
        self.compiled = True
