"""What a surface has looked like lately, and which parts of it show now."""

from typing import NamedTuple

import numpy as np

from warpaint.bookmarks import Stage
from warpaint.images import Field
from warpaint.tracking.chart import Chart, View, as_bytes, likeness, ramp, texture
from warpaint.tracking.cover import (
    change,
    erased,
    in_front,
    lit,
    log_gain,
    spread,
    things,
    visibility,
)
from warpaint.tracking.fields import grey, grow, mean, scaled, shrink, size
from warpaint.tracking.flow import Flow, length, warp
from warpaint.tracking.registration import MATCHING

LOOK_RATE = 0.7  # a frame's share of the latest look
MEMORY_RATE = 0.15  # and of the memory, which must not take in a thing that creeps over it
SUSPECT = (0.7, 0.35)  # amounts of change: from none of that share to all of it
LIGHT_WINDOW = 21  # pixels
STEADY = (0.6, 0.85)  # shares of texture that match: a surface that keeps less may lose some
SLIDING = 1.5  # pixels: what has moved further against the mesh is not on the surface
SAME_TEXTURE = 0.8  # a correlation
CLEARLY = 0.4  # a lesser correlation, by this much, is another texture's
SLIDING_WINDOW = 13  # pixels
SAME_COLOUR = 24  # levels, in all channels together
HEALING = 0.2  # of a pixel's claim to be foreign, what it loses in a frame when it matches


class Sight(NamedTuple):
    visible: Field  # 0 behind other things, with their soft edges
    shown: Field  # 1 well clear of them, and on the keyframe's own surface
    matching: Field  # where that also has the keyframe's texture


class Appearance(Stage):
    """All of it lies on the chart."""

    REMEMBERS = ("look", "memory", "cover", "foreign", "steady")

    def __init__(self, chart: Chart, flow: Flow) -> None:
        self.chart, self.flow = chart, flow
        self.texture = texture(grey(chart.key.colour))
        self.foreign = np.zeros(chart.mesh.shape, np.float32)  # seen to move on its own
        self.steady = np.array(1.0)  # the share of what shows that matches the keyframe
        self.forget()

    def forget(self) -> None:
        self.look = self.memory = self.chart.key.colour
        self.cover = np.zeros(self.chart.mesh.shape, bool)

    @property
    def clear(self) -> Field:
        return 1 - grow(self.cover.view(np.uint8), 5).astype(np.float32)

    def __call__(self, view: View) -> Sight:
        now, key = view.colour, self.chart.key
        seen = texture(grey(now))
        alike = likeness(self.texture, seen)[0]
        self.foreign = self._foreign(now, seen, alike)
        drift = mean(change(now, self.memory), 3)
        gone = np.minimum(erased(seen, self.texture), erased(seen, texture(grey(self.look))))
        amount = np.minimum(drift, mean(change(now, key.colour), 3))
        amount += gone * np.float32(np.interp(self.steady, STEADY, (0, 1)))
        changed = things(self.chart, amount, view.inside * key.inside > 0, self.cover)
        self.cover = in_front(changed, self.foreign > 0.5)
        visible, clear = visibility(view, self.look, self.cover), self.clear * view.inside
        self.look = _followed(self.look, now, clear, LOOK_RATE * clear)
        rate = MEMORY_RATE * clear * np.maximum(ramp(amount, *SUSPECT), 0.2)
        self.memory = _followed(self.memory, now, clear, rate)
        shown = clear * (1 - self.foreign) * key.inside
        matching = ramp(alike, *MATCHING) * shown
        say = np.square(self.texture) * self.chart.near
        self.steady = np.array((say * matching).sum() / ((say * shown).sum() + 1e-6), np.float64)
        return Sight(visible, shown, matching * self.chart.near)

    def _foreign(self, now: Field, seen: Field, alike: Field) -> Field:
        """The keyframe's texture that has turned up elsewhere belongs to some other thing."""
        key = self.chart.key.colour
        flow = self.flow(as_bytes(self.texture), as_bytes(seen))
        there = likeness(self.texture, warp(seen, flow), SLIDING_WINDOW)[0]
        slid = (there > SAME_TEXTURE) & (there > alike + CLEARLY) & (length(flow) > SLIDING)
        slid &= (mean(size(warp(now, flow) - key), 5) < SAME_COLOUR) & ~self.cover
        patches = grow(shrink(slid.view(np.uint8), 5), 5)
        return (self.foreign + patches - np.float32(HEALING) * (alike > SAME_TEXTURE)).clip(0, 1)


def _followed(old: Field, now: Field, clear: Field, rate: Field) -> Field:
    """What is hidden takes the light of what lies beside it, or there would be a seam."""
    light = np.exp(spread(log_gain(now, old), clear, LIGHT_WINDOW) * (1 - clear))
    old = lit(old, light).clip(0, 255)
    return old + scaled(now - old, rate)
