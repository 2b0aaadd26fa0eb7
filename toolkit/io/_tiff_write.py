"""Writing a TIFF: plain for photographs, and as ImageJ or OME where a microscope's metadata needs it."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Literal

import tifffile

from mfif.io._exif import DESCRIPTION, EXIF_IFD, GPS_IFD, IPTC, XMP, new_directory, writable
from mfif.io._metadata import Metadata, Tags, pixels_per_inch
from mfif.io._plane import Array, as_stored
from mfif.io._tiff_dialects import tiff_layout
from mfif.io._xmp import portable_xmp

Tag = tuple[int | str, int, int, object, bool]
"""An item of tifffile's `extratags`: number, type, count, value, and whether only the first page has it."""

_BYTE, _ASCII, _LONG, _UNDEFINED, _LONG8 = 1, 2, 4, 7, 16
# tifffile refuses these pointers by number, since it cannot write what they point to. We append that.
_POINTERS = {EXIF_IFD: "ExifTag", GPS_IFD: "GPSTag"}
_BIG = 2**32 - 2**25


def write_tiff(
    path: Path,
    image: Array,
    metadata: Metadata,
    ome: bool,
    tile: tuple[int, int] | None = None,
    *,
    byteorder: Literal["<", ">"] = "<",
    more_tags: Sequence[Tag] = (),
) -> None:
    """Write (H, W, C) values uncompressed, which is many times as fast as any compression."""
    image = as_stored(image, metadata)
    exif = writable(metadata.exif)
    big = image.nbytes > (_BIG // 2 if tile else _BIG)  # Tiles at the edges are padded.
    layout = tiff_layout(image.shape, image.dtype, metadata, ome, simple=not (big or tile))
    options = layout.options
    if options["metadata"] is None:
        options |= {"description": exif.get(DESCRIPTION), "bitspersample": None if tile else metadata.bits}
    if "resolution" not in options and (dpi := pixels_per_inch(metadata)):
        unit, per_inch = ("CENTIMETER", 2.54) if metadata.pixel_size else ("INCH", 1)
        options |= {"resolution": (dpi[0] / per_inch, dpi[1] / per_inch), "resolutionunit": unit}
    tifffile.imwrite(
        path,
        layout.pages(image),
        bigtiff=big,
        tile=tile,
        byteorder=byteorder,
        iccprofile=None if layout.separate else metadata.icc,
        software=metadata.software or "mfif",
        extratags=[*_tags(exif, metadata, big), *more_tags],
        **options,
    )
    _append_directories(path, exif)


def _tags(exif: Tags, metadata: Metadata, big: bool) -> list[Tag]:
    tags: list[Tag] = []
    for number, value in exif.items():
        if number in _POINTERS:  # Until it is set, it points to the first directory.
            tags.append((_POINTERS[number], _LONG8 if big else _LONG, 1, 16 if big else 8, True))
        elif number != DESCRIPTION and isinstance(value, bytes):
            tags.append((number, _ASCII, 0, value, True))
    for number, kind, block in ((XMP, _BYTE, portable_xmp(metadata.xmp)), (IPTC, _UNDEFINED, metadata.iptc)):
        if block:
            tags.append((number, kind, len(block), block, True))
    return tags


def _append_directories(path: Path, exif: Tags) -> None:
    """Add the date, lens, exposure and place. tifffile writes no EXIF, and Pillow no 16-bit colour."""
    for pointer in _POINTERS:
        if isinstance(tags := exif.get(pointer), Mapping):
            with path.open("r+b") as file, tifffile.TiffFile(file) as tiff:
                directory = new_directory(tiff.is_bigtiff, pointer, b"II" if tiff.byteorder == "<" else b"MM")
                directory.update(tags)
                file.write(b"\0" * (file.seek(0, os.SEEK_END) % 2))  # A directory starts on a word boundary.
                offset = file.tell()
                file.write(directory.tobytes(offset))
                tiff.pages.first.tags[pointer].overwrite(offset)
