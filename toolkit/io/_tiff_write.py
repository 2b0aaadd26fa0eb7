"""Writing a TIFF: plain for photographs, and as ImageJ or OME where a microscope's metadata needs it."""

import os
from pathlib import Path
from typing import Any

import numpy as np
import tifffile

from mfif.io._metadata import EXIF_IFD, GPS_IFD, Metadata, exif_texts, pixels_per_inch
from mfif.io._plane import Array

_DESCRIPTION = 270
# tifffile refuses these pointers by number, since it cannot write what they point to. We append that.
_POINTERS = {EXIF_IFD: "ExifTag", GPS_IFD: "GPSTag"}
_PLACEHOLDER = 8  # a valid offset, that of the first directory
_BIG = 2**32 - 2**25


def write_tiff(
    path: Path, image: Array, metadata: Metadata, ome: bool, tile: tuple[int, int] | None = None
) -> None:
    """Write (H, W, C) values uncompressed, which is many times as fast as any compression."""
    image = _as_stored(image, metadata.stored_dtype)
    count = image.shape[2]
    alpha = count in (2, 4) and (metadata.alpha or (count == 4 and not metadata.channels))
    rgb = count - alpha == 3 and len(metadata.channels) != count
    separate = count - alpha > 1 and not rgb
    texts = exif_texts(metadata)
    big = image.nbytes > (_BIG // 2 if tile else _BIG)  # Tiles at the edges are padded.
    imagej = not (ome or big or alpha or tile) and metadata.dialect != "ome" and image.shape[1] > 1
    imagej &= image.dtype.char in ("B" if rgb else "BHhf")
    if not (ome or separate or metadata.pixel_size):
        options: dict[str, Any] = {"metadata": None, "description": texts.get(_DESCRIPTION, None)}
    elif imagej:
        options = _imagej_options(metadata)
    else:
        options = _ome_options(metadata, count if separate else 0)
    if "resolution" not in options and (dpi := pixels_per_inch(metadata)):
        unit, per_inch = ("CENTIMETER", 2.54) if metadata.pixel_size else ("INCH", 1)
        options |= {"resolution": (dpi[0] / per_inch, dpi[1] / per_inch), "resolutionunit": unit}
    if options["metadata"] is not None:
        options["metadata"]["axes"] = "CYX" if separate else "YXS" if count > 1 else "YX"
    groups = {} if big else {tag: metadata.exif[tag] for tag in _POINTERS if tag in metadata.exif}
    tifffile.imwrite(
        path,
        np.moveaxis(image, 2, 0) if separate else image if count > 1 else image[..., 0],
        bigtiff=big,
        tile=tile,
        byteorder="<",
        photometric="rgb" if rgb else "minisblack",
        extrasamples=["unassalpha"] if alpha else None,
        iccprofile=None if separate else metadata.icc,
        software=metadata.software or "mfif",
        extratags=[(tag, "s", 0, text, True) for tag, text in texts.items() if tag != _DESCRIPTION]
        + [(_POINTERS[tag], "I", 1, _PLACEHOLDER, True) for tag in groups],
        **options,
    )
    if groups:
        _append_groups(path, groups)


def _as_stored(image: Array, dtype: str | None) -> Array:
    """Undo the conversion that reading made, from int16 to float32 for example."""
    if dtype is None or image.dtype.kind != "f":
        return image
    if np.dtype(dtype).kind != "f":
        image = np.rint(image).clip(np.iinfo(dtype).min, np.iinfo(dtype).max)
    return image.astype(dtype)


def _imagej_options(metadata: Metadata) -> dict[str, Any]:
    if not metadata.pixel_size:
        return {"imagej": True, "metadata": {"mode": "composite"}}
    resolution = tuple(1 / size for size in metadata.pixel_size)
    return {"imagej": True, "resolution": resolution, "metadata": {"mode": "composite", "unit": "um"}}


def _ome_options(metadata: Metadata, channels: int) -> dict[str, Any]:
    pixels: dict[str, Any] = dict(zip(("PhysicalSizeX", "PhysicalSizeY"), metadata.pixel_size or ()))  # noqa: B905
    if any(metadata.channels) and len(metadata.channels) == channels:
        pixels["Channel"] = {"Name": list(metadata.channels)}
    return {"ome": True, "metadata": pixels}


def _append_groups(path: Path, groups: dict[int, Any]) -> None:
    from PIL.TiffImagePlugin import ImageFileDirectory_v2

    with path.open("r+b") as file, tifffile.TiffFile(file) as tiff:
        for tag, values in groups.items():
            directory = ImageFileDirectory_v2(prefix=b"II", group=tag)
            directory.update(values)
            file.write(b"\0" * (file.seek(0, os.SEEK_END) % 2))  # A directory starts on a word boundary.
            offset = file.tell()
            file.write(directory.tobytes(offset))
            file.seek(tiff.pages.first.tags[tag].offset + 8)  # past the tag's number, type and count
            file.write(offset.to_bytes(4, "little"))
