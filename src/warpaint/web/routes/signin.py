"""Who a visitor is. All share the password, and each has a key of their own to their projects."""

import hashlib
import hmac
import os
import secrets
import time
from contextlib import suppress
from pathlib import Path
from typing import Annotated

from fastapi import APIRouter, Body, HTTPException, Request
from limits import parse
from limits.storage import MemoryStorage
from limits.strategies import MovingWindowRateLimiter

LOCAL = "local"  # the one visitor of a server without a password
GUESSES, ALL_GUESSES = parse("10 per 10 minutes"), parse("100 per hour")  # of one address; of all
COOKIE_SECONDS = 400 * 86400  # the longest that browsers allow
KEY_BYTES = 12

router = APIRouter()


class Door:
    def __init__(self, password: str | None, home: Path) -> None:
        self.password, self.secret = password, _secret(home) if password else ""
        self.limiter = MovingWindowRateLimiter(MemoryStorage())

    def seal(self, text: str) -> str:
        """What a cookie may hold of the password, so that a new one signs everyone out."""
        return hmac.new(self.secret.encode(), text.encode(errors="replace"), "sha256").hexdigest()

    def visitor(self, request: Request) -> str:
        """The name of their folder."""
        if not self.password:
            return LOCAL
        if not hmac.compare_digest(request.session.get("seal", ""), self.seal(self.password)):
            raise HTTPException(401, "Sign in first.")
        return _folder(request.session["key"])

    def check(self, password: str, address: str) -> None:
        limits = (GUESSES, address), (ALL_GUESSES, "")
        for limit in limits:
            if not self.limiter.test(*limit):
                wait = self.limiter.get_window_stats(*limit).reset_time - time.time()
                advice = f"Try again in {max(round(wait / 60), 2)} minutes."
                raise HTTPException(429, f"There were too many wrong passwords. {advice}")
        if not self.password or not hmac.compare_digest(*map(self.seal, (password, self.password))):
            for limit in limits:
                self.limiter.hit(*limit)
            raise HTTPException(400, "That is not the password.")


@router.post("/session")
async def sign_in(
    request: Request, password: Annotated[str, Body()], key: Annotated[str, Body()] = ""
) -> None:
    """With the `key` from another browser, the visitor gets the same projects here."""
    door: Door = request.app.state.door
    door.check(password, request.client.host if request.client else "")
    if key := key.strip():
        home: Path = request.app.state.editor.library.home
        if not key.isalnum() or not (home / _folder(key)).is_dir():
            raise HTTPException(400, "No projects have that key.")
    key = key or request.session.get("key") or secrets.token_hex(KEY_BYTES)
    request.session.update(key=key, seal=door.seal(password))


def _folder(key: str) -> str:
    return hashlib.sha256(key.encode()).hexdigest()[:24]


def _secret(home: Path) -> str:
    """It signs the cookies, and is kept so that they outlast a restart."""
    path = home / ".secret"
    with suppress(FileNotFoundError):
        if secret := path.read_text():
            return secret
    with os.fdopen(os.open(path, os.O_WRONLY | os.O_CREAT, 0o600), "w") as file:
        file.write(secret := secrets.token_hex(32))
    return secret
