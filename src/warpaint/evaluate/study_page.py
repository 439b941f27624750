"""The words, tables and plots that present a merging study."""

from typing import TYPE_CHECKING, Any

from warpaint.evaluate.report import Table, new_figure

if TYPE_CHECKING:
    from matplotlib.figure import Figure

UNMERGED, CONTROL, OTHER_SEEDS = "unmerged", "unmerged again", "other seeds"

_COLUMNS = {
    "name": "Setting",
    "mse": "MSE",
    "worst_mse": "Worst MSE",
    "psnr": "PSNR, dB",
    "ssim": "SSIM",
    "frechet": "Frechet",
    "seconds": "Seconds",
    "peak_mb": "Peak MB",
}


def results(data: dict[str, Any]) -> Table:
    return Table([*_COLUMNS.values()], [[row[key] for key in _COLUMNS] for row in data["settings"]])


def verdicts(data: dict[str, Any]) -> list[str]:
    lines = [
        "Control: making each unmerged picture again gave an error of zero."
        if data["repeatable"]
        else "Control FAILED: unmerged pictures differ from run to run, so not all of the error "
        "comes from merging."
    ]
    if data["fastest"]:
        lines.append(f"Fastest with a mean MSE within {data['max_error']:g}: {data['fastest']}.")
    return lines


def sections(data: dict[str, Any], grid: list[list]) -> dict[str, list]:
    rows = data["settings"]
    merged = [row for row in rows if row["ratio"]]
    method = (
        f"{len(data['pairs']) // len(rows)} pictures for each setting, made on {data['device']} "
        "and compared with the unmerged picture of the same prompt and seed. MSE, on levels from 0 "
        "to 255, and SSIM are means; PSNR and seconds are medians. Peak MB counts the tensors made "
        "while denoising, without the weights or the decoder."
    )
    frechet = (
        f"The Frechet distance compares each set's features ({data['features']}) with those of "
        "a separate unmerged set. It cannot see one picture turn into another: compare its value "
        "for 'other seeds', where every picture differs, with that for 'unmerged'. Small sets "
        "inflate it, so compare values only within this table."
    )
    correlations = [
        [row["name"], row["words_correlation"], row["nouns_correlation"]] for row in merged
    ]
    return {
        "Results": [*verdicts(data), results(data), method, *[frechet] * bool(data["features"])],
        "Error and time": [_curves(rows[0], merged)],
        "Error and the prompt": [
            "Pearson's correlation with MSE. Nouns are estimated, as runs of words between English "
            "function words. Words past the text encoder's limit count too, though it drops them.",
            Table(["Setting", "Words", "Nouns"], correlations),
            _scatter(data["pairs"], merged),
        ],
        "Pictures": [Table(["Prompt", *(row["name"] for row in rows)], grid)],
    }


def _curves(unmerged: dict[str, Any], merged: list[dict[str, Any]]) -> "Figure":
    figure = new_figure(10, 3.6)
    for axes, key in zip(figure.subplots(1, 2), ("ratio", "seconds"), strict=True):
        for mode in dict.fromkeys(row["mode"] for row in merged):
            line = [unmerged, *(row for row in merged if row["mode"] == mode)]
            axes.plot([row[key] for row in line], [row["mse"] for row in line], "o-", label=mode)
        axes.set(xlabel=key, ylabel="mean MSE")
        axes.legend()
    return figure


def _scatter(pairs: list[dict[str, Any]], merged: list[dict[str, Any]]) -> "Figure":
    figure = new_figure(10, 3.6)
    for axes, key in zip(figure.subplots(1, 2), ("words", "nouns"), strict=True):
        for name in (row["name"] for row in merged):
            own = [pair for pair in pairs if pair["setting"] == name]
            axes.scatter([p[key] for p in own], [p["mse"] for p in own], s=12, label=name)
        axes.set_yscale("symlog", linthresh=1)
        axes.set(xlabel=f"{key} in the prompt", ylabel="MSE", ylim=(0, None))
    figure.legend(*axes.get_legend_handles_labels(), loc="outside right upper")
    return figure
