"""`warpaint tome`: what token merging costs."""

from pathlib import Path
from typing import Annotated, Literal

from cyclopts import App, Parameter

from warpaint.errors import WarpaintError

app = App(name="tome", help="Measure what token merging saves and costs.")

Several = Parameter(consume_multiple=True, negative="")


@app.command
def study(
    *,
    model: str = "stable-diffusion-v1-5/stable-diffusion-v1-5",
    prompts: Path | None = None,
    output: Annotated[Path, Parameter(alias="-o")] = Path("tome-study"),
    ratios: Annotated[tuple[float, ...], Several] = (0.1, 0.25, 0.5, 0.75),
    modes: Annotated[tuple[Literal["keys", "tokens"], ...], Several] = ("keys", "tokens"),
    max_error: float | None = None,
    steps: int = 25,
    size: int | None = None,
    guidance_scale: float | None = None,
    seed: int = 0,
    repeats: int = 1,
    features: str = "facebook/dinov2-small",
    device: Literal["auto", "cpu", "cuda", "mps"] = "auto",
    overwrite: Annotated[bool, Parameter(negative="")] = False,
) -> None:
    """Compare merged pictures with unmerged ones from the same seeds. Run it again to resume.

    Example: `warpaint tome study --model my-model/ --prompts prompts.txt --max-error 100`

    Args:
        model: A text-to-image pipeline in diffusers' format: a folder or a Hub id.
        prompts: A text file with one prompt on each line. By default, 24 short and long ones.
        output: Folder for report.html, report.json and the pictures.
        ratios: Ratios to try, up to 0.75.
        modes: Merge distant keys, whole tokens as tomesd does, or try both.
        max_error: Name the fastest setting within this mean squared error, on levels 0 to 255.
        steps: Sampler steps for each picture.
        size: Side of the pictures, in pixels. By default, the model's own.
        guidance_scale: By default, the pipeline's own.
        seed: The first picture's seed; the others count on from it.
        repeats: Pictures for each prompt.
        features: The image model for the Frechet distance, or `none`.
        device: Where to run.
        overwrite: Replace a finished report. Pictures that still apply are reused.
    """
    from warpaint.evaluate.study import study
    from warpaint.evaluate.study_page import results, verdicts

    data = study(
        model,
        prompts,
        output,
        ratios=ratios,
        modes=modes,
        steps=steps,
        size=size,
        guidance_scale=guidance_scale,
        seed=seed,
        repeats=repeats,
        features=None if features.lower() == "none" else features,
        max_error=max_error,
        device=device,
        overwrite=overwrite,
        progress=True,
    )
    results(data).show()
    print(*verdicts(data), f"Wrote {output / 'report.html'}", sep="\n")
    if not data["repeatable"]:
        raise WarpaintError(f"{model}: is not repeatable on this device, so the control failed")
