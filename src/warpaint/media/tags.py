"""What a container says of a film: its title, timecode, reel and chapters."""

import re
from fractions import Fraction

from av.container import InputContainer, OutputContainer
from av.stream import Stream

from warpaint.media.clip import Clip

# These describe the old file, and not the film.
STALE = {"major_brand", "minor_version", "compatible_brands", "encoder", "duration", "timecode"}
TIMECODE = re.compile(r"(\d+):(\d\d):(\d\d)([:;.])(\d+)")


def _lower(tags: dict[str, str]) -> dict[str, str]:
    return {name.lower(): value for name, value in tags.items()}


def tag(source: InputContainer, name: str) -> str | None:
    """Each format keeps a tag in another place."""
    places: list[InputContainer | Stream] = [*source.streams.video, source, *source.streams]
    return next(filter(None, (_lower(place.metadata).get(name) for place in places)), None)


def copy_tags(
    source: InputContainer, output: OutputContainer, clip: Clip, end: Fraction | None
) -> None:
    """For a clip that may be only part of its source, and then has an `end`."""
    picture, own = output.streams.video[0], source.streams.video[0]
    output.metadata.update({k: v for k, v in _lower(source.metadata).items() if k not in STALE})
    copy_track_tags(own, picture)
    if timecode := tag(source, "timecode"):
        rate = own.guessed_rate
        timecode = advanced(timecode, clip.start, round(rate.num / rate.den) if rate else 0)
        picture.metadata["timecode"] = output.metadata["timecode"] = timecode
    if reel := tag(source, "reel_name"):
        picture.metadata["reel_name"] = reel
    chapters = []
    for chapter in source.chapters():
        tick = Fraction(chapter["time_base"].numerator, chapter["time_base"].denominator)
        origin = round(clip.times[0] / tick)
        last = chapter["end"] if end is None else min(chapter["end"], round(end / tick))
        first = max(chapter["start"], origin)
        if first < last or first == chapter["start"] == chapter["end"] == last:
            chapter["start"], chapter["end"] = first - origin, last - origin
            chapters.append(chapter)
    output.set_chapters(chapters)


def copy_track_tags(source: Stream, track: Stream) -> None:
    tags = _lower(source.metadata)
    tags.setdefault("title", tags.get("name", ""))  # as QuickTime's is read
    if track.container.format.name in ("mp4", "mov"):  # many players show only this
        tags.setdefault("handler_name", tags["title"])
    kept = ("language", "title", "handler_name")
    track.metadata.clear()
    track.metadata.update({name: tags[name] for name in kept if tags.get(name)})
    track.disposition = source.disposition


def advanced(timecode: str, frames: int, rate: int) -> str:
    """So many frames later, at a whole `rate`. A semicolon marks drop-frame counting."""
    if not (frames and rate and (found := TIMECODE.fullmatch(timecode))):
        return timecode
    hours, minutes, seconds, frame = (int(found[n]) for n in (1, 2, 3, 5))
    # Each minute but every tenth skips its first numbers, to keep up with the clock.
    dropped = 0 if found[4] == ":" else 2 * (rate // 30)
    minutes += 60 * hours
    count = (60 * minutes + seconds) * rate + frame - dropped * (minutes - minutes // 10) + frames
    tens, rest = divmod(count, 600 * rate - 9 * dropped)
    count += dropped * (9 * tens + max(rest - dropped, 0) // (60 * rate - dropped))
    seconds, frame = divmod(count, rate)
    return (
        f"{seconds // 3600 % 24:02}:{seconds // 60 % 60:02}:{seconds % 60:02}{found[4]}{frame:02}"
    )
