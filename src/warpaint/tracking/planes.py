"""Follow the surface that a mark lies on: where it is, what covers it, and how it is lit."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from warpaint.bookmarks import Bookmark, Stage
from warpaint.images import Field, Image
from warpaint.tracking.appearance import Appearance
from warpaint.tracking.chart import Chart, View, Window
from warpaint.tracking.fields import shrink
from warpaint.tracking.flow import DIS
from warpaint.tracking.mesh import Nodes, transformed
from warpaint.tracking.optics import Lens, shade
from warpaint.tracking.registration import Reference, Registration
from warpaint.tracking.search import Search

MOMENTUM = 0.9  # of its speed, what a surface is expected to keep
LOST = 0.08  # shares of the surface's texture that match
DOUBTFUL = 0.3
FOUND = 0.25
BLANK = 0.03  # a mean squared texture: a surface with less cannot be told to be lost
LANDMARKS_EVERY = 4  # frames


class Pose(NamedTuple):
    """A surface in one frame. The fields are on its chart."""

    nodes: Nodes
    visible: Field
    shade: Field  # the gain of each channel
    smear: Nodes  # how far each node moved while the shutter was open
    defocus: float  # a deviation, in the nodes' pixels
    confidence: float


class Fit(NamedTuple):
    nodes: Nodes
    view: View
    agreement: float


class SurfaceTracker(Stage):
    """Call it with each frame in turn, leading away from the keyframe."""

    REMEMBERS = ("nodes", "speed", "missing")

    def __init__(self, chart: Chart) -> None:
        self.chart, self.mesh = chart, chart.mesh
        self.registration, self.search = Registration(chart), Search(chart)
        self.appearance, self.lens = Appearance(chart, DIS.check), Lens(chart)
        self.own = chart.near * shrink(chart.key.inside, 5)
        self.key = Reference.of(chart.key.colour, self.own)
        self.blank = np.average(self.key.textures[0] ** 2, weights=self.own + 1e-9) < BLANK
        self.nodes, self.speed = self.mesh.rest, np.zeros_like(self.mesh.rest)
        self.missing = np.array(0)  # frames since it was last seen

    def __call__(self, frame: Image) -> Pose | None:
        """None while the surface is hidden or out of view."""
        fit = self._followed(frame)
        if fit.agreement < DOUBTFUL and not self.blank:
            if found := self._found(frame, fit.agreement):
                fit, self.nodes = found, found.nodes
                self.appearance.forget()
            elif fit.agreement < (FOUND if self.missing else LOST):
                self.speed, self.missing = MOMENTUM * self.speed, np.array(self.missing + 1)
                self.nodes = self.nodes + self.speed
                return None
        motion = self.mesh.affine(fit.nodes - self.nodes, self.chart.near_cells)
        self.speed = transformed(self.mesh.rest, motion)
        self.nodes, self.missing = fit.nodes, np.array(0)
        sight = self.appearance(fit.view)
        return Pose(
            fit.nodes,
            sight.visible,
            shade(self.chart, fit.view.colour, sight.shown),
            *self.lens(fit.view.colour, sight.matching, fit.nodes, self.speed),
            confidence=1 if self.blank else min(fit.agreement / DOUBTFUL, 1),
        )

    def bookmark(self) -> dict[str, NDArray[Any]]:
        return super().bookmark() | self.appearance.bookmark() | self.lens.bookmark()

    def resume(self, bookmark: Bookmark) -> None:
        super().resume(bookmark)
        self.appearance.resume(bookmark)
        self.lens.resume(bookmark)

    def _followed(self, frame: Image) -> Fit:
        seen = self.appearance
        look = Reference.of(seen.look, self.own * (1 - seen.foreign) * seen.clear)
        ahead = self.nodes + MOMENTUM * self.speed
        window = Window(self.chart, frame, ahead)
        stepped = self.registration.stepped(ahead, window.view(ahead), look)
        guesses = [ahead, self.nodes] if stepped is None else [stepped, ahead, self.nodes]
        start = max(guesses, key=lambda nodes: look.agreement(window.view(nodes), 1))
        nodes = self.registration.fitted(start, window, self.key, look)
        view = window.view(nodes)
        return Fit(nodes, view, max(self.key.agreement(view, 1), look.agreement(view, 1)))

    def _found(self, frame: Image, rival: float) -> Fit | None:
        key = self.key.weighted(self.own * (1 - self.appearance.foreign))
        for guess in self._guesses(frame):
            window = Window(self.chart, frame, guess)
            if key.agreement(window.view(guess), 1) > LOST:
                nodes = self.registration.fitted(guess, window, key, None)
                view = window.view(nodes)
                agreement = min(key.agreement(view, level) for level in (0, 1))
                if agreement > max(FOUND, rival + LOST):
                    return Fit(nodes, view, agreement)
        return None

    def _guesses(self, frame: Image) -> Iterator[Nodes]:
        yield from self.search.by_template(frame, self.nodes)
        if self.missing % LANDMARKS_EVERY == 1:
            yield from self.search.by_landmarks(frame)
