"""From the names that users give to loaded networks, with the cheap checks before the downloads."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from diffusers import AutoencoderKL, ControlNetModel, DDIMScheduler, UNet2DConditionModel
from safetensors import safe_open
from transformers import CLIPTextModel, CLIPTokenizer

from warpaint.diffusion.schedules import Prediction
from warpaint.errors import WarpaintError
from warpaint.models.stable import checkpoint
from warpaint.models.stable.network import VideoNet
from warpaint.models.stable.options import BASE, CONTROLNETS, LCM_LORA, Control, PromptOptions
from warpaint.models.stable.parts import Parts, ddim_table
from warpaint.models.stable.sources import Source, blaming, single_file

SCHEDULER = "scheduler/scheduler_config.json"
MUST_MATCH = ("in_channels", "block_out_channels", "layers_per_block", "cross_attention_dim")


@dataclass(frozen=True, kw_only=True)
class Weights:
    """The files behind a set of options, found and checked but not yet loaded."""

    base: Source
    base_file: Path | None  # all of the base's weights in one file; `base` then gives the configs
    controlnet: Source
    control: Control
    trained: Path | None
    prediction: Prediction
    loras: dict[Path, float]
    tokenizer: Any

    @classmethod
    def find(cls, options: PromptOptions) -> "Weights":
        name, trained, origin = str(options.model), None, None
        if (file := single_file(name)) is None:
            model = Source.find(name)
            if not (model.folder / "unet").is_dir():
                file = next(iter(model.files(checkpoint.FILE)), None)
        if file and (origin := checkpoint.read_origin(file)):
            trained, name = file, _base_of(origin, options)
            file = single_file(name)
        if file:
            _check_single_file(file)
            name = BASE if trained else options.base or BASE
        base = Source.find(str(name))
        control = options.control or (origin.control if origin else "canny")
        controlnet = options.controlnet or (origin.controlnet if origin else CONTROLNETS[control])
        fitting = _check_fit(base, Source.find(str(controlnet)))
        prediction = origin.prediction if origin else _prediction(base, file)
        if options.fast and prediction != "epsilon":
            raise WarpaintError(f"{options.model}: predicts v, and the LoRA of fast predicts noise")
        return cls(
            base=base,
            base_file=file,
            controlnet=fitting,
            control=control,
            trained=trained,
            prediction=prediction,
            tokenizer=_load_tokenizer(base),
            loras=_find_loras(options),
        )

    def load(self, dtype: torch.dtype, *, stock: bool = False) -> Parts:
        """On the CPU. With `stock`, the models that a trained checkpoint grew from."""
        controlnet = self.controlnet.load(ControlNetModel, "", dtype)
        unet, vae, text_encoder = self._load_base(dtype)
        net = VideoNet(unet, controlnet)
        if self.trained and not stock:
            checkpoint.load_checkpoint(net.inflate(), self.trained)
        parts = Parts(net.eval(), vae, text_encoder, self.tokenizer, self.scheduler(stock=stock))
        for file, scale in self.loras.items():
            _fuse_lora(parts, file, scale)
        return parts

    def scheduler(self, *, stock: bool = False) -> DDIMScheduler:
        prediction = _prediction(self.base, self.base_file) if stock else self.prediction
        with blaming(f"{self.base.name}/{SCHEDULER}"):
            return ddim_table(self.base.config(SCHEDULER), prediction)

    def check_length(self, name: str, prompt: str) -> None:
        """Words that the text encoder would never read are refused, not dropped."""
        marks = 2  # the start and the end
        most = self.tokenizer.model_max_length - marks
        if (count := len(self.tokenizer(prompt, verbose=False).input_ids) - marks) > most:
            raise WarpaintError(f"{name} is {count} tokens long, and the model reads only {most}")

    def _load_base(self, dtype: torch.dtype) -> list[Any]:
        kinds = {"unet": UNet2DConditionModel, "vae": AutoencoderKL, "text_encoder": CLIPTextModel}
        if not self.base_file:
            return [self.base.load(kind, part, dtype) for part, kind in kinds.items()]
        from diffusers import StableDiffusionPipeline

        with blaming(self.base_file):
            pipeline = StableDiffusionPipeline.from_single_file(
                str(self.base_file),
                config=str(self.base.folder),
                dtype=dtype,
                tokenizer=self.tokenizer,
                feature_extractor=None,
                requires_safety_checker=False,
            )
        for part in kinds:
            if any(weight.is_meta for weight in pipeline.components[part].parameters()):
                raise WarpaintError(f"{self.base_file}: lacks some of the weights of its {part}")
        return [pipeline.components[part] for part in kinds]


def _base_of(origin: checkpoint.Origin, options: PromptOptions) -> str:
    if options.control not in (None, origin.control):
        raise WarpaintError(
            f"{options.model}: was trained on {origin.control} control, not {options.control}"
        )
    for option, name in (("base", origin.base), ("controlnet", origin.controlnet)):
        if not getattr(options, option) and Path(name).is_absolute() and not Path(name).exists():
            raise WarpaintError(
                f"{options.model}: was trained from {name}, which is gone; pass --{option}"
            )
    return str(options.base or origin.base)


def _names_in(file: Path) -> list[str]:
    with blaming(file), safe_open(file, "pt") as opened:
        return opened.keys()


def _check_single_file(file: Path) -> None:
    names = _names_in(file)
    needed = {
        "U-Net": "model.diffusion_model.input_blocks.",
        "VAE": "first_stage_model.",
        "text encoder": "cond_stage_model.transformer.",
    }
    for part, prefix in needed.items():
        if not any(name.startswith(prefix) for name in names):
            raise WarpaintError(f"{file}: holds no {part} of the Stable Diffusion 1.5 family")


def _prediction(base: Source, file: Path | None) -> Prediction:
    if file and "v_pred" in _names_in(file):  # how single files mark it
        return "v_prediction"
    return base.config(SCHEDULER).get("prediction_type", "epsilon")


def _check_fit(base: Source, controlnet: Source) -> Source:
    unet, vae = base.config("unet/config.json"), base.config("vae/config.json")
    control = controlnet.config("config.json")
    extras = ("addition_embed_type", "class_embed_type", "encoder_hid_dim", "time_cond_proj_dim")
    if unet.get("_class_name") != "UNet2DConditionModel" or any(map(unet.get, extras)):
        raise WarpaintError(f"{base.name}: is not of the Stable Diffusion 1.5 family (SDXL?)")
    if unet.get("in_channels") != vae.get("latent_channels"):
        raise WarpaintError(f"{base.name}: is an inpainting or editing model; use a plain one")
    if control.get("_class_name") != "ControlNetModel":
        raise WarpaintError(f"{controlnet.name}: is not a ControlNet in diffusers' format")
    for key in MUST_MATCH:
        if control.get(key) != unet.get(key):
            raise WarpaintError(
                f"{controlnet.name}: does not fit {base.name}: "
                f"its {key} is {control.get(key)}, not {unet.get(key)}"
            )
    return controlnet


def _load_tokenizer(base: Source) -> Any:
    length = min(
        base.config("text_encoder/config.json").get("max_position_embeddings", 77),
        base.config("tokenizer/tokenizer_config.json").get("model_max_length", 77),
    )
    with blaming(f"{base.name}/tokenizer"):
        tokenizer = CLIPTokenizer.from_pretrained(
            base.folder / "tokenizer", model_max_length=length
        )
    if len(tokenizer) <= len(tokenizer.all_special_tokens):  # transformers loads that in silence
        raise WarpaintError(f"{base.name}/tokenizer: has no vocabulary")
    return tokenizer


def _find_loras(options: PromptOptions) -> dict[Path, float]:
    names = [(options.lora, options.lora_scale), (LCM_LORA if options.fast else None, 1.0)]
    return {_lora_file(str(name)): scale for name, scale in names if name}


def _lora_file(name: str) -> Path:
    if (file := single_file(name)) is None:
        source = Source.find(name)
        files = source.files("pytorch_lora_weights.safetensors") or source.files("*.safetensors")
        if len(files) != 1:
            raise WarpaintError(f"{name}: holds {len(files)} safetensors files; name one of them")
        file = files[0]
    if not any("lora" in key for key in _names_in(file)):
        raise WarpaintError(f"{name}: is not a LoRA")
    return file


def _fuse_lora(parts: Parts, file: Path, scale: float) -> None:
    """Fold a LoRA into the weights, so that it costs nothing at each step."""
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
    with blaming(file):
        pipeline.load_lora_weights(str(file.parent), weight_name=file.name, use_safetensors=True)
        if not pipeline.get_list_adapters():
            raise WarpaintError(f"{file}: is a LoRA for another kind of model")
        pipeline.fuse_lora(lora_scale=scale)
        pipeline.unload_lora_weights()
