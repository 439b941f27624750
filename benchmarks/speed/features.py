"""What is timed: each feature's command, its interfaces, and its sizes from small to large."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from benchmarks.flowvid.ablation_scores import MINIATURE
from benchmarks.speed.inputs import Film, Inputs

CLI, API, PAGE = ALL = "command line", "Python", "page"
SMALL, HD, UHD = Film(640, 360, 30), Film(1920, 1080, 30), Film(3840, 2160, 30)
LENGTHS = [Film(128, 72, frames) for frames in (30, 300, 3000)]
SUSTAINED = [film._replace(frames=240) for film in (SMALL, HD)]  # starting up counts for little
WEIGHTS = [1000, 100_000, 10_000_000]
BASE, TRAINED, CONTROLNET = (MINIATURE / name for name in ("base", "video", "controlnet"))


class Feature(NamedTuple):
    command: str
    given: Callable[[Inputs, Any], tuple[list, dict]]  # its arguments and options, at a size
    sizes: Sequence
    interfaces: Sequence[str] = ALL
    unit: str = "frames"
    output: str = "out.mp4"


def restyle(inputs: Inputs, film: Film, **more: Any) -> tuple[list, dict]:
    return [inputs.film(film)], {"keyframe": [f"0={inputs.painting(film)}"], **more}


def two_keyframes(inputs: Inputs, film: Film) -> tuple[list, dict]:
    keys = [f"{index}={inputs.painting(film, index)}" for index in (0, film.frames - 1)]
    return restyle(inputs, film, keyframe=keys)


def mask(inputs: Inputs, film: Film) -> tuple[list, dict]:
    return restyle(inputs, film, mask=inputs.mask(film))


def preview(inputs: Inputs, film: Film) -> tuple[list, dict]:
    return restyle(inputs, film, preview=True)


def frame(inputs: Inputs, film: Film) -> tuple[list, dict]:
    return [inputs.film(film)], {"at": film.frames - 1}


def suggest(inputs: Inputs, film: Film) -> tuple[list, dict]:
    return restyle(inputs, film, count=1)


def score(inputs: Inputs, film: Film) -> tuple[list, dict]:
    return [inputs.film(film)] * 2, {"features": None}


def prompt(inputs: Inputs, film: Film) -> tuple[list, dict]:
    return [inputs.film(film)], {"prompt": "red shapes", "model": TRAINED, "controlnet": CONTROLNET}


def study(inputs: Inputs, pictures: int) -> tuple[list, dict]:
    """A prompt takes five: two unmerged, one for each mode, and one from another seed."""
    (path := inputs.folder / "prompts.txt").write_text("red shapes\n")
    options = {"ratios": [0.5], "steps": 10, "repeats": pictures // 5, "features": None}
    return [], {"model": BASE, "prompts": path, **options}


def train(inputs: Inputs, steps: int) -> tuple[list, dict]:
    options = {"frames": 4, "batches": 1, "steps": steps}
    return [inputs.captioned()], {"model": BASE, "controlnet": CONTROLNET, **options}


def train_builtin(_: Inputs, steps: int) -> tuple[list, dict]:
    return [], {"steps": steps, "scenes": 2}


def fit(inputs: Inputs, weights: int) -> tuple[list, dict]:
    return [inputs.checkpoints(weights)], {}


def sample(inputs: Inputs, weights: int) -> tuple[list, dict]:
    return [inputs.generator(weights)], {"count": 10}


def audit(inputs: Inputs, weights: int) -> tuple[list, dict]:
    options = {"task": inputs.task(weights), "count": 5, "baseline_count": 2}
    return [inputs.generator(weights), inputs.checkpoints(weights)], options


FEATURES = {
    "restyle": Feature("restyle", restyle, [SMALL, HD, UHD]),
    "length": Feature("restyle", restyle, LENGTHS, [API]),
    "sustained": Feature("restyle", restyle, SUSTAINED, [API]),
    "two-keyframes": Feature("restyle", two_keyframes, [SMALL, HD]),
    "mask": Feature("restyle", mask, [SMALL, HD], [CLI, API]),
    "preview": Feature("restyle", preview, [SMALL, UHD]),
    "resumed": Feature("restyle", restyle, [SMALL, HD]),
    "frame": Feature("frame", frame, [SMALL, UHD], output="out.png"),
    "suggest": Feature("suggest", suggest, [SMALL, HD], output="out"),
    "score": Feature("score", score, [SMALL, HD], [CLI, API], output="out"),
    "prompt": Feature("restyle", prompt, [LENGTHS[0], SMALL]),
    "tome-study": Feature("tome study", study, [5], [CLI, API], "pictures", "out"),
    "train": Feature("train", train, [5], [CLI, API], "steps", "out"),
    "train-builtin": Feature("train builtin", train_builtin, [5], [CLI], "steps", "out"),
    "pdiff-fit": Feature("pdiff fit", fit, WEIGHTS, [CLI, API], "weights", "out.safetensors"),
    "pdiff-sample": Feature("pdiff sample", sample, WEIGHTS, [CLI, API], "weights", "out"),
    "pdiff-audit": Feature("pdiff audit", audit, WEIGHTS[::2], [CLI, API], "weights", "out"),
}
