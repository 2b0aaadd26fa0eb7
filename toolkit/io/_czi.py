"""Zeiss's CZI, through Zeiss's own pylibCZIrw. It joins the tiles of a mosaic; each scene is a position."""

import contextlib
import dataclasses
import itertools
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING
from xml.etree import ElementTree

import numpy as np

from mfif.io._hyperstack import Hyperstack, mean_step, placed
from mfif.io._metadata import Metadata, valid_pair
from mfif.io._plane import Array, Plane, Unsupported
from mfif.io._vendor import SharedFile, library

if TYPE_CHECKING:
    from pylibCZIrw import czi
else:
    czi = library("pylibCZIrw.czi", "CZI")

_PIXEL_TYPES = {
    "Gray8": (np.uint8, 1),
    "Gray16": (np.uint16, 1),
    "Gray32Float": (np.float32, 1),
    "Bgr24": (np.uint8, 3),
    "Bgr48": (np.uint16, 3),
    "Bgr96Float": (np.float32, 3),
}
_IMAGE = "Metadata/Information/Image/"
_RENAMED = {"I": "illumination"}  # A lone I would be a plain sequence of frames.


def planes(path: Path, focus_axis: str | None) -> list[Plane]:
    """Describe every frame of a CZI file."""
    with _open(path) as file:
        sizes = {axis: end - start for axis, (start, end) in file.total_bounding_box_no_pyramid.items()}
        scenes = file.scenes_bounding_rectangle_no_pyramid or {None: file.total_bounding_rectangle_no_pyramid}
        kind, *others = set(file.pixel_types.values())
        document = ElementTree.fromstring(file.raw_metadata)
    if others or kind not in _PIXEL_TYPES:
        raise Unsupported(f"its pixels are {' and '.join([kind, *others])}; export its channels as OME-TIFF")
    dtype, colours = _PIXEL_TYPES[kind]
    layout = Hyperstack.of([_RENAMED.get(axis, axis) for axis in sizes], list(sizes.values()), focus_axis)
    metadata = _describe(document, layout, np.dtype(dtype), colours)
    shared, frames = SharedFile(_open, path), []
    for number, (scene, area) in enumerate(sorted(scenes.items())):
        shape = (area.h, area.w, layout.channel_count * colours)
        name = document.find(f"{_IMAGE}Dimensions/S/Scenes/Scene[@Index='{scene}']")
        named = dataclasses.replace(metadata, image_name="" if name is None else name.get("Name", ""))
        model = Plane(path, shape, np.dtype(dtype), np.asarray, named.copy)
        for place in layout.places((("p", number),) if len(scenes) > 1 else ()):
            spans = {
                axis: range(sizes[axis]) if isinstance(at, slice) else [at]
                for axis, at in zip(sizes, place.key, strict=True)
                if axis not in "YX"
            }
            parts = [dict(zip(spans, at, strict=True)) for at in itertools.product(*spans.values())]
            frames.append(placed(model, place, shared.decoder(_read, parts, scene, tuple(area))))
    return frames


def _open(path: Path) -> contextlib.AbstractContextManager["czi.CziReader"]:
    return czi.open_czi(str(path))


def _read(
    file: "czi.CziReader", parts: Sequence[Mapping[str, int]], scene: int | None, area: tuple[int, ...]
) -> Iterator[Array]:
    for part in parts:  # Colours are stored as blue, green, red.
        yield file.read(roi=czi.Rectangle(*area), plane=dict(part), scene=scene)[..., ::-1]


def _describe(document: ElementTree.Element, layout: Hyperstack, dtype: np.dtype, colours: int) -> Metadata:
    def length(axis: str) -> float:
        return 1e6 * float(document.findtext(f"Metadata/Scaling/Items/Distance[@Id='{axis}']/Value") or 0)

    count = layout.channel_count * colours
    names = [channel.get("Name", "") for channel in document.findall(_IMAGE + "Dimensions/Channels/Channel")]
    shown = document.findall("Metadata/DisplaySetting/Channels/Channel")
    shown = shown if len(shown) == count else []
    white = np.iinfo(dtype).max if dtype.kind == "u" else 1.0
    times = document.findtext(_IMAGE + "Dimensions/T/Positions/List/Offsets", "").split()
    interval = float(document.findtext(_IMAGE + "Dimensions/T/Positions/Interval/Increment") or 0)
    return Metadata(
        pixel_size=valid_pair((length("X"), length("Y"))),
        channels=() if count == colours == 3 else tuple(names) if len(names) == count else ("",) * count,
        from_stage=layout.from_stage,
        z_step=length("Z") or None,
        time_step=mean_step(float(times[0]), float(times[-1]), len(times)) if times else interval or None,
        channel_colours=tuple(_colour(channel.findtext("Color")) for channel in shown),
        # The limits are given as fractions of the type's range.
        display_ranges=tuple(
            (float(channel.findtext("Low", "0")) * white, float(channel.findtext("High", "1")) * white)
            if channel.find("Low") is not None or channel.find("High") is not None
            else None
            for channel in shown
        ),
    )


def _colour(text: str | None) -> tuple[int, int, int] | None:
    """Read #RRGGBB or #AARRGGBB."""
    if not text:
        return None
    red, green, blue = bytes.fromhex(text[-6:])
    return red, green, blue
