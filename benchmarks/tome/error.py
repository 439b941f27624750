"""The error of token merging beside tomesd's, on the trained miniature, from the same seeds.

python -m benchmarks.tome.error --extras
"""

from pathlib import Path
from typing import Annotated

import cyclopts
import numpy as np
import tomesd
import torch
from diffusers import StableDiffusionPipeline

from warpaint import tome
from warpaint.evaluate import metrics
from warpaint.evaluate.prompts import read_prompts

HERE = Path(__file__).parent
Several = cyclopts.Parameter(consume_multiple=True)


def main(
    *,
    model: Path = HERE.parents[1] / "tests/fixtures/miniature/base",
    sizes: Annotated[tuple[int, ...], Several] = (64,),
    ratios: Annotated[tuple[float, ...], Several] = (0.1, 0.25, 0.5, 0.75),
    count: int = 72,
    steps: int = 10,
    seed: int = 0,
    extras: bool = False,
):
    """Print each contender's distance from the unmerged pictures.

    Args:
        extras: Add reused matches and two schedules, at a ratio of 0.25.
    """
    pipeline = StableDiffusionPipeline.from_pretrained(model, dtype=torch.float32)
    pipeline.set_progress_bar_config(disable=True)
    prompts = np.resize(read_prompts(HERE / "prompts.txt"), count).tolist()
    contenders = {
        f"{library.__name__} {ratio}": (library, {"ratio": ratio})
        for ratio in ratios
        for library in (tomesd, tome)
    }
    if extras:
        contenders |= {
            "reuse=4": (tome, {"ratio": 0.25, "reuse": 4}),
            "timesteps over 500": (tome, {"ratio": lambda timestep, _: 0.25 * (timestep > 500)}),
            "the other timesteps": (tome, {"ratio": lambda timestep, _: 0.25 * (timestep <= 500)}),
        }

    def pictures(size):
        torch.manual_seed(seed)  # tomesd forks the global generator
        noise = torch.Generator().manual_seed(seed)
        made = pipeline(prompts, size, size, steps, guidance_scale=3, generator=noise)
        return [np.asarray(image) for image in made.images]

    for size in sizes:
        twins = pictures(size)
        for name, (library, options) in contenders.items():
            library.apply_patch(pipeline, **options)
            pairs = list(zip(pictures(size), twins, strict=True))
            library.remove_patch(pipeline)
            errors = [metrics.mse(*pair) for pair in pairs]
            ssim = np.mean([metrics.ssim(*pair) for pair in pairs])
            print(
                f"{size:4} px  {name:20} MSE {np.mean(errors):7.1f} "
                f"+- {np.std(errors, ddof=1) / count**0.5:5.1f}  "
                f"median {np.median(errors):6.1f}  SSIM {ssim:.3f}",
                flush=True,
            )


if __name__ == "__main__":
    cyclopts.run(main)
