"""Formats of one picture whose headers Pillow reads: BMP and WebP, and what JPEG and PNG share with them."""

import dataclasses
import functools
import importlib
import struct
from collections.abc import Callable
from pathlib import Path
from typing import BinaryIO

import numpy as np
from numpy.typing import DTypeLike
from PIL import Image
from PIL.ImageFile import ImageFile

from mfif.io._exif import IPTC_RESOURCE, ORIENTATION, SOFTWARE, block_tags
from mfif.io._metadata import Metadata, valid_pair
from mfif.io._plane import Array, Plane, cmyk_to_rgb


def planes(path: Path, plugin: str) -> list[Plane]:
    """Describe the one image of a file that the named Pillow plugin reads."""
    decode, describe = (
        functools.partial(decode_picture, path, plugin),
        functools.partial(_describe, path, plugin),
    )
    with open_picture(path, plugin) as image:
        return [picture_plane(path, image, np.uint8, decode, describe)]


def open_picture(file: Path | BinaryIO, plugin: str) -> ImageFile:
    """Read a header. `Image.open` would import other plugins, and apply Pillow's global pixel limit."""
    return getattr(importlib.import_module(f"PIL.{plugin}ImagePlugin"), f"{plugin}ImageFile")(file)


def picture_plane(
    path: Path,
    header: Image.Image,
    dtype: DTypeLike,
    decode: Callable[[], Array],
    describe: Callable[[], Metadata],
    grey: bool | None = None,
) -> Plane:
    """Return the plane that a header describes."""
    try:
        exif = Image.Image.getexif(header)  # The PNG plugin's own method decodes the whole image.
    except (SyntaxError, ValueError, struct.error):  # Viewers, too, show a picture whose tags are garbled.
        exif = Image.Exif()
    grey = header.mode.startswith(("1", "L", "I")) if grey is None else grey
    alpha = header.has_transparency_data
    shape = header.height, header.width, (1 if grey else 3) + alpha
    software = str(exif.get(SOFTWARE, ""))
    return Plane(path, shape, np.dtype(dtype), decode, describe, alpha, exif.get(ORIENTATION, 1), software)


def picture_metadata(header: Image.Image) -> Metadata:
    """Return the metadata in a header."""
    info = header.info
    tags = block_tags(info.get("exif", b""))
    implied = tags.icc if header.mode.startswith("RGB") else None
    return dataclasses.replace(
        tags,
        icc=None if header.mode == "CMYK" else info.get("icc_profile") or implied,
        dpi=valid_pair(info.get("dpi")),
        xmp=info.get("xmp") or tags.xmp,
        iptc=info.get("photoshop", {}).get(IPTC_RESOURCE),
    )


def decode_picture(path: Path, plugin: str) -> Array:
    """Decode with Pillow."""
    with open_picture(path, plugin) as image:
        if image.mode == "CMYK":
            return cmyk_to_rgb(np.asarray(image), image.info.get("icc_profile"))
        mode = {"1": "L", "P": "RGB"}.get(image.mode)
        return np.asarray(image.convert(mode) if mode else image)


def _describe(path: Path, plugin: str) -> Metadata:
    with open_picture(path, plugin) as image:
        return picture_metadata(image)
