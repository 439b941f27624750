"""`warpaint train`: train either model, on one device or under `accelerate launch`."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Literal

from cyclopts import App, Parameter

from warpaint.diffusion.settings import Settings
from warpaint.training.recipe import Recipe

app = App(
    name="train",
    help_epilogue="Example: `warpaint train videos/ -o my-model/ --light`. Run it again to resume. "
    "For several GPUs, put `accelerate launch --multi_gpu --no_python` before it.",
)

Output = Annotated[Path, Parameter(alias="-o")]
Flag = Annotated[bool, Parameter(negative="")]
Device = Literal["auto", "cpu", "cuda", "mps"]
PAPER = Recipe()


@app.default
def stable(
    videos: Path,
    /,
    *,
    output: Output,
    recipe: Annotated[
        Recipe, Parameter(name="*", negative_iterable="", consume_multiple=True)
    ] = PAPER,
    validation: Path | None = None,
    device: Device = "auto",
    overwrite: Flag = False,
) -> None:
    """Train FlowVid on Stable Diffusion, by the paper's recipe and with a gate.

    Args:
        videos: A folder of videos, each with a caption in NAME.txt or in metadata.csv.
        output: Folder for the model, the checkpoint and the validation clips.
        validation: A folder of captioned videos for the validation clip, instead of VIDEOS.
        device: Where to train.
        overwrite: Start again instead of resuming.
    """
    from warpaint.training.stable import train_stable

    train_stable(
        videos,
        output,
        recipe,
        validation=validation,
        device=device,
        overwrite=overwrite,
        progress=True,
    )


@dataclass(frozen=True, kw_only=True)
class BuiltinSettings(Settings):
    steps: int = 7000
    learning_rate: float = 2e-3
    warmup: int = 100
    cooldown: float = 0.6
    betas: tuple[float, float] = (0.9, 0.98)
    save_every: int = 200


BUILTIN = BuiltinSettings()


@app.command(help_epilogue="")
def builtin(
    *,
    output: Output,
    settings: Annotated[BuiltinSettings, Parameter(name="*")] = BUILTIN,
    scenes: int = 700,
    start: Path | None = None,
    device: Device = "auto",
) -> None:
    """Train the built-in model on procedural scenes. Run it again to resume.

    Example: `warpaint train builtin -o run/`

    Then: `warpaint restyle --weights run/weights.safetensors ...`

    Args:
        output: Folder for the weights, the checkpoint and the scenes.
        scenes: How many scenes to draw from.
        start: Weights to fine-tune, instead of starting from nothing.
        device: Where to train.
    """
    from warpaint.training.builtin.train import train_builtin

    train_builtin(output, settings, scenes=scenes, start=start, device=device)
