"""What is carried over from an input file to a result."""

import dataclasses
from collections.abc import Iterable, Mapping
from typing import NamedTuple, SupportsFloat

Tags = Mapping[int, object]
"""EXIF tags by number. The EXIF and GPS directories are nested under their pointers' numbers."""
Colour = tuple[int, int, int]
# The order in which ImageJ gives colours to channels
_COLOURS = (
    (255, 0, 0),
    (0, 255, 0),
    (0, 0, 255),
    (255, 255, 255),
    (0, 255, 255),
    (255, 0, 255),
    (255, 255, 0),
)


class Shown(NamedTuple):
    """How a viewer shows one channel, as far as that is known."""

    name: str
    colour: Colour | None
    limits: tuple[float, float] | None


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
    channel_colours: tuple[Colour | None, ...] = ()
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
    lookup_tables: tuple[bytes, ...] = ()
    """ImageJ's 3 × 256 levels of red, green and blue for each channel. They overrule `channel_colours`."""
    time_step: float | None = None
    """The time between the stacks of a time-lapse in seconds."""
    z_position: float | None = None
    """The height of this plane in micrometres, if its file holds no other."""
    stage_position: tuple[float, float] | None = None
    """Where the stage was along x and y, in micrometres."""
    image_name: str = ""
    """What a file with several positions calls this one."""
    extra_samples: tuple[int, ...] = ()
    """TIFF's code for each channel that follows the grey or RGB ones: 2 for alpha, 0 for anything else."""

    def copy(self) -> "Metadata":
        """Return equal metadata. A reader that has it already passes this as a plane's ``describe``."""
        return dataclasses.replace(self)

    def shown_as(self, channel: int) -> Shown:
        """Return a channel's name, colour and display range."""
        return Shown(
            self.channels[channel] if channel < len(self.channels) else "",
            self.channel_colours[channel] if channel < len(self.channel_colours) else None,
            self.display_ranges[channel] if channel < len(self.display_ranges) else None,
        )

    @staticmethod
    def default_colour(channel: int, count: int) -> Colour:
        """Return a colour for one of `count` channels, for formats that need one."""
        return (255, 255, 255) if count == 1 else _COLOURS[channel % len(_COLOURS)]

    def for_map(self, channels: int) -> "Metadata":
        """Return what holds true of a map of this image: its scale, and the names of its channels."""
        return Metadata(
            pixel_size=self.pixel_size,
            channels=(self.channels or ("",) * channels) if channels > 1 else (),
            dialect=self.dialect,
            z_step=self.z_step,
            time_step=self.time_step,
            image_name=self.image_name,
        )


def pixels_per_inch(metadata: Metadata) -> tuple[float, float] | None:
    """Return the resolution, from the pixel size where there is one."""
    if metadata.pixel_size:
        return 25400 / metadata.pixel_size[0], 25400 / metadata.pixel_size[1]
    return metadata.dpi


def valid_pair(values: Iterable[SupportsFloat] | None) -> tuple[float, float] | None:
    """Return a resolution or a pixel size as floats, or None for the zeros that stand for an unknown one."""
    x, y = map(float, values or (0, 0))
    return (x, y) if 1e-9 < x < 1e9 and 1e-9 < y < 1e9 else None
