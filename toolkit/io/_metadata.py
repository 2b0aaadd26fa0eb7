"""What is carried over from an input file to a result."""

import dataclasses
from collections.abc import Mapping
from typing import Any

EXIF_IFD, GPS_IFD = 34665, 34853
ORIENTATION, SOFTWARE = 274, 305
# Description, make, model, date, artist and copyright. The other top-level tags describe the encoding.
_DESCRIPTIVE = (270, 271, 272, 306, 315, 33432)
# The maker note and the interoperability pointer hold offsets into the old file; the size may change.
_STALE = (37500, 40965, 40962, 40963)


@dataclasses.dataclass(frozen=True)
class Metadata:
    """What a file says about its pixels. `imwrite` stores as much of it as the format holds."""

    icc: bytes | None = None
    """The colour profile."""
    exif: Mapping[int, Any] = dataclasses.field(default_factory=dict)
    """EXIF tags by number, without the orientation, which reading has applied."""
    dpi: tuple[float, float] | None = None
    """Pixels per inch along x and y."""
    pixel_size: tuple[float, float] | None = None
    """A microscope's pixel width and height in micrometres."""
    channels: tuple[str, ...] = ()
    """A name, possibly empty, for each channel if these are separate measurements and not colours."""
    alpha: bool = False
    """Whether the last channel is opacity."""
    dialect: str = ""
    """``"imagej"`` or ``"ome"`` for a TIFF of that kind."""
    stored_dtype: str | None = None
    """The file's type, such as ``"int16"``, if reading had to convert it to floats."""
    software: str = ""
    """The program to name as a written file's maker."""
    from_stage: bool = False
    """Whether the frame is a plane of a microscope's Z stack, by its file's axes or by a scanner's names."""
    z_step: float | None = None
    """The distance between the planes in micrometres."""
    channel_colours: tuple[tuple[int, int, int] | None, ...] = ()
    """The 8-bit red, green and blue in which a viewer shows each channel."""
    display_ranges: tuple[tuple[float, float] | None, ...] = ()
    """The values that a viewer shows as black and as full colour, for each channel."""


def portable_exif(exif: Any) -> dict[int, Any]:
    """Return those tags of a `PIL.Image.Exif` that hold true of a new file."""
    from PIL import Image

    def writable(tags: Mapping[int, Any], group: int | None = None) -> dict[int, Any]:
        kept = {}
        for tag, value in tags.items():
            trial = Image.Exif()
            trial.update({tag: value} if group is None else {group: {tag: value}})
            try:
                trial.tobytes()
            except Exception:  # Editors leave values of the wrong type, which Pillow reads but cannot write.
                continue
            kept[tag] = value
        return kept

    tags = writable({tag: exif[tag] for tag in _DESCRIPTIVE if tag in exif})
    for group in (EXIF_IFD, GPS_IFD):
        if kept := writable({t: v for t, v in exif.get_ifd(group).items() if t not in _STALE}, group):
            tags[group] = kept
    return tags


def tiff_exif(path: Any) -> dict[int, Any]:
    """Return the portable EXIF tags of a file with a TIFF's structure."""
    from PIL import Image

    with path.open("rb") as file:
        exif = Image.Exif()
        exif.load_from_fp(file)
        return portable_exif(exif)


def exif_texts(metadata: Metadata) -> dict[int, bytes]:
    """Return the bytes that the top-level text tags had. Pillow reads Latin-1, but would write only ASCII."""
    return {t: v.encode("latin-1", "replace") for t, v in metadata.exif.items() if isinstance(v, str)}


def exif_block(metadata: Metadata) -> bytes:
    """Return the EXIF tags and the software's name as JPEG stores them; empty if there are none."""
    tags = {**metadata.exif, SOFTWARE: metadata.software} if metadata.software else metadata.exif
    if not tags:
        return b""
    from PIL import Image

    exif = Image.Exif()
    exif.update({**tags, **exif_texts(metadata)})
    return exif.tobytes()


def pixels_per_inch(metadata: Metadata) -> tuple[float, float] | None:
    """Return the resolution, from the pixel size where there is one."""
    if metadata.pixel_size:
        return 25400 / metadata.pixel_size[0], 25400 / metadata.pixel_size[1]
    return metadata.dpi


def valid_pair(values: Any) -> tuple[float, float] | None:
    """Return a resolution or a pixel size as floats, or None for the zeros that stand for an unknown one."""
    x, y = map(float, values or (0, 0))
    return (x, y) if 1e-9 < x < 1e9 and 1e-9 < y < 1e9 else None
