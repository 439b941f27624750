"""What the server refuses. Every request here goes to the test's own server, on loopback."""

import json
import re
import shutil
from zipfile import ZIP_DEFLATED, ZipFile

import pytest

from tests.footage import texture
from tests.web.doing import stroke
from tests.web.visitor import Visitor
from warpaint.cli import main
from warpaint.errors import WarpaintError
from warpaint.media.stills import write_image
from warpaint.web.app import STATIC
from warpaint.web.server import serve

PASSWORD = "sésame ouvre"


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    return tmp_path_factory.mktemp("projects")


@pytest.fixture(scope="module")
def visitor(home):
    with serve(projects=home, max_upload=1, max_stored=2) as address, Visitor(address) as visitor:
        yield visitor


def refusal(answer):
    return answer.status_code, answer.json()["detail"]


def zipped(path, files):
    with ZipFile(path, "w", ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return path


def record(**entries):
    return json.dumps({"format": "warpaint.project", "version": 1, "source": "a.mp4"} | entries)


def test_it_is_local_and_serves_no_other_site(visitor):
    assert visitor.base_url.host == "127.0.0.1"
    for header in (
        {"host": "elsewhere.test"},
        {"origin": "http://elsewhere.test"},
        {"sec-fetch-site": "same-site"},
    ):
        assert visitor.get("projects", headers=header).status_code == 403
    as_a_form_would = visitor.build_request("POST", "demo")
    del as_a_form_would.headers["x-warpaint"]
    assert visitor.send(as_a_form_would).status_code == 403


def test_the_page_loads_nothing_from_elsewhere_and_writes_no_markup(visitor):
    page = visitor.get(visitor.base_url.join("/"))
    assert page.headers["content-security-policy"].startswith("default-src 'self';")
    for file in STATIC.rglob("*.*"):
        assert not re.search(r"https?://(?!www.w3.org/2000/svg)|\wHTML", file.read_text("utf-8"))


def test_uploads_are_limited_each_and_together(visitor, home, film, tmp_path):
    (large := tmp_path / "large.mp4").write_bytes(bytes(1_100_000))
    line = "large.mp4: is larger than 1 MB, which is the limit."
    assert refusal(visitor.upload(large)) == (413, line)
    assert visitor.post("projects?name=a", content=iter([b"a"])).status_code == 411
    assert visitor.upload(zipped(tmp_path / "a.zip", {"a": bytes(3 * 10**6)})).status_code == 413
    assert visitor.post("session", content=bytes(2**21)).status_code == 413
    large.write_bytes(film.read_bytes().ljust(900_000, b"\0"))
    made = [visitor.open(large)["id"] for _ in range(2)]
    assert "stores at most 2 MB" in refusal(visitor.upload(large))[1]
    assert visitor.delete(f"projects/{made.pop()}").is_success
    for project in (*made, visitor.open(large)["id"]):
        visitor.delete(f"projects/{project}")
    assert [path.name for path in home.rglob("*")] == ["local"]


def test_bad_files_get_one_clear_line(visitor, film, tmp_path):
    (text := tmp_path / "notes.mp4").write_text("no video")
    write_image(picture := tmp_path / "0022.png", texture(0))
    assert refusal(visitor.upload(text)) == (400, "notes.mp4: not a video.")
    assert "is a single picture" in refusal(visitor.upload(picture))[1]
    (cut := tmp_path / "cut.mp4").write_bytes(film.read_bytes()[:2000])
    assert refusal(visitor.upload(cut)) == (400, "cut.mp4: the video is truncated or damaged.")
    assert "neither a project nor" in refusal(visitor.upload(zipped(tmp_path / "a.zip", {})))[1]


def test_an_archive_names_nothing_outside_itself(visitor, home, film, tmp_path):
    write_image(private := tmp_path / "private.png", texture(0))
    video = {"a.mp4": film.read_bytes()}
    for entries in (
        {"source": str(film)},
        {"source": "../" * 20 + str(film)},
        {"keyframes": {"0": str(private)}},
        {"masks": str(film)},
        {"options": {"weights": {"path": str(private)}}},
    ):
        archive = zipped(tmp_path / "a.zip", video | {"project.json": record(**entries)})
        assert "does not come with it" in refusal(visitor.upload(archive))[1]
    files = {"project.json": record(options={"model": "a/b", "prompt": "ink", "stick": 1})}
    made = visitor.open(zipped(tmp_path / "a.zip", video | files | {"../../../out.txt": "a"}))
    assert made["notes"][0].endswith("had them: model, prompt.")
    assert visitor.view()["settings"] == {"stick": 1}
    assert not [*home.parent.rglob("out.txt")]


def test_a_visitor_names_no_path_and_no_option(visitor, home, film):
    name = "../../<b>é.mp4"
    made = visitor.upload(film, name=name).json()["id"]
    assert visitor.get("projects").json()[0]["name"] == name
    assert (home / "local" / made / "source.mp4").is_file()
    shutil.copytree(home / "local" / made, home / "other" / made)
    for route in (f"%2E%2E%2Fother%2F{made}", "%2E%2E", f"{made}/exports/%2E%2E"):
        assert visitor.get(f"projects/{route}").status_code in (400, 404)
    for route, body in (
        ("actions", {"type": "painting", "frame": 0, "picture": "../poster"}),
        ("actions", {"type": "setting", "name": "weights", "value": "a"}),
        ("actions", stroke().model_dump() | {"size": 1e9}),
        ("jobs", {"type": "prompt", "prompt": "ink", "model": "a/b"}),
        ("jobs", {"type": "export", "format": "../a.mp4"}),
    ):
        assert visitor.post(f"projects/{made}/{route}", json=body).status_code == 400


def test_a_taken_port_is_explained(visitor, home):
    port = visitor.base_url.port
    with pytest.raises(WarpaintError, match="port is taken"), serve(port=port, projects=home):
        pass


def test_a_password_keeps_visitors_apart_and_outlasts_a_restart(film, tmp_path):
    def sign_in(visitor, password=PASSWORD, **more):
        return visitor.post("session", json={"password": password, **more}).status_code

    with (
        serve(password=PASSWORD, projects=tmp_path) as address,
        Visitor(address) as ann,
        Visitor(address) as bob,
    ):
        assert ann.upload(film).status_code == ann.get("projects").status_code == 401
        assert [sign_in(ann, "sesame ouvre"), sign_in(ann), sign_in(bob)] == [400, 200, 200]
        ann.open(film)
        assert bob.get("projects").json() == []
        for route in ("", "/view", "/poster.jpg", "/frames/source/0.jpg"):
            assert [x.get(ann.project + route).status_code for x in (ann, bob)] == [200, 404]
        assert bob.delete(ann.project).status_code == 404
        assert bob.post(f"{ann.project}/actions", json={"type": "undo"}).status_code == 404
        assert sign_in(bob, key="0" * 24) == 400
        assert sign_in(bob, key=ann.get("server").json()["key"]) == 200
        assert bob.get(ann.project).status_code == 200
    for password, status in ((PASSWORD, 200), ("another password", 401)):
        with serve(password=password, projects=tmp_path) as address, Visitor(address) as again:
            again.cookies = ann.cookies
            assert again.get(ann.project).status_code == status
            assert sign_in(again, password) == again.get(ann.project).status_code == 200


def test_guesses_are_limited_whatever_address_is_claimed(tmp_path):
    with serve(password=PASSWORD, projects=tmp_path) as address, Visitor(address) as visitor:
        answers = [
            visitor.post("session", json={"password": guess}, headers={"x-forwarded-for": guess})
            for guess in (f"127.0.1.{number}" for number in range(11))
        ]
        assert [answer.status_code for answer in answers] == [400] * 10 + [429]
        assert visitor.post("session", json={"password": PASSWORD}).status_code == 429


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        *((["--host", host], "needs a password") for host in ("0.0.0.0", "::", "", "studio.test")),
        (["--password", "short"], "at least 8 characters"),
        (["--port", "70000"], "port must be"),
        (["--max-upload", "0"], "max_upload must be"),
        (["--max-stored", "0"], "max_stored must be"),
        (["--steps", "0"], "steps must be"),
    ],
)
def test_bad_arguments_are_refused_before_anything_listens(arguments, message, monkeypatch):
    monkeypatch.delenv("WARPAINT_PASSWORD", raising=False)
    monkeypatch.setattr("socket.create_server", lambda *_, **__: pytest.fail("it listened"))
    with pytest.raises(SystemExit, match=message):
        main(["web", *arguments])
