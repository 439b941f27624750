"""Check each painting against the footage, to find the frame that it is of and how it lies there.

A name says where to expect a painting. Another frame must then fit better by a margin, counted in
standard errors over the picture's tiles, which means the same for a tight and for a loose painting.
"""

import math
from collections.abc import Mapping, Sequence
from functools import lru_cache, partial
from typing import NamedTuple

import cv2
import numpy as np

from warpaint.errors import WarpaintError
from warpaint.images import Field, Image, resize
from warpaint.media.clip import THUMBNAIL, Source
from warpaint.media.read import cover_at, frame_at
from warpaint.media.stills import label, read_layer, same_shape, wrong_shape
from warpaint.notices import Caution, Notify
from warpaint.project.footage import Footage
from warpaint.project.framing import (
    WHOLE,
    Framing,
    framed_outlines,
    framings,
    laid_on,
    reduced_layer,
    refined,
)
from warpaint.project.paintings import ByFrame, Painting
from warpaint.project.pictures import Given, by_frame, check_frame, named
from warpaint.tracking.fields import grey, mean
from warpaint.tracking.outlines import agreement, fits, outlines, significance, tiled

# Standard errors by which another reading of the name, any other frame, or a free framing must win.
LIKELY, CLEAR, CERTAIN = 1.5, 3.0, 5.0
FREE_GAIN = 1.15  # the least by which a free framing multiplies the fit
FINE = 384, 240  # the width and height at which framings are told apart
KEPT = 0.2  # of a frame's detailed pixels: as many left exactly as they were tell which it was
NEAR = 2  # frames
# Levels by which saving as JPEG changes the whole, and a neighbourhood's light and colour.
EXPORT_SHIFT, EXPORT_LIGHT, EXPORT_COLOUR = 2, 4, 14


class Fit(NamedTuple):
    frame: int
    framing: Framing
    tiles: Field


class Candidate:
    """A painting, with how it fits the frames that its name may mean, and the best of all."""

    def __init__(self, given: Given, source: Source, usual: Sequence[int]) -> None:
        self.given, self.name, self.painting = given, label(given.picture), Painting(given.picture)
        self.frames, self.counted = named(given, source.numbering, usual)
        self.usual, self.numbered = usual, given.frame is None and not {*self.frames} <= {*usual}
        layer, size = read_layer(given.picture), (source.width, source.height)
        self.size, self.framings = layer.size, framings(layer.size, size)
        if not self.framings:
            raise wrong_shape(self.name, layer.size, size)
        self.reduced = reduced_layer(layer, THUMBNAIL)
        self.is_layer = self.reduced[..., 3].mean() < 128  # too little to tell a frame by, perhaps
        self.outlines = np.stack([framed_outlines(self.reduced, f) for f in self.framings])
        self.named: dict[int, Fit] = {}
        self.best, self.highest = Fit(0, WHOLE, np.zeros(1, np.float32)), -math.inf

    def see(self, index: int, frame: Field) -> None:
        scores = np.einsum("fyxc,yxc->f", self.outlines, frame)
        if scores.max() > self.highest or index in self.frames:
            which = int(scores.argmax())
            fit = Fit(index, self.framings[which], agreement(self.outlines[which], frame))
            if index in self.frames:
                self.named[index] = fit
            if scores[which] > self.highest:
                self.best, self.highest = fit, scores[which]

    @property
    def may_lie_further(self) -> bool:
        if self.given.frame is not None or self.is_layer:
            return False
        return not fits(self.best.tiles) or all(
            abs(self.best.frame - f) > NEAR for f in self.frames
        )


def place_paintings(
    paintings: Sequence[Given],
    footage: Footage,
    notify: Notify,
    usual: Sequence[int] = (),
    *,
    prompted: bool = False,
) -> tuple[ByFrame, ByFrame]:
    """The opaque ones and the layers, less those never painted. It reads the footage through.

    One with no number is expected on the `usual` frames: by default the first, or the range's.
    """
    usual = usual or sorted({0, footage.first or 0})
    candidates = [Candidate(given, footage.whole, usual) for given in paintings]

    def see(index: int, thumbnail: Image) -> None:
        frame = outlines(thumbnail) if candidates else None
        for candidate in candidates:
            candidate.see(index, frame)  # type: ignore[arg-type]

    footage.aim([c.frames[0] for c in candidates], [f for c in candidates for f in c.frames])
    footage.read(see)
    source = footage.source
    if source.ends_early and any(candidate.may_lie_further for candidate in candidates):
        for index, thumbnail in enumerate((source := footage.whole).thumbnails()):
            see(index, thumbnail)
    _count_from_one([c for c in candidates if c.counted])
    settled = [Judge(candidate, source, notify).settle() for candidate in candidates]
    verdicts = dict(zip(candidates, settled, strict=True))
    kept = [c for c in candidates if verdicts[c].painted or c.given.frame is not None]
    if not kept and not prompted:  # there is nothing to skip them for
        kept = candidates
    for c, verdict in verdicts.items():
        if not verdict.painted:
            fate = "asks for the source's own look" if c in kept else "is skipped"
            shown = source.numbering.shown(verdict.frame)
            notify(Caution(f"{c.name} is frame {shown} with no paint on it, and {fate}"))
    opaque, layers = (
        _by_frame({c: verdicts[c].frame for c in kept if c.painting.is_layer == kind}, source)
        for kind in (False, True)
    )
    # A new layer adds to a project's keyframe, but a new opaque one replaces its layer too.
    new = {frame for frame, c in opaque.items() if not c.given.gives_way}
    return (
        {frame: c.painting for frame, c in opaque.items()},
        {
            frame: c.painting
            for frame, c in layers.items()
            if not (c.given.gives_way and frame in new)
        },
    )


def _by_frame(frames: Mapping[Candidate, int], source: Source) -> dict[int, Candidate]:
    placed = by_frame([(frame, c.given) for c, frame in frames.items()], source)
    return {i: next(c for c in frames if c.given is given) for i, given in placed.items()}


def _count_from_one(candidates: Sequence[Candidate]) -> None:
    """Names are all counted in one way, so the paintings that can tell decide for the others."""
    if any(c.frames[0] == 0 for c in candidates):
        return
    pairs = ([c.named.get(c.frames[0] - back) for back in (0, 1)] for c in candidates)
    leads = [significance(b.tiles - a.tiles) for a, b in pairs if a and b and fits(b.tiles)]
    if sum(leads) > LIKELY * math.sqrt(len(leads)):
        for c in candidates:
            c.frames[:2] = c.frames[1::-1]


class Verdict(NamedTuple):
    frame: int
    painted: bool


class Judge:
    """Settles one painting, on whole frames where the thumbnails leave a doubt."""

    def __init__(self, candidate: Candidate, source: Source, notify: Notify) -> None:
        self.c, self.source, self.notify = candidate, source, notify
        self.layer = read_layer(candidate.given.picture)
        self.frame = lru_cache(3)(partial(frame_at, source))

    def settle(self) -> Verdict:
        c, size = self.c, (self.source.width, self.source.height)
        if not c.named:
            check_frame(c.frames[0], c.name, self.source)
        fit = expected = next(c.named[frame] for frame in c.frames if frame in c.named)
        for other in c.named.values():
            fit = other if self._beats(other, fit, LIKELY) else fit
        rival = c.best if self._beats(c.best, fit, CLEAR) else None
        framing, tiles = self._framed(fit, rival)
        if rival and not significance(tiles - rival.tiles) > CLEAR:
            if c.given.frame is None:
                fit, rival = self._nearby(rival), None
                framing, tiles = self._framed(fit, None)
        else:
            rival = None  # it only made up for the framing
        if not fits(tiles) and not rival and not same_shape(c.size, size):
            raise wrong_shape(c.name, c.size, size)
        c.painting.framing = framing
        c.painting.cover = partial(cover_at, self.source, fit.frame)
        frame, cover = self.frame(fit.frame), c.painting.cover()
        if cover is not None:  # what is clear in a cut-out is so in a painting of all of it too
            c.is_layer = c.reduced[..., 3].mean() < cover.mean() / 2
        painting = laid_on(frame, self.layer, framing) if cover is None else c.painting.on(frame)
        if painted := _is_painted(painting, frame):
            self._report(fit.frame, expected.frame, rival, fitting=fits(tiles))
        c.painting.is_layer = painted and bool(c.is_layer)
        return Verdict(fit.frame, painted)

    def _beats(self, new: Fit, old: Fit, margin: float) -> bool:
        if new.tiles.sum() <= old.tiles.sum() or not fits(new.tiles):
            return False
        # Outlines alone would move a painted-out thing's frame to one that the thing has left.
        kept = [self._kept(fit.frame) for fit in (new, old)]
        if max(tiles.sum() for tiles in kept) > KEPT:
            return significance(kept[0] - kept[1]) > margin
        return significance(new.tiles - old.tiles) > margin

    def _nearby(self, fit: Fit) -> Fit:
        """Thumbnails find the moment, and larger pictures the very frame."""
        if fit.frame in self.c.frames or self._kept(fit.frame).sum() > KEPT:
            return fit
        painting = framed_outlines(reduced_layer(self.layer, FINE), fit.framing)
        frames = self.source.frames(first := max(fit.frame - NEAR, 0), fit.frame + NEAR + 1)
        scores = [agreement(painting, outlines(resize(f, FINE[::-1]))).sum() for f in frames]
        return fit._replace(frame=first + int(np.argmax(scores)))

    def _kept(self, index: int) -> Field:
        """Each tile's part in the share of a frame's detail that the painting has unchanged."""
        if self.layer.size != (self.source.width, self.source.height):
            return np.zeros(1, np.float32)
        frame, layer = self.frame(index), np.asarray(self.layer)
        detailed = (frame[:, 1:, 1] != frame[:, :-1, 1]) & (layer[:, 1:, 3] == 255)
        same = (layer[:, 1:, :3] == frame[:, 1:]).all(2) & detailed
        return tiled(same.astype(np.float32)) / np.float32(detailed.sum() + 1)

    def _framed(self, fit: Fit, rival: Fit | None) -> tuple[Framing, Field]:
        """The best framing on a frame, with the thumbnails' agreement in it."""
        c, frame = self.c, self.frame(fit.frame)
        if c.is_layer and WHOLE in c.framings and not fits(fit.tiles):
            return WHOLE, fit.tiles
        small = outlines(resize(frame, THUMBNAIL[::-1], cv2.INTER_AREA))
        free, tiles = refined(c.reduced, small, fit.framing)
        usual = agreement(framed_outlines(c.reduced, fit.framing), small)
        wins = significance(tiles - usual) > CERTAIN and tiles.sum() > FREE_GAIN * usual.sum()
        wins = wins and (not rival or significance(tiles - rival.tiles) > CLEAR)
        if not wins and len(c.framings) == 1:
            return fit.framing, fit.tiles
        reduced, fine = reduced_layer(self.layer, FINE), outlines(resize(frame, FINE[::-1]))
        if wins:
            return refined(reduced, fine, free)[0], tiles
        first, *others = (agreement(framed_outlines(reduced, f), fine) for f in c.framings)
        best = int(np.argmax([tiles.sum() for tiles in others]))
        better = fits(fit.tiles) and significance(others[best] - first) > LIKELY
        return c.framings[1 + best if better else 0], fit.tiles

    def _report(self, index: int, expected: int, rival: Fit | None, *, fitting: bool) -> None:
        c, shown = self.c, self.source.numbering.shown
        line = f"{c.name} is on frame {shown(index)}"
        if c.painting.framing != WHOLE:
            line += ", aligned with it since it was cropped, padded or shifted"
        if rival:
            self.notify(Caution(f"{line} as asked, but fits frame {shown(rival.frame)} better"))
        elif not fitting and c.given.in_folder and index not in c.frames[: 2 * c.numbered]:
            raise WarpaintError(
                f"{c.name}: fits no frame of {self.source.path}, and its name gives none; "
                "name it like 0120.png, or move it out of the folder"
            )
        elif not fitting and not c.is_layer:
            self.notify(Caution(f"{line}, but fits no frame of {self.source.path}"))
        elif not fitting and c.numbered and not c.counted and index in c.usual:
            number = shown(next(frame for frame in c.frames if frame not in c.usual))
            self.notify(
                Caution(f"{line}; if it is of frame {number}, give it as {number}={c.name}")
            )
        elif index != expected:
            self.notify(Caution(f"{line}, which it fits better than frame {shown(expected)}"))
        elif c.given.frame is None or c.painting.framing != WHOLE:
            self.notify(line)


def _is_painted(painting: Image, frame: Image) -> bool:
    change = cv2.subtract(painting, frame, dtype=cv2.CV_16S)
    if np.count_nonzero(change) < change.size / 10:  # saved without loss, so any change is meant
        return bool(change.any())
    shift, local = max(map(abs, cv2.mean(change))), mean(change, 7)
    light, colour = (cv2.norm(part, cv2.NORM_INF) for part in (grey(local), local))
    return shift >= EXPORT_SHIFT or light > EXPORT_LIGHT or colour > EXPORT_COLOUR
