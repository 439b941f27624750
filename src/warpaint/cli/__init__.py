"""The command line: thin fronts over the Python API, which import it only when they run."""

import sys
import warnings
from collections.abc import Callable, Sequence

from cyclopts import App

from warpaint.cli import films, restyle, score, web
from warpaint.errors import WarpaintError

app = App(
    name="warpaint",
    help="Paint one frame, or describe it, and get the whole video in that look.",
    help_epilogue="Start with: warpaint demo -o demo.mp4",
    result_action="return_none",
)
COMMANDS: list[Callable[..., None]] = [
    restyle.demo,
    web.web,
    restyle.frame,
    restyle.restyle,
    films.suggest,
    score.score,
    films.cache,
]
for rank, command in enumerate(COMMANDS):
    app.command(command, sort_key=rank)
for name, summary in {
    "train": "Train Stable Diffusion as FlowVid, or the built-in model.",
    "tome": "Study what token merging saves, and what it costs.",
    "pdiff": "Generate a network's weights by diffusion.",
}.items():
    app.command(f"warpaint.cli.{name}:app", name=name, help=summary)


def main(arguments: Sequence[str] | None = None) -> None:
    try:
        with warnings.catch_warnings():
            warnings.showwarning = _show_warning
            app(arguments)
    except WarpaintError as error:
        sys.exit(f"warpaint: {error}")


def _show_warning(message: Warning | str, *_: object, **__: object) -> None:
    print(f"warning: {message}", file=sys.stderr)
