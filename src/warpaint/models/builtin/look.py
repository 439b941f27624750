"""What a keyframe's edit is made of, and what the model needs of each way to paint it."""

from collections.abc import Sequence
from typing import Any, NamedTuple, Protocol

import cv2
import numpy as np

from warpaint.bookmarks import Stage
from warpaint.images import Field, Image, to_field
from warpaint.models.builtin.analogy import Analogy, Fit
from warpaint.models.builtin.decals import one_off_marks, solid_islands
from warpaint.models.builtin.extent import touched
from warpaint.tracking.fields import grey, mean, soften
from warpaint.tracking.track import Track

MARK_CORE = 60  # pixels: on top of a painting, a smaller mark may be a slip of the analogy's
STROKE_BAND = 5  # pixels: the window whose detail tells strokes from a filter
NEIGHBOURHOOD = 15  # pixels, over which that detail is measured
BLANK = 1.0  # levels of it, below which a place says nothing of the medium
FILTER, HANDWORK = 0.4, 0.8  # of that detail: the most unexplained in the one, least in the other
TEXTURED = 1.5  # levels of unexplained detail, below which new surfaces need none
BROAD = 0.2  # of the picture: a smaller edit has too few patches to generate from


class Draft(NamedTuple):
    """What the analogy expects of a frame."""

    change: Field
    likeness: Field  # near 1 on what looks like the edited pixels


class Look:
    """Paint is a change to the source. What the analogy cannot predict of it is the residual."""

    def __init__(self, source: Image, painted: Image, fit: Fit) -> None:
        self.source, self.painted, self.fit = source, painted, fit
        colour, paint = to_field(source), to_field(painted)
        self.change = change = paint - colour
        self.edited = edited = touched(change)
        self.likeness_scale = float(np.sqrt(np.square(change).mean())) + 1e-3
        self.wanted = np.dstack([change, edited * np.float32(self.likeness_scale)])
        solid = solid_islands(colour, paint, colour, edited, core=0)
        self.wanted[solid] = 0  # or a red logo would tint whatever looks like the skin beneath it
        fit = fit if self.wanted.any() else fit._replace(steps=0)
        self.analogy = Analogy(source, self.wanted, fit)
        self.draft = self.drafted(source)
        self.residual = residual = change - self.draft.change
        rare = one_off_marks(residual, edited & ~solid)
        self.marks = solid | solid_islands(colour, paint, paint - residual, rare, core=MARK_CORE)
        self.unique = rare | solid  # such as a signature, which is never copied
        unexplained, detail = (
            127.5 * mean(np.abs(x - soften(x, STROKE_BAND)), NEIGHBOURHOOD)[edited & ~self.marks]
            for x in map(grey, (residual, paint))
        )
        # Place by place, or a few faithful outlines would outweigh a canvas full of strokes.
        shares = unexplained[detail > BLANK] / detail[detail > BLANK]
        broad = min((edited & ~self.marks).mean(), (~self.unique).mean()) > BROAD
        self.unexplained = float(np.median(shares)) if broad and len(shares) else 0.0
        self.is_textured = self.unexplained > FILTER and unexplained.mean() > TEXTURED
        self.is_handwork = self.is_textured and self.unexplained > HANDWORK

    def drafted(self, frame: Image) -> Draft:
        values, colour = self.analogy(frame), to_field(frame)
        painted = np.clip(colour + cv2.cvtColor(values, cv2.COLOR_RGBA2RGB), -1, 1)
        return Draft(painted - colour, mean(values[..., 3] / self.likeness_scale, 3))


class Medium(Protocol):
    """One way to paint. Each step may run on a thread of its own, and sees the frames in order."""

    @property
    def stages(self) -> tuple[Sequence[Stage], Sequence[Stage]]:
        """What `plan` remembers from frame to frame, and what `paint` does."""
        ...

    def plan(self, frame: Image, track: Track) -> tuple[Any, Field]:
        """Whatever `paint` needs, and each pixel's likeness to the edited ones."""
        ...

    def paint(self, plan: Any) -> tuple[Any, Field]:
        """Whatever `enlarge` needs, and the change at the working size."""
        ...

    def enlarge(self, work: Any, change: Field, frame: Image, small: Image, light: float) -> Image:
        """The result at full size, true to a `change` for which paint was dimmed by `light`."""
        ...
