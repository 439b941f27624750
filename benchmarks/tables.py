"""Results as Markdown."""

from collections.abc import Iterable, Sequence
from itertools import chain


def show(columns: Sequence[str], rows: Iterable[Sequence]) -> None:
    """Print a table, each row as soon as it is known."""
    for row in chain([columns, ["---"] * len(columns)], rows):
        cells = (f"{cell:.2f}" if isinstance(cell, float) else str(cell) for cell in row)
        print("|", " | ".join(cells), "|", flush=True)
    print(flush=True)
