"""Sources with known pixels at any depth, and readers that share no code with ours."""

import json
import subprocess

import numpy as np
import OpenImageIO as oiio

import warpaint
from tests.films import HEIGHT, WIDTH, dab, pan, scene

COUNT = 4
FRAMES = np.stack(pan(scene(0), COUNT))
RED = dab(60, 20, (200, 30, 40, 255))
UNTOUCHED, PAINTED = np.s_[:, :40], np.s_[23:29, 62:64]  # in every frame


class Still(warpaint.Model):
    """Lays the keyframe's paint on the same place in every frame."""

    def propagate(self, keyframe, frames, bookmark=None):
        for _ in frames:
            yield self.layer(keyframe)

    def edit(self, frame, like):
        return frame


def restyle(source, output, key=RED, model=Still, **options):
    """The lines that say what was lost."""
    said = []
    warpaint.restyle(source, {0: key}, output=output, model=model(), notify=said.append, **options)
    return [line for line in said if "cannot keep" in line]


def linear(levels):
    shade = levels / 255
    return np.where(shade <= 0.04045, shade / 12.92, ((shade + 0.055) / 1.055) ** 2.4)


def deepened(frames=FRAMES, bits=16):
    """With noise in the bits beyond 8, and spread over 16."""
    noise = np.random.default_rng(0).uniform(-0.45, 0.45, frames.shape)
    codes = np.rint((frames + noise) / 255 * (2**bits - 1)).astype(np.uint16)
    return codes if bits == 16 else codes << (16 - bits) | codes >> (2 * bits - 16)


def write_still(path, pixels, edit=None, **attributes):
    kind = {"float16": "half", "float32": "float"}.get(pixels.dtype.name, pixels.dtype.name)
    spec = oiio.ImageSpec(*pixels.shape[1::-1], pixels.shape[2], kind)
    spec["oiio:UnassociatedAlpha"] = int(path.suffix != ".exr")
    for name, value in attributes.items():
        spec[name] = value
    if edit:
        edit(spec)
    path.parent.mkdir(exist_ok=True)
    file = oiio.ImageOutput.create(str(path))
    assert file.open(str(path), spec) and file.write_image(np.ascontiguousarray(pixels))
    file.close()
    return path


def write_sequence(folder, suffix, frames, edit=None, **attributes):
    for number, frame in enumerate(frames, 1001):
        write_still(folder / f"shot.{number}{suffix}", frame, edit, **attributes)
    return folder


def read_still(path):
    """Its pixels as they are stored, and its header."""
    wishes = oiio.ImageSpec()
    wishes["oiio:UnassociatedAlpha"] = 1
    file = oiio.ImageInput.open(str(path), wishes)
    return file.read_image(oiio.UNKNOWN), file.spec()


def ffmpeg(*words, data=None):
    command = ["ffmpeg", "-v", "error", "-y", *map(str, words)]
    return subprocess.run(command, input=data, check=True, stdout=subprocess.PIPE).stdout


def video(path, frames=FRAMES, options="", rate=25):
    layout = {3: "rgb24", 4: "rgba", 6: "rgb48le", 8: "rgba64le"}[frames[0, 0, 0].nbytes]
    source = f"-f rawvideo -pix_fmt {layout} -s {frames.shape[2]}x{frames.shape[1]} -r {rate} -i -"
    ffmpeg(*source.split(), *options.split(), path, data=frames.tobytes())
    return path


def decoded(path, layout="rgb24", size=(WIDTH, HEIGHT)):
    decoder = ["-c:v", "libvpx-vp9"] * (path.suffix == ".webm")  # the other drops alpha
    exact = "-sws_flags bicubic+accurate_rnd+full_chroma_int -fps_mode passthrough -f rawvideo"
    data = ffmpeg(*decoder, "-i", path, "-map", "0:v:0", *exact.split(), "-pix_fmt", layout, "-")
    values = np.frombuffer(data, "<u2" if layout.endswith("le") else np.uint8)
    if layout.startswith("yuv444"):
        return values.reshape(-1, 3, *size[::-1]).transpose(0, 2, 3, 1)
    return values.reshape(-1, *size[::-1], 4 if "a" in layout else 3)


def probe(path):
    words = "ffprobe -v error -of json -show_streams -show_format -show_chapters -show_frames"
    return json.loads(subprocess.check_output([*words.split(), path]))
