"""An audit, laid out for the terminal and for the HTML page."""

import importlib
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import torch
from torch import Tensor

from warpaint.errors import needs_extra
from warpaint.evaluate.report import Table, new_figure
from warpaint.pdiff.findings import Group

if TYPE_CHECKING:
    from matplotlib.figure import Figure

Rows = Mapping[str, Mapping[str, Any]]

LEGEND = [
    "Best, mean and worst are test scores. Best is chosen with the test data, so it flatters; "
    "picked is the test score of the model that does best on the training data.",
    "Max IoU is the largest overlap of a model's mistakes with those of any original. The soup's "
    "is low too, so a low figure does not prove novelty.",
    "Spread is the distance to the soup of the nearest basin, and nearest is the distance to the "
    "closest other checkpoint. Their unit, the radius, is the originals' distance to that soup.",
]


def require_libraries() -> None:
    """Fail now, and not after a long audit, if the page cannot be drawn."""
    with needs_extra("pdiff"):
        for library in ("jinja2", "matplotlib", "sklearn"):
            importlib.import_module(library)


def as_text(table: Rows) -> list[str]:
    def cell(value: Any) -> str:
        return (
            f"{value:.4f}" if isinstance(value, float) else str("n/a" if value is None else value)
        )

    rows = [["", *next(iter(table.values()))]]
    rows += [[name, *map(cell, row.values())] for name, row in table.items()]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return [
        " ".join([name.ljust(widths[0]), *map(str.rjust, cells, widths[1:])])
        for name, *cells in rows
    ]


def sections(
    groups: Mapping[str, Group], table: Rows, verdict: list[str], settings: Mapping[str, Any]
) -> dict[str, list[Any]]:
    require_libraries()
    columns = [name.replace("_iou", " IoU") for name in next(iter(table.values()))]
    scores = Table(["", *columns], [[name, *row.values()] for name, row in table.items()])
    by_distance = {n: torch.stack([g.nearest, g.scores], 1) for n, g in groups.items()}
    pages: dict[str, list[Any]] = {
        "Verdict": verdict,
        "Scores": [scores, *LEGEND],
        "t-SNE of the latents": [_scatter(_embed(groups), "", "")],
        "Score and novelty": [_scatter(by_distance, "radii to the nearest checkpoint", "score")],
    }
    by_overlap = {
        name: torch.stack([group.max_iou.double(), group.scores], 1)
        for name, group in groups.items()
        if group.max_iou is not None
    }
    if by_overlap:
        pages["Score and novelty"].append(_scatter(by_overlap, "max IoU of errors", "score"))
    return pages | {"Settings": [f"{name}: {value}" for name, value in settings.items()]}


def _embed(groups: Mapping[str, Group]) -> dict[str, Tensor]:
    from sklearn.manifold import TSNE

    latents = torch.cat([group.latents for group in groups.values()]).nan_to_num()
    tsne = TSNE(perplexity=min(30, len(latents) / 3), max_iter=500, init="random", random_state=0)
    points = torch.tensor(tsne.fit_transform(latents.numpy()))
    return dict(zip(groups, points.split([len(g.latents) for g in groups.values()]), strict=True))


def _scatter(points: Mapping[str, Tensor], across: str, up: str) -> "Figure":
    figure = new_figure(8, 4.5)
    axes = figure.subplots()
    for name, xy in points.items():
        star = {"marker": "*", "s": 220, "edgecolors": "black", "zorder": 3}
        style: dict[str, Any] = star if len(xy) == 1 else {"s": 14}
        axes.scatter(*xy.T.numpy(), label=name.replace("$", r"\$"), **style)
    axes.set(xlabel=across, ylabel=up)
    if not across:
        axes.set(xticks=[], yticks=[])
    figure.legend(loc="outside right upper", frameon=False)
    return figure
