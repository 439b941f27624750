"""The routes and the static page as one application, with its guards and its errors."""

import mimetypes
from pathlib import Path

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from fastapi.staticfiles import StaticFiles
from starlette.middleware.body_limit import RequestBodyLimitMiddleware
from starlette.middleware.sessions import SessionMiddleware
from starlette.requests import ClientDisconnect
from starlette.types import ASGIApp, Receive, Scope, Send

from warpaint.errors import WarpaintError
from warpaint.web.editor import Editor
from warpaint.web.guard import Guard
from warpaint.web.library import Missing, TooLarge
from warpaint.web.routes import editing, projects, signin
from warpaint.web.routes.context import words_of

STATIC = Path(__file__).with_name("static")
LONGEST_MESSAGE = 2**20  # bytes, which hold any stroke
UPLOADS = ("/projects", "/pictures")  # how their paths end; they have limits of their own
STATUSES: dict[type, int] = {Missing: 404, TooLarge: 413}


def application(editor: Editor, password: str | None) -> ASGIApp:
    app = FastAPI(openapi_url=None)
    app.state.editor = editor
    app.state.door = door = signin.Door(password, editor.library.home)
    for routes in (signin, projects, editing):
        app.include_router(routes.router, prefix="/api")
    mimetypes.add_type("text/javascript", ".js")  # Windows' registry may say otherwise
    app.mount("/", StaticFiles(directory=STATIC, html=True))
    for kind in (WarpaintError, RequestValidationError, OSError, ClientDisconnect):
        app.add_exception_handler(kind, _explained)
    if password:
        app.add_middleware(
            SessionMiddleware,
            secret_key=door.secret,
            session_cookie=f"warpaint-{door.seal('cookie')[:8]}",  # all ports share cookies
            max_age=signin.COOKIE_SECONDS,
            same_site="strict",
        )
    limited = RequestBodyLimitMiddleware(app, LONGEST_MESSAGE)

    async def by_size(scope: Scope, receive: Receive, send: Send) -> None:
        await (app if _is_upload(scope) else limited)(scope, receive, send)

    return Guard(by_size, password=bool(password))


def _is_upload(scope: Scope) -> bool:
    return scope["method"] == "POST" and scope["path"].endswith(UPLOADS)


async def _explained(request: Request, error: Exception) -> JSONResponse:
    """From 500, the page keeps what it was sending and tries again."""
    line, status = str(error), STATUSES.get(type(error), 400)
    if isinstance(error, RequestValidationError):
        first = error.errors()[0]
        line = first["msg"].removeprefix("Value error, ")
        line = line if first["type"] == "value_error" else f"{first['loc'][-1]}: {line.lower()}"
    elif isinstance(error, OSError):
        line, status = f"the server cannot read or write its files ({error.strerror})", 507
    return JSONResponse({"detail": words_of(request.app.state.editor)(line)}, status)
