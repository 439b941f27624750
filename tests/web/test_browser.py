"""The whole path, from a dropped clip to a downloaded result, in Chromium."""

import os
import shutil
import threading

import numpy as np
import PIL.Image
import pytest
from playwright.sync_api import expect, sync_playwright

import warpaint
from warpaint.media.read import open_clip
from warpaint.web.server import serve

PATIENCE = 120_000  # milliseconds
BRUSH = 225, 29, 72
QUIET = ["--disable-quic", "--disable-background-networking", "--disable-component-update"]


@pytest.fixture
def page():
    program = os.environ.get("CHROMIUM") or shutil.which("chromium")
    if not program:
        pytest.skip("needs chromium on PATH, or its path in CHROMIUM")
    expect.set_options(timeout=PATIENCE)
    with serve(device="cpu", resolution=64) as address, sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program, args=QUIET)
        page = browser.new_page(viewport={"width": 900, "height": 1000}, reduced_motion="reduce")
        page.set_default_timeout(PATIENCE)
        outside = []
        page.route(
            lambda url: url.startswith("http") and not url.startswith(address),
            lambda route: (outside.append(route.request.url), route.abort()),
        )
        page.goto(address)
        yield page
        browser.close()
    assert not outside


def press(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def download(page, name):
    with page.expect_download() as started:
        press(page, name)
    return started.value


def upload(page, control, path):
    with page.expect_file_chooser() as chooser:
        control.click()
    chooser.value.set_files(path)


def brush(page, down):
    box = page.locator("#easel canvas").bounding_box()
    x, y = box["x"] + box["width"] / 2, box["y"] + box["height"] * down
    page.mouse.move(x - 100, y)
    page.mouse.down()
    page.mouse.move(x + 100, y, steps=2)
    page.mouse.up()


def painted(frame):
    return (np.abs(np.int16(frame) - BRUSH).max(2) < 40).mean()


def test_paint_suggest_upload_cancel_restyle_and_download(page, film, tmp_path, monkeypatch):
    status, keyframes = page.locator("#status"), page.locator("#keyframes")
    (tmp_path / "notes.mp4").write_text("no video")
    upload(page, page.locator("#clip").get_by_text("Click to Upload"), tmp_path / "notes.mp4")
    expect(page.get_by_text("notes.mp4: not a video", exact=True)).to_be_visible()
    upload(page, page.locator("#clip").get_by_text("Click to Upload"), film)
    expect(status).to_contain_text("my film.mp4: 10 frames of 112x72")
    press(page, "Preview")
    expect(page.get_by_text("or type a prompt first")).to_be_visible()

    # A stroke belongs to the frame that it was made on, however soon the visitor moves on.
    page.get_by_alt_text("Frame 0 of the video").wait_for()
    brush(page, 0.2)
    press(page, "Undo")
    brush(page, 0.5)
    page.get_by_label("range slider for Frame").press("ArrowRight")
    page.get_by_alt_text("Frame 1 of the video").wait_for()
    expect(keyframes.locator("img")).to_have_count(1)
    expect(keyframes).to_contain_text("Frame 0")

    press(page, "Where should I paint next?")
    expect(status).to_contain_text("Paint frame")
    frame = int(page.get_by_label("number input for Frame").input_value())
    assert frame >= 5  # in the second shot
    exported = download(page, "Download this frame")
    assert exported.suggested_filename == f"{frame:04}.png"
    source = [*open_clip(film).frames()]
    assert (np.asarray(PIL.Image.open(exported.path())) == source[frame]).all()
    PIL.Image.fromarray(255 - source[frame]).save(tmp_path / "painting.png")
    upload(page, page.get_by_text("Upload a painting of it"), tmp_path / "painting.png")
    expect(keyframes).to_contain_text(f"Frame {frame}")

    # The real run, held at its first frame for as long as a click takes.
    restyle, clicked = warpaint.restyle, threading.Event()

    def held(*arguments, progress, **options):
        def slowly(*counts):
            while not clicked.wait(0.05):
                progress(*counts)
            progress(*counts)

        return restyle(*arguments, progress=slowly, **options)

    monkeypatch.setattr(warpaint, "restyle", held)
    try:
        press(page, "Restyle the whole video")
        expect(page.get_by_text("/10 frames")).to_be_visible()
        press(page, "Cancel")
        expect(status).to_contain_text("Cancelled")
    finally:
        clicked.set()

    press(page, "Restyle the whole video")
    saved = download(page, "Download the result")
    assert saved.suggested_filename == "my film-restyled.mp4"
    result = [*open_clip(saved.path()).frames()]
    assert len(result) == 10
    assert painted(result[3][:24]) < 0.002 < 0.01 < painted(result[3][24:48]) < 0.2
    assert np.abs(np.int16(result[9]) - (255 - source[9])).mean() < 20
    page.wait_for_function("document.querySelector('#comparison video')?.videoWidth == 2 * 112")
