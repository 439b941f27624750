"""Start the editor's server."""

import os
import socket
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path
from threading import Thread
from typing import Any

import platformdirs

from warpaint.errors import WarpaintError, check_count, needs_extra
from warpaint.options import LookOptions
from warpaint.staging import claimed_folder

with needs_extra("web"):
    import uvicorn

    from warpaint.web.app import application
    from warpaint.web.editor import Editor
    from warpaint.web.guard import is_loopback
    from warpaint.web.library import Library, sweep

SHORTEST_PASSWORD = 8
PORTS = range(7860, 7960)
SCRATCH = "warpaint-editor-"
LAST_REQUESTS = 2  # seconds for which they may go on once the server is stopped


@contextmanager
def serve(
    *,
    host: str = "127.0.0.1",
    port: int | None = None,
    password: str | None = None,
    max_upload: int = 1000,
    max_stored: int = 20_000,
    projects: str | Path | None = None,
    **options: Any,
) -> Iterator[str]:
    """Serve the editor while the block runs, and yield its address.

    Work is kept in the folder `projects`. `max_upload` bounds one file and `max_stored` that
    folder, in megabytes. `options` are those of `restyle`, which visitors cannot change.
    """
    _check(host, port, password, max_upload, max_stored)
    options = _checked(options)
    default = os.environ.get("WARPAINT_PROJECTS") or platformdirs.user_data_path("warpaint")
    home = Path(projects or default).expanduser().resolve()
    with ExitStack() as stack:
        listener = stack.enter_context(_listening(host.strip("[]"), port))
        library = Library(home, max_upload, max_stored)
        sweep(Path(tempfile.gettempdir()), SCRATCH)
        scratch = stack.enter_context(claimed_folder(SCRATCH)).resolve()
        editor = stack.enter_context(closing(Editor(library, scratch, options)))
        stack.enter_context(_running(application(editor, password), listener))
        name = {"": "localhost", "0.0.0.0": "localhost", "::": "localhost"}.get(host, host)
        name = f"[{name}]" if ":" in name and "[" not in name else name
        yield f"http://{name}:{listener.getsockname()[1]}/"


@contextmanager
def _running(app: Any, listener: socket.socket) -> Iterator[None]:
    config = uvicorn.Config(
        app,
        interface="asgi3",
        log_config=None,
        access_log=False,
        lifespan="off",
        ws="none",
        proxy_headers=False,  # or a visitor could name any address, and so guess without limit
        timeout_graceful_shutdown=LAST_REQUESTS,
    )
    server = uvicorn.Server(config)
    thread = Thread(target=server.run, args=([listener],), daemon=True)
    thread.start()
    try:
        while thread.is_alive() and not server.started:
            time.sleep(0.01)
        yield
    finally:
        server.should_exit = True
        thread.join()


def _listening(host: str, port: int | None) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    for each in [port] if port else PORTS:
        with suppress(OSError):
            listener = socket.create_server((host, each), family=family)
            # Or a small answer would wait 40 ms for the browser to acknowledge its headers.
            listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            return listener
    raise WarpaintError(
        f"cannot listen on {host}, port {port or f'{PORTS.start} or above'}: the port is taken, "
        "or the address is not this machine's"
    )


def _checked(options: dict[str, Any]) -> dict[str, Any]:
    """Those that are not at their defaults."""
    checked = LookOptions(prompt="from the page", **options)
    if checked.device not in ("auto", "cpu"):
        from warpaint.devices import pick_device  # which waits for torch

        pick_device(checked.device)
    return {name: value for name, value in checked.changed().items() if name != "prompt"}


def _check(
    host: str, port: int | None, password: str | None, max_upload: int, max_stored: int
) -> None:
    if not password and not is_loopback(host):
        raise WarpaintError(
            f"other machines could reach {host!r}, so it needs a password: set WARPAINT_PASSWORD"
        )
    if password and len(password) < SHORTEST_PASSWORD:
        raise WarpaintError(f"the password needs at least {SHORTEST_PASSWORD} characters")
    if port is not None and port not in range(1, 2**16):
        raise WarpaintError(f"port must be from 1 to 65535, not {port!r}")
    check_count("max_upload", max_upload)
    check_count("max_stored", max_stored)
