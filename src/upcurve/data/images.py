"""Decoding an image, whatever its mode, to the pixels that a person would see."""

import math
from typing import TYPE_CHECKING

import numpy as np

from upcurve.data.media import Reference, as_file, kind_of_file

if TYPE_CHECKING:
    from PIL.Image import Image

_FORMATS = ("JPEG", "PNG", "BMP", "GIF", "TIFF", "WEBP", "AVIF", "PPM")
_REDUCING_GAP = 3
_DAMAGE = (OSError, ValueError, SyntaxError, TypeError, EOFError)


def decode(reference: Reference, side: int, channels: int = 3) -> np.ndarray | None:
    """Pixels as (height, width, channels) uint8, squeezed to `side` square; None if unreadable."""
    from PIL import Image

    if isinstance(reference, np.ndarray):
        reference = _channels_last(reference)
        if reference.shape == (side, side, channels) and reference.dtype == np.uint8:
            return reference
    if (image := visible(reference, side)) is None:
        return None
    if image.mode != (mode := "RGB" if channels == 3 else "L"):
        image = image.convert(mode)
    if image.size != (side, side):
        image = image.resize((side, side), Image.Resampling.BICUBIC, reducing_gap=_REDUCING_GAP)
    return np.atleast_3d(np.asarray(image))


def decode_all(pictures: np.ndarray, side: int, channels: int) -> np.ndarray | None:
    """What `decode` gives for each of a uint8 array's pictures, far sooner. None if it cannot."""
    from PIL import Image

    pixels = pictures[..., None] if pictures.ndim == 3 else pictures
    # Pillow takes a short cut where it shrinks by more, and the pixels would differ.
    is_small = max(pixels.shape[1:3]) < 2 * _REDUCING_GAP * side
    if not (is_small and pixels.size and pixels.shape[3] in (1, channels)):
        return None
    for _ in range(2):  # Resizing is separable: all the rows at once, and then all the columns.
        count, height, width, depth = pixels.shape
        if width != side:
            rows = pixels.reshape(count * height, width, depth)
            tall = Image.fromarray(rows[..., 0] if depth == 1 else rows)
            resized = tall.resize((side, len(rows)), Image.Resampling.BICUBIC)
            pixels = np.asarray(resized).reshape(count, height, side, depth)
        pixels = pixels.swapaxes(1, 2)
    return pixels.repeat(channels // depth, axis=3)


def visible(reference: Reference, side: int | None = None) -> "Image | None":
    """Upright, in mode RGB or L; None if unreadable. With a `side`, it may shrink to that."""
    from PIL import Image

    try:
        image = _flattened(_open(reference, side))
        return image if image.mode in ("RGB", "L") else image.convert("RGB")
    except (*_DAMAGE, Image.DecompressionBombError):
        return None


def with_excess(path: str) -> str:
    """A file's path for a message, with the reason if it is an image too large to be opened."""
    from PIL import Image

    try:
        if kind_of_file(path) == "image":
            Image.open(path, formats=_FORMATS).close()
    except Image.DecompressionBombError:
        return f"{path} (over the limit of {2 * (Image.MAX_IMAGE_PIXELS or 0):,} pixels)"
    except _DAMAGE:
        pass
    return path


def side_of(reference: Reference) -> float:
    """The side of a square with as many pixels as a readable image."""
    from PIL import Image

    if isinstance(reference, str | bytes):
        with Image.open(as_file(reference), formats=_FORMATS) as image:
            return math.sqrt(math.prod(image.size))
    return math.sqrt(math.prod(_channels_last(reference).shape[:2]))


def pixel_range(array: np.ndarray, known: tuple[float, float] | None = None) -> tuple[float, float]:
    """The values that stand for black and white in an array of pictures.

    A range `known` from training holds, so that an image's batch cannot change how it is read.
    """
    if known and (array.dtype != np.uint8 or known[1] > 1):
        return known
    if array.dtype == np.uint8:
        return 0, 255
    low, high = float(np.nanmin(array)), float(np.nanmax(array))
    usual = ((0, 1), (0, 255), (-1, 1))
    return next(((a, b) for a, b in usual if a <= low and high <= b), (low, high))


def to_bytes(array: np.ndarray, black: float, white: float) -> np.ndarray:
    if array.dtype == np.uint8 and (black, white) == (0, 255):
        return array
    scaled = (np.nan_to_num(array.astype(np.float32)) - black) * (255 / ((white - black) or 1))
    return np.clip(scaled + 0.5, 0, 255).astype(np.uint8)


def array_to_image(array: np.ndarray) -> "Image":
    from PIL import Image

    pixels = np.atleast_3d(to_bytes(array, *pixel_range(array)))
    return Image.fromarray(pixels[..., 0] if pixels.shape[2] == 1 else pixels)


def _channels_last(array: np.ndarray) -> np.ndarray:
    array = np.atleast_3d(array)
    return array.transpose(1, 2, 0) if array.shape[2] > 4 >= array.shape[0] else array


def _open(reference: Reference, side: int | None) -> "Image":
    from PIL import Image, ImageOps

    if isinstance(reference, np.ndarray):
        return array_to_image(reference)
    with Image.open(as_file(reference), formats=_FORMATS) as image:
        if side:  # A JPEG decodes much faster at a fraction of its size.
            image.draft(None, (side, side))
        ImageOps.exif_transpose(image, in_place=True)
        image.load()
        return image


def _flattened(image: "Image") -> "Image":
    from PIL import Image

    if image.mode.startswith("I"):
        return Image.fromarray(to_bytes(np.asarray(image), 0, 65535))
    if image.mode == "F":
        return array_to_image(np.asarray(image))
    if image.has_transparency_data:
        return Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return image
