"""What differs between diffusers' pipelines, and cannot be read from their signatures."""

import re
from typing import NamedTuple


class Family(NamedTuple):
    """None leaves a setting at the pipeline's own default."""

    strength: float = 0.5  # with no ControlNet, more would lose the source's layout
    steps: int | None = None
    guidance: float | None = None
    guides: str = "guidance_scale"  # the argument by which a negative prompt takes effect
    negative: str | None = None  # the negative prompt that turns guidance on
    reader: str | None = None  # the tokenizer of long prompts; without one, CLIP reads in pieces


# By the start of a class's name, the first that fits. The flow models' schedules dwell at high
# noise, so that the same change takes a greater strength.
FAMILIES = {
    "StableDiffusionInstructPix2Pix": Family(steps=20),
    "StableDiffusion3": Family(0.65, steps=28, reader="tokenizer_3"),
    "StableDiffusion": Family(steps=30),
    "LatentConsistency": Family(),
    "Flux2": Family(reader="tokenizer"),
    "Flux": Family(0.75, guidance=3.5, reader="tokenizer_2"),
    "QwenImage": Family(0.65, guides="true_cfg_scale", negative=" ", reader="tokenizer"),
    "": Family(0.65, reader="tokenizer"),
}
# Nothing but its name tells that a model was distilled to a few steps without guidance.
DISTILLED = re.compile(r"turbo|schnell|lightning|hyper-?sd", re.IGNORECASE)
DISTILLED_STEPS = 4


def family_of(kind: type, *, distilled: bool) -> Family:
    family = next(x for start, x in FAMILIES.items() if kind.__name__.startswith(start))
    return (
        family._replace(steps=DISTILLED_STEPS, guidance=0, negative=None) if distilled else family
    )
