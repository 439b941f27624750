"""The editor in a real browser, worked as a person would."""

import io
import os
import shutil
import time
from contextlib import suppress

import numpy as np
import PIL.Image
from selenium import webdriver
from selenium.common import WebDriverException
from selenium.webdriver.common.actions.action_builder import ActionBuilder
from selenium.webdriver.common.actions.pointer_input import PointerInput

PATIENCE = 180  # seconds
PROGRAMS = {
    "chromium": (("chromium", "chromium-browser"), "chromedriver"),
    "firefox": (("firefox-esr", "firefox"), "geckodriver"),
}
QUIET = [
    *("--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-sync"),
    *("--disable-component-update", "--no-first-run", "--disable-dev-shm-usage"),
]
DROP = """const [type, name, kind, bytes] = arguments, data = new DataTransfer();
  data.items.add(new File([new Uint8Array(bytes)], name, {type: kind}));
  const event = new Event(type, {bubbles: true, cancelable: true});
  document.body.dispatchEvent(Object.assign(event,
    type === "paste" ? {clipboardData: data} : {dataTransfer: data}));"""
IS_CURRENT = """const project = new URLSearchParams(location.search).get("project");
  return fetch(`${location.origin}/api/projects/${project}/view`).then((answer) => answer.json())
    .then((view) => view.revision == document.querySelector("#viewer").dataset.revision
      && view.jobs.every((job) => !["waiting", "running"].includes(job.status)));"""


def until(condition, what="a condition"):
    """Its first true value. An element that is not there yet counts as false."""
    end = time.monotonic() + PATIENCE
    while time.monotonic() < end:
        with suppress(WebDriverException):
            if found := condition():
                return found
        time.sleep(0.03)
    raise AssertionError(f"waited in vain for {what}")


def programs(name):
    """The paths of a browser and its driver, or None."""
    browsers, driver = PROGRAMS[name]
    found = os.environ.get(name.upper()) or next(filter(None, map(shutil.which, browsers)), None)
    return (found, shutil.which(driver)) if found and shutil.which(driver) else None


def launch(name, downloads, size=(1200, 800)):
    program, driver = programs(name)
    if name == "firefox":
        options = webdriver.FirefoxOptions()
        options.add_argument("-headless")
        options.set_preference("browser.download.folderList", 2)
        options.set_preference("browser.download.dir", str(downloads))
        options.set_preference("browser.download.alwaysOpenPanel", False)
        start, service = webdriver.Firefox, webdriver.FirefoxService(driver)
    else:
        options = webdriver.ChromeOptions()
        as_root = hasattr(os, "geteuid") and os.geteuid() == 0
        for flag in ("--headless", *QUIET, *["--no-sandbox"] * as_root):
            options.add_argument(flag)
        saving = {
            "download.default_directory": str(downloads),
            "profile.default_content_setting_values.automatic_downloads": 1,
        }
        options.add_experimental_option("prefs", saving)
        start, service = webdriver.Chrome, webdriver.ChromeService(driver)
    options.binary_location = program
    browser = start(options=options, service=service)
    browser.set_window_size(*size)
    return Page(browser, downloads)


class Page:
    """Points are in the picture's own pixels."""

    def __init__(self, browser, downloads):
        self.browser, self.downloads = browser, downloads
        self.run = browser.execute_script

    def find(self, selector):
        return until(lambda: self.browser.find_element("css selector", selector), selector)

    def texts(self, selector):
        script = "return [...document.querySelectorAll(arguments[0])].map((e) => e.textContent)"
        return self.run(script, selector) or []  # Firefox gives None while it changes pages

    def says(self, selector, words):
        return until(lambda: [x for x in self.texts(selector) if words in x], f"{words!r}")[0]

    def click(self, selector):
        """Once it is there and enabled."""

        def clicked():
            target = self.browser.find_element("css selector", selector)
            return target.is_enabled() and not target.click()

        until(clicked, selector)

    def command(self, name):
        self.click(f"[data-command={name}]")

    def press(self, *keys):
        """All but the last are held."""
        actions = webdriver.ActionChains(self.browser)
        for key in keys:
            actions.key_down(key)
        for key in reversed(keys):
            actions.key_up(key)
        actions.perform()

    def set(self, name, value):
        """A slider, a colour or a list."""
        self.run(
            """const input = document.getElementsByName(arguments[0])[0];
            input.value = arguments[1];
            for (const type of ["input", "change"])
              input.dispatchEvent(new Event(type, {bubbles: true}));""",
            *(name, value),
        )

    def choose(self, opener, path):
        """Click what opens the browser's file dialog, and answer that."""
        self.run("document.querySelector('#file').onclick = (event) => event.preventDefault()")
        self.click(opener)
        self.find("#file").send_keys(str(path))

    def drop(self, path, kind="image/png", how="drop", name=None):
        self.run(DROP, how, name or path.name, kind, [*path.read_bytes()])

    def open(self, address, path):
        self.browser.get(address)
        self.says("#limit", "MB")
        self.choose("#open", path)
        self.ready()

    def ready(self):
        self.find("#viewer[data-frame]")

    def go_to(self, frame):
        self.click("#frame")
        self.press(webdriver.Keys.CONTROL, "a")
        self.find("#frame").send_keys(str(frame), webdriver.Keys.ENTER)
        self.find(f"#viewer[data-frame='{frame}']")

    def spots(self, points):
        """On the page."""
        self.drawn()
        box = self.find("#viewer")
        scale, left, top = map(float, box.get_attribute("data-camera").split(","))
        left, top = left + box.rect["x"], top + box.rect["y"]
        return [(round(left + scale * x), round(top + scale * y)) for x, y in points]

    def drag(self, *points, kind="mouse", pressures=None):
        builder = ActionBuilder(self.browser, mouse=PointerInput(kind, kind), duration=0)
        pointer, (first, *others) = builder.pointer_action.source, self.spots(points)
        force = [{"pressure": p} for p in pressures] if pressures else [{}] * len(points)
        pointer.create_pointer_move(0, *first, "viewport")
        pointer.create_pointer_down(button=0, **force[0])
        for spot, more in zip(others, force[1:], strict=True):
            pointer.create_pointer_move(20, *spot, "viewport", **more)
        pointer.create_pointer_up(0)
        builder.perform()

    def drawn(self):
        self.run("return new Promise((drawn) => requestAnimationFrame(drawn))")

    def saved(self):
        self.drawn()
        self.find("#saved[data-state=saved]")

    def edits(self):
        return self.texts("#edits li > :first-child")

    def settled(self):
        """Wait for the true result of all that was done."""
        self.saved()
        until(lambda: self.run(IS_CURRENT), "the latest revision")
        self.find("#viewer[data-status=fresh][data-wet=false]")

    def colour_at(self, point):
        """As the screen shows it."""
        screen = PIL.Image.open(io.BytesIO(self.browser.get_screenshot_as_png()))
        return np.array(screen.convert("RGB").getpixel(self.spots([point])[0]))

    def downloaded(self, pattern):
        def whole():
            busy = [*self.downloads.glob("*.part"), *self.downloads.glob("*.crdownload")]
            return not busy and [x for x in self.downloads.glob(pattern) if x.stat().st_size]

        return until(whole, pattern)[0]
