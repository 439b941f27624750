"""Take a painting from outside into a project."""

from pathlib import Path

from warpaint.images import Image
from warpaint.models.edits.kinds import split
from warpaint.models.protocol import Keyframe
from warpaint.project.paintings import Painting
from warpaint.web.painting.pictures import keep
from warpaint.web.work import actions as do


def painting_action(folder: Path, painting: Painting, index: int, frame: Image) -> do.Painting:
    """The action that puts it on its frame. Its picture is kept in the project's `folder`."""
    picture, is_opaque = painting.aligned(frame), not painting.is_layer
    return do.Painting(
        frame=index,
        picture=keep(folder, picture),
        opaque=is_opaque,
        is_look=is_opaque and not split(Keyframe(frame, painting.on(frame))),
    )
