"""What the server refuses. Every request here goes to the test's own server, on loopback."""

from pathlib import Path

import httpx
import pytest

from warpaint.cli import main
from warpaint.errors import WarpaintError
from warpaint.web.server import serve


@pytest.fixture(scope="module")
def visitor():
    with serve(max_upload=1) as address, httpx.Client(base_url=address, timeout=60) as client:
        yield client


def upload(client, size=10, **more):
    return client.post("/gradio_api/upload", files={"files": ("a.mp4", b"x" * size)}, **more)


def open_clip(client, path):
    file = {"path": str(path), "meta": {"_type": "gradio.FileData"}}
    call = {"fn_index": 0, "session_hash": "test", "data": [file, None]}
    return client.post("/gradio_api/queue/join", json=call)


def test_it_is_local_and_tells_nobody(visitor):
    assert visitor.base_url.host == "127.0.0.1"
    config = visitor.get("/config").json()
    assert not config["analytics_enabled"]
    assert visitor.get("/config", headers={"host": "elsewhere.test"}).status_code == 403
    assert upload(visitor, headers={"origin": "http://elsewhere.test"}).status_code == 403
    assert visitor.post("/gradio_api/process_recording").status_code == 403


def test_uploads_are_limited(visitor):
    assert upload(visitor, 900_000).status_code == 200
    assert upload(visitor, 1_100_000).status_code == 413


def test_only_uploaded_files_can_be_named(visitor, film):
    own = Path(upload(visitor).json()[0])
    assert visitor.get(f"/gradio_api/file={own}").content == b"x" * 10
    assert open_clip(visitor, own).status_code == 200
    climbing = f"{own.parent}/{'../' * (len(own.parts) - 2)}{film.relative_to(film.anchor)}"
    for path in (film, climbing, visitor.base_url.join("/config")):
        for answer in (
            visitor.get(f"/gradio_api/file={path}".replace("..", "%2E%2E")),
            open_clip(visitor, path),
        ):
            assert (answer.status_code, answer.text) == (403, "That file is not this page's.")


def test_a_taken_port_is_explained(visitor):
    with pytest.raises(WarpaintError, match="port is taken"), serve(port=visitor.base_url.port):
        pass


def test_a_password_guards_everything_and_files_go_with_the_server():
    with serve(password="sésame ouvre") as address, httpx.Client(base_url=address) as client:
        assert upload(client).status_code == client.get("/config").status_code == 401
        for password, status in (("sesame ouvre", 400), ("sésame ouvre", 200)):
            login = client.post("/login", data={"username": "me", "password": password})
            assert login.status_code == status
        own = Path(upload(client).json()[0])
        assert httpx.get(f"{address}gradio_api/file={own}").status_code == 401
        assert own.exists()
    assert not own.exists()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        *((["--host", host], "needs a password") for host in ("0.0.0.0", "::", "", "studio.test")),
        (["--password", "short"], "at least 8 characters"),
        (["--port", "70000"], "port must be"),
        (["--max-upload", "0"], "max_upload must be"),
        (["--steps", "0"], "steps must be"),
    ],
)
def test_bad_arguments_are_refused_before_anything_listens(arguments, message, monkeypatch):
    monkeypatch.delenv("WARPAINT_PASSWORD", raising=False)
    monkeypatch.setattr("gradio.Blocks.launch", lambda *_, **__: pytest.fail("it listened"))
    with pytest.raises(SystemExit, match=message):
        main(["web", *arguments])
