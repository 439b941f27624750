"""What users may set when they restyle from a prompt. Imports nothing heavy."""

from dataclasses import dataclass
from typing import Literal

from warpaint.errors import WarpaintError
from warpaint.settings import Count, Group, Range

Between = Literal["builtin", "flow"]
Control = Literal["canny", "depth"]
Route = Literal["auto", "keyframes", "flowvid"]
Condition = Literal["warped", "mask", "first"]
FusionLayers = Literal["decoder", "all"]

BASE = "stable-diffusion-v1-5/stable-diffusion-v1-5"
CONTROLNETS = {
    "canny": "lllyasviel/control_v11p_sd15_canny",
    "depth": "lllyasviel/control_v11f1p_sd15_depth",
}
DEPTH_MODEL = "depth-anything/Depth-Anything-V2-Small-hf"
LCM_LORA = "latent-consistency/lcm-lora-sdv1-5"
STEPS, FAST_STEPS = 20, 4
STRENGTH = 0.8
LONGEST_PROMPT = 4000  # characters

# Options of FlowVid's route alone, and those of Stable Diffusion 1.5 on either route.
FOR_FLOWVID = {
    *("source_prompt", "tracked_strength", "guided", "reuse", "interval", "between", "batch"),
    *("fusion", "fusion_layers", "conditions", "compile"),
}
FOR_ANY_EDITOR = {"rework", "calibration"}  # a function too, which has no prompt
FOR_STABLE = {*FOR_FLOWVID, "base", "control", "controlnet", "control_scale"}
FOR_STABLE |= {"depth_model", "clip_skip"}

_LIMITS = {
    "strength": Range(0, 1),
    "tracked_strength": Range(0, 1),
    "rework": Range(0, 1),
    "fusion": Range(0, 1),
    "guidance_scale": Range(1, 50),
    "guided": Range(0, 1),
    "control_scale": Range(0, 2),
    "lora_scale": Range(-4, 4),
    "interval": Count(1, 16),
    "batch": Count(2, 64),
    "size": Count(16, 2048),
    "reuse": Count(1, 10),
    "clip_skip": Count(1, 12),
}


@dataclass(frozen=True, kw_only=True)
class PromptOptions(Group):
    prompt: str | None = None
    """The result, in words, such as "a fox in snow, ink wash painting"."""
    negative_prompt: str = ""
    """What the result should not look like."""
    source_prompt: str = ""
    """The source, in words. It guides the inversion behind --fusion."""
    model: str = BASE
    """Any diffusers model that edits pictures, such as SDXL, FLUX Kontext or Qwen-Image-Edit, or a
    checkpoint of `warpaint train`: a Hub id or a folder, or for Stable Diffusion 1.5 one file."""
    route: Route = "auto"
    """With keyframes, the model paints a few, and the built-in model carries them. With flowvid,
    Stable Diffusion 1.5 draws one frame in every few, which is its default on a GPU of 8 GB."""
    base: str | None = None
    """Where a single file finds the rest of its model, as a Hub id or a folder. By default, the
    model that a checkpoint was trained from, or else Stable Diffusion 1.5."""
    control: Control | None = None
    """What is kept of the source's layout: its edges or its depth. By default edges, unless a
    trained checkpoint or the ControlNet's name says depth."""
    controlnet: str | None = None
    """A Hub id or a folder. By default, ControlNet 1.1 for --control."""
    control_scale: float | None = None
    """How firmly the layout is kept. By default 0.8, or 1 for a trained checkpoint."""
    depth_model: str = DEPTH_MODEL
    """The depth estimator behind --control depth: a Hub id or a folder."""
    lora: str | None = None
    """A style LoRA: a Hub id, a folder or a safetensors file."""
    lora_scale: float = 1.0
    """The weight of --lora."""
    vae: str | None = None
    """Another VAE than the model's own: a Hub id, a folder or a safetensors file."""
    clip_skip: int = 1
    """Which of CLIP's layers is read, from the last. Many fine-tunes of 1.5 ask for 2."""
    strength: float | None = None
    """How much is redrawn, from 0 to 1. By default 0.8 for Stable Diffusion 1.5, whose ControlNet
    keeps the layout, and 0.5 to 0.75 for other models."""
    rework: float = 0.4
    """Where the look grows weak, the model reworks the result as a new keyframe, with this share of
    --strength. 0 adds no keyframes."""
    tracked_strength: float = 0.0
    """How much stock weights redraw where the paint was tracked; never more than --strength."""
    guidance_scale: float | None = None
    """How firmly the prompt is followed. By default the model's own, such as 7.5; none with
    --fast, and for a trained checkpoint after the first frame."""
    guided: float = 1.0
    """After the first frame, the share of the steps, from the first, that take guidance. The
    others cost half."""
    reuse: int | None = None
    """After the first frame, the steps that one whole pass of the networks serves; 1 is exact.
    By default 2 for stock weights at 20 steps or more, and otherwise 1."""
    fast: bool = False
    """Take 4 unguided steps. Stable Diffusion 1.5 gets the LCM LoRA for that, and --between flow;
    any other model must be a distilled one."""
    size: int | None = None
    """The model works on about this many pixels squared. By default its own size, such as 512."""
    interval: int = 4
    """Stable Diffusion draws one frame in this many; the others follow the source's motion."""
    between: Between | None = None
    """What carries paint to those others: the built-in model or, by default with --fast, flow
    alone, which is much quicker and rougher at moving outlines. It also makes a gated checkpoint's
    warped keyframe."""
    batch: int = 16
    """Key frames drawn together, the first of them known. Fewer need less memory."""
    fusion: float = 0.0
    """The share of the steps, from the first, that attend to the inverted source. More keeps
    more of the source."""
    fusion_layers: FusionLayers = "decoder"
    """The U-Net's attention layers that take part in --fusion."""
    calibration: bool = True
    """Hold the key frames' colours to the keyframe's, allowing for changes in the source."""
    conditions: tuple[Condition, ...] = ("warped", "mask", "first")
    """What a trained checkpoint is shown: the warped keyframe, its occlusions, the keyframe."""
    compile: bool | None = None
    """Compile the networks. By default, on CUDA when the video is long enough to repay it."""

    def limits(self) -> dict[str, Range]:
        return super().limits() | _LIMITS

    def __post_init__(self) -> None:
        super().__post_init__()
        for name in ("prompt", "model", "base", "controlnet", "depth_model", "lora", "vae"):
            if (text := getattr(self, name)) is not None and not str(text).strip():
                raise WarpaintError(f"{name} is empty")
        for name in ("prompt", "negative_prompt", "source_prompt"):
            if len(getattr(self, name) or "") > LONGEST_PROMPT:
                raise WarpaintError(f"{name} is longer than {LONGEST_PROMPT} characters")
        for name in sorted(FOR_FLOWVID & self.changed().keys()) * (self.route == "keyframes"):
            raise WarpaintError(f"{name} is for the route flowvid, and not for keyframes")
        if self.route == "flowvid" and "rework" in self.changed():
            raise WarpaintError("rework is for the route keyframes, and not for flowvid")
        if self.strength == 0:
            raise WarpaintError("strength must be above 0, or the prompt would change nothing")
        if self.fast and self.fusion:
            raise WarpaintError("fusion needs an inversion, which the steps of fast do not have")
        if self.negative_prompt and self.guidance(trained=False) == 1:
            raise WarpaintError("negative_prompt has no effect unless guidance_scale is above 1")

    @property
    def redrawn(self) -> float:
        """Stable Diffusion's strength."""
        return self.strength or STRENGTH

    def guidance(self, *, trained: bool) -> float:
        """A trained network is shown the look, and guidance only pushes it away from that."""
        return self.guidance_scale or (1.0 if self.fast or trained else 7.5)

    def reused_for(self, steps: int, *, trained: bool) -> int:
        """Fewer steps lie too far apart, and a trained network redraws every pixel."""
        return self.reuse or (1 if self.fast or trained or steps < STEPS else 2)

    def control_weight(self, *, trained: bool) -> float:
        return (1.0 if trained else 0.8) if self.control_scale is None else self.control_scale
