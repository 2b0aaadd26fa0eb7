"""HEIC, through pillow-heif. libheif turns and crops the image as the file says, so EXIF's tag is ignored."""

import dataclasses
import functools
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from mfif.io._exif import block_tags
from mfif.io._metadata import Metadata
from mfif.io._plane import Array, Plane
from mfif.io._profiles import in_coded_space

if TYPE_CHECKING:
    from pillow_heif import HeifFile


def planes(path: Path) -> list[Plane]:
    """Describe the primary image of a HEIC file."""
    image = _open(path)
    bands, _, bits = image.mode.partition(";")
    shape = image.size[1], image.size[0], len(bands)
    decode, describe = functools.partial(_decode, path), functools.partial(_describe, path)
    return [Plane(path, shape, np.dtype(np.uint16 if bits else np.uint8), decode, describe, image.has_alpha)]


def _open(path: Path) -> "HeifFile":
    try:
        import pillow_heif
    except ImportError as error:
        raise ImportError("HEIC files need pillow-heif; install mfif with its media extra") from error
    return pillow_heif.open_heif(path, convert_hdr_to_8bit=False)


def _decode(path: Path) -> Array:
    return np.array(_open(path))


def _describe(path: Path) -> Metadata:
    image = _open(path)
    info = image.info
    metadata = dataclasses.replace(
        block_tags(info["exif"] or b""), icc=info.get("icc_profile"), xmp=info.get("xmp")
    )
    if not (coded := info.get("nclx_profile")):
        return metadata
    grey = not image.mode.startswith("RGB")
    return in_coded_space(metadata, coded["color_primaries"], coded["transfer_characteristics"], grey)
