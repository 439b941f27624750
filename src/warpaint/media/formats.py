"""What each output format can hold, and so which form a source takes in it."""

from dataclasses import replace
from typing import NamedTuple

from warpaint.media.colour import VIEW, Colour
from warpaint.media.deep import WRITERS
from warpaint.media.plate import Form

DEEP = 10  # bits that HDR and log curves need


class Codec(NamedTuple):
    title: str
    encoder: str
    depths: tuple[int, ...]
    alpha: bool = False
    fields: bool = False  # it can be interlaced


CODECS = {
    "h264": Codec("H.264", "libx264", (8,), fields=True),
    "hevc": Codec("HEVC", "libx265", (10,)),
    "vp9": Codec("VP9", "libvpx-vp9", (8,), alpha=True),
    "prores": Codec("ProRes", "prores_ks", (10,), fields=True),
    "prores4444": Codec("ProRes", "prores_ks", (10,), alpha=True, fields=True),
    "ffv1": Codec("FFV1", "ffv1", (8, 10, 12, 16), alpha=True, fields=True),
}


class Container(NamedTuple):
    format: str
    codecs: tuple[str, ...]
    audio_encoder: str
    playable: set[str]  # codecs of sound and subtitles that its usual players know
    subtitle_encoder: str


_APPLE = {"aac", "mp3", "ac3", "eac3", "alac"}
_PCM = {f"pcm_{kind}{end}" for kind in ("s16", "s24", "s32") for end in ("le", "be")} | {
    "pcm_f32le"
}
_WEB = {"opus", "vorbis", "webvtt"}
_DISCS = {"flac", "dts", "truehd", "mp2", "dvd_subtitle", "dvb_subtitle", "hdmv_pgs_subtitle"}
_MATROSKA = _APPLE | _PCM | _WEB | _DISCS | {"subrip", "ass"}
_H26X = "h264", "hevc"
CONTAINERS = {
    ".mp4": Container("mp4", _H26X, "aac", _APPLE | {"mov_text"}, "mov_text"),
    ".mov": Container(
        "mov", (*_H26X, "prores", "prores4444"), "aac", _APPLE | _PCM | {"mov_text"}, "mov_text"
    ),
    ".mkv": Container("matroska", (*_H26X, "ffv1"), "aac", _MATROSKA, "subrip"),
    ".webm": Container("webm", ("vp9",), "libopus", _WEB, "webvtt"),
}
IN_FRAMES = {  # what a video's frames may carry, and no encoder here passes on
    "A53_CC": "closed captions",
    "DOVI_METADATA": "Dolby Vision metadata",
    "DYNAMIC_HDR_PLUS": "HDR10+ metadata",
    "SPHERICAL": "360-degree projection",
}
STILL_DEPTHS = {
    ".png": (8, 16),
    ".tif": (8, 16, 32),
    ".tiff": (8, 16, 32),
    ".dpx": (8, 10, 12, 16),
    ".exr": (16, 32),
}


def usual_codec(container: Container, source: Form, *, prores: bool) -> str:
    """The one that loses least. Previews, and 8-bit footage with no alpha, get H.264."""
    is_prores = source.codec == "prores" and source.bits > 8
    full = source.transparent or (is_prores and source.bits > DEEP)
    wishes = [
        *["prores4444"] * full,
        *["prores"] * (prores or is_prores),
        *["ffv1"] * source.transparent,
        *["hevc"] * (source.bits > 8),
    ]
    return next(x for x in (*wishes, *container.codecs) if x in container.codecs)


def video_form(source: Form, name: str, depth: int) -> Form:
    if name == "prores" and source.width % 2:  # FFmpeg may spoil the last columns in 4:2:2
        name = "prores4444"
    codec = CODECS[name]
    bits = _depth(depth, codec.depths)
    taggable = source.colour.codes or source.colour.transfer == "log"
    colour = _kept(source, bits) if taggable else VIEW
    has_alpha = codec.alpha and (source.has_alpha if name == "prores4444" else source.transparent)
    return replace(
        source,
        bits=bits,
        is_float=False,
        colour=colour,
        has_alpha=has_alpha,
        field_order=source.field_order if codec.fields and not source.turned else None,
        channels=(),
        codec=name,
    )


def sequence_form(source: Form, suffix: str, depth: int | None) -> Form:
    """Its `codec` stays the source's only if nothing has to be converted."""
    wanted = depth or source.bits
    if not depth and suffix == ".exr" and not source.is_float:
        wanted = 16 if wanted <= DEEP else 32  # a half float has 11 bits
    elif not depth and source.is_float and suffix != ".exr":
        wanted = 32 if source.codec == "tiff" else 16
    bits = _depth(wanted, STILL_DEPTHS[suffix])
    is_float = suffix == ".exr" or bits == 32
    colour = source.colour if is_float else _kept(source, bits)
    if suffix == ".exr":
        colour = colour.linear
    elif suffix == ".dpx" and colour.profile:
        colour = VIEW
    same = WRITERS.get(suffix) == source.codec and bits == source.bits
    return replace(
        source,
        bits=bits,
        is_float=is_float,
        colour=colour,
        field_order=None,
        channels=source.channels if same else (),
        codec=source.codec if same else None,
        first=None,
    )


def _depth(wanted: int, depths: tuple[int, ...]) -> int:
    return next((bits for bits in depths if bits >= wanted), depths[-1])


def _kept(source: Form, bits: int) -> Colour:
    """The source's colour, unless it would band or clip in whole numbers of so many bits."""
    linear = source.is_float and source.colour.transfer == "linear"
    banded = bits < min(source.bits, DEEP) and source.colour != VIEW
    return VIEW if linear or banded else source.colour


def picture_losses(source: Form, output: Form, suffix: str) -> list[str]:
    """What of a source's picture an output lacks, in words that follow "the source's"."""
    lost = []
    if source.is_float and not output.is_float:
        lost.append("floating-point depth, with all values above 1")
    elif output.bits < source.bits:
        lost.append(f"{source.bits}-bit depth")
    if source.colour != VIEW and suffix != ".exr":
        hdr = source.colour.transfer in ("pq", "hlg")
        if output.colour == VIEW and source.colour != VIEW.linear:
            lost.append("HDR" if hdr else "colour space")
        elif output.colour != VIEW and not _is_tagged(output, suffix):
            lost.append("colour space's tag")
    lost += ["alpha"] * (source.transparent and not output.has_alpha)
    lost += ["second fields"] * bool(source.field_order and not output.field_order)
    lost += ["other channels"] * (source.channels != output.channels)
    if source.timecode and output.codec not in CODECS:
        lost += ["timecode"] * (suffix != {"openexr": ".exr"}.get(source.codec or "", ".dpx"))
    sides = {side.name for side in source.first.side_data} if source.first else set()
    if output.colour != VIEW and output.codec != "hevc":
        lost += ["HDR10 metadata"] * ("MASTERING_DISPLAY_METADATA" in sides)
    return lost + [words for name, words in IN_FRAMES.items() if name in sides]


def _is_tagged(output: Form, suffix: str) -> bool:
    colour = output.colour
    if suffix == ".dpx":
        return colour.transfer == "log"
    return bool(colour.profile or (colour.codes and "tif" not in suffix))
