"""JPEG, PNG, BMP and WebP. Pillow reads the headers; imagecodecs decodes where it is faster or more exact."""

import functools
import importlib
import importlib.util
import struct
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from mfif.io._metadata import ORIENTATION, SOFTWARE, Metadata, portable_exif, valid_pair
from mfif.io._plane import Array, Plane, cmyk_to_rgb


def planes(path: Path, plugin: str) -> list[Plane]:
    """Describe the one image of a file that the named Pillow plugin reads."""
    with _open(path, plugin) as image:
        layout = str(image.tile[0].args) if plugin == "Png" else ""
        grey = (layout or image.mode).startswith(("1", "L", "I"))
        alpha = image.has_transparency_data
        exif = _exif(image)
        plane = Plane(
            path,
            (image.height, image.width, (1 if grey else 3) + alpha),
            np.dtype(np.uint16 if ";16" in layout else np.uint8),
            functools.partial({"Jpeg": _decode_jpeg, "Png": _decode_png}.get(plugin, _decode), path, plugin),
            functools.partial(_describe, path, plugin),
            alpha,
            exif.get(ORIENTATION, 1),
            str(exif.get(SOFTWARE, "")),
        )
    return [plane]


def _open(path: Path, plugin: str) -> Any:
    # `Image.open` would import other plugins and apply Pillow's pixel limit, which is a global setting.
    return getattr(importlib.import_module(f"PIL.{plugin}ImagePlugin"), f"{plugin}ImageFile")(path)


def _exif(image: Any) -> Image.Exif:
    try:
        return Image.Image.getexif(image)  # The PNG plugin's own method decodes the whole image.
    except (SyntaxError, struct.error):  # Viewers, too, show a picture whose tags are garbled.
        return Image.Exif()


def _describe(path: Path, plugin: str) -> Metadata:
    with _open(path, plugin) as image:
        icc = None if image.mode == "CMYK" else image.info.get("icc_profile")
        return Metadata(icc, portable_exif(_exif(image)), valid_pair(image.info.get("dpi")))


def _decode(path: Path, plugin: str) -> Array:
    with _open(path, plugin) as image:
        if image.mode == "CMYK":
            return cmyk_to_rgb(np.asarray(image), image.info.get("icc_profile"))
        mode = {"1": "L", "P": "RGB"}.get(image.mode)
        return np.asarray(image.convert(mode) if mode else image)


def _decode_jpeg(path: Path, plugin: str) -> Array:
    data = path.read_bytes()
    with _open(path, plugin) as image:
        mode, scan = image.mode, image.fp.tell()
    if (end := data.rfind(b"\xff\xd9", scan)) < 0:
        raise EOFError("the JPEG data is truncated")
    if mode == "CMYK" or not importlib.util.find_spec("imagecodecs"):
        return _decode(path, plugin)
    # The same values as Pillow's, without its two copies, which hold the GIL.
    from imagecodecs import jpeg8_decode

    pixels = jpeg8_decode(data)
    # libjpeg turns grey where data runs out. Only then do more bytes before the end marker make a difference.
    if (pixels[-1, -1] == 128).all() and (pixels != jpeg8_decode(data[:end] + bytes(999) + data[end:])).any():
        raise EOFError("part of the JPEG data is missing")
    return pixels


def _decode_png(path: Path, plugin: str) -> Array:
    from imagecodecs import png_decode  # Pillow cuts 16-bit colour to 8 bits, and skips the checksums.

    return png_decode(path.read_bytes())
