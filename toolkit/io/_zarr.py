"""Zarr arrays, and the finest level of each image in an OME-Zarr store."""

import dataclasses
import functools
import threading
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from mfif.core.axes import CHANNEL_NAMES, LAST, axes_by_position
from mfif.io._hyperstack import Hyperstack, placed, readable
from mfif.io._metadata import Metadata
from mfif.io._plane import Array, Coordinates, Plane, Unsupported

try:
    import zarr
except ImportError as error:
    raise ImportError("Zarr needs the zarr package; install mfif with its dask extra") from error


def planes(path: Path, focus_axis: str | None) -> list[Plane]:
    """Describe every frame of a Zarr store."""
    if not path.is_dir():
        raise Unsupported("there is no such Zarr folder")
    node = zarr.open(path, mode="r")
    if isinstance(node, zarr.Group):
        from mfif.io._ome_zarr import images

        return [plane for image in images(path) for plane in _array_planes(path, focus_axis, *image)]
    listed = getattr(node.metadata, "dimension_names", None) or node.attrs.get("_ARRAY_DIMENSIONS") or ()
    names = [str(name).lower() for name in listed]  # type: ignore[union-attr]
    if focus_axis and len(focus_axis) > 1:
        names = list("q" * (node.ndim - 2) + "yx")
    elif not {"y", "x"} <= set(names):
        if node.ndim not in (3, 4):
            raise Unsupported(f"it has shape {node.shape}; name its axes, as with --axes TZCYX")
        try:
            axes_by_position(node.shape, 0, LAST)
        except ValueError as error:
            raise Unsupported(f"its shape {node.shape} is hardly (N, H, W, C); pass --axes ZCYX") from error
        names, focus_axis = list("iyxs"[: node.ndim]), None
    return list(_array_planes(path, focus_axis, node, names, None))


def _array_planes(
    path: Path,
    focus_axis: str | None,
    array: zarr.Array,
    names: list[str],
    metadata: Metadata | None,
    at: Coordinates = (),
) -> Iterator[Plane]:
    layout = Hyperstack.of(names, array.shape, focus_axis)
    count = layout.channel_count
    if metadata is None:
        separate = any(layout.names[axis] in CHANNEL_NAMES for axis in layout.channels)
        metadata = Metadata(channels=("",) * count * separate)
    elif len(metadata.channels) not in (0, count):  # The channels are the frames.
        metadata = dataclasses.replace(metadata, channels=(), channel_colours=(), display_ranges=())
    dtype, stored_dtype = readable(array.dtype)
    metadata = dataclasses.replace(metadata, from_stage=layout.from_stage, stored_dtype=stored_dtype)
    y, x = layout.names.index("y"), layout.names.index("x")
    chunks = _Chunks(array, layout)
    model = Plane(
        path,
        (array.shape[y], array.shape[x], count),
        dtype,
        chunks.read,
        metadata.copy,
        software=metadata.software,
        chunk=(chunks.depth, array.chunks[y], array.chunks[x]),
    )
    for place in layout.places(at):
        yield placed(model, place, functools.partial(chunks.read, place.key))


_last = threading.local()  # For each thread, the frames that it decoded last


class _Chunks:
    """Reads frames. Those that share their chunks are decoded together."""

    def __init__(self, array: zarr.Array, layout: Hyperstack) -> None:
        self.array, self.layout = array, layout
        self.depth = 1 if layout.focus is None else min(array.chunks[layout.focus], array.shape[layout.focus])

    def read(
        self, index: tuple[int | slice, ...], rows: slice = slice(None), columns: slice = slice(None)
    ) -> Array:
        focus, y, x = self.layout.focus, self.layout.names.index("y"), self.layout.names.index("x")
        wanted = [slice(i, i + 1) if isinstance(i, int) else i for i in index]
        wanted[y], wanted[x] = rows, columns
        if focus is None or self.depth == 1:
            values = np.asarray(self.array[tuple(wanted)])
        else:
            first, within = divmod(wanted[focus].start, self.depth)
            wanted[focus] = slice(first * self.depth, (first + 1) * self.depth)
            if getattr(_last, "key", None) != (self, wanted):
                vars(_last).clear()
                _last.values, _last.key = self.array[tuple(wanted)], (self, wanted)
            values = _last.values.take([within], focus)
        values = np.moveaxis(values, (y, x), (0, 1))
        return values.reshape(*values.shape[:2], -1)
