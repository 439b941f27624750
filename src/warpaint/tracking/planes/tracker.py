"""Follow the surface that a mark lies on: where it is, what covers it, and how it is lit."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from warpaint.bookmarks import Bookmark, Stage
from warpaint.images import Field, Image
from warpaint.tracking.fields import grey, shrink
from warpaint.tracking.flow import DIS
from warpaint.tracking.planes.appearance import Appearance
from warpaint.tracking.planes.chart import Chart, View, Window
from warpaint.tracking.planes.lens import Lens
from warpaint.tracking.planes.mesh import Nodes, transformed
from warpaint.tracking.planes.registration import Reference, Registration
from warpaint.tracking.planes.search import Search
from warpaint.tracking.planes.shading import shade
from warpaint.tracking.planes.textures import Texture, ramp

MOMENTUM = 0.9  # of its speed, what a surface is expected to keep
INERTIA = 0.002  # a mean squared detail that another guess must match, beyond going straight on
LOST = 0.08  # shares of the surface's texture that match
DOUBTFUL = 0.3
FOUND = 0.25
UNEXPLAINED = 0.35  # the share of other colours at which a surface without texture is lost
LEAST_LOOK = 0.3  # of the keyframe's texture: a match with less of the latest look counts for less
BOLD = (4, 20)  # levels of contrast
BOLD_SAY = 6  # what the boldest edges have, on top of the 1 that faint texture has
LOOK_SAY = 0.2  # beside 1 for the keyframe
BLANK = 0.03  # a mean squared texture: a surface with less cannot be told to be lost
SEARCH_EVERY = 4  # frames
PROBE_EVERY = 2  # frames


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
    agreement: float  # the share of texture that matches the keyframe or the latest look
    anchored: float  # the keyframe alone


class SurfaceTracker(Stage):
    """Call it with each frame in turn, leading away from the keyframe."""

    REMEMBERS = ("nodes", "speed", "count", "missing")

    def __init__(self, chart: Chart) -> None:
        self.chart, self.mesh = chart, chart.mesh
        self.registration, self.search = Registration(chart), Search(chart)
        self.appearance, self.lens = Appearance(chart, DIS.check), Lens(chart)
        key = chart.key
        bold = 1 + BOLD_SAY * ramp(key.texture.contrast, *BOLD)
        self.own = chart.own * shrink(key.inside, 5) * bold
        self.key = Reference(key.texture, self.own)
        self.blank = np.average(key.texture.power, weights=self.own + 1e-9) < BLANK
        self.nodes, self.speed = self.mesh.rest, np.zeros_like(self.mesh.rest)
        self.count = np.array(0)  # frames since the keyframe
        self.missing = np.array(False)

    def __call__(self, frame: Image) -> Pose | None:
        """None while the surface is hidden or out of view."""
        self.count, lately = np.array(self.count + 1), Texture(grey(self.appearance.look))
        fit = self._followed(frame, lately)
        if found := self._found(frame, fit):
            fit, self.nodes, lately = found, found.nodes, self.chart.key.texture
            self.appearance.forget()
        elif self._lost(fit):
            self.speed, self.missing = MOMENTUM * self.speed, np.array(True)
            self.nodes = self.nodes + self.speed
            return None
        motion = self.mesh.affine(fit.nodes - self.nodes, self.chart.near_cells)
        self.speed = transformed(self.mesh.rest, motion)
        self.nodes, self.missing = fit.nodes, np.array(False)
        sight = self.appearance(fit.view, lately, probe=self.count % PROBE_EVERY == 1)
        return Pose(
            fit.nodes,
            sight.visible,
            shade(self.chart, fit.view.colour, sight.shown),
            *self.lens(fit.view, sight.matching, fit.nodes, self.speed),
            confidence=1 if self.blank else min(fit.agreement / DOUBTFUL, 1),
        )

    def bookmark(self) -> dict[str, NDArray[Any]]:
        return super().bookmark() | self.appearance.bookmark() | self.lens.bookmark()

    def resume(self, bookmark: Bookmark) -> None:
        super().resume(bookmark)
        self.appearance.resume(bookmark)
        self.lens.resume(bookmark)

    def _followed(self, frame: Image, lately: Texture) -> Fit:
        seen = self.appearance
        usable = self.own * (1 - seen.foreign) * seen.clear
        look = Reference(lately, usable, LOOK_SAY).native_to(self.key)
        ahead = self.nodes + MOMENTUM * self.speed
        window = Window(self.chart, frame, ahead)
        guesses = [(nodes, window.view(nodes)) for nodes in (ahead, self.nodes)]
        if (stepped := self.registration.stepped(*guesses[0], look)) is not None:
            guesses.append((stepped, window.view(stepped)))
        inertia = INERTIA * self.key.weights[1].sum() * (np.arange(len(guesses)) == 0)
        start = guesses[np.argmax([look.matched(view, 1) for _, view in guesses] + inertia)][0]
        nodes = self.registration.fitted(start, window, self.key, look)
        view = window.view(nodes)
        anchored = self.key.agreement(view, 1)
        agreement = look.agreement(view, 1, LEAST_LOOK * self.key.amount(1))
        return Fit(nodes, view, max(anchored, agreement), anchored)

    def _lost(self, fit: Fit) -> bool:
        """Cloth that creases anew has lost its texture too, but keeps its colours."""
        if self.missing:
            return fit.agreement < FOUND
        gone = fit.agreement < LOST and not self.blank
        return gone and self.appearance.unexplained(fit.view) > UNEXPLAINED

    def _found(self, frame: Image, rival: Fit) -> Fit | None:
        """A place that matches the keyframe far better than the track does, if that is in doubt."""
        if self.blank or rival.anchored > DOUBTFUL:
            return None
        adrift = bool(self.missing) or rival.agreement < DOUBTFUL
        bar = max(FOUND, rival.anchored + LOST) if adrift else rival.anchored + DOUBTFUL
        key = Reference(self.chart.key.texture, self.own * (1 - self.appearance.foreign))
        for guess in self._guesses(frame, adrift=adrift):
            window = Window(self.chart, frame, guess)
            if key.agreement(window.view(guess), 1) > bar / 3:
                nodes = self.registration.fitted(guess, window, key)
                view = window.view(nodes)
                if (agreement := min(key.agreement(view, level) for level in (0, 1))) > bar:
                    return Fit(nodes, view, agreement, agreement)
        return None

    def _guesses(self, frame: Image, *, adrift: bool) -> Iterator[Nodes]:
        """A track that only follows the latest look may be on a look-alike, and is checked too."""
        if adrift or self.count % SEARCH_EVERY == 0:
            yield from self.search.by_template(frame, self.nodes)
        if adrift and self.count % SEARCH_EVERY == 0:
            yield from self.search.by_landmarks(frame)
