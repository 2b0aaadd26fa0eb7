"""What is carried over from an input file to a result."""

import dataclasses
from collections.abc import Iterable, Mapping
from typing import SupportsFloat

Tags = Mapping[int, object]
"""EXIF tags by number. The EXIF and GPS directories are nested under their pointers' numbers."""


@dataclasses.dataclass(frozen=True)
class Metadata:
    """What a file says about its pixels. `imwrite` stores as much of it as the format holds."""

    icc: bytes | None = None
    """The colour profile."""
    exif: Tags = dataclasses.field(default_factory=dict)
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
    xmp: bytes | None = None
    """The XMP packet: title, keywords, rating. Writing leaves out its orientation and develop settings."""
    iptc: bytes | None = None
    """The IPTC records, in which older programs keep the title and the keywords."""
    png_colour: Mapping[str, bytes] = dataclasses.field(default_factory=dict)
    """The PNG chunks that name the colour space, such as ``gAMA``. Other formats get it as `icc`."""
    bits: int | None = None
    """The bits of a value, such as 12, if the file declares fewer than uint16 holds."""


def pixels_per_inch(metadata: Metadata) -> tuple[float, float] | None:
    """Return the resolution, from the pixel size where there is one."""
    if metadata.pixel_size:
        return 25400 / metadata.pixel_size[0], 25400 / metadata.pixel_size[1]
    return metadata.dpi


def valid_pair(values: Iterable[SupportsFloat] | None) -> tuple[float, float] | None:
    """Return a resolution or a pixel size as floats, or None for the zeros that stand for an unknown one."""
    x, y = map(float, values or (0, 0))
    return (x, y) if 1e-9 < x < 1e9 and 1e-9 < y < 1e9 else None
