"""Turns away other sites' requests, and tells browsers to load nothing from elsewhere."""

import re
from ipaddress import ip_address
from urllib.parse import urlsplit

from starlette.datastructures import MutableHeaders
from starlette.requests import Request
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

OWN_HEADER = "x-warpaint"  # a browser lets no other site send it without asking us first
HEADERS = {
    "content-security-policy": "default-src 'self'; img-src 'self' blob:; base-uri 'none'; "
    "form-action 'self'; frame-ancestors 'none'",
    "cross-origin-resource-policy": "same-origin",
    "x-content-type-options": "nosniff",
    "cache-control": "no-cache, private",
}


def is_loopback(host: str) -> bool:
    try:
        return ip_address(host.strip("[]")).is_loopback
    except ValueError:
        return host.lower() == "localhost"


class Guard:
    """With no password, only this machine's own names are answered, since any site can make a name
    of its own point here."""

    def __init__(self, app: ASGIApp, *, password: bool) -> None:
        self.app, self.password = app, password

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                for name, value in HEADERS.items():
                    MutableHeaders(scope=message).setdefault(name, value)
            await send(message)

        refusal = self._refusal(Request(scope))
        app = JSONResponse({"detail": refusal}, 403) if refusal else self.app
        await app(scope, receive, with_headers)

    def _refusal(self, request: Request) -> str | None:
        headers, host = request.headers, request.headers.get("host", "")
        if not self.password and not is_loopback(re.sub(r":\d+$", "", host)):
            return "Open this page as localhost or 127.0.0.1, or start it with a password."
        if not request.scope["path"].startswith("/api/"):
            return None
        # Behind a proxy, which needs a password, the host may not be the one that the page has.
        is_foreign = not self.password and urlsplit(headers.get("origin", "")).netloc not in (
            "",
            host,
        )
        is_foreign |= headers.get("sec-fetch-site", "none") not in ("none", "same-origin")
        is_foreign |= request.method not in ("GET", "HEAD") and OWN_HEADER not in headers
        return "Other sites may not use this page." if is_foreign else None
