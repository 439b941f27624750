"""The words, tables and curves that present videos' scores."""

from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from warpaint.evaluate.manifest import SOURCE
from warpaint.evaluate.measure import Exhibit
from warpaint.evaluate.report import Table, new_figure

if TYPE_CHECKING:
    from matplotlib.figure import Figure

CLIPS_SHOWN = 8


class Score(NamedTuple):
    label: str
    scale: float
    meaning: str


SCORES = {
    "warp_error": Score(
        "Warp error x1000",
        1000,
        "Flicker: the mean squared change of a pixel along the source's motion. Lower is steadier, "
        "but blur lowers it too.",
    ),
    "consistency": Score(
        "Consistency %",
        100,
        "How alike neighbouring frames look to an image model. 100 is a still.",
    ),
    "clip_frame": Score("CLIP frame %", 100, "How alike neighbouring frames look to CLIP."),
    "clip_text": Score("CLIP text %", 100, "How well frames match the prompt. Higher is better."),
    "sharpness": Score(
        "Sharpness", 1, "Fine detail, in 8-bit levels. A curve that sinks is paint that blurs."
    ),
    "colour_drift": Score(
        "Colour drift",
        1,
        "How far surfaces' colours have moved since the shot began, beyond the source's own "
        "change, in CIELAB units. Lower is better.",
    ),
    "edit": Score(
        "Edit",
        1,
        "The mean distance from the source, in 8-bit levels. Near 0, the tool did nothing; a curve "
        "that sinks is a look that fades.",
    ),
    "psnr": Score("PSNR, dB", 1, "Closeness to the truth. Higher is better."),
    "ssim": Score("SSIM", 1, "Closeness of structure to the truth. 1 is exact."),
}


def results(scores: Mapping[str, Mapping[str, float]]) -> Table:
    """A row for each score, and a column for the source and for each result."""
    rows = [
        [SCORES[key].label, *(_scaled(own, key) for own in scores.values())]
        for key in _present(scores.values())
    ]
    return Table(["Score", *scores], rows)


def sections(data: dict[str, Any], shown: Mapping[int, Mapping[str, list[Exhibit]]]) -> dict:
    clips = data["clips"]
    keys = _present(clip["scores"][SOURCE] for clip in clips)
    models = [f"The model behind --{role} is {name}." for role, name in data["models"].items()]
    parts: dict[str, list] = {
        "Results": [
            results(data["scores"]),
            *data["notes"],
            "A blurred result is steady, and so is one that changes nothing. Read the warp error "
            "beside the source's own, and with the sharpness and the edit.",
        ]
    }
    if len(clips) == 1:
        parts["Frame by frame"] = [_about(clips[0]), _curves(clips[0])]
        parts["Worst frames"] = _worst(shown[0])
    else:
        rows = [
            [f"{number}. {clip['name']}", clip["prompt"] or "", name]
            + [_scaled(own, key) for key in keys]
            for number, clip in enumerate(clips, 1)
            for name, own in clip["scores"].items()
        ]
        headings = ["Clip", "Prompt", "Video", *(SCORES[key].label for key in keys)]
        parts["Each clip"] = [Table(headings, rows)]
        if len(shown) < len(clips):
            parts["Each clip"].append(
                f"The {len(shown)} clips with the worst frames follow. report.json has every curve."
            )
        for index, worst in shown.items():
            clip = clips[index]
            parts[f"{index + 1}. {clip['name']}"] = [_about(clip), _curves(clip), *_worst(worst)]
    parts["What the scores mean"] = [f"{SCORES[k].label}. {SCORES[k].meaning}" for k in keys]
    parts["What the scores mean"] += models
    return parts


def _present(scores: Iterable[Mapping[str, Any]]) -> list[str]:
    found = {key for own in scores for key in own}
    return [key for key in SCORES if key in found]


def _scaled(scores: Mapping[str, float], key: str) -> float | None:
    return round(scores[key] * SCORES[key].scale, 4) if key in scores else None


def _about(clip: dict[str, Any]) -> str:
    width, height = clip["size"]
    cuts = " Upright lines mark cuts, across which nothing is compared." if clip["cuts"] else ""
    prompt = f" Prompt: {clip['prompt']}" if clip["prompt"] else ""
    return f"{clip['frames']} frames, scored at {width}x{height}.{cuts}{prompt}"


def _curves(clip: dict[str, Any]) -> "Figure":
    keys = _present(clip["curves"].values())
    rows = -(-(len(keys) + 1) // 3)
    figure = new_figure(11, 0.5 + 2.2 * rows)
    *panels, last = [figure.add_subplot(rows, 3, place + 1) for place in range(len(keys) + 1)]
    for axes, key in zip(panels, keys, strict=True):
        for name, curves in clip["curves"].items():
            style: dict = {"color": "grey", "linestyle": "--"} if name == SOURCE else {}
            axes.plot(np.array(curves[key]) * SCORES[key].scale, **style)
        axes.set_title(SCORES[key].label)
    last.plot(100 * np.array(clip["occluded"]), color="grey")
    last.set_title("Occluded % (left out)")
    names = [name if len(name) < 40 else f"...{name[-36:]}" for name in clip["curves"]]
    legend = figure.legend(panels[0].lines, names, loc="outside upper center", ncols=4)
    for text in legend.get_texts():
        text.set_parse_math(False)  # or a name with two dollar signs would be read as TeX
    for axes in figure.axes:
        axes.set(xlabel="frame", xlim=(0, clip["frames"] - 1))
        axes.locator_params("x", integer=True)
        for cut in clip["cuts"]:
            axes.axvline(cut, color="lightgrey", zorder=0)
    return figure


def _worst(worst: Mapping[str, list[Exhibit]]) -> list:
    rows = [[name, item.frame, *item.pictures] for name, kept in worst.items() for item in kept]
    headings = ["Video", "Frame", "Source", "The frame before", "The frame", "Error", "Occlusions"]
    return [
        "The frames whose warp error most exceeds the source's. The error is bright where the "
        "result changed along the source's motion. Occlusions, in white, are left out of it.",
        Table(headings, rows),
    ]
