"""`warpaint web`."""

import signal
import time
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Literal

from cyclopts import Parameter

from warpaint.models.flowvid.options import BASE, Control


def web(
    *,
    host: str = "127.0.0.1",
    port: int | None = None,
    password: Annotated[str | None, Parameter(env_var="WARPAINT_PASSWORD")] = None,
    max_upload: int = 1000,
    max_stored: int = 20_000,
    projects: Annotated[Path | None, Parameter(env_var="WARPAINT_PROJECTS")] = None,
    browser: bool = True,
    device: Literal["auto", "cpu", "cuda", "mps"] = "auto",
    model: str = BASE,
    controlnet: str | None = None,
    control: Control | None = None,
    lora: str | None = None,
    steps: int | None = None,
    fast: Annotated[bool, Parameter(negative="")] = False,
) -> None:
    """Open the editor in your browser.

    Example: `warpaint web`

    Parameters
    ----------
    host
        The address to listen on. One that other machines can reach needs a password.
    port
        By default, the first that is free from 7860.
    password
        What visitors must type. Other users of this machine can read a command's arguments, so
        prefer the variable.
    max_upload
        The largest file that may be uploaded, in MB.
    max_stored
        The most that all projects may hold together, in MB.
    projects
        The folder that projects are kept in. By default, your user's data folder.
    browser
        Open the page.
    device
        Where the networks run.
    model
        The Stable Diffusion model for prompts. This and the rest are as for `warpaint restyle`.
    controlnet
        By default, ControlNet 1.1 for --control.
    control
        What prompts keep of the source's layout: its edges or its depth.
    lora
        A style LoRA.
    steps
        Denoising steps.
    fast
        Take 4 unguided steps for prompts, instead of 20 guided ones.
    """
    import webbrowser

    from warpaint.web.server import serve

    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that scratch files go too
    server = serve(
        host=host,
        port=port,
        password=password,
        max_upload=max_upload,
        max_stored=max_stored,
        projects=projects,
        device=device,
        model=model,
        controlnet=controlnet,
        control=control,
        lora=lora,
        steps=steps,
        fast=fast,
    )
    with server as address, suppress(KeyboardInterrupt):
        print(f"warpaint is at {address} until you press Ctrl+C", flush=True)
        if browser:
            webbrowser.open(address)
        while True:
            time.sleep(3600)
