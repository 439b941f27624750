"""The command line: thin fronts over the Python API, which import it only when they run."""

import atexit
import gc
import io
import logging
import signal
import sys
import warnings
from collections.abc import Callable, Sequence
from typing import Any, cast

from cyclopts import App
from cyclopts.help import DefaultFormatter, HelpPanel

from warpaint.cli import films, matte, restyle, score, web
from warpaint.errors import WarpaintError
from warpaint.notices import Caution


class _Reflowed(DefaultFormatter):
    """Plain help without the docstrings' line breaks. As Markdown it would take a third longer."""

    def __call__(self, console: Any, options: Any, panel: HelpPanel) -> None:
        for entry in panel.entries:
            text = cast(Any, entry.description).primary_renderable
            text.plain = " ".join(text.plain.split())
        super().__call__(console, options, panel)


app = App(
    name="warpaint",
    help="Paint one frame, or describe it, and get the whole video in that look.",
    help_epilogue="Start with: warpaint demo -o demo.mp4",
    help_format="plaintext",
    help_formatter=_Reflowed(),
    result_action="return_none",
)
COMMANDS: list[Callable[..., None]] = [
    restyle.demo,
    web.web,
    restyle.frame,
    restyle.restyle,
    restyle.project,
    matte.matte,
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
    if arguments is None:  # the process is ours
        # Full collections go through all of torch's objects: half a second, in imports and at exit.
        gc.set_threshold(*gc.get_threshold()[:2], 100)
        atexit.register(_skip_last_collection)
        for name in {"SIGTERM", "SIGHUP"} & signal.Signals.__members__.keys():
            if signal.getsignal(signal.Signals[name]) == signal.SIG_DFL:  # nohup ignores one
                signal.signal(signal.Signals[name], lambda number, _: sys.exit(128 + number))
        if isinstance(sys.stdout, io.TextIOWrapper) and sys.stdout.encoding != "utf-8":
            sys.stdout.reconfigure(errors="backslashreplace")  # as a pipe on Windows needs
    logger, handler = logging.getLogger("warpaint"), _Notices()
    logger.addHandler(handler)
    try:
        with warnings.catch_warnings():
            warnings.showwarning = _show_warning
            app(arguments)
    except WarpaintError as error:
        sys.exit(f"warpaint: {error}")
    except OSError as error:
        sys.exit(f"warpaint: {error.filename or 'stopped'}: {error.strerror or error}")
    finally:
        logger.removeHandler(handler)


def _skip_last_collection() -> None:
    if "OpenImageIO" not in sys.modules:  # whose bindings would report what is left as leaks
        gc.freeze()


class _Notices(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        line = record.getMessage()
        restyle.say(Caution(line) if record.levelno >= logging.WARNING else line)


def _show_warning(message: Warning | str, *_: object, **__: object) -> None:
    restyle.say(Caution(message))
