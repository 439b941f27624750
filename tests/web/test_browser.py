"""The editor in Chromium and in Firefox, on a server that `warpaint web` starts."""

import os
import re
import subprocess
import sys

import numpy as np
import pytest
from selenium.webdriver import Keys
from selenium.webdriver.common.actions.action_builder import ActionBuilder

from tests.footage import error, strokes
from tests.web.browser import PROGRAMS, launch, programs, until
from tests.web.doing import RED
from tests.web.network import Line
from tests.web.visitor import TINY_MODEL
from warpaint.media.read import frame_at, open_clip
from warpaint.media.stills import write_image
from warpaint.web.server import serve
from warpaint.web.work.journal import Journal

BLUE = 20, 40, 230

in_one_browser = pytest.mark.parametrize("browser", ["chromium"], indirect=True)


class Server:
    def __init__(self, home):
        self.home, self.port = home, None
        self.start()

    def start(self):
        options = {"projects": self.home, "port": self.port, **TINY_MODEL}
        words = [f"--{name}={value}" for name, value in options.items() if value]
        self.process = subprocess.Popen(
            [sys.executable, "-m", "warpaint", "web", "--no-browser", *words],
            stdout=subprocess.PIPE,
            text=True,
            env=os.environ | {"http_proxy": os.environ["HF_ENDPOINT"]},
        )
        with self.process.stdout as lines:
            self.address, port = re.search(r"(http\S+:(\d+)/)", lines.readline()).groups()
        self.port = int(port)

    def journal(self, page):
        return Journal(self.home / "local" / re.search(r"=([\w-]+)", page.browser.current_url)[1])


@pytest.fixture(scope="module")
def server(hub, tmp_path_factory):
    yield (server := Server(tmp_path_factory.mktemp("projects")))
    server.process.terminate()
    assert server.process.wait() == 0


@pytest.fixture(scope="module", params=PROGRAMS)
def browser(request, tmp_path_factory):
    if not programs(request.param):
        pytest.skip(f"needs {request.param} and {PROGRAMS[request.param][1]} on PATH")
    yield (page := launch(request.param, tmp_path_factory.mktemp("downloads")))
    page.browser.quit()


@pytest.fixture
def page(browser, server, film):
    browser.browser.get(server.address)
    browser.run("sessionStorage.clear()")
    browser.open(server.address, film)
    return browser


def shows(page, point, colour):
    return until(lambda: error(page.colour_at(point), colour) < 12, f"{colour} at {point}")


def test_painting_comparing_and_exporting(page, server, film):
    source = [*open_clip(film).frames()]
    page.drag((20, 30), (40, 30), (60, 30))
    page.settled()
    shows(page, (40, 30), RED)
    page.press(Keys.RIGHT)
    page.press(Keys.RIGHT)
    page.settled()
    shows(page, (11, 30), RED)  # it has moved with the picture
    page.press("c")
    shows(page, (11.5, 30.5), source[2][30, 11])
    page.press("c")
    page.press("0")
    page.press(Keys.CONTROL, "z")
    page.find("#viewer[data-frame='0']")
    shows(page, (40.5, 30.5), source[0][30, 40])
    page.press(Keys.CONTROL, Keys.SHIFT, "z")
    page.press("e")
    page.drag((60, 30), (70, 30))
    page.settled()
    shows(page, (60.5, 30.5), source[0][30, 60])
    page.press("i")
    page.drag((90.5, 60.5))
    picked = bytes.fromhex(page.find("[name=colour]").get_property("value")[1:])
    assert error([*picked], source[0][60, 90]) < 8
    page.press(Keys.SPACE)
    page.find("#viewer:not([data-frame='0'])")
    assert len(page.texts("#marks .cut")) == 1
    page.press(Keys.CONTROL, "e")
    page.click("#export .primary")
    assert error(frame_at(open_clip(page.downloaded("*.mp4")), 2)[30, 30], RED) < 20


def test_pictures_and_selections(page, film, tmp_path):
    painting = tmp_path / "0000.png"
    write_image(painting, strokes(frame_at(open_clip(film), 7)))
    page.drop(painting, how="paste")
    assert "fits better than frame 0" in page.says(".toast", "is on frame 7")
    page.find("#viewer[data-frame='7']")
    page.go_to(0)
    write_image(logo := tmp_path / "logo.png", np.full((90, 30, 3), BLUE, np.uint8))
    page.drop(logo)
    shows(page, (56, 36), BLUE)
    page.drag((60.8, 21.6), (100, 10))
    page.press(Keys.ENTER)
    page.settled()
    shows(page, (80, 20), BLUE)
    page.press("l")
    page.drag((5, 5), (70, 5), (70, 65), (5, 65))
    page.command("outside")
    page.says("#edits", "Mask, paint outside")
    page.press("b")
    page.settled()
    shows(page, (80, 20), BLUE)
    assert error(page.colour_at((56, 36)), BLUE) > 30
    page.drop(film, "video/mp4", name="<img src=a>.mp4")  # which leaves this project as it is
    page.says("h1", "<img src=a>.mp4")
    page.browser.back()
    page.says("#edits", "Mask")


@in_one_browser
def test_a_prompt_changes_nothing_until_a_variation_is_chosen(page, server):
    page.find("textarea").send_keys("red shapes")
    revision = server.journal(page).revision
    page.click("#prompt button")
    page.find(".variations :nth-child(4)")
    journal = server.journal(page)
    assert len({*journal.offer.pictures}) == 4
    assert journal.work is journal.works[revision]
    page.click(".variations :nth-child(2)")
    page.saved()
    assert journal.at(-1).keyframes[0].step.picture == journal.offer.pictures[1]


def test_paint_outlasts_a_dropped_line_a_reload_back_a_second_tab_and_a_kill(browser, server, film):
    page, rows = browser, iter(range(8, 72, 14))
    painted = []

    def paint():
        painted.append((30, y := next(rows)))
        page.drag((20, y), (40, y))

    def check():
        page.ready()
        page.settled()
        for point in painted:
            shows(page, point, RED)
        assert server.journal(page).revision == len(painted)

    with Line(server.port) as line:
        page.open(line.address, film)
        page.go_to(3)
        page.settled()
        line.loses = {"down"}  # the stroke arrives, again and again, but no answer does
        paint()
        page.says("#saved", "Keeping 1 change")
        line.loses = {"up", "down"}
        paint()
        page.says("#saved", "Keeping 2 changes")
        shows(page, painted[-1], RED)
        line.loses = ()
        check()
        line.loses = {"up", "down"}
        paint()
        address = page.browser.current_url
        page.browser.get("about:blank")
        line.loses = ()
        page.browser.get(address)
        check()
        page.browser.refresh()
        check()
        page.command("back")
        page.says("#projects", film.name)
        page.browser.back()
        first = page.browser.current_window_handle
        page.browser.switch_to.new_window("window")
        page.browser.get(address)
        page.ready()
        paint()
        page.saved()
        page.browser.close()
        page.browser.switch_to.window(first)
        check()
        server.process.kill()
        server.process.wait()
        paint()
        page.says("#saved", "cannot be reached")
        server.start()
        check()
        page.browser.get("about:blank")


def test_stale_frames_look_stale(page):
    page.drag((20, 30), (40, 30))
    page.go_to(2)
    page.settled()
    page.command("rendering")
    page.says("#rendering", "Paused")
    page.go_to(0)
    page.drag((20, 55), (40, 55))
    page.go_to(2)
    page.says("#badge", "Out of date")
    assert error(page.colour_at((26, 30)), RED) > 20
    page.command("rendering")
    page.settled()
    shows(page, (26, 30), RED)
    shows(page, (26, 55), RED)


@in_one_browser
def test_a_pen_has_pressure_and_two_fingers_zoom(page, server):
    page.drag((20, 30), (40, 30), (60, 30), kind="pen", pressures=[0.25, 0.5, 1])
    page.drag((20, 50), (40, 50), kind="touch")
    zoom, builder = page.texts("#zoom"), ActionBuilder(page.browser)
    for name, ends in (("left", [(50, 36), (35, 36)]), ("right", [(60, 36), (75, 36)])):
        finger, (start, end) = builder.add_pointer_input("touch", name), page.spots(ends)
        finger.create_pointer_move(0, *start, "viewport")
        finger.create_pointer_down(button=0)
        finger.create_pointer_move(50, *end, "viewport")
        finger.create_pointer_up(0)
    builder.perform()
    until(lambda: int(page.texts("#zoom")[0][:-1]) > 2 * int(zoom[0][:-1]))
    page.saved()
    touch, pen = (each.step for each in server.journal(page).work.keyframes[0].downwards())
    assert ([x[2] for x in pen.points], [x[2] for x in touch.points]) == ([0.25, 0.5, 1], [1, 1])


def test_a_download_that_hangs_is_cancelled_and_one_that_fails_is_explained(page, hub):
    hub.hangs = True
    hub.asked.clear()
    page.press("w")
    page.drag((40, 30))
    page.says("#jobs", "Downloading")
    until(hub.asked.is_set)
    hub.hangs = False
    page.click("#jobs button")
    page.says(".toast", "Cancelled")
    page.drag((40, 30))
    assert "lasso" in page.says(".toast.error", "SAM")


def test_signing_in(browser, tmp_path):
    with serve(password="open sesame", projects=tmp_path) as address:
        browser.browser.get(address)
        for password, part, words in (("no", "dialog", "not the"), ("open sesame", "main", "MB")):
            browser.find("[name=password]").clear()
            browser.find("[name=password]").send_keys(password, Keys.ENTER)
            browser.says(part, words)
        assert not browser.texts("dialog")
