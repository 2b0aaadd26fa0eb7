"""How a TIFF is to describe its pixels: plainly, or with a microscope's metadata as ImageJ or OME."""

from typing import Any, NamedTuple

import numpy as np
import tifffile

from mfif.io._metadata import Metadata
from mfif.io._plane import Array

DISPLAY_RANGES = "mfif/display-ranges/1"
"""The namespace, with a version, of an OME annotation. OME has no field for them."""


class Layout(NamedTuple):
    """What `tifffile` needs to write an image."""

    separate: bool
    """Whether each channel is a page of its own."""
    options: dict[str, Any]
    """Its ``metadata`` is None for a plain TIFF."""

    def pages(self, image: Array) -> Array:
        """Return (H, W, C) values in the order in which they are stored."""
        return np.moveaxis(image, 2, 0) if self.separate else image if image.shape[2] > 1 else image[..., 0]


def tiff_layout(
    shape: tuple[int, ...], dtype: np.dtype, metadata: Metadata, ome: bool, simple: bool, times: int = 1
) -> Layout:
    """Lay out `times` images of (H, W, C). ImageJ reads only `simple` files: small ones without tiles."""
    count = shape[2]
    extras = list(metadata.extra_samples) if count - len(metadata.extra_samples) in (1, 3) else []
    if not extras and count in (2, 4) and (metadata.alpha or (count == 4 and not metadata.channels)):
        extras = [tifffile.EXTRASAMPLE.UNASSALPHA]
    rgb = count - len(extras) == 3 and len(metadata.channels) != count
    separate = count - len(extras) > 1 and not rgb
    options: dict[str, Any] = {"photometric": "rgb" if rgb else "minisblack", "extrasamples": extras or None}
    shown = any(metadata.channels + metadata.channel_colours + metadata.display_ranges)
    if not (ome or separate or shown or metadata.pixel_size or metadata.z_step or times > 1):
        return Layout(separate, options | {"metadata": None})
    imagej = simple and not (ome or extras) and metadata.dialect != "ome" and shape[1] > 1
    channels = 0 if rgb or extras else count
    if imagej and dtype.char in ("B" if rgb else "BHhf"):
        options |= _imagej_options(metadata, channels, times, dtype)
    else:
        options |= {"ome": True, "metadata": _ome_fields(metadata, channels, times)}
    options["metadata"]["axes"] = "T" * (times > 1) + ("CYX" if separate else "YXS" if count > 1 else "YX")
    return Layout(separate, options)


def _imagej_options(metadata: Metadata, channels: int, times: int, dtype: np.dtype) -> dict[str, Any]:
    fields: dict[str, object] = {"mode": "composite"} if channels > 1 else {}
    options: dict[str, Any] = {"imagej": True, "metadata": fields}
    if metadata.pixel_size:
        options["resolution"] = tuple(1 / size for size in metadata.pixel_size)
        fields["unit"] = "um"
    if metadata.z_step:
        fields |= {"spacing": metadata.z_step} | ({} if metadata.pixel_size else {"zunit": "um"})
    if metadata.time_step and times > 1:
        fields["finterval"] = metadata.time_step
    if not channels:
        return options
    names, colours, ranges = zip(*map(metadata.shown_as, range(channels)), strict=True)
    if any(names):
        fields["Labels"] = list(names) * times
    if all(ranges):
        # ImageJ adds this to signed values as it opens them, but not to the limits.
        limits = [float(limit) + 32768 * (dtype == np.int16) for pair in ranges for limit in pair]
        fields |= {"min": limits[0], "max": limits[1]} | ({"Ranges": limits} if channels > 1 else {})
    tables = [_lookup_table(metadata, number, channels) for number in range(channels)]
    if channels > 1 and (any(colours) or any(metadata.lookup_tables)):
        fields["LUTs"] = tables
    elif (tables[0] != np.arange(256)).any() and channels == 1 and dtype != np.int16:
        options |= {"colormap": tables[0].astype(np.uint16) << 8, "photometric": None}
    return options


def _lookup_table(metadata: Metadata, number: int, count: int) -> Array:
    if number < len(metadata.lookup_tables) and metadata.lookup_tables[number]:
        return np.frombuffer(metadata.lookup_tables[number], np.uint8).reshape(3, 256)
    colour = metadata.shown_as(number).colour or metadata.default_colour(number, count)
    return np.outer(colour, np.arange(256) / 255).round().astype(np.uint8)


def _ome_fields(metadata: Metadata, channels: int, times: int) -> dict[str, object]:
    fields: dict[str, object] = dict(zip(("PhysicalSizeX", "PhysicalSizeY"), metadata.pixel_size or ()))  # noqa: B905
    known = {"PhysicalSizeZ": metadata.z_step, "TimeIncrement": times > 1 and metadata.time_step}
    fields |= {name: value for name, value in (known | {"Name": metadata.image_name}).items() if value}
    shown = [metadata.shown_as(number) for number in range(channels)]
    if any(name or colour for name, colour, _ in shown):
        fields["Channel"] = [
            ({"Name": name} if name else {})
            | ({"Color": int.from_bytes(bytes([*colour, 255]), signed=True)} if colour else {})
            for name, colour, _ in shown
        ]
    if ranges := {str(n): f"{limits[0]} {limits[1]}" for n, (_, _, limits) in enumerate(shown) if limits}:
        fields["MapAnnotation"] = {"Namespace": DISPLAY_RANGES, **ranges}
    return fields
