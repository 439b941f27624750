"""diffusers' real classes at toy width, each with the arguments of one call."""

import diffusers
import pytest
import torch

UNET = {
    "block_out_channels": (16, 32),
    "down_block_types": ("CrossAttnDownBlock2D", "CrossAttnDownBlock2D"),
    "up_block_types": ("CrossAttnUpBlock2D", "CrossAttnUpBlock2D"),
    "layers_per_block": 1,
    "attention_head_dim": 2,
    "cross_attention_dim": 8,
    "norm_num_groups": 4,
}
HEADS = {"num_attention_heads": 2, "attention_head_dim": 8, "num_layers": 2}
JOINT = {**HEADS, "in_channels": 4, "joint_attention_dim": 8, "pooled_projection_dim": 8}


def _build(kind, height=16, width=16, batch=2):
    torch.manual_seed(0)
    latents, text = torch.randn(batch, 4, height, width), torch.randn(batch, 5, 8)
    when = {"timestep": torch.full((batch,), 500)}
    prompted = {**when, "encoder_hidden_states": text}
    unet = {"sample": latents, **prompted}
    pooled = {**prompted, "pooled_projections": torch.randn(batch, 8)}
    match kind:
        case "unet":
            return diffusers.UNet2DConditionModel(**UNET), unet
        case "sdxl":
            stages = {
                "down_block_types": ("DownBlock2D", "CrossAttnDownBlock2D"),
                "up_block_types": ("CrossAttnUpBlock2D", "UpBlock2D"),
                "use_linear_projection": True,
                "transformer_layers_per_block": (1, 2),
            }
            return diffusers.UNet2DConditionModel(**UNET | stages), unet
        case "gligen":
            boxes = {
                "boxes": torch.rand(batch, 2, 4),
                "masks": torch.ones(batch, 2),
                "positive_embeddings": torch.randn(batch, 2, 8),
            }
            model = diffusers.UNet2DConditionModel(**UNET, attention_type="gated")
            for name, parameter in model.named_parameters():
                if "alpha" in name:
                    parameter.data.fill_(1)
            return model, {**unet, "cross_attention_kwargs": {"gligen": boxes}}
        case "motion":
            adapter = diffusers.MotionAdapter((16, 32), 1, motion_norm_num_groups=4)
            model = diffusers.UNetMotionModel.from_unet2d(_build("unet")[0], adapter)
            clips = {"sample": torch.randn(batch, 4, 3, height, width), **when}
            return model, {**clips, "encoder_hidden_states": text.repeat_interleave(3, 0)}
        case "dit":
            model = diffusers.DiTTransformer2DModel(**HEADS, sample_size=16)
            return model, {"hidden_states": latents, "class_labels": torch.arange(batch), **when}
        case "pixart":
            model = diffusers.PixArtTransformer2DModel(
                **HEADS, sample_size=16, cross_attention_dim=16, caption_channels=8
            )
            return model, {"hidden_states": latents, **prompted}
        case "sd3":
            model = diffusers.SD3Transformer2DModel(
                **JOINT, out_channels=4, caption_projection_dim=16, dual_attention_layers=(0,)
            )
            return model, {"hidden_states": latents, **pooled}
        case "flux":
            model = diffusers.FluxTransformer2DModel(
                **JOINT, num_single_layers=1, axes_dims_rope=(2, 2, 4)
            )
            ids = torch.cartesian_prod(*map(torch.arange, (1, height, width))).float()
            places = {"img_ids": ids, "txt_ids": torch.zeros(5, 3)}
            flow = {"timestep": torch.full((batch,), 0.5)}
            return model, {"hidden_states": latents.flatten(2).mT, **pooled, **places, **flow}
    raise KeyError(kind)


@pytest.fixture
def build():
    """`model, call = build(kind)`: `call()` runs the model, with any arguments replaced."""

    def build(kind="unet", **sizes):
        model, inputs = _build(kind, **sizes)

        def call(model=model, grad=False, **changes):
            with torch.set_grad_enabled(grad):
                return model(**inputs | changes, return_dict=False)[0]

        call.inputs = inputs
        return model.eval(), call

    return build
