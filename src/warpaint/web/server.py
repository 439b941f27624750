"""Start the page's server, with all of Gradio's extras turned off."""

import os
import secrets
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from warpaint.devices import pick_device
from warpaint.errors import WarpaintError, check_count, needs_extra
from warpaint.options import LookOptions

with needs_extra("web"):
    import gradio as gr
    from starlette.middleware import Middleware

from warpaint.web.actions import Actions
from warpaint.web.guard import Guard, is_loopback
from warpaint.web.page import CSS, HEAD, Page

SHORTEST_PASSWORD = 8


@contextmanager
def serve(
    *,
    host: str = "127.0.0.1",
    port: int | None = None,
    password: str | None = None,
    max_upload: int = 1000,
    **options: Any,
) -> Iterator[str]:
    """Serve the page while the block runs, and yield its address. Its files then go.

    `max_upload` is in megabytes. `options` are those of `restyle`, which visitors cannot change.
    """
    _check(host, port, password, max_upload)
    pick_device(LookOptions(prompt="from the page", **options).device)
    with ExitStack() as stack:
        scratch = tempfile.TemporaryDirectory(prefix="warpaint-", ignore_cleanup_errors=True)
        home = Path(stack.enter_context(scratch)).resolve()
        # Gradio serves all that is in its folder, which by default every Gradio program shares.
        private = {"GRADIO_TEMP_DIR": str(home), "GRADIO_ANALYTICS_ENABLED": "False"}
        stack.enter_context(_environment(private | {"GRADIO_ALLOWED_PATHS": ""}))
        with gr.Blocks(title="warpaint", analytics_enabled=False) as blocks:
            actions = Actions(Page(max_upload), home, options)
            blocks.unload(actions.leave)

        def admits(_name: str, given: str) -> bool:
            return secrets.compare_digest(given.encode(), os.fsencode(password or ""))

        try:
            blocks.launch(
                server_name=f"[{host}]" if ":" in host and "[" not in host else host,
                server_port=port,
                auth=admits if password else None,
                auth_message="Any name will do.",
                max_file_size=max_upload * 10**6,
                app_kwargs={"middleware": [Middleware(Guard, home, password=bool(password))]},
                theme=gr.themes.Default(primary_hue="rose"),
                css=CSS,
                head=HEAD,
                footer_links=[],
                quiet=True,
                prevent_thread_lock=True,
                inline=False,
                share=False,
                ssr_mode=False,
                mcp_server=False,
                run_history=False,
                enable_monitoring=False,
            )
        except OSError as error:
            raise WarpaintError(
                f"cannot listen on {host}, port {port or '7860 or above'}: the port is taken, or "
                "the address is not this machine's"
            ) from error
        stack.callback(blocks.close, verbose=False)
        stack.callback(actions.stop)
        yield str(blocks.local_url)


@contextmanager
def _environment(values: dict[str, str]) -> Iterator[None]:
    before = {name: os.environ[name] for name in values.keys() & os.environ.keys()}
    os.environ.update(values)
    try:
        yield
    finally:
        for name in values:
            del os.environ[name]
        os.environ.update(before)


def _check(host: str, port: int | None, password: str | None, max_upload: int) -> None:
    if not password and not is_loopback(host):
        raise WarpaintError(
            f"other machines could reach {host!r}, so it needs a password: set WARPAINT_PASSWORD"
        )
    if password and len(password) < SHORTEST_PASSWORD:
        raise WarpaintError(f"the password needs at least {SHORTEST_PASSWORD} characters")
    if port is not None and port not in range(1, 2**16):
        raise WarpaintError(f"port must be from 1 to 65535, not {port!r}")
    check_count("max_upload", max_upload)
