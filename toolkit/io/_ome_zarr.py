"""OME-Zarr's metadata, in every version that ngff-zarr knows: images, their series, and plates."""

import contextlib
import dataclasses
import itertools
import math
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from mfif.core.axes import are_colour_names
from mfif.io._hyperstack import micrometres, seconds
from mfif.io._metadata import Metadata, valid_pair
from mfif.io._plane import Array, Coordinates, Unsupported

try:
    import dask.array as da
    import ngff_zarr
    import zarr
except ImportError as error:
    raise ImportError("OME-Zarr needs ngff-zarr; install mfif with its dask extra") from error

VERSION = "0.5"
"""The version that is written."""
NOTES = "mfif"
"""The attribute for what the specification has no place for."""
CHUNK = 1024
"""The side of a chunk. The pyramid ends with a level that fits in one."""
_RGB = {"red": (255, 0, 0), "green": (0, 255, 0), "blue": (0, 0, 255), "alpha": (255, 255, 255)}


class Image(NamedTuple):
    """The finest level of one image in a store."""

    array: zarr.Array
    axes: list[str]
    metadata: Metadata
    at: Coordinates = ()


def images(path: Path, at: Coordinates = ()) -> Iterator[Image]:
    """Yield the image in a group, or each of those in a plate, a well or a series of positions."""
    group = zarr.open_group(path, mode="r")
    attributes: Any = group.attrs.get("ome", group.attrs)
    if "multiscales" in attributes:
        yield _image(path, group, attributes["multiscales"][0])._replace(at=at)
    elif "plate" in attributes:
        for well in attributes["plate"]["wells"]:
            yield from images(_within(path, well["path"]), (("well", well["path"]),))
    elif "well" in attributes:
        for number, field in enumerate(attributes["well"]["images"]):
            yield from images(_within(path, field["path"]), (*at, ("f", number)))
    elif "bioformats2raw.layout" in attributes:
        names = sorted((name for name in group.group_keys() if name.isdecimal()), key=int)
        for name in names:
            yield from images(path / name, (("p", int(name)),) * (len(names) > 1))
    else:
        raise Unsupported("it is a Zarr group, and not OME-Zarr; name an array or an image within it")


def _within(path: Path, part: str) -> Path:
    if not all(name.isalnum() for name in part.translate({ord(mark): "" for mark in "-_"}).split("/")):
        raise ValueError(f"it lists the path {part!r}")
    return path / part


def _image(path: Path, group: zarr.Group, listed: Mapping[str, Any]) -> Image:
    pyramid = ngff_zarr.from_ome_zarr(path)
    finest = pyramid.images[0]
    # The library gives each level's own scale, without the one that all levels share.
    shared = [step["scale"] for step in listed.get("coordinateTransformations") or () if "scale" in step]
    scale = {
        axis: finest.scale.get(axis, 1.0) * math.prod(factors[at] for factors in shared)
        for at, axis in enumerate(finest.dims)
    }
    units = finest.axes_units or {}
    roles = {"channel": "c", "time": "t"}
    axes = [roles.get(str((finest.axes_types or {}).get(axis)), axis.lower()) for axis in finest.dims]
    length = {a: micrometres(scale[dim], units.get(dim)) for a, dim in zip(axes, finest.dims, strict=True)}
    time = finest.dims[axes.index("t")] if "t" in axes else ""
    count = finest.data.shape[axes.index("c")] if "c" in axes else 1
    shown = pyramid.metadata.omero.channels if pyramid.metadata.omero else []
    shown = shown if len(shown) == count else []
    names = tuple(channel.label or "" for channel in shown)
    notes: Any = group.attrs.get(NOTES, {})
    metadata = Metadata(
        pixel_size=valid_pair((length.get("x") or 0, length.get("y") or 0)),
        z_step=length.get("z") or notes.get("z_step"),
        time_step=seconds(scale.get(time), units.get(time)),
        software=notes.get("software", ""),
        image_name=listed.get("name") or "",
    )
    if not are_colour_names(names):
        metadata = dataclasses.replace(
            metadata,
            channels=names or ("",) * count * (count > 1),
            channel_colours=tuple(tuple(bytes.fromhex(channel.color)) for channel in shown),  # type: ignore[misc]
            display_ranges=tuple((channel.window.start, channel.window.end) for channel in shown),
        )
    return Image(zarr.open_array(path / pyramid.metadata.datasets[0].path, mode="r"), axes, metadata)


@dataclasses.dataclass(frozen=True)
class Finest:
    """The finest level of an image that is being written, or one time point of it, as (H, W[, C])."""

    array: zarr.Array
    time: tuple[int, ...] = ()

    def __setitem__(self, window: tuple[slice, ...], values: Array) -> None:
        grey = self.array.ndim - len(self.time) == 2
        key: list[int | slice] = [*self.time, *[slice(None)] * (not grey), *window[:2]]
        self.array[tuple(key)] = values.reshape(values.shape[:2]) if grey else np.moveaxis(values, 2, 0)


@contextlib.contextmanager
def new_image(
    path: Path, shape: Sequence[int], dtype: np.dtype, metadata: Metadata, times: int = 1
) -> Iterator[zarr.Array]:
    """Create an image for `times` frames of (H, W[, C]). Yield its finest level, then fill in the rest."""
    height, width, count = (*shape, 1)[:3]
    sizes = {axis: n for axis, n in (("t", times), ("c", count)) if n > 1} | {"y": height, "x": width}
    pyramid = _blank_pyramid(sizes, dtype, metadata)
    ngff_zarr.to_ome_zarr(path, pyramid, VERSION, metadata_only=True, consolidate_metadata=False)
    levels = [zarr.open_array(path / dataset.path, mode="r+") for dataset in pyramid.metadata.datasets]
    yield levels[0]
    for finer, coarser in itertools.pairwise(levels):
        factors = {finer.ndim - 2: 2, finer.ndim - 1: 2}
        halved = da.coarsen(np.mean, da.from_zarr(finer), factors, trim_excess=True)
        halved = halved if dtype.kind == "f" else halved.round()
        da.store(halved.astype(dtype).rechunk(coarser.chunks), coarser, lock=False)
    # Viewers need a window for each channel, and only now are the values known.
    first = np.asarray(levels[-1][0] if times > 1 else levels[-1][...]).reshape(count, -1)
    group = zarr.open_group(path, mode="r+")
    listed: Any = group.attrs["ome"]
    group.attrs["ome"] = {**listed, "omero": dataclasses.asdict(_omero(metadata, first))}


def _blank_pyramid(
    sizes: Mapping[str, int], dtype: np.dtype, metadata: Metadata
) -> ngff_zarr.NgffMultiscales:
    scale = dict.fromkeys(sizes, 1.0)
    units: dict[str, Any] = {}
    if metadata.pixel_size:
        scale |= dict(zip("xy", metadata.pixel_size, strict=True))
        units |= dict.fromkeys("xy", "micrometer")
    if metadata.time_step and "t" in sizes:
        scale["t"], units["t"] = metadata.time_step, "second"
    shorter, longer = sorted((sizes["y"], sizes["x"]))
    factors = [1]
    while longer > CHUNK * factors[-1] and shorter >= 2 * factors[-1]:
        factors.append(2 * factors[-1])
    chunks = {axis: CHUNK if axis in "yx" else 1 for axis in sizes}
    blank = da.zeros(tuple(sizes.values()), dtype=dtype, chunks=tuple(chunks.values()))
    image = ngff_zarr.NgffImage(blank, list(sizes), scale, dict.fromkeys(sizes, 0.0), axes_units=units)
    method = ngff_zarr.Methods.DASK_BIN_SHRINK
    pyramid = ngff_zarr.to_multiscales(image, factors[1:], method, chunks, cache=False)
    pyramid.metadata.name = metadata.image_name or "image"
    pyramid.root_attributes = {
        NOTES: {"format": 1, "software": metadata.software or "mfif", "z_step": metadata.z_step}
    }
    return pyramid


def _omero(metadata: Metadata, values: Array) -> "ngff_zarr.Omero":
    """Return how viewers are to show channels that hold these (C, N) values."""
    count, limits = len(values), np.iinfo(values.dtype) if values.dtype.kind in "iu" else None
    rgb = count in (3, 4) and not metadata.channels
    channels = []
    for number, channel in enumerate(values):
        name, colour, window = metadata.shown_as(number)
        seen = values[:3] if rgb else channel
        low, high = float(min(seen.min(), 0) if rgb else seen.min()), float(seen.max())
        if rgb:
            name, colour = list(_RGB.items())[number]
            window = (0, 255) if values.dtype == np.uint8 else None
        start, end = window or (low, high if high > low else low + 1)
        least, most = (limits.min, limits.max) if limits else (min(low, start), max(high, end))
        colour = colour or metadata.default_colour(number, count)
        levels = ngff_zarr.OmeroWindow(float(least), float(most), float(start), float(end))
        channels.append(ngff_zarr.OmeroChannel(bytes(colour).hex().upper(), levels, name))
    return ngff_zarr.Omero(channels)


def new_collection(path: Path, places: Sequence[Coordinates]) -> list[Path]:
    """Create a plate, or else a series of positions, and return where the image of each place belongs."""
    if len(places) == 1 and not places[0]:
        return [path]
    wells = [str(dict(at).get("well", "")) for at in places]
    if not all(well.count("/") == 1 for well in wells):
        zarr.create_group(path, attributes={"ome": {"version": VERSION, "bioformats2raw.layout": 3}})
        return [path / str(number) for number in range(len(places))]
    fields = {well: wells.count(well) for well in wells}
    rows, columns = (
        list(dict.fromkeys(names)) for names in zip(*(w.split("/") for w in fields), strict=True)
    )
    plate = ngff_zarr.Plate(
        [ngff_zarr.PlateColumn(name) for name in columns],
        [ngff_zarr.PlateRow(name) for name in rows],
        [ngff_zarr.PlateWell(w, rows.index(w.split("/")[0]), columns.index(w.split("/")[1])) for w in fields],
        VERSION,
        field_count=max(fields.values()),
    )
    ngff_zarr.to_hcs_zarr(ngff_zarr.hcs.HCSPlate(path, plate), path)
    for well, count in fields.items():
        listed = {"images": [{"path": str(number)} for number in range(count)]}
        zarr.create_group(path, path=well, attributes={"ome": {"version": VERSION, "well": listed}})
    return [path / well / str(wells[:number].count(well)) for number, well in enumerate(wells)]
