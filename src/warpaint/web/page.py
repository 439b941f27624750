"""What the page shows."""

import gradio as gr

from warpaint.web.easel import easel

CSS = """
.gradio-container { width: 100%; max-width: 1280px !important; margin: auto }
#keyframes .grid-container { grid-template-columns: 1fr 1fr !important }
#keyframes .thumbnail-item { aspect-ratio: 3 / 2 }
#status { min-height: 3em }
#comparison video { max-height: 80vh }
"""

# Paint lives in the visitor's session, which a reload would end.
HEAD = """<script>addEventListener("beforeunload", event => {
  if (document.querySelector("#keyframes img")) event.preventDefault()
})</script>"""

STEPS = """
1. Drop in a video, and go to a frame that shows its subject well.
2. Brush on that frame, upload a painting of it, or describe a look.
3. Preview, add keyframes where the look is lost, and restyle the whole video.

The demo puts Big Buck Bunny (Blender Foundation, CC BY 3.0) in oil strokes, from one painted frame.
"""


class Page:
    """Make one inside `gr.Blocks`. No control takes a path or a model's name."""

    def __init__(self, most_megabytes: int) -> None:
        gr.Markdown(
            "# warpaint\nPaint one frame, or describe it, and get the whole video in that look."
        )
        with gr.Row(equal_height=True):
            self.clip = gr.File(
                label=f"A video, up to {most_megabytes:,} MB", height=130, scale=4, elem_id="clip"
            )
            self.demo = gr.Button("Try the demo", scale=1)
        self.steps = gr.Markdown(STEPS)
        with gr.Row(visible=False) as self.studio:
            with gr.Column(scale=3, min_width=320):
                self.frame = gr.Slider(0, 1, 0, step=1, precision=0, label="Frame", buttons=[])
                self.easel = easel()
            with gr.Column(scale=1, min_width=280):
                self._tools()
        with gr.Row(visible=False) as self.controls:
            self.preview = gr.Button("Preview")
            self.run = gr.Button("Restyle the whole video", variant="primary")
            self.cancel = gr.Button("Cancel", variant="stop", interactive=False)
        self.status = gr.HTML(elem_id="status")
        self.comparison = gr.Video(
            label="Source and result",
            visible=False,
            interactive=False,
            autoplay=True,
            loop=True,
            buttons=[],
            elem_id="comparison",
        )
        self.download = gr.DownloadButton("Download the result", visible=False)

    def _tools(self) -> None:
        with gr.Tab("Paint"):
            gr.Markdown(
                "Brush on any frame, or paint it in another program and upload that. "
                "A painted frame is a keyframe."
            )
            self.export = gr.Button("Download this frame", size="md")
            self.exported = gr.DownloadButton(visible="hidden")
            self.painting = gr.UploadButton("Upload a painting of it", size="md")
        with gr.Tab("Describe"):
            self.prompt = gr.Textbox(
                label="Prompt",
                placeholder="a fox in snow, ink wash painting",
                info="While this is filled in, Stable Diffusion restyles the video. It is a "
                "download of several GB, and slow without a GPU.",
                max_length=2000,
            )
            self.seed = gr.Number(0, label="Seed", precision=0)
            self.describe = gr.Button("Paint this frame from the prompt", size="md")
        self.keyframes = gr.Gallery(
            label="Keyframes",
            object_fit="contain",
            columns=2,
            height=200,
            allow_preview=False,
            interactive=False,
            buttons=[],
            elem_id="keyframes",
        )
        self.suggest = gr.Button("Where should I paint next?", size="md")
        self.remove = gr.Button("Remove this keyframe", size="md")
