"""Leica's LIF, through liffile. Each image in the file is a position, and so is a mosaic's tile."""

import itertools
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from mfif.io._hyperstack import Hyperstack, mean_step, placed, readable
from mfif.io._metadata import Metadata, valid_pair
from mfif.io._plane import Array, Plane
from mfif.io._vendor import SharedFile, library

if TYPE_CHECKING:
    import liffile
else:
    liffile = library("liffile", "LIF")

_WAVELENGTHS = {"λ": "emission", "Λ": "excitation"}  # The steps of a spectral scan are taken as channels.
_COLOURS = {
    "Red": (255, 0, 0),
    "Green": (0, 255, 0),
    "Blue": (0, 0, 255),
    "Cyan": (0, 255, 255),
    "Magenta": (255, 0, 255),
    "Yellow": (255, 255, 0),
    "Gray": (255, 255, 255),
}


def planes(path: Path, focus_axis: str | None) -> list[Plane]:
    """Describe every frame of a LIF file. Line scans and lifetime data have none."""
    shared, frames = SharedFile(liffile.LifFile, path), []
    with liffile.LifFile(path) as file:
        for number, image in enumerate(file.images):
            if image.is_flim or not {"Y", "X"} <= set(image.dims):
                continue
            sizes = dict(image.sizes)
            names = ["C" if axis in _WAVELENGTHS else axis for axis in sizes]
            layout = Hyperstack.of(names, list(sizes.values()), focus_axis)
            dtype, stored_dtype = readable(image.dtype)
            shape = (sizes["Y"], sizes["X"], layout.channel_count)
            model = Plane(path, shape, dtype, np.asarray, _describe(image, layout, stored_dtype).copy)
            for place in layout.places((("p", number),) if len(file.images) > 1 else ()):
                index = dict(zip(sizes, place.key, strict=True))
                frames.append(placed(model, place, shared.decoder(_read, number, index)))
    return frames


def _read(file: "liffile.LifFile", number: int, index: Mapping[str, int | slice]) -> Iterator[Array]:
    image = file.images[number]
    assert isinstance(image, liffile.LifImage)
    inner = [axis for axis in index if axis in "YXS"]
    if set(image.dims[-len(inner) :]) != set(inner):  # An XZY scan has no XY planes in one piece.
        values = image.asarray(out="memmap")[tuple(index.values())]
        whole = [axis for axis, at in index.items() if isinstance(at, slice)]
        values = np.moveaxis(values, (whole.index("Y"), whole.index("X")), (0, 1))
        yield values.reshape(*values.shape[:2], -1)
        return
    spans = {
        axis: range(image.sizes[axis]) if isinstance(at, slice) else [at]
        for axis, at in index.items()
        if axis not in inner
    }
    for at in itertools.product(*spans.values()):
        values = image.frame(**dict(zip(spans, at, strict=True)))  # type: ignore[arg-type]
        yield np.moveaxis(values, (inner.index("Y"), inner.index("X")), (0, 1))


def _describe(image: "liffile.LifImageABC", layout: Hyperstack, stored_dtype: str | None) -> Metadata:
    def step(axis: str, unit: float) -> float | None:
        values = np.asarray(image.coords.get(axis, ()))
        return mean_step(values[0] * unit, values[-1] * unit, len(values)) if len(values) else None

    count = layout.channel_count
    rgb = image.sizes.get("S") == count
    names: Sequence[str] = ("",) * count
    if len(dyes := image.coords.get("C", ())) == count:  # liffile gives these from version 2026.4.11.
        names = list(map(str, dyes))
    for axis, kind in _WAVELENGTHS.items():
        if image.sizes.get(axis) == count:
            names = [f"{kind} {wavelength * 1e9:.0f} nm" for wavelength in image.coords[axis]]
    described = image.xml_element.findall("Data/Image/ImageDescription/Channels/ChannelDescription")
    scalings = image.xml_element.findall("Data/Image/Attachment/ChannelScalingInfo")
    # The limits are given as fractions of the detector's range.
    ranges = [
        (float(scaling.get("BlackValue", 0)) * white, float(scaling.get("WhiteValue", 1)) * white)
        for scaling, channel in zip(scalings, described, strict=False)
        for white in [float(channel.get("Max", 1))]
    ]
    repeats = 0 if rgb or not described else count // len(described)
    return Metadata(
        pixel_size=valid_pair((step("X", 1e6) or 0, step("Y", 1e6) or 0)),
        channels=() if rgb else tuple(names),
        stored_dtype=stored_dtype,
        from_stage=layout.from_stage,
        z_step=step("Z", 1e6),
        time_step=step("T", 1),
        image_name=image.path,
        channel_colours=tuple(_COLOURS.get(channel.get("LUTName", "")) for channel in described) * repeats,
        display_ranges=tuple(ranges) * repeats if len(ranges) == len(described) else (),
    )
