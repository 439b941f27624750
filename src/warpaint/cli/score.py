"""`warpaint score`."""

from typing import Annotated, Literal

from cyclopts import Parameter

import warpaint
from warpaint.cli.restyle import progress_bar


def score(
    source: str,
    /,
    *results: str,
    output: Annotated[str | None, Parameter(alias="-o")] = None,
    prompt: str | None = None,
    truth: str | None = None,
    frames: int | None = None,
    size: int = 1024,
    fit: Literal["stretch", "crop"] | None = None,
    features: str = "auto",
    clip: str = "auto",
    device: Literal["auto", "cpu", "cuda", "mps"] = "auto",
    overwrite: Annotated[bool, Parameter(negative="")] = False,
) -> None:
    """Measure the flicker, blur and drift of restyled videos, from any tool.

    Example: `warpaint score clip.mp4 ours.mp4 theirs.mp4 -o scores/`

    Parameters
    ----------
    source
        The original: a video, or a folder of numbered images. Or a .csv manifest of many clips,
        with the columns source and prompt, and one for each tool's results.
    results
        Restyled versions of the source, frame for frame.
    output
        A folder for report.html, which shows curves and the worst frames, and report.json.
    prompt
        What the results should show, for CLIP's text score.
    truth
        What the results should be, for PSNR and SSIM.
    frames
        Score only so many frames from the start. By default, all.
    size
        Shrink larger videos to this many pixels on the longer side.
    fit
        How a result of another shape was made: by stretching the source, or cropping its middle.
    features
        The image model for frame consistency: a Hub id, a folder or `none`. `auto` is
        facebook/dinov2-small, if it can be had.
    clip
        The CLIP model: a Hub id, a folder or `none`. `auto` is openai/clip-vit-base-patch32, if
        there is a prompt and it can be had.
    device
        Where those two models run.
    overwrite
        Replace a report that exists.
    """
    from warpaint.evaluate import score_page

    with progress_bar("Scoring") as progress:
        data = warpaint.score(
            source,
            results,
            output=output,
            prompt=prompt,
            truth=truth,
            frames=frames,
            size=size,
            fit=fit,
            features=None if features.lower() == "none" else features,
            clip=None if clip.lower() == "none" else clip,
            device=device,
            overwrite=overwrite,
            progress=progress,
        )
    score_page.results(data["scores"]).show()
    for note in data["notes"]:
        print(note)
    if output:
        print(f"Wrote report.html and report.json in {output}")
