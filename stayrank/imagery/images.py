"""Opening overhead images, and telling them from blanks and placeholders."""

import io
from os import PathLike

import numpy as np
from PIL import Image, UnidentifiedImageError

SIDE = 256
MAX_PIXELS = 5_000**2
FORMATS = ("JPEG", "PNG", "WEBP", "TIFF", "GIF", "BMP")
_PLAIN_SHARE = 0.85  # of pixels within three grey levels; aerial photographs stay under 0.5
_NEUTRAL_SPREAD = 16


class BadImage(Exception):
    """An image cannot be used. The message says why, in a few words."""


def open_image(source: str | PathLike[str] | bytes) -> Image.Image:
    """An image of any mode and size as 256 × 256 RGB."""
    try:
        file = io.BytesIO(source) if isinstance(source, bytes) else source
        with Image.open(file, formats=FORMATS) as image:
            if image.width * image.height > MAX_PIXELS:
                raise Image.DecompressionBombError
            image.draft("RGB", (SIDE, SIDE))
            return _as_rgb(image).resize((SIDE, SIDE), reducing_gap=3)
    except Image.DecompressionBombError:
        raise BadImage(f"image of over {MAX_PIXELS:,} pixels") from None
    except FileNotFoundError:
        raise BadImage("missing image") from None
    except UnidentifiedImageError:
        raise BadImage("not an image") from None
    except (OSError, ValueError, SyntaxError):
        raise BadImage("corrupt image") from None


def _as_rgb(image: Image.Image) -> Image.Image:
    if image.mode.startswith("I;16"):  # Pillow would clip these to white
        image = Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
    if not image.has_transparency_data:
        return image.convert("RGB")
    image = image.convert("RGBA")
    if np.mean(np.asarray(image.getchannel("A")) == 0) > 0.5:
        raise BadImage("blank image")
    return image.convert("RGB")


def is_plain(image: Image.Image) -> bool:
    """Whether nearly all of it is one shade."""
    counts = np.convolve(image.convert("L").histogram(), np.ones(3))
    return bool(counts.max() > _PLAIN_SHARE * image.width * image.height)


def refuse_plain(image: Image.Image, allow_sea: bool = False) -> Image.Image:
    """Refuse a blank, or a notice such as "no imagery here" on a plain ground.

    Providers also fill the open sea with one colour, which `allow_sea` lets through.
    """
    if is_plain(image):
        red, green, blue = np.asarray(image.reduce(SIDE), int)[0, 0]
        if not (allow_sea and max(green, blue) - red > _NEUTRAL_SPREAD):
            raise BadImage("blank or placeholder image")
    return image
