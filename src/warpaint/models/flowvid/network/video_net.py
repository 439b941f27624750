"""Inflation: diffusers' image U-Net and ControlNet, made into one network for clips."""

from contextlib import nullcontext
from typing import Any

import torch
from diffusers import ControlNetModel, UNet2DConditionModel
from diffusers.models.attention import BasicTransformerBlock
from diffusers.models.resnet import ResnetBlock2D
from torch import Tensor, nn
from torch.utils.checkpoint import checkpoint

from warpaint.models.flowvid.network.layers import (
    Batch,
    SelfAttention,
    TemporalAttention,
    TemporalConv,
    TextAttention,
    repeat,
    zeroed,
)
from warpaint.models.flowvid.network.reuse import Reuse
from warpaint.models.flowvid.options import FusionLayers

GATE = "unet.conv_out.gate."
LORA_TARGETS = ["to_q", "to_k", "to_v", "to_out.0", "ff.net.0.proj", "ff.net.2"]


class VideoNet(nn.Module):
    """Takes over the two networks, in place, and gives the U-Net FlowVid's attention.

    That adds no weights, so it suits stock checkpoints. `inflate` adds the layers that learn.
    """

    def __init__(self, unet: UNet2DConditionModel, controlnet: ControlNetModel) -> None:
        super().__init__()
        self.unet, self.controlnet = unet, controlnet
        self.batch = Batch()
        self.inflated = self.gated = False
        # Taken out of the ControlNet, which would embed the same hint again at every step.
        self.hint_encoder = controlnet.controlnet_cond_embedding
        self.hint_is_bgr = controlnet.config.controlnet_conditioning_channel_order == "bgr"
        controlnet.controlnet_cond_embedding = nn.Identity()
        controlnet.register_to_config(controlnet_conditioning_channel_order="rgb")
        for network in (unet, controlnet):
            for block in layers_of(network, BasicTransformerBlock):
                block.attn1.set_processor(SelfAttention(self.batch, across_frames=network is unet))
                block.attn2.set_processor(TextAttention())
            self._share_layers_before_prompts(network)

    def inflate(self) -> "VideoNet":
        """Add the temporal layers and the flow channels. Until trained, they change nothing."""
        for resnet in layers_of(self.unet, ResnetBlock2D):
            for conv in (resnet.conv1, resnet.conv2):
                _append(conv, TemporalConv(conv.out_channels, self.batch))
        for block in layers_of(self.unet, BasicTransformerBlock):
            _append(block, TemporalAttention(block.dim, block.attn1.heads, self.batch))
        for network in (self.unet, self.controlnet):
            network.conv_in = _widened(network.conv_in, 2 * self.unet.config.out_channels + 1)
        self.inflated = True
        return self

    def add_gate(self) -> "VideoNet":
        """Give the prediction one more channel, which `sampling.gate.through_gate` takes off."""
        last = self.unet.conv_out
        last.gate = zeroed(nn.Conv2d(last.in_channels, 1, 3, padding=1)).to(last.weight)
        last.register_forward_hook(_run_gate)
        self.gated = True
        return self

    def train_lightly(self, rank: int) -> "VideoNet":
        """Freeze all but the new layers and a LoRA on the transformer blocks of both networks."""
        from peft import LoraConfig

        self.requires_grad_(False)
        for network in (self.unet, self.controlnet):
            network.add_adapter(LoraConfig(r=rank, lora_alpha=rank, target_modules=LORA_TARGETS))
        for name, parameter in self.named_parameters():
            parameter.requires_grad_(is_new(name) or ".lora_" in name)
        return self

    def enable_gradient_checkpointing(self) -> None:
        self.unet.enable_gradient_checkpointing(self._checkpointed)
        self.controlnet.enable_gradient_checkpointing(self._checkpointed)

    def choose_fusion_layers(self, layers: FusionLayers) -> None:
        chosen = layers_of(self.unet if layers == "all" else self.unet.up_blocks, nn.Module)
        for block in layers_of(self.unet, BasicTransformerBlock):
            block.attn1.processor.fuses = block in chosen

    def take_recorded(self) -> list[Tensor]:
        """What the fusing layers saw in a "record" pass, moved off the GPU."""
        kept = [x.recorded.to("cpu", non_blocking=x.recorded.is_cuda) for x in self._fusing()]
        for processor in self._fusing():
            processor.recorded = None
        return kept

    def give_recorded(self, recorded: list[Tensor]) -> None:
        """Prepare a "swap" pass."""
        for processor, tokens in zip(self._fusing(), recorded, strict=True):
            processor.recorded = tokens.to(
                self.unet.device, non_blocking=self.unet.device.type == "cuda"
            )

    def forward(
        self,
        noisy: Tensor,
        timestep: Tensor,
        text: Tensor,
        hint: Tensor,
        conditions: Tensor | None = None,
    ) -> Tensor:
        """The prediction for `noisy`, which is (clips, frames, channels, height, width).

        `timestep` is (clips,) and `text` (clips, tokens, width). `hint`, in [0, 1] at the size of
        the pixels, and `conditions`, which only an inflated network takes, are laid out as `noisy`.
        """
        return self.predict(noisy, timestep, text, self.embed_hint(hint), conditions)

    def embed_hint(self, hint: Tensor) -> Tensor:
        images = hint.flatten(0, 1)
        embedded = self.hint_encoder(images.flip(1) if self.hint_is_bgr else images)
        return embedded.unflatten(0, hint.shape[:2])

    def predict(
        self,
        noisy: Tensor,
        timestep: Tensor,
        text: Tensor,
        embedded_hint: Tensor,
        conditions: Tensor | None = None,
        control_scale: float = 1.0,
        reuse: Reuse | None = None,
    ) -> Tensor:
        """As `forward`. Given several texts for each clip, it predicts the clips for each."""
        clips, frames = noisy.shape[:2]
        copies = len(text) // clips
        self.batch.frames, self.batch.copies = frames, copies
        inputs = noisy if conditions is None else torch.cat([noisy, conditions], dim=2)
        inputs, timestep, embedded_hint = (
            repeat(x.flatten(0, 1), copies)
            for x in (inputs, timestep.view(-1, 1).expand(clips, frames), embedded_hint)
        )
        if reuse and reuse.serves(inputs):
            return reuse.predict(self.unet, inputs, timestep, text).unflatten(0, (-1, frames))
        skips, middle = self.controlnet(
            inputs, timestep, text, embedded_hint, control_scale, return_dict=False
        )
        with reuse.recording(self.unet, skips[0]) if reuse else nullcontext():
            predicted = self.unet(
                inputs,
                timestep,
                text,
                down_block_additional_residuals=skips,
                mid_block_additional_residual=middle,
            )
        return predicted.sample.unflatten(0, (-1, frames))

    def _fusing(self) -> list[Any]:
        blocks = layers_of(self.unet, BasicTransformerBlock)
        return [block.attn1.processor for block in blocks if block.attn1.processor.fuses]

    def _share_layers_before_prompts(self, network: nn.Module) -> None:
        """Up to the first cross-attention, compute one half of a guided batch for both."""
        for block in network.down_blocks:  # type: ignore[union-attr]
            transformers = layers_of(block, BasicTransformerBlock)
            for resnet in block.resnets[: 1 if transformers else None]:
                resnet.register_forward_pre_hook(self.batch.one_copy)
                resnet.register_forward_hook(self.batch.all_copies)
            if transformers:
                transformers[0].attn1.processor.before_prompts = True
                return

    def _checkpointed(self, module: nn.Module, *inputs: Any) -> Any:
        layout = self.batch.frames, self.batch.copies

        def run(*inputs: Any) -> Any:
            # Clips of another length may have passed through before this is recomputed.
            self.batch.frames, self.batch.copies = layout
            return module(*inputs)

        return checkpoint(run, *inputs, use_reentrant=False)


def is_new(name: str) -> bool:
    """Whether inflation or the gate adds or widens the parameter of this name."""
    return ".temporal." in name or name.startswith(("unet.conv_in.", "controlnet.conv_in.", GATE))


def layers_of(network: nn.Module, kind: type | tuple[type, ...]) -> list[Any]:
    return [module for module in network.modules() if isinstance(module, kind)]


def _append(layer: nn.Module, temporal: nn.Module) -> None:
    """A hook, not a wrapper, so that the stock weights keep the names that LoRAs know them by."""
    layer.temporal = temporal.to(next(layer.parameters()))
    layer.register_forward_hook(_run_temporal)


def _run_temporal(layer: Any, _inputs: Any, output: Tensor) -> Tensor:
    return layer.temporal(output)


def _run_gate(layer: Any, inputs: tuple[Tensor], output: Tensor) -> Tensor:
    return torch.cat([output, layer.gate(*inputs)], dim=1)


def _widened(conv: Any, extra: int) -> nn.Module:
    channels = conv.in_channels
    wide: Any = nn.Conv2d(channels + extra, conv.out_channels, conv.kernel_size, 1, conv.padding)
    zeroed(wide).to(conv.weight)
    with torch.no_grad():
        wide.weight[:, :channels] = conv.weight
        wide.bias.copy_(conv.bias)
    return wide
