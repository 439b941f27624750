"""How quickly the editor answers, in Chromium, on a server started here.

    python -m benchmarks.speed.page

The clip is the demo's at 960x540. Each time runs from the end of a stroke or from a key press to
the picture on the screen, so it holds the browser's own work, on the same cores.
"""

import os
import statistics
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from types import SimpleNamespace
from typing import Any, NamedTuple

from tests.web.browser import Page, launch, until
from tests.web.visitor import Visitor
from warpaint.api import CLIP, KEYFRAME
from warpaint.images import resize
from warpaint.media.read import open_clip
from warpaint.media.write import write_clip
from warpaint.web.rendering.preview import DRAFT, SECONDS
from warpaint.web.server import serve
from warpaint.web.work.actions import Setting

SERVERS_OWN = ("device", "model", "controlnet")
WIDTH, HEIGHT = 960, 540
REPEATS = 3
NEXT = 3  # frames after the stroke's

# Both go to frames as the arrow keys do, and wait until the viewer has drawn them.
WAITING = """const viewer = document.querySelector("#viewer");
  const { state, goTo } = await import("./js/state.js");
  const wait = async (isDone) => { do await new Promise(requestAnimationFrame); while (!isDone()) };
  const shown = (frame) => viewer.dataset.frame == frame
    && ["draft", "fresh"].includes(viewer.dataset.status);"""
AFTER_A_STROKE = """window.timed = (async () => { const [next, seconds, draft] = arguments; %s
  const { frame, view: { revision } } = state, times = [], count = seconds * state.about.fps;
  await new Promise((end) => viewer.addEventListener("pointerup", end, { once: true }));
  const start = performance.now(), lap = () => times.push((performance.now() - start) / 1000);
  const covered = (isGood) => Array.from({ length: count }, (_, n) => frame + n).every((at) =>
    state.view.frames.some(([from, to, name]) => from <= at && at < to && isGood(name)));
  goTo(frame + next);
  await wait(() => viewer.dataset.revision > revision && shown(frame + next)); lap();
  await wait(() => covered(() => true)); lap();
  await wait(() => covered((name) => !name.endsWith(draft))); lap();
  return times })()"""
SCRUBBING = """return (async () => { const times = []; %s
  for (let step = 1; step < state.about.count; step++) {
    const frame = (29 * step) %% state.about.count, start = performance.now();
    goTo(frame);
    await wait(() => shown(frame));
    times.push(performance.now() - start);
  }
  return times })()"""


class Case(NamedTuple):
    painting: Path | None = None
    frame: int = 0
    is_busy: bool = False  # with the stroke before


CASES = {
    "on the bare clip": Case(),
    "on an oil look": Case(KEYFRAME),
    "on that, while it renders": Case(KEYFRAME, is_busy=True),
    "that makes a keyframe": Case(KEYFRAME, 20),
}


@contextmanager
def served(**options: Any) -> Iterator[tuple[str, Path]]:
    with TemporaryDirectory() as folder, serve(projects=f"{folder}/all", **options) as address:
        yield address, Path(folder)


def visit(command: str, arguments: list, options: dict) -> float:
    """For `benchmarks.speed`: seconds from the video's upload to the end of the download."""
    own = {name: options[name] for name in SERVERS_OWN if name in options}
    with served(**own) as (address, folder), Visitor(address) as visitor:
        start = time.perf_counter()
        visitor.open(Path(arguments[0]))
        for index, path in (key.split("=", 1) for key in options.get("keyframe", ())):
            visitor.add_painting(Path(path), int(index))
        if options.get("preview"):
            about = visitor.get(visitor.project).json()
            wanted = min(about["count"], round(SECONDS * about["fps"]))
            until(lambda: sum(run[1] - run[0] for run in visitor.view()["frames"]) >= wanted)
        elif command == "suggest":
            visitor.end_of(visitor.start(type="suggest"))
        else:
            what = "frame" if command == "frame" else "result"
            job = {"what": what, "frame": options.get("at", 0), "prompt": options.get("prompt")}
            visitor.fetch(visitor.start(type="export", **job), folder)
        return time.perf_counter() - start


def enlarged_demo(path: Path) -> Path:
    clip = open_clip(CLIP)
    like = SimpleNamespace(path=path.parent, files=[], width=WIDTH, height=HEIGHT, times=clip.times)
    write_clip(path, (resize(frame, (HEIGHT, WIDTH)) for frame in clip.frames()), like)
    return path


def at_rest(page: Page) -> None:
    page.settled()
    page.says("#rendering", "Up to date")


def after_a_stroke(page: Page, case: Case, number: int) -> list[float]:
    def stroke(y: int) -> None:
        page.drag((310, y), (340, y + 6), (380, y))

    page.go_to(case.frame + number * bool(case.frame))
    at_rest(page)
    if case.is_busy:
        stroke(250 - 20 * number)
        page.settled()  # which shows that the draft is over, and the model has begun
    page.run(AFTER_A_STROKE % WAITING, NEXT, SECONDS, DRAFT)
    stroke(300 + 20 * number)
    return page.run("return window.timed")


def cancelling(visitor: Visitor) -> float:
    """Until the job behind a running export has begun."""
    export, behind = (visitor.start(type="export") for _ in range(2))
    until(lambda: visitor.job(export)["progress"])
    start = time.perf_counter()
    visitor.delete(f"{visitor.project}/jobs/{export}")
    until(lambda: visitor.job(behind)["status"] != "waiting")
    seconds = time.perf_counter() - start
    visitor.delete(f"{visitor.project}/jobs/{behind}")
    return seconds


def report(name: str, figures: str) -> None:
    print(f"{name}: {figures} (load {os.getloadavg()[0]:.1f})", flush=True)


def measure(page: Page, address: str, clip: Path) -> None:
    for name, case in CASES.items():
        page.open(address, clip)
        if case.painting:
            page.drop(case.painting)
            page.says("#edits", "Keyframe")
        laps = [after_a_stroke(page, case, number) for number in range(REPEATS)]
        spans = [
            f"{statistics.median(x):.1f} s (most {max(x):.1f})" for x in zip(*laps, strict=True)
        ]
        report(f"a stroke {name}", "next frames {}, two seconds {}, final {}".format(*spans))
    at_rest(page)
    page.browser.refresh()
    at_rest(page)
    times = page.run(SCRUBBING % WAITING)
    report("scrubbing", f"{statistics.median(times):.0f} ms (most {max(times):.0f})")


def main() -> None:
    with TemporaryDirectory() as cache, served() as (address, folder):
        os.environ["WARPAINT_CACHE"] = cache
        page = launch("chromium", folder)
        page.browser.set_script_timeout(600)
        try:
            measure(page, address, clip := enlarged_demo(folder / "clip.mp4"))
        finally:
            page.browser.quit()
        with Visitor(address) as visitor:
            visitor.open(clip)
            visitor.add_painting(KEYFRAME)
            visitor.act(Setting(name="stick", value=1))  # so that none of it is stored yet
            report(
                "cancelling", f"{max(cancelling(visitor) for _ in range(REPEATS)):.2f} s at most"
            )


if __name__ == "__main__":
    main()
