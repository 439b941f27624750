"""A frame to brush on. Gradio's own editor needs WebGL, and uploads every frame that it shows."""

import base64
import io
from pathlib import Path
from typing import Any

import gradio as gr
import PIL.Image

from warpaint.errors import WarpaintError
from warpaint.images import Image

SHOWN = 1280  # pixels on the longer side of the frames that the browser gets


def easel() -> gr.HTML:
    here = Path(__file__)
    return gr.HTML(
        html_template='<div class="easel"></div>',
        js_on_load=here.with_suffix(".js").read_text(encoding="utf-8"),
        markup=here.with_suffix(".html").read_text(encoding="utf-8"),
        elem_id="easel",
    )


def to_easel(frame: int, picture: Image, strokes: PIL.Image.Image | None) -> dict[str, Any]:
    return {
        "frame": frame,
        "picture": _url(PIL.Image.fromarray(picture), "jpeg", quality=92),
        "strokes": strokes and _url(strokes, "png"),
    }


def from_easel(value: dict[str, Any]) -> tuple[int, PIL.Image.Image]:
    """The frame that was brushed on, and all of its strokes, on a transparent ground."""
    try:
        data = base64.b64decode(value["strokes"].partition(",")[2])
        with PIL.Image.open(io.BytesIO(data), formats=["PNG"]) as strokes:
            if max(strokes.size) > SHOWN:
                raise ValueError("larger than the easel")
            return int(value["frame"]), strokes.convert("RGBA")
    except (OSError, ValueError) as error:
        raise WarpaintError("the browser sent strokes that cannot be read") from error


def _url(image: PIL.Image.Image, kind: str, **options: Any) -> str:
    image.save(file := io.BytesIO(), kind, **options)
    return f"data:image/{kind};base64,{base64.b64encode(file.getvalue()).decode()}"
