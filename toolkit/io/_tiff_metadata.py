"""A TIFF's profile, EXIF tags, channel names and pixel size, in each of its dialects."""

import dataclasses
from pathlib import Path
from typing import Any

import numpy as np
import tifffile

from mfif.io._exif import DESCRIPTION, EXIF_IFD, GPS_IFD, IPTC, XMP, tiff_tags
from mfif.io._metadata import Metadata, valid_pair

_MICROMETRES = {
    **dict.fromkeys(("µm", "μm", "\\u00b5m", "um", "micron", "microns", "micrometer"), 1.0),
    "å": 1e-4,
    "pm": 1e-6,
    "nm": 1e-3,
    "mm": 1e3,
    "cm": 1e4,
    "m": 1e6,
    "meter": 1e6,
    "inch": 25400.0,
}
_PER_INCH = {tifffile.RESUNIT.INCH: 1.0, tifffile.RESUNIT.CENTIMETER: 2.54}


def describe(path: Path, header: int, kind: str, position: int, channels: int, from_stage: bool) -> Metadata:
    """Return the metadata of the series whose first page lies at offset `header`.

    `kind` is tifffile's word for the dialect. `channels` counts separate channels: 0 for grey and colour.
    """
    with tifffile.TiffFile(path) as tiff:
        tiff.filehandle.seek(header)
        page: Any = tifffile.TiffPage(tiff, 0)
        resolution = valid_pair(page.resolution) if "XResolution" in page.tags else None
        per_inch = _PER_INCH.get(page.resolutionunit)
        tagged = any(tag in page.tags for tag in (EXIF_IFD, GPS_IFD, XMP, 271, 306, 315, 33432))
        tags = tiff_tags(path) if tagged else Metadata()
        exif = dict(tags.exif)
        if kind in ("shaped", "imagej", "ome"):
            exif.pop(DESCRIPTION, None)  # It describes this file's axes.
        implied = tags.icc if page.samplesperpixel > 2 else None
        converted = page.dtype.kind == "i" or page.dtype in (np.uint32, np.uint64, np.float16)
        metadata = Metadata(
            icc=None if page.photometric == tifffile.PHOTOMETRIC.SEPARATED else page.iccprofile or implied,
            exif=exif,
            xmp=tags.xmp,
            iptc=page.tags.valueof(IPTC),
            bits=page.bitspersample if page.dtype == np.uint16 and page.bitspersample != 16 else None,
            dpi=(resolution[0] * per_inch, resolution[1] * per_inch) if resolution and per_inch else None,
            channels=("",) * channels,
            stored_dtype=page.dtype.name if converted else None,
            from_stage=from_stage,
        )
        if kind == "ome":
            return _with_ome(metadata, tiff.ome_metadata, position)
        if tiff.imagej_metadata is None:
            return metadata
        unit = _MICROMETRES.get(str(tiff.imagej_metadata.get("unit")).lower())
        size = (unit / resolution[0], unit / resolution[1]) if unit and resolution else None
        return dataclasses.replace(metadata, dialect="imagej", pixel_size=size)


def _with_ome(metadata: Metadata, xml: Any, position: int) -> Metadata:
    from xml.etree import ElementTree

    pixels = ElementTree.fromstring(xml).findall("{*}Image/{*}Pixels")[position]
    size = valid_pair(
        float(pixels.get(f"PhysicalSize{axis}", 0))
        * _MICROMETRES.get(pixels.get(f"PhysicalSize{axis}Unit", "µm").lower(), 0)
        for axis in "XY"
    )
    names = tuple(channel.get("Name", "") for channel in pixels.findall("{*}Channel"))
    channels = names if len(names) == len(metadata.channels) else metadata.channels
    return dataclasses.replace(metadata, dialect="ome", pixel_size=size, channels=channels)
