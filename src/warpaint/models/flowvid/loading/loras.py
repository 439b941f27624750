"""The LoRAs behind --lora and --fast."""

from pathlib import Path
from typing import Any

from safetensors.torch import load_file

from warpaint.errors import WarpaintError
from warpaint.models.flowvid.loading.sources import Source, blaming, names_in, quietly, single_file
from warpaint.models.flowvid.network.parts import Parts, ddim_table
from warpaint.models.flowvid.options import LCM_LORA, PromptOptions

PEFT_PREFIX, PEFT_CONFIG = "base_model.model.", "adapter_config.json"


def find_loras(options: PromptOptions) -> dict[Path, float]:
    names = [(options.lora, options.lora_scale), (LCM_LORA if options.fast else None, 1.0)]
    return {lora_file(str(name)): scale for name, scale in names if name}


def lora_file(name: str) -> Path:
    if (file := single_file(name)) is None:
        source = Source.find(name)
        usual = source.files("", r"pytorch_lora_weights\.safetensors")
        files = usual or source.files("", r".*\.safetensors")
        if len(files) != 1:
            raise WarpaintError(
                f"{name}: holds {len(files)} safetensors files; pass the path of the one you want"
            )
        file = source.fetch(files[0])
    names = names_in(file)
    if not any("lora" in key for key in names):
        raise WarpaintError(f"{name}: is not a LoRA")
    if any("dora_scale" in key for key in names):
        raise WarpaintError(f"{name}: is a DoRA, of which diffusers would load only a part")
    if _is_pefts(file) and not file.with_name(PEFT_CONFIG).is_file():
        raise WarpaintError(f"{name}: needs the {PEFT_CONFIG} that PEFT saved beside its weights")
    return file


def _is_pefts(file: Path) -> bool:
    return all(key.startswith(PEFT_PREFIX) for key in names_in(file))


def _load_pefts(network: Any, file: Path) -> None:
    """Only the config tells the adapter's scale. One for another network is left out."""
    from peft import LoraConfig

    weights = {key.removeprefix(PEFT_PREFIX): x for key, x in load_file(file).items()}
    if {key.split(".lora_")[0] for key in weights} <= dict(network.named_modules()).keys():
        config = LoraConfig.from_pretrained(str(file.parent)).to_dict()
        network.load_lora_adapter(weights, prefix=None, metadata=config)


@quietly()
def fuse_lora(parts: Parts, file: Path, scale: float) -> None:
    from diffusers import StableDiffusionPipeline

    pipeline = StableDiffusionPipeline(
        vae=parts.vae,
        text_encoder=parts.text_encoder,
        tokenizer=parts.tokenizer,
        unet=parts.net.unet,
        scheduler=ddim_table({"steps_offset": 1, "clip_sample": False}),
        safety_checker=None,
        feature_extractor=None,
        requires_safety_checker=False,
    )
    fold_in(pipeline, file, scale)


@quietly()
def fold_in(pipeline: Any, file: Path, scale: float) -> None:
    """Fold a LoRA into a pipeline's weights, so that it costs nothing at each step."""
    with blaming(file):
        if _is_pefts(file):
            _load_pefts(getattr(pipeline, "unet", None) or pipeline.transformer, file)
        else:
            pipeline.load_lora_weights(
                str(file.parent), weight_name=file.name, use_safetensors=True
            )
        if not pipeline.get_list_adapters():
            raise WarpaintError(f"{file}: is a LoRA for another kind of model")
        pipeline.fuse_lora(lora_scale=scale)
        pipeline.unload_lora_weights()
