"""Save one frame to paint on."""

from pathlib import Path
from typing import Any

from warpaint.errors import WarpaintError
from warpaint.media.read import frame_at, open_clip
from warpaint.media.stills import SUFFIXES, write_image
from warpaint.notices import log
from warpaint.pipeline.options import Options
from warpaint.staging import staged


def export_frame(source: str | Path, at: int = 0, *, output: str | Path, **options: Any) -> Path:
    """Save a frame just as `restyle` sees it, to paint on; with a `prompt`, the prompt's edit."""
    chosen, path = Options(**options), Path(output).expanduser()
    if path.suffix.lower() not in SUFFIXES:
        raise WarpaintError(f"{output}: unknown image format; end the name in .png")
    clip = open_clip(source)
    with staged(path, overwrite=chosen.overwrite, inputs=clip.files, folder=False) as draft:
        frame = frame_at(clip, clip.numbering.index(at, "at", log))
        if chosen.prompt:
            from warpaint.pipeline.models import load_model  # only a prompt waits for torch

            frame = load_model(chosen, 1)[1](frame)
        write_image(draft, frame)
    return path
