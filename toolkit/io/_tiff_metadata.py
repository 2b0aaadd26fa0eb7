"""A TIFF's profile, EXIF tags and resolution."""

from pathlib import Path

import numpy as np
import tifffile

from mfif.io._exif import DESCRIPTION, EXIF_IFD, GPS_IFD, IPTC, XMP, tiff_tags
from mfif.io._hyperstack import readable
from mfif.io._metadata import Metadata, valid_pair
from mfif.io._microscope_tags import with_microscope_tags

_PER_INCH: dict[int, float] = {tifffile.RESUNIT.INCH: 1.0, tifffile.RESUNIT.CENTIMETER: 2.54}


def describe(path: Path, header: int, kind: str, position: int, channels: int, from_stage: bool) -> Metadata:
    """Return the metadata of the series whose first page lies at offset `header`.

    `kind` is tifffile's word for the dialect. `channels` counts separate channels: 0 for grey and colour.
    """
    with tifffile.TiffFile(path) as tiff:
        tiff.filehandle.seek(header)
        page = tifffile.TiffPage(tiff, 0)
        resolution = valid_pair(page.resolution) if "XResolution" in page.tags else None
        per_inch = _PER_INCH.get(page.resolutionunit)
        tagged = any(tag in page.tags for tag in (EXIF_IFD, GPS_IFD, XMP, 271, 306, 315, 33432))
        tags = tiff_tags(path) if tagged else Metadata()
        exif = dict(tags.exif)
        if kind in ("shaped", "imagej", "ome"):
            exif.pop(DESCRIPTION, None)  # It describes this file's axes.
        implied = tags.icc if page.samplesperpixel > 2 else None
        metadata = Metadata(
            icc=None if page.photometric == tifffile.PHOTOMETRIC.SEPARATED else page.iccprofile or implied,
            exif=exif,
            xmp=tags.xmp,
            iptc=page.tags.valueof(IPTC),
            bits=page.bitspersample if page.dtype == np.uint16 and page.bitspersample != 16 else None,
            dpi=(resolution[0] * per_inch, resolution[1] * per_inch) if resolution and per_inch else None,
            channels=("",) * channels,
            stored_dtype=readable(np.dtype(page.dtype))[1],
            from_stage=from_stage,
            extra_samples=() if channels else _extra_samples(page),
        )
        return with_microscope_tags(metadata, tiff, page, kind, position)


def _extra_samples(page: tifffile.TiffPage) -> tuple[int, ...]:
    """Return the meaning of the samples after the colours. Reading has divided out an associated alpha."""
    codes = tuple(2 if code else 0 for code in page.extrasamples)
    return () if codes == (2,) else codes
