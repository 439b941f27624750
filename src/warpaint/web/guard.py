"""Turns away the requests that Gradio would serve, but that the page never makes."""

import json
import os
import re
from collections.abc import Iterator
from ipaddress import ip_address
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from starlette.requests import Request
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

UPLOADS = re.compile(r"/gradio_api/upload/?")
CALLS = re.compile(r"/login|/gradio_api/(queue/join|cancel|reset)/?")
FILE = re.compile(r"/gradio_api/(?:file[=/]|proxy=)(.*)", re.DOTALL)
LONGEST_CALL = 2**24  # bytes, which hold any strokes


def is_loopback(host: str) -> bool:
    try:
        return ip_address(host.strip("[]")).is_loopback
    except ValueError:
        return host.lower() == "localhost"


class Guard:
    """Only files under `home` may be named: Gradio would also fetch a URL for a visitor.

    With no password, only this machine's own names are answered, since any site can make a name
    of its own point here.
    """

    def __init__(self, app: ASGIApp, home: Path, *, password: bool) -> None:
        self.app, self.home, self.password = app, home, password

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self.app(scope, receive, send)
        request, body = Request(scope, receive), bytearray()
        refusal = self._check_address(request)
        if not refusal and request.method == "POST" and CALLS.fullmatch(scope["path"]):
            async for chunk in request.stream():
                body += chunk
                if len(body) > LONGEST_CALL:
                    break
            refusal = self._check_call(body)
            receive = _replayed(bytes(body), receive)
        await (PlainTextResponse(refusal, 403) if refusal else self.app)(scope, receive, send)
        return None

    def _check_address(self, request: Request) -> str | None:
        path, host = request.scope["path"], request.headers.get("host", "")
        if not self.password and not is_loopback(re.sub(r":\d+$", "", host)):
            return "Open this page as localhost or 127.0.0.1, or start it with a password."
        if (file := FILE.fullmatch(path)) and not self._holds(file[1]):
            return "That file is not this page's."
        if request.method in ("GET", "HEAD"):
            return None
        if not UPLOADS.fullmatch(path) and not CALLS.fullmatch(path):
            return "The page has no use for that request."
        origin = request.headers.get("origin")
        if not self.password and origin and urlsplit(origin).netloc != host:
            return "Other sites may not use this page."
        return None

    def _check_call(self, body: bytearray) -> str | None:
        if len(body) > LONGEST_CALL:
            return "The request is too long."
        try:
            paths = [*_paths(json.loads(body))]
        except ValueError:  # the login form
            return None
        return None if all(map(self._holds, paths)) else "That file is not this page's."

    def _holds(self, path: Any) -> bool:
        return isinstance(path, str) and Path(os.path.normpath(path)).is_relative_to(self.home)


def _paths(value: Any) -> Iterator[Any]:
    if isinstance(value, dict):
        yield from [value["path"]] if "path" in value else []
        value = [*value.values()]
    for item in value if isinstance(value, list) else ():
        yield from _paths(item)


def _replayed(body: bytes, receive: Receive) -> Receive:
    waiting: list[Message] = [{"type": "http.request", "body": body}]

    async def again() -> Message:
        return waiting.pop() if waiting else await receive()

    return again
