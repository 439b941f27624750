"""Each family's real classes at toy width, with random weights, saved as the Hub has them."""

import string

import diffusers as d
import pytest
import torch
import transformers as t
from tokenizers import Tokenizer, models, pre_tokenizers

WIDTH = 16  # of the text encoders
TEXT = {"hidden_size": WIDTH, "intermediate_size": 16, "num_hidden_layers": 2}
HEADS = {"num_attention_heads": 2, "attention_head_dim": 8, "num_layers": 1}


def clip(suffix="", projecting=False):
    letters = [*string.ascii_lowercase, *(f"{letter}</w>" for letter in string.ascii_lowercase)]
    vocabulary = {word: i for i, word in enumerate([*letters, "<|startoftext|>", "<|endoftext|>"])}
    config = t.CLIPTextConfig(
        **TEXT,
        vocab_size=len(vocabulary),
        num_attention_heads=2,
        projection_dim=WIDTH,
        max_position_embeddings=12,
        bos_token_id=52,
        eos_token_id=53,
    )
    kind = t.CLIPTextModelWithProjection if projecting else t.CLIPTextModel
    return {
        f"text_encoder{suffix}": kind(config),
        f"tokenizer{suffix}": t.CLIPTokenizer(vocab=vocabulary, merges=[], model_max_length=12),
    }


def by_letter(*special):
    tokenizer = Tokenizer(
        models.BPE(
            {x: i for i, x in enumerate(["?", "_", *string.ascii_lowercase])}, [], unk_token="?"
        )
    )
    tokenizer.pre_tokenizer = pre_tokenizers.Whitespace()
    tokenizer.add_special_tokens([*special])
    return t.PreTrainedTokenizerFast(tokenizer_object=tokenizer, pad_token="_")


def t5(suffix):
    config = t.T5Config(vocab_size=28, d_model=2 * WIDTH, d_kv=4, d_ff=8, num_layers=1, num_heads=2)
    return {f"text_encoder{suffix}": t.T5EncoderModel(config), f"tokenizer{suffix}": by_letter()}


def vae(**more):
    return d.AutoencoderKL(
        block_out_channels=(8, 8),
        down_block_types=("DownEncoderBlock2D",) * 2,
        up_block_types=("UpDecoderBlock2D",) * 2,
        norm_num_groups=4,
        **more,
    )


def unet(**more):
    settings = {
        "sample_size": 16,
        "block_out_channels": (8, 16),
        "layers_per_block": 1,
        "down_block_types": ("CrossAttnDownBlock2D", "DownBlock2D"),
        "up_block_types": ("UpBlock2D", "CrossAttnUpBlock2D"),
        "cross_attention_dim": WIDTH,
        "attention_head_dim": 2,
        "norm_num_groups": 4,
    }
    scheduler = d.EulerDiscreteScheduler(steps_offset=1)
    return {"unet": d.UNet2DConditionModel(**settings | more), "vae": vae(), "scheduler": scheduler}


def flowing(transformer):
    scheduler = d.FlowMatchEulerDiscreteScheduler()
    return {"transformer": transformer, "vae": vae(shift_factor=0.1), "scheduler": scheduler}


def sdxl():
    sizes = {
        "addition_embed_type": "text_time",
        "addition_time_embed_dim": 4,
        "projection_class_embeddings_input_dim": 6 * 4 + WIDTH,
        "cross_attention_dim": 2 * WIDTH,
    }
    return d.StableDiffusionXLPipeline(**unet(**sizes), **clip(), **clip("_2", True))


def sd3():
    transformer = d.SD3Transformer2DModel(
        **HEADS,
        sample_size=16,
        in_channels=4,
        out_channels=4,
        joint_attention_dim=2 * WIDTH,
        caption_projection_dim=16,
        pooled_projection_dim=2 * WIDTH,
    )
    texts = clip("", True) | clip("_2", True) | t5("_3")
    return d.StableDiffusion3Pipeline(**flowing(transformer), **texts)


def flux(kind=d.FluxPipeline):
    transformer = d.FluxTransformer2DModel(
        **HEADS,
        in_channels=16,
        num_single_layers=1,
        axes_dims_rope=(2, 2, 4),
        joint_attention_dim=2 * WIDTH,
        pooled_projection_dim=WIDTH,
        guidance_embeds=True,
    )
    return kind(**flowing(transformer), **clip(), **t5("_2"))


def instruct():
    unchecked = {
        "safety_checker": None,
        "feature_extractor": None,
        "requires_safety_checker": False,
    }
    return d.StableDiffusionInstructPix2PixPipeline(**unet(in_channels=8), **clip(), **unchecked)


class StillsProcessor(t.Qwen2VLProcessor):
    """Without the part for videos, which needs torchvision."""

    def __init__(self, image_processor, tokenizer):
        super().__init__(image_processor, tokenizer)


@pytest.fixture
def qwen():
    torch.manual_seed(0)
    tokenizer = by_letter("<|image_pad|>", "<|vision_start|>", "<|vision_end|>")
    rope = {"rope_type": "default", "mrope_section": [1, 1, 2], "rope_theta": 1e4}
    heads = {"num_attention_heads": 2, "num_key_value_heads": 2}
    sight = {"depth": 1, "hidden_size": 16, "intermediate_size": 16, "num_heads": 2}
    config = t.Qwen2_5_VLConfig(
        text_config={**TEXT, **heads, "vocab_size": 32, "rope_parameters": rope},
        vision_config={**sight, "out_hidden_size": WIDTH},
        image_token_id=28,
        vision_start_token_id=29,
        vision_end_token_id=30,
    )
    small = t.Qwen2VLImageProcessorPil(size={"shortest_edge": 56**2, "longest_edge": 84**2})
    return d.QwenImageEditPipeline(
        scheduler=d.FlowMatchEulerDiscreteScheduler(),
        vae=d.AutoencoderKLQwenImage(2, 4, [1] * 4, 1, latents_mean=[0] * 4, latents_std=[1] * 4),
        text_encoder=t.Qwen2_5_VLForConditionalGeneration(config),
        tokenizer=tokenizer,
        processor=StillsProcessor(small, tokenizer),
        transformer=d.QwenImageTransformer2DModel(
            **HEADS,
            in_channels=16,
            out_channels=4,
            joint_attention_dim=WIDTH,
            axes_dims_rope=(2, 2, 4),
        ),
    )


BUILDERS = {
    "sdxl": sdxl,
    "sdxl-turbo": sdxl,
    "sd3": sd3,
    "flux": flux,
    "kontext": lambda: flux(d.FluxKontextPipeline),
    "instruct": instruct,
}


@pytest.fixture(scope="session")
def saved(tmp_path_factory):
    """The folder of a family's model."""
    home = tmp_path_factory.mktemp("editors")

    def folder(family):
        if not (home / family).exists():
            torch.manual_seed(0)
            BUILDERS[family]().save_pretrained(home / family)
        return home / family

    return folder


@pytest.fixture(autouse=True)
def float32(monkeypatch):
    """Parity is a claim about float32, also on processors that have bfloat16."""
    monkeypatch.setattr("warpaint.models.editors.loading.fast_dtype", lambda _: torch.float32)
