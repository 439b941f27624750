"""From the names that users give to loaded networks, with the cheap checks before the downloads."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from diffusers import AutoencoderKL, ControlNetModel, DDIMScheduler, UNet2DConditionModel
from safetensors import safe_open
from transformers import CLIPTextConfig, CLIPTextModel, CLIPTokenizer

from warpaint.diffusion.schedules import Prediction
from warpaint.errors import WarpaintError, check_number
from warpaint.models.flowvid.loading import checkpoint
from warpaint.models.flowvid.loading.loras import find_loras, fuse_lora
from warpaint.models.flowvid.loading.sources import Source, blaming, names_in, quietly, single_file
from warpaint.models.flowvid.network.parts import Parts, ddim_table
from warpaint.models.flowvid.network.video_net import VideoNet
from warpaint.models.flowvid.options import BASE, CONTROLNETS, Control, PromptOptions

SCHEDULER = "scheduler/scheduler_config.json"
KINDS = {"unet": UNet2DConditionModel, "vae": AutoencoderKL, "text_encoder": CLIPTextModel}
TEXT_PREFIX = r"^cond_stage_model\.transformer\.(text_model\.)?"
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
    vae: str | None
    tokenizer: Any

    @classmethod
    def find(cls, options: PromptOptions) -> "Weights":
        model, file = _folder_or_file(str(options.model))
        origin = checkpoint.read_origin(file) if file else None
        trained = file if origin else None
        if origin:
            model, file = _folder_or_file(_base_of(origin, options))
        elif model and options.base:
            raise WarpaintError(f"{options.model}: is a whole model, so base would have no effect")
        if file:
            _check_single_file(file)
        base = model or Source.find(BASE if origin else str(options.base or BASE))
        control = origin.control if origin else _control(options)
        default = origin.controlnet if origin else CONTROLNETS[control]
        controlnet = Source.find(str(options.controlnet or default))
        _check_fit(base, controlnet)
        controlnet.variants("")
        for part in () if file else KINDS:
            base.variants(part)
        layers = base.config("text_encoder/config.json").get("num_hidden_layers", 12)
        check_number("clip_skip", options.clip_skip, 1, layers, whole=True)
        prediction = origin.prediction if origin else _prediction(base, file)
        if options.fast and prediction != "epsilon":
            raise WarpaintError(f"{options.model}: predicts v, and the LoRA of fast predicts noise")
        return cls(
            base=base,
            base_file=file,
            controlnet=controlnet,
            control=control,
            trained=trained,
            prediction=prediction,
            vae=options.vae and str(options.vae),
            tokenizer=_load_tokenizer(base),
            loras=find_loras(options),
        )

    def load(self, dtype: torch.dtype, *, stock: bool = False) -> Parts:
        """On the CPU. With `stock`, the models that a trained checkpoint grew from."""
        controlnet = self.controlnet.load(ControlNetModel, "", dtype)
        unet, vae, text_encoder = self._load_base(dtype)
        vae = load_vae(self.vae, self.base, dtype) if self.vae else vae
        net = VideoNet(unet, controlnet)
        if self.trained and not stock:
            checkpoint.load_checkpoint(net.inflate(), self.trained)
        parts = Parts(net.eval(), vae, text_encoder, self.tokenizer, self.scheduler(stock=stock))
        for file, scale in self.loras.items():
            fuse_lora(parts, file, scale)
        return parts

    def scheduler(self, *, stock: bool = False) -> DDIMScheduler:
        prediction = _prediction(self.base, self.base_file) if stock else self.prediction
        with blaming(f"{self.base.name}/{SCHEDULER}"):
            return ddim_table(self.base.config(SCHEDULER), prediction)

    def _load_base(self, dtype: torch.dtype) -> list[Any]:
        if not self.base_file:
            return [self.base.load(kind, part, dtype) for part, kind in KINDS.items()]
        with blaming(self.base_file), quietly():
            from diffusers import StableDiffusionPipeline

            pipeline = StableDiffusionPipeline.from_single_file(
                str(self.base_file),
                config=str(self.base.folder),
                dtype=dtype,
                tokenizer=self.tokenizer,
                text_encoder=_text_encoder(self.base_file, self.base, dtype),
                feature_extractor=None,
                requires_safety_checker=False,
            )
        for part in KINDS:
            if any(weight.is_meta for weight in pipeline.components[part].parameters()):
                raise WarpaintError(f"{self.base_file}: lacks some of the weights of its {part}")
        return [pipeline.components[part] for part in KINDS]


def is_stable(options: PromptOptions) -> bool:
    """Whether the model is a plain one of Stable Diffusion 1.5's family, as FlowVid needs."""
    model, _ = _folder_or_file(str(options.model))
    if not model or not model.files("", r"model_index\.json"):
        return True
    if not model.files("unet", r"config\.json"):
        return False
    unet = model.config("unet/config.json")
    is_second = unet.get("cross_attention_dim") == 1024 and not options.controlnet
    return not (is_second or _misfit(unet, model.config("vae/config.json")))


def load_vae(name: str, model: Source, dtype: torch.dtype) -> AutoencoderKL:
    """Another VAE for a `model`."""
    if file := single_file(name):
        with blaming(file), quietly():
            config = {"config": str(model.folder), "subfolder": "vae"}
            vae = AutoencoderKL.from_single_file(str(file), dtype=dtype, **config)
        if any(weight.is_meta for weight in vae.parameters()):
            raise WarpaintError(f"{name}: lacks some of the weights of a VAE")
        return vae
    source = Source.find(name)
    part = "vae" if source.files("vae", r"config\.json") else ""
    own, other = model.config("vae/config.json"), source.config(f"{part}/config.json".lstrip("/"))
    for key in ("_class_name", "latent_channels", "scaling_factor"):
        if None not in (own.get(key), other.get(key)) and own[key] != other[key]:
            raise WarpaintError(f"{name}: does not fit {model.name}: its {key} is {other[key]}")
    return source.load(AutoencoderKL, part, dtype)


def _text_encoder(file: Path, base: Source, dtype: torch.dtype) -> CLIPTextModel:
    """Older files name its weights without `text_model`, which diffusers cannot read."""
    encoder = CLIPTextModel(CLIPTextConfig.from_pretrained(base.folder / "text_encoder"))
    with safe_open(file, "pt") as opened:
        names = {re.sub(TEXT_PREFIX, "", name): name for name in opened.keys()}  # noqa: SIM118
        encoder.load_state_dict({x: opened.get_tensor(names[x]) for x in encoder.state_dict()})
    return encoder.to(dtype).eval()


def _folder_or_file(name: str) -> tuple[Source, None] | tuple[None, Path]:
    if file := single_file(name):
        return None, file
    model = Source.find(name)
    if model.files("", re.escape(checkpoint.FILE)):
        return None, model.fetch(checkpoint.FILE)
    return model, None


def _control(options: PromptOptions) -> Control:
    """Edges would mislead a depth ControlNet, and nothing but its name tells it apart."""
    named_depth = "depth" in Path(options.controlnet or "").name.lower()
    return options.control or ("depth" if named_depth else "canny")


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


def _check_single_file(file: Path) -> None:
    names = names_in(file)
    needed = {
        "U-Net": "model.diffusion_model.input_blocks.",
        "VAE": "first_stage_model.",
        "text encoder": "cond_stage_model.transformer.",
    }
    for part, prefix in needed.items():
        if not any(name.startswith(prefix) for name in names):
            raise WarpaintError(f"{file}: holds no {part} of the Stable Diffusion 1.5 family")


def _prediction(base: Source, file: Path | None) -> Prediction:
    if file and "v_pred" in names_in(file):  # how single files mark it
        return "v_prediction"
    return base.config(SCHEDULER).get("prediction_type", "epsilon")


def _misfit(unet: dict[str, Any], vae: dict[str, Any]) -> str | None:
    extras = ("addition_embed_type", "class_embed_type", "encoder_hid_dim", "time_cond_proj_dim")
    if unet.get("_class_name") != "UNet2DConditionModel" or any(map(unet.get, extras)):
        return "is not of the Stable Diffusion 1.5 family (SDXL?)"
    if unet.get("in_channels") != vae.get("latent_channels"):
        return "is an inpainting or editing model; use a plain one"
    return None


def _check_fit(base: Source, controlnet: Source) -> None:
    unet, control = base.config("unet/config.json"), controlnet.config("config.json")
    if problem := _misfit(unet, base.config("vae/config.json")):
        raise WarpaintError(f"{base.name}: {problem}")
    if control.get("_class_name") != "ControlNetModel":
        raise WarpaintError(f"{controlnet.name}: is not a ControlNet in diffusers' format")
    for key in MUST_MATCH:
        if control.get(key) != unet.get(key):
            raise WarpaintError(
                f"{controlnet.name}: does not fit {base.name}: "
                f"its {key} is {control.get(key)}, not {unet.get(key)}"
            )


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
