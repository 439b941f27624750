"""How FlowVid is trained. The defaults are the paper's, but for the gate. Imports nothing heavy."""

from dataclasses import dataclass, fields
from typing import Any, Literal

from warpaint.diffusion.settings import Settings
from warpaint.errors import WarpaintError
from warpaint.models.flowvid.options import BASE, DEPTH_MODEL, Control, PromptOptions

FULL_RATE, LIGHT_RATE = 1e-5, 1e-4
GPU_WORKERS = 8


@dataclass(frozen=True, kw_only=True)
class Recipe:
    model: str = BASE
    """The Stable Diffusion 1.5-family model to start from: a Hub id, a folder or a safetensors
    file. The result of an earlier run is trained further."""
    control: Control | None = None
    """The ControlNet's kind of hint: canny (the default) or depth."""
    controlnet: str | None = None
    """A Hub id or a folder. By default, ControlNet 1.1 for --control."""
    depth_model: str = DEPTH_MODEL
    """The depth estimator behind --control depth: a Hub id or a folder."""
    light: bool = False
    """Train only a LoRA and the new layers, which needs far less memory."""
    rank: int = 32
    """The rank of the LoRA of --light."""
    gate: bool | None = None
    """Let the warped keyframe pass through a learned gate, and fill its holes from the source.
    --no-gate is the paper's network. By default on, unless continuing one that has none."""
    frames: int = 16
    """Frames in a clip."""
    intervals: tuple[int, ...] = (2, 4, 8)
    """A clip takes one frame in this many, chosen among those that its video is long enough for."""
    size: int | None = None
    """The side of the centre crop, after scaling. By default the model's own, such as 512."""
    caption_dropout: float = 0.1
    """The share of clips shown without their caption, so that guidance works."""
    condition_dropout: float = 0.0
    """The chance that each of the warped frame, the mask and the first frame is left out."""
    steps: int = 100_000
    """Optimiser steps in all, counting those of a run that is resumed."""
    batches: int = 8
    """Batches in a step, over all processes; rounded up so that each has as many."""
    clips: int = 1
    """Clips in a batch. More are faster, if they fit in memory."""
    learning_rate: float | None = None
    """AdamW's rate. By default 1e-5, or 1e-4 with --light."""
    warmup: int = 0
    """Steps over which the rate rises from zero."""
    cooldown: float = 0.0
    """The final share of the steps, over which the rate falls to zero."""
    ema: float = 0.0
    """Keep a moving average of the weights with this decay, such as 0.9999, as the result."""
    precision: Literal["auto", "fp32", "bf16", "fp16"] = "auto"
    """The type to compute in. By default bf16 on CUDA (fp16 on cards without it), else fp32."""
    gradient_checkpointing: bool = True
    """Recompute activations instead of keeping them: slower, in a fraction of the memory."""
    seed: int = 0
    """Decides the new layers' start, every batch and all noise."""
    workers: int | None = None
    """Processes that decode clips and measure flow, for each device. By default 8 on CUDA."""
    save_every: int = 500
    """Steps between the checkpoints that a run resumes from."""
    validate_every: int = 2000
    """Steps between validation clips. Each also brings the usable model up to date."""

    def __post_init__(self) -> None:
        rules = {
            "rank": (self.rank >= 1, "at least 1"),
            "frames": (self.frames >= 2, "at least 2"),
            "clips": (self.clips >= 1, "at least 1"),
            "intervals": (min(self.intervals, default=0) >= 1, "at least 1"),
            "caption_dropout": (0 <= self.caption_dropout <= 1, "from 0 to 1"),
            "condition_dropout": (0 <= self.condition_dropout <= 1, "from 0 to 1"),
        }
        for name, (kept, rule) in rules.items():
            if not kept:
                raise WarpaintError(f"{name} must be {rule}, not {getattr(self, name)}")
        self.settings("fp32", 0)
        self.options()

    def settings(self, precision: str, workers: int) -> Settings:
        """The loop's share of the recipe, given the device's choices for what was left open."""
        usual: dict[str, Any] = {
            "learning_rate": LIGHT_RATE if self.light else FULL_RATE,
            "precision": precision,
            "workers": workers,
        }
        given = {field.name: getattr(self, field.name, None) for field in fields(Settings)}
        return Settings(**usual | {k: v for k, v in given.items() if v not in (None, "auto")})

    def options(self) -> PromptOptions:
        """The same models, as `warpaint restyle` names them."""
        return PromptOptions(
            model=self.model,
            control=self.control,
            controlnet=self.controlnet,
            depth_model=self.depth_model,
            size=self.size,
        )
