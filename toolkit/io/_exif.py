"""EXIF tags, which every format stores as a TIFF's directories. Pillow reads and writes each directory."""

import datetime
import io
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO

from mfif.io._metadata import Metadata, Tags
from mfif.io._profiles import named_profile

if TYPE_CHECKING:
    from PIL.TiffImagePlugin import ImageFileDirectory_v2

EXIF_IFD, GPS_IFD, _INTEROPERABILITY_IFD = 34665, 34853, 40965
DESCRIPTION, ORIENTATION, SOFTWARE, DATE_TAKEN, COLOUR_SPACE = 270, 274, 305, 36867, 40961
XMP, IPTC = 700, 33723
IPTC_RESOURCE = 0x404  # among Photoshop's image resources
PREFIX = b"Exif\0\0"

_SUBSECONDS_TAKEN = 37521
# Description, make, model, date, artist and copyright. The other top-level tags describe the encoding.
_DESCRIPTIVE = (DESCRIPTION, 271, 272, 306, 315, 33432)
# The maker note and the interoperability pointer hold offsets into the old file; the size may change.
_STALE = (37500, _INTEROPERABILITY_IFD, 40962, 40963)
_HEADERS = {False: b"II*\0" + bytes(4), True: b"II+\0\x08\0\0\0" + bytes(8)}  # of TIFF and BigTIFF


def new_directory(big: bool, group: int | None = None, order: bytes = b"II") -> "ImageFileDirectory_v2":
    """Return an empty directory of a TIFF or a BigTIFF."""
    from PIL.TiffImagePlugin import ImageFileDirectory_v2

    return ImageFileDirectory_v2(_HEADERS[big], prefix=order, group=group)


def read_directory(file: BinaryIO, offset: object = None, group: int | None = None) -> Tags:
    """Return the directory at `offset` in a file with a TIFF's structure, by default the first.

    Garbled tags are left out: viewers, too, show the picture.
    """
    file.seek(0)
    header = file.read(16)
    if header[:2] not in (b"II", b"MM"):
        return {}
    big = header[:4] in (b"II+\0", b"MM\0+")
    if offset is None:
        offset = int.from_bytes(header[8:] if big else header[4:8], "little" if header[0] == 73 else "big")
    directory = new_directory(big, group, header[:2])
    if isinstance(offset, int) and 0 < offset < file.seek(0, io.SEEK_END):
        file.seek(offset)
        directory.load(file)
    return directory


def portable(main: Tags, exif: Tags, gps: Tags) -> dict[int, object]:
    """Return those tags of the three directories that hold true of a new file."""
    tags = {tag: main[tag] for tag in _DESCRIPTIVE if tag in main}
    for pointer, directory in ((EXIF_IFD, exif), (GPS_IFD, gps)):
        if kept := {tag: _unwrapped(directory[tag]) for tag in directory if tag not in _STALE}:
            tags[pointer] = kept
    return tags


def read_tags(file: BinaryIO) -> Metadata:
    """Return the EXIF and XMP of a file with a TIFF's structure, and the profile that they imply."""
    main = read_directory(file)
    exif, gps = (read_directory(file, main[tag], tag) if tag in main else {} for tag in (EXIF_IFD, GPS_IFD))
    interoperability = read_directory(file, exif.get(_INTEROPERABILITY_IFD, 0), _INTEROPERABILITY_IFD)
    # Cameras embed no profile. DCF marks Adobe RGB as "R03", and some makers as colour space 2.
    space = exif.get(COLOUR_SPACE)
    adobe = space == 2 or (space != 1 and interoperability.get(1) == "R03")
    xmp = _unwrapped(main.get(XMP))
    return Metadata(
        icc=named_profile("adobe-rgb") if adobe else None,
        exif=portable(main, exif, gps),
        xmp=xmp if isinstance(xmp, bytes) else None,
    )


def tiff_tags(path: Path) -> Metadata:
    """Return what `read_tags` finds in a TIFF or a BigTIFF."""
    with path.open("rb") as file:
        return read_tags(file)


def block_tags(block: bytes) -> Metadata:
    """Return what `read_tags` finds in the EXIF block of a JPEG, PNG, WebP or HEIC file."""
    return read_tags(io.BytesIO(block.removeprefix(PREFIX)))


def _unwrapped(value: object) -> object:
    return value[0] if isinstance(value, tuple) and len(value) == 1 else value


def writable(tags: Tags, group: int | None = None) -> dict[int, object]:
    """Return tags as Pillow can write them."""
    kept: dict[int, object] = {}
    for tag, value in tags.items():
        if isinstance(value, Mapping):
            kept[tag] = writable(value, tag)
            continue
        if isinstance(value, str) and group is None:  # Pillow reads Latin-1, but would write only ASCII.
            value = value.encode("latin-1", "replace")
        trial = new_directory(False, group)
        try:
            trial[tag] = value
            trial.tobytes()
        except Exception:  # Editors leave values of the wrong type, which Pillow reads but cannot write.
            continue
        kept[tag] = value
    return kept


def exif_block(metadata: Metadata) -> bytes:
    """Return the EXIF tags and the software's name as JPEG stores them; empty if there are none."""
    tags = {**metadata.exif, SOFTWARE: metadata.software} if metadata.software else metadata.exif
    if not tags:
        return b""
    from PIL import Image

    exif = Image.Exif()
    exif.update(writable(tags))
    return exif.tobytes()


def exif_group(metadata: Metadata) -> Tags:
    """Return the tags that describe the shot: its time, exposure and lens."""
    group = metadata.exif.get(EXIF_IFD)
    return group if isinstance(group, Mapping) else {}


def time_taken(metadata: Metadata) -> float | None:
    """Return when the shot was taken, in seconds on the camera's clock, or None if that is not known."""
    tags = exif_group(metadata)
    try:
        moment = datetime.datetime.fromisoformat(str(tags.get(DATE_TAKEN))[:19].replace(":", "-", 2))
    except ValueError:  # A camera whose clock was never set writes zeros or blanks.
        return None
    digits = str(tags.get(_SUBSECONDS_TAKEN, "")).strip("\0 ")
    return moment.replace(tzinfo=datetime.UTC).timestamp() + (
        float(f"0.{digits}") if digits.isdecimal() else 0
    )
