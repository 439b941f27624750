"""A result as JSON for programs, beside one self-contained HTML page for people."""

import base64
import io
import json
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any

import PIL.Image
import rich.box
import rich.console
import rich.table

from warpaint.errors import WarpaintError, needs_extra
from warpaint.staging import staged

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from warpaint.images import Image

_PAGE = """<!doctype html>
<html lang="en"><meta charset="utf-8"><meta name="viewport" content="width=device-width">
<title>{{ title }}</title>
<style>
body { font: 16px/1.5 system-ui, sans-serif; max-width: 72rem; margin: 2rem auto; padding: 0 1rem }
div { overflow-x: auto; margin: 1rem 0 }
table { border-collapse: collapse; font-variant-numeric: tabular-nums }
th, td { padding: .25rem .6rem; text-align: right; border-bottom: 1px solid #ddd }
tr > :first-child { text-align: left }
img { max-width: 100% }
td img { width: 10rem; min-width: 6rem }
</style>
<h1>{{ title }}</h1>
{% for heading, parts in sections.items() %}
<h2>{{ heading }}</h2>
{% for part in parts %}
{% if part is string %}
<p>{{ part }}</p>
{% elif part.rows is defined %}
<div><table>
<tr>{% for column in part.columns %}<th>{{ column }}</th>{% endfor %}</tr>
{% for row in part.rows %}
<tr>{% for cell in row %}<td>{% if cell.ndim is defined and cell.ndim >= 2 -%}
<img alt="{{ part.columns[loop.index0] }}" src="{{ cell | picture }}">
{%- else %}{{ cell | readable }}{% endif %}</td>{% endfor %}</tr>
{% endfor %}
</table></div>
{% else %}
<div><img alt="Plot: {{ heading }}" src="{{ part | plot }}"></div>
{% endif %}
{% endfor %}
{% endfor %}
</html>
"""


@dataclass(frozen=True)
class Table:
    """Cells are text, numbers, None, or RGB arrays, which make the table a grid of images."""

    columns: Sequence[str]
    rows: Sequence[Sequence[Any]]

    def show(self) -> None:
        """Print it. Names stay text, and one that is too long folds."""
        table = rich.table.Table(box=rich.box.SIMPLE_HEAD, padding=0)
        for place, name in enumerate(self.columns):
            table.add_column(name, justify="right" if place else "left", overflow="fold")
        for row in self.rows:
            table.add_row(*map(readable, row))
        rich.console.Console(markup=False, emoji=False).print(table)


def new_figure(width: float = 7, height: float = 4) -> "Figure":
    """A figure, in inches, that needs no display and leaves pyplot's state alone."""
    with needs_extra("study"):
        from matplotlib.figure import Figure
    return Figure(figsize=(width, height), layout="constrained")


def check_report(folder: Path, *, overwrite: bool = False) -> None:
    """Raise now what `write_report` would raise after the slow work."""
    with needs_extra("study"):
        for library in ("jinja2", "matplotlib"):
            import_module(library)
    if folder.exists() and not folder.is_dir():
        raise WarpaintError(f"{folder}: is a file, and a report needs a folder")
    for path in (folder / "report.html", folder / "report.json"):
        if path.exists() and not overwrite:
            raise WarpaintError(f"{path}: already exists; pass --overwrite to replace it")


def write_report(
    folder: Path,
    title: str,
    data: Mapping[str, Any],
    sections: Mapping[str, Sequence["str | Table | Figure"]],
    *,
    overwrite: bool = False,
) -> Path:
    """Write `data` to report.json and `sections` to report.html, whose path is returned.

    Numbers that JSON cannot hold (infinity, NaN) are written as null.
    """
    with needs_extra("study"):
        from jinja2 import Environment
    pages = Environment(autoescape=True, trim_blocks=True)
    pages.filters.update(picture=_picture, plot=_plot, readable=readable)
    page = pages.from_string(_PAGE).render(title=title, sections=sections)
    strict = json.loads(json.dumps(data), parse_constant=lambda _: None)
    with (
        staged(folder / "report.json", overwrite=overwrite) as json_draft,
        staged(folder / "report.html", overwrite=overwrite) as page_draft,
    ):
        json_draft.write_text(json.dumps(strict, indent=1) + "\n", encoding="utf-8")
        page_draft.write_text(page, encoding="utf-8")
    return folder / "report.html"


def readable(cell: Any) -> str:
    """A table's cell as text, with about four significant digits."""
    if cell is None or (isinstance(cell, float) and math.isnan(cell)):
        return "n/a"
    if isinstance(cell, float):
        return f"{cell:.0f}" if abs(cell) >= 1000 else f"{cell:.4g}"
    return str(cell)


def _picture(image: "Image") -> str:
    png = io.BytesIO()
    PIL.Image.fromarray(image).save(png, "png")
    return _data_url(png)


def _plot(figure: "Figure") -> str:
    png = io.BytesIO()
    figure.savefig(png, format="png", dpi=110)
    return _data_url(png)


def _data_url(png: io.BytesIO) -> str:
    return "data:image/png;base64," + base64.b64encode(png.getvalue()).decode()
