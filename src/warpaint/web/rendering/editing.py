"""Jobs that end in an action: selecting, pinning, finding a painting's frame, and prompts."""

import re
import shutil
from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated, Any, ClassVar, Literal

import cv2
import numpy as np
from pydantic import Field, StringConstraints

from warpaint.composite.pinned import fitted, pieces_at
from warpaint.errors import WarpaintError
from warpaint.images import Image
from warpaint.media.masks import is_empty
from warpaint.media.stills import read_layer, same_shape
from warpaint.project.footage import Footage
from warpaint.project.options import ProjectOptions
from warpaint.project.pictures import Given
from warpaint.project.placing import place_paintings
from warpaint.web.painting.paintings import painting_action
from warpaint.web.painting.pictures import keep, read_matte
from warpaint.web.rendering.channel import Channel
from warpaint.web.rendering.studio import Snapshot, Studio
from warpaint.web.work import actions as do
from warpaint.web.work.journal import picture_path
from warpaint.web.work.state import Work

VARIATIONS = 4
SUBPIXELS = 4  # bits

Outcome = dict[str, Any] | None  # for the page that asked: a `frame` to go to, and so on

Outline = Annotated[list[do.Point], Field(min_length=3, max_length=do.MOST_POINTS)]

COMBINED = {"add": cv2.max, "subtract": cv2.subtract, "invert": cv2.absdiff}


class Request(do.Message):
    """A job as the page asks for it. A quick one runs in the viewer's own worker."""

    is_quick: ClassVar[bool] = True
    frame: do.Frame = 0

    @property
    @abstractmethod
    def label(self) -> str: ...

    @abstractmethod
    def run(self, studio: Studio, work: Work, snapshot: Snapshot) -> Outcome: ...

    def task(self, snapshot: Snapshot, channel: Channel) -> Outcome:
        return self.run(*snapshot.open(channel), snapshot)


class SelectRequest(Request):
    """An object at a point or in a box, or whatever lies within an outline."""

    type: Literal["select"]
    shape: do.Place | Outline | None = None  # by default the whole frame
    mode: Literal["replace", "add", "subtract", "invert"] = "replace"

    @property
    def label(self) -> str:
        return f"Select on frame {self.frame}"

    def run(self, studio: Studio, work: Work, snapshot: Snapshot) -> Outcome:
        matte, places = self._matte(studio)
        # Not the snapshot's, which a click just before this one had yet to change.
        old = studio.journal.work.selection
        if self.mode != "replace" and old and old.frame == self.frame:
            before, adds = read_matte(studio.folder, old.picture), self.mode == "add"
            matte = COMBINED[self.mode](before, matte)
            places = (*old.places, *places) if adds and old.places and places else ()
        if is_empty(matte):
            raise WarpaintError("that leaves nothing selected")
        picture = keep(studio.folder, matte)
        studio.channel.report(
            "action", do.Select(id=self.id, frame=self.frame, picture=picture, places=places)
        )
        return None

    def _matte(self, studio: Studio) -> tuple[Image, tuple[do.Place, ...]]:
        frame = studio.frame(self.frame)
        if self.shape is None:
            return np.full(frame.shape[:2], 255, np.uint8), ()
        if isinstance(self.shape, list):
            outline = np.rint((np.array(self.shape) - 0.5) * 2**SUBPIXELS).astype(np.int32)
            blank = np.zeros(frame.shape[:2], np.uint8)
            return cv2.fillPoly(blank, [outline], 255, cv2.LINE_AA, SUBPIXELS), ()
        corners = np.sort(np.reshape(self.shape, (-1, 2)), 0).clip(0, frame.shape[1::-1])
        place: Any = tuple(corners.round().ravel().tolist())
        if len(corners) == 2 and np.ptp(corners.round(), 0).min() < 1:
            raise WarpaintError("that box is empty")
        if not studio.trackers.segmenter.folder:
            studio.forget_trackers()
            raise WarpaintError("SAM 2.1 is not to be had, so draw round the thing with the lasso")
        return studio.trackers.select(frame, place), (place,)


class PinRequest(Request):
    type: Literal["pin"]
    shows: do.Point  # with the frame's other pins in effect
    belongs: do.Point

    @property
    def label(self) -> str:
        return f"Pin on frame {self.frame}"

    def run(self, studio: Studio, work: Work, snapshot: Snapshot) -> Outcome:
        work = studio.journal.work  # with any pin that was set just before
        if not (work.keyframes or work.touch_ups):
            raise WarpaintError("a pin moves paint, so paint a mark first")
        pins = [*work.pins[self.frame].pins] if self.frame in work.pins else []
        ends = [belongs for _, belongs in pins]
        if self.shows in ends:
            shows = pins.pop(ends.index(self.shows))[0]
        else:
            shows = self._unpinned(studio, work, pins) if pins else self.shows
        action = do.Pins(id=self.id, frame=self.frame, pins=(*pins, (shows, self.belongs)))
        with studio.new_scene(work.having("pins", self.frame, action)):  # or it raises
            studio.channel.report("action", action)
        return None

    def _unpinned(
        self, studio: Studio, work: Work, pins: Sequence[tuple[do.Point, do.Point]]
    ) -> do.Point:
        """Where the point would show, had the other pins on its mark not moved it."""
        shows, belongs = np.array(pins).transpose(1, 0, 2)
        layer = studio.scene(work).frame(self.frame).layer
        own, *others = pieces_at(layer, np.vstack([self.shows, belongs]))
        same = [piece is own for piece in others]
        back = fitted(belongs[same], shows[same], own.box) if own and any(same) else None
        if back is None:
            return self.shows
        x, y = cv2.perspectiveTransform(np.array([[self.shows]], float), back)[0, 0].round(1)
        return float(x), float(y)


class FindRequest(Request):
    """Put a painting on the frame that it is of, which by default is the one in view."""

    type: Literal["find"]
    picture: do.Name
    name: str = Field(max_length=1000)

    @property
    def label(self) -> str:
        return f"Find the frame of {self.name}"

    def run(self, studio: Studio, work: Work, snapshot: Snapshot) -> Outcome:
        stored, about = picture_path(studio.folder, self.picture), studio.journal.about
        if not stored.is_file():
            raise WarpaintError("that picture is not in this project")
        footage = Footage(
            studio.source, ProjectOptions(cuts="none", fps=about.fps), studio.channel.notify
        )
        with TemporaryDirectory(dir=studio.sheets.scratch.parent) as folder:
            stem = re.sub(r"[^\w -]", "_", Path(self.name).stem)[-60:]  # its number is a hint
            given = Given(Path(shutil.copy(stored, Path(folder, f"{stem or 'picture'}.png"))))
            try:
                found = place_paintings([given], footage, studio.channel.notify, [self.frame])
            except WarpaintError:
                if same_shape(read_layer(stored).size, (about.width, about.height)):
                    raise
                return {"place": self.picture}  # a logo, say, and no painting of a frame
            ((index, painting),) = (found[0] | found[1]).items()
            action = painting_action(studio.folder, painting, index, studio.frame(index))
        timed = action.model_copy(update={"id": self.id, "revision": snapshot.revision})
        studio.channel.report("action", timed)
        return {"frame": index}


class PromptRequest(Request):
    is_quick = False
    type: Literal["prompt"]
    prompt: Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=2000)]
    seed: int = Field(0, ge=0, le=2**32)

    @property
    def label(self) -> str:
        return f"Prompt for frame {self.frame}: {self.prompt}"

    def run(self, studio: Studio, work: Work, snapshot: Snapshot) -> Outcome:
        from warpaint.models.choice import load_model  # which waits for torch

        studio.channel.notify("loading Stable Diffusion, which is a large download the first time")
        model: Any = load_model(studio.prompt_options | {"prompt": self.prompt})
        pictures: list[str] = []
        for seed in range(self.seed, self.seed + VARIATIONS):
            studio.channel.notify(f"drawing variation {len(pictures) + 1} of {VARIATIONS}")
            studio.channel.progress(len(pictures), VARIATIONS)
            drawn = replace(model, seed=seed).edit(studio.frame(self.frame), None)
            pictures.append(keep(studio.folder, drawn))
            offer = do.Offer(frame=self.frame, prompt=self.prompt, pictures=tuple(pictures))
            studio.channel.report("action", offer)
        return {"note": "choose a variation to make it the keyframe"}
