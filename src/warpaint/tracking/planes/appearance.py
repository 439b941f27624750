"""What a surface has looked like lately, and which parts of it show now."""

from typing import NamedTuple

import cv2
import numpy as np

from warpaint.bookmarks import Stage
from warpaint.images import Field
from warpaint.tracking.fields import grow, local_mean, mean, scaled, shrink, size
from warpaint.tracking.flow import Flow, Mask, length, warp
from warpaint.tracking.planes.chart import Chart, View
from warpaint.tracking.planes.colours import BINS, binned, histogram
from warpaint.tracking.planes.cover import (
    STRONG,
    change,
    erased,
    in_front,
    lit,
    log_gain,
    things,
    visibility,
)
from warpaint.tracking.planes.shading import weighted_median
from warpaint.tracking.planes.textures import MATCHING, Texture, correlation, ramp

LOOK_RATE = 0.7  # a frame's share of the latest look
MEMORY_RATE = 0.15  # and of the memory, which must not take in a thing that creeps over it
SUSPECT = (0.8, 0.4)  # amounts of change: from the least of that share to all of it
LEAST_TRUST = 0.1
LIGHT = (0.4, 2.2)  # the gains that light can explain on a blank surface, since the keyframe
RECENT_LIGHT = (0.6, 1.7)  # and since the memory
LIGHT_WINDOW = 21  # pixels
STEADY = (0.6, 0.85)  # shares of texture that match: a surface that keeps less may lose some
STEADY_RATE = 0.3
ERASED = (1.5, 0.4)  # where texture is gone: how much more a change counts, and what is added
KEPT = (0.75, 0.9)  # correlations: a texture that is still there is not covered, in any light
LIKE_COVER = 0.7  # the amount of change that is added for a colour that only covers have
LIKE_SURFACE = 0.5  # the share of a change that is waived for one that only the surface has
RARE = 10  # pixels: a colour that fewer have says nothing
COVER_MEMORY = 0.6  # of the count of a cover's colours, what is kept for a frame
DIFFERENT = (20, 50)  # levels in all channels together, light or no light
SLIDING = 1.5  # pixels: what has moved further against the mesh is not on the surface
SAME_TEXTURE = 0.8  # a correlation
CLEARLY = 0.4  # a lesser correlation, by this much, is another texture's
SLIDING_WINDOW = 13  # pixels
MATT = 0.86  # a share of texture that matches: on a surface with less, reflections slide too
CORNER = 0.05  # the least structure of a texture across its main direction
UNTOUCHED = (2, 8)  # levels in all channels together: from beside such a thing to on it
SPREAD = 5  # pixels: the window round a sliding texture that belongs with it
PASSING = 1.7  # the amount of change that such a thing counts for
SAME_COLOUR = 24  # levels, in all channels together
RIM = 7  # pixels: the window around a foreign thing in which a change may be its own
STRANGE = 0.7  # how surely a colour belongs to foreign things
HEALING = 0.2  # of a pixel's claim to be foreign, what it loses in a frame when it matches


class Sight(NamedTuple):
    visible: Field  # 0 behind other things, with their soft edges
    shown: Field  # 1 well clear of them, and on the keyframe's own surface
    matching: Field  # where that also has the keyframe's texture


class Appearance(Stage):
    """All of it lies on the chart."""

    REMEMBERS = (
        "look",
        "memory",
        "cover",
        "cover_colours",
        "foreign",
        "steady",
        "exposure",
        "last",
        "passing",
    )

    def __init__(self, chart: Chart, flow: Flow) -> None:
        self.chart, self.flow = chart, flow
        self.texture, self.bins = chart.key.texture, binned(chart.key.colour)
        self.own_colours = histogram(self.bins, chart.own**2 * chart.key.inside)
        self.cover_colours = np.zeros(BINS**3, np.float32)
        self.foreign = np.zeros(chart.mesh.shape, np.float32)  # seen to move on its own
        self.steady = np.array(1.0)  # the share of what shows that matches the keyframe
        self.exposure = np.array(1.0)  # the gain of most of that
        self.forget()

    def forget(self) -> None:
        self.look = self.memory = self.chart.key.colour
        self.cover = np.zeros(self.chart.mesh.shape, bool)
        self.last, self.passing = self.texture.light, np.zeros(self.cover.shape, np.float32)

    @property
    def clear(self) -> Field:
        return 1 - grow(self.cover.view(np.uint8), 5).astype(np.float32)

    def unexplained(self, view: View) -> float:
        """The share of the mark's surroundings that is out of view, or has other colours."""
        same = (self._change(view.colour) < 1) * view.inside * ~self.cover
        return 1 - float(np.average(same, weights=self.chart.own * self.chart.key.inside + 1e-9))

    def __call__(self, view: View, lately: Texture, *, probe: bool) -> Sight:
        """`lately` is the look's texture. To `probe` for foreign things is slow, and can wait."""
        now, key = view.colour, self.chart.key
        alike = self.texture.likeness(view.texture)
        if probe:
            self.foreign = self._foreign(view, alike)
        amount = self._covered(view, lately, alike)
        visible, clear = visibility(view, self.look, self.cover), self.clear * view.inside
        trust = clear * ramp(amount, *SUSPECT)
        # What is hidden takes the light of what lies beside it, or there would be a seam.
        light = local_mean(log_gain(now, self.look), trust, LIGHT_WINDOW) * (1 - clear) * LOOK_RATE
        look = lit(self.look, np.exp(light)).clip(0, 255)
        self.look = look + scaled(now - look, LOOK_RATE * clear)
        rate = np.float32(MEMORY_RATE) * np.maximum(trust, np.float32(LEAST_TRUST) * clear)
        self.memory = self.memory + scaled(now - self.memory, rate)
        shown = trust * (1 - self.foreign) * key.inside
        matching = ramp(alike, *MATCHING) * shown
        say = self.texture.power * self.chart.own
        steady = (say * matching).sum() / ((say * shown).sum() + 1e-6)
        self.steady = np.array(self.steady + STEADY_RATE * (steady - self.steady), np.float64)
        if (shown * self.chart.near).sum() > self.chart.near.sum() / 2:
            gain = weighted_median(log_gain(now, key.colour), shown)
            self.exposure = np.array(np.exp(gain), np.float64)
        return Sight(visible, shown, matching * self.chart.own)

    def _change(self, now: Field) -> Field:
        exposure = float(self.exposure)
        light = LIGHT[0] * min(exposure, 1) ** 0.5, LIGHT[1] * max(exposure, 1) ** 0.5
        changes = change(now, self.chart.key.colour, light), change(now, self.memory, RECENT_LIGHT)
        return np.minimum(*(mean(amount, 3) for amount in changes))

    def _covered(self, view: View, lately: Texture, alike: Field) -> Field:
        """Find the cover. How much each pixel has changed, where 1 is plainly."""
        now, known = view.colour, view.inside * self.chart.key.inside > 0
        gone = np.minimum(*(erased(view.texture, then) for then in (self.texture, lately)))
        steady = np.float32(np.interp(self.steady, STEADY, (0, 1)))
        amount = self._change(now)
        plain = shrink((amount > STRONG).view(np.uint8), 7)
        amount += steady * gone * (ERASED[0] * amount + ERASED[1])
        # Beside a plain cover, its motion would only spill over its edge.
        passing = self._passing(view, alike) * (1 - grow(plain, 4 * SLIDING_WINDOW))
        amount += PASSING * passing * ramp(size(now - self.memory), *UNTOUCHED)
        kept = shrink(ramp(alike, *KEPT), 5)
        amount *= 1 - kept
        amount = self._by_colour(now, amount, kept, known)
        self.cover = in_front(things(self.chart, amount, known, self.cover), self._overhang())
        return amount

    def _passing(self, view: View, alike: Field) -> Field:
        """What slides over the surface with a texture of its own, whatever its colour.

        A shadow's edge slides too, but runs only one way. Once seen, a cover is followed.
        """
        now, last = view.texture, Texture(self.last)
        flow, self.last = self.flow(now.image, last.image), now.light
        moved, stayed = (
            correlation(now.detail, then, SLIDING_WINDOW)
            for then in (warp(last.detail, flow), last.detail)
        )
        slides = (moved > SAME_TEXTURE) & (moved > stayed + CLEARLY) & (length(flow) > SLIDING)
        slides &= cv2.cornerMinEigenVal(now.detail, SLIDING_WINDOW) > CORNER
        follows = warp(self.passing, flow) * (moved > np.maximum(stayed + CLEARLY / 2, MATCHING[0]))
        passing = np.maximum(grow(slides.view(np.uint8), SPREAD), follows) * (self.steady > MATT)
        self.passing = passing * ramp(alike, *MATCHING[::-1])
        return self.passing

    def _by_colour(self, now: Field, amount: Field, kept: Field, known: Mask) -> Field:
        """A thing that plainly covers some of the surface gives away its less plain parts."""
        plain = shrink((known & (amount > STRONG) & (self.foreign < 0.5)).view(np.uint8), 3)
        bins = binned(now)
        self.cover_colours = COVER_MEMORY * self.cover_colours + histogram(bins, plain)
        front, own = self.cover_colours[bins], (self.own_colours + histogram(bins, kept))[bins]
        leaning = mean((front - own) / (front + own + RARE), 3)
        different = ramp(mean(size(now - self.memory), 3), *DIFFERENT) * (1 - kept)
        waived = LIKE_SURFACE * (-leaning).clip(0) * np.minimum(amount, 1)
        return amount + LIKE_COVER * leaning.clip(0) * different - waived

    def _overhang(self) -> Mask:
        """What may be the scene beyond the surface: it has slid, and has other colours."""
        slid = grow((self.foreign > 0.5).view(np.uint8), RIM)
        if not slid.any():
            return slid.view(bool)
        held = (1 - slid) * (self.chart.away < RIM)
        beyond, on = (histogram(self.bins, x / (x.sum() + 1))[self.bins] for x in (slid, held))
        return slid.view(bool) & (
            grow(mean(beyond / (beyond + on + np.float32(1e-9)), 3), 3) > STRANGE
        )

    def _foreign(self, view: View, alike: Field) -> Field:
        """The keyframe's texture that has turned up elsewhere belongs to some other thing."""
        now, key = view.colour, self.chart.key.colour
        flow = self.flow(self.texture.image, view.texture.image)
        there = correlation(self.texture.detail, warp(view.texture.detail, flow), SLIDING_WINDOW)
        slid = (there > SAME_TEXTURE) & (there > alike + CLEARLY) & (length(flow) > SLIDING)
        slid &= (mean(size(warp(now, flow) - key), 5) < SAME_COLOUR) & ~self.cover
        patches = grow(shrink(slid.view(np.uint8), 5), 5)
        return (self.foreign + patches - np.float32(HEALING) * (alike > SAME_TEXTURE)).clip(0, 1)
