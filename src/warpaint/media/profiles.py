"""ICC profiles: apply one to a picture, or say what colour it describes."""

import io
from functools import lru_cache

import numpy as np
import PIL.Image
from PIL import ImageCms

from warpaint.media.colour import VIEW, Colour
from warpaint.media.curves import curve
from warpaint.media.plate import retyped

D50 = 0.3457, 0.3585  # the white to which every profile adapts its primaries
USUAL_CURVES: tuple[str | float, ...] = (
    "srgb",
    "linear",
    "bt709",
    "lightness",
    563 / 256,
    1.8,
    2.4,
    2.6,
    2.0,
)
MISFIT = 1.5  # levels: the most by which a profile's greys may differ from a usual curve's


def in_srgb(image: PIL.Image.Image, profile: bytes) -> PIL.Image.Image | None:
    """As RGB; or None if the profile is for another mode, as a converted picture's often is."""
    embedded = ImageCms.ImageCmsProfile(io.BytesIO(profile))
    mode = {"CMYK": "CMYK", "GRAY": "L"}.get(embedded.profile.xcolor_space.strip(), "RGB")
    if mode != {"CMYK": "CMYK", "L": "L", "LA": "L"}.get(image.mode, "RGB"):
        return None
    srgb = ImageCms.createProfile("sRGB")
    return ImageCms.profileToProfile(image.convert(mode), embedded, srgb, outputMode="RGB")


@lru_cache(4)
def colour_of(profile: bytes) -> Colour | None:
    """If it is three primaries and a usual curve, as working spaces and cameras' profiles are."""
    facts = ImageCms.ImageCmsProfile(io.BytesIO(profile)).profile
    colorants = facts.red_colorant, facts.green_colorant, facts.blue_colorant
    ramp = np.arange(256, dtype=np.uint8).reshape(1, -1)
    if not all(colorants) or not (
        shown := in_srgb(PIL.Image.fromarray(np.dstack([ramp] * 3)), profile)
    ):
        return None

    def misfit(name: str | float) -> float:
        greys = curve(VIEW.transfer).to_signal(curve(name).to_light(retyped(ramp, np.float32)))
        return np.abs(255 * greys - np.asarray(shown)[..., 1]).max()

    if misfit(transfer := min(USUAL_CURVES, key=misfit)) > MISFIT:
        return None
    primaries = [x for colorant in colorants if colorant for x in colorant[1][:2]]
    return Colour(transfer, profile=profile).with_primaries((*primaries, *D50))
