"""Scale, channels and stage position, as ImageJ, OME, MetaMorph and Micro-Manager write them into a TIFF."""

import dataclasses
import functools
import re
from xml.etree import ElementTree

import numpy as np
import tifffile

from mfif.io._hyperstack import mean_step, micrometres, seconds
from mfif.io._metadata import Metadata, valid_pair
from mfif.io._tiff_dialects import DISPLAY_RANGES


def with_microscope_tags(
    metadata: Metadata, tiff: tifffile.TiffFile, page: tifffile.TiffPage, kind: str, position: int
) -> Metadata:
    """Add what the file's dialect says of its series number `position`, whose first page is `page`."""
    if tiff.imagej_metadata is not None:
        metadata = _with_imagej(metadata, tiff.imagej_metadata, page)
    if kind in ("ome", "mmstack") and tiff.ome_metadata:
        metadata = _with_ome(metadata, _parsed(tiff.ome_metadata), position)
    if page.is_metaseries:
        metadata = _with_metamorph(metadata, page.description, page.samplesperpixel == 1)
    if isinstance(notes := page.tags.valueof("MicroManagerMetadata"), dict):
        metadata = _with_micro_manager(metadata, notes)
    return metadata


def _with_imagej(metadata: Metadata, fields: dict, page: tifffile.TiffPage) -> Metadata:
    unit = fields.get("unit")
    resolution = valid_pair(page.resolution) if "XResolution" in page.tags else None
    size = None
    if resolution:
        units = unit, fields.get("yunit", unit)
        size = valid_pair(micrometres(1 / n, u) or 0 for n, u in zip(resolution, units, strict=True))
    metadata = dataclasses.replace(
        metadata,
        dialect="imagej",
        pixel_size=size,
        # ImageJ leaves out a spacing of 1.
        z_step=micrometres(fields.get("spacing", 1 if metadata.from_stage else 0), fields.get("zunit", unit)),
        time_step=seconds(fields.get("finterval"), fields.get("tunit", "s")),
    )
    if page.samplesperpixel > 1:
        return metadata
    count = len(metadata.channels) or 1
    labels = [str(label).partition("\n")[0] for label in np.atleast_1d(fields.get("Labels", ()))]
    # Each plane has a label. They name the channels only if they are the same in every frame.
    if (
        labels
        and len(labels) == fields.get("images", 1)
        and labels == labels[:count] * (len(labels) // count)
    ):
        metadata = dataclasses.replace(metadata, channels=tuple(labels[:count]))
    limits = fields.get("Ranges") or [fields[name] for name in ("min", "max") if name in fields]
    limits = np.array(limits, float) - 32768 * (page.dtype == np.int16)
    tables = np.array(fields.get("LUTs", ()), np.uint8).reshape(-1, 3, 256)
    if count == 1 and page.colormap is not None and page.colormap.shape == (3, 256):
        tables = (page.colormap[None] >> (8 if page.colormap.max() > 255 else 0)).astype(np.uint8)
    if len(tables) == count:
        colours = tuple((int(red), int(green), int(blue)) for red, green, blue in tables[:, :, -1])
        metadata = dataclasses.replace(
            metadata, channel_colours=colours, lookup_tables=tuple(table.tobytes() for table in tables)
        )
    if len(limits) == 2 * count:
        metadata = dataclasses.replace(
            metadata, display_ranges=tuple(map(tuple, limits.reshape(-1, 2).tolist()))
        )
    return metadata


@functools.lru_cache(1)  # Each stack of a long time-lapse asks for it.
def _parsed(xml: str) -> ElementTree.Element:
    return ElementTree.fromstring(xml)


def _with_ome(metadata: Metadata, document: ElementTree.Element, position: int) -> Metadata:
    image = document.findall("{*}Image")[position]
    pixels = image.find("{*}Pixels")
    assert pixels is not None

    def length(element: ElementTree.Element, name: str) -> float | None:
        return micrometres(element.get(name), element.get(f"{name}Unit", "µm"))

    # Where the steps are not stated, the planes' own times and places give them.
    planes = [plane for plane in pixels.iterfind("{*}Plane") if plane.get("TheC", "0") == "0"]
    times = [
        seconds(plane.get("DeltaT"), plane.get("DeltaTUnit", "s")) or 0
        for plane in planes
        if plane.get("TheZ", "0") == "0"
    ]
    heights = [_ome_place(plane, "Z") for plane in planes if plane.get("TheT", "0") == "0"]
    x, y = (_ome_place(planes[0], axis) if planes else None for axis in "XY")
    channels = pixels.findall("{*}Channel")
    grey = all(channel.get("SamplesPerPixel", "1") == "1" for channel in channels)
    channels = channels if grey and len(channels) == (len(metadata.channels) or 1) else []
    names = tuple(channel.get("Name", "") for channel in channels)
    colours = tuple(_ome_colour(channel.get("Color")) for channel in channels)
    references = {reference.get("ID") for reference in image.iterfind("{*}AnnotationRef")}
    ranges = {
        entry.get("K"): tuple(map(float, (entry.text or "").split()))
        for note in document.iterfind(f".//{{*}}MapAnnotation[@Namespace='{DISPLAY_RANGES}']")
        if note.get("ID") in references
        for entry in note.iterfind(".//{*}M")
    }
    return dataclasses.replace(
        metadata,
        dialect="ome",
        pixel_size=valid_pair(length(pixels, f"PhysicalSize{axis}") or 0 for axis in "XY"),
        z_step=length(pixels, "PhysicalSizeZ")
        or (mean_step(heights[0], heights[-1], len(heights)) if heights else None),
        time_step=seconds(pixels.get("TimeIncrement"), pixels.get("TimeIncrementUnit", "s"))
        or (mean_step(times[0], times[-1], len(times)) if times else None),
        z_position=heights[0] if len(heights) == 1 else None,
        stage_position=None if x is None or y is None else (x, y),
        image_name=image.get("Name", ""),
        channels=names if any(names) else metadata.channels,
        channel_colours=colours if any(colours) else metadata.channel_colours,
        display_ranges=tuple(ranges.get(str(n)) for n in range(len(channels)))  # type: ignore[misc]
        if ranges
        else metadata.display_ranges,
    )


def _ome_place(plane: ElementTree.Element, axis: str) -> float | None:
    if (text := plane.get(f"Position{axis}")) is None:
        return None
    # The default unit is the stage's own, which is nearly always the micrometre.
    return float(text) * (micrometres(1, plane.get(f"Position{axis}Unit")) or 1)


def _ome_colour(text: str | None) -> tuple[int, int, int] | None:
    if text is None:
        return None
    red, green, blue, _ = (int(text) % 2**32).to_bytes(4)
    return red, green, blue


def _with_metamorph(metadata: Metadata, description: str, grey: bool) -> Metadata:
    fields = {
        entry.get("id"): entry.get("value", "")
        for entry in ElementTree.fromstring(description).iter()
        if entry.get("id")
    }
    size = None
    if fields.get("spatial-calibration-state") == "on":
        unit = fields.get("spatial-calibration-units")
        size = valid_pair(micrometres(fields.get(f"spatial-calibration-{axis}"), unit) or 0 for axis in "xy")
    x, y, z = (fields.get(name) for name in ("stage-position-x", "stage-position-y", "z-position"))
    limits = [float(fields[name]) for name in ("scale-min", "scale-max") if name in fields]
    name = fields.get("_IllumSetting_") or fields.get("image-name")
    return dataclasses.replace(
        metadata,
        exif={},  # Its description is about one plane.
        pixel_size=size,
        from_stage=z is not None,
        z_position=float(z) if z else None,
        stage_position=(float(x), float(y)) if x and y else None,
        channels=(name,) if name and grey else metadata.channels,
        display_ranges=((limits[0], limits[1]),) if len(limits) == 2 and grey else (),
    )


def _with_micro_manager(metadata: Metadata, notes: dict) -> Metadata:
    def number(name: str) -> float | None:
        text = str(notes.get(name))
        return float(text) if re.fullmatch(r"-?[\d.]+(?:[eE][-+]?\d+)?", text) else None

    x, y, z, size = map(number, ("XPositionUm", "YPositionUm", "ZPositionUm", "PixelSizeUm"))
    return dataclasses.replace(
        metadata,
        pixel_size=metadata.pixel_size or valid_pair((size or 0, size or 0)),
        from_stage=metadata.from_stage or z is not None,
        z_position=z,
        stage_position=None if x is None or y is None else (x, y),
    )
