"""Zarr arrays, and the finest level of OME-Zarr images."""

import functools
import math
import threading
from pathlib import Path

import numpy as np

from mfif.core.axes import CHANNEL_NAMES, LAST, axes_by_position
from mfif.io._hyperstack import Hyperstack, placed
from mfif.io._metadata import Metadata
from mfif.io._plane import Array, Plane, Unsupported

try:
    import zarr
except ImportError as error:
    raise ImportError("Zarr needs the zarr package; install mfif with its dask extra") from error

_MICROMETRES = {"nanometer": 1e-3, "micrometer": 1.0, "millimeter": 1e3}


def planes(path: Path, focus_axis: str | None) -> list[Plane]:
    """Describe every frame of a Zarr store."""
    if not path.is_dir():
        raise Unsupported("there is no such Zarr folder")
    array, names, pixel_size = _open_array(path)
    if not {"y", "x"} <= set(names):
        if array.ndim not in (3, 4):
            raise Unsupported(f"it has shape {array.shape}; save a stack as (N, H, W) or (N, H, W, C)")
        axes_by_position(array.shape, 0, LAST)
        names, focus_axis = list("iyxs"[: array.ndim]), None
    layout = Hyperstack.of(names, array.shape, focus_axis)
    channels = math.prod(array.shape[at] for at in layout.channels)
    separate = any(names[at] in CHANNEL_NAMES for at in layout.channels)
    metadata = Metadata(
        pixel_size=pixel_size, channels=("",) * channels * separate, from_stage=layout.from_stage
    )
    y, x = names.index("y"), names.index("x")
    chunks = _Chunks(array, layout)
    model = Plane(
        path,
        (array.shape[y], array.shape[x], channels),
        array.dtype if array.dtype in (np.uint8, np.uint16) else np.promote_types(array.dtype, np.float32),
        chunks.read,
        functools.partial(Metadata, **vars(metadata)),
        chunk=(chunks.depth, array.chunks[y], array.chunks[x]),
    )
    return [placed(model, place, functools.partial(chunks.read, place.index)) for place in layout.places()]


class _Chunks:
    """Reads frames. Those that share their chunks are decoded together, and each thread keeps its last."""

    def __init__(self, array: zarr.Array, layout: Hyperstack) -> None:
        self.array, self.layout = array, layout
        self.depth = 1 if layout.focus is None else min(array.chunks[layout.focus], array.shape[layout.focus])
        self._last = threading.local()

    def __reduce__(self) -> tuple[object, ...]:
        return _Chunks, (self.array, self.layout)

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
            if getattr(self._last, "wanted", None) != wanted:
                vars(self._last).clear()
                self._last.values, self._last.wanted = self.array[tuple(wanted)], wanted
            values = self._last.values.take([within], focus)
        values = np.moveaxis(values, (y, x), (0, 1))
        return values.reshape(*values.shape[:2], -1)


def _open_array(path: Path) -> tuple[zarr.Array, list[str], tuple[float, float] | None]:
    """Return the array, or an OME-Zarr image's finest level, with its axes' names and its pixel size."""
    node = zarr.open(path, mode="r")
    if isinstance(node, zarr.Array):
        names = getattr(node.metadata, "dimension_names", None) or node.attrs.get("_ARRAY_DIMENSIONS", ())
        return node, [str(name).lower() for name in names], None
    images = node.attrs.get("ome", node.attrs).get("multiscales")
    if not images:
        raise Unsupported(
            "it is a Zarr group, and not an OME-Zarr image; name an array or an image within it"
        )
    finest = images[0]["datasets"][0]
    # Before version 0.4 axes were bare names, and before 0.3 always these five.
    axes = [axis if isinstance(axis, dict) else {"name": axis} for axis in images[0].get("axes", "tczyx")]
    scale = finest.get("coordinateTransformations", [{}])[0].get("scale", ())
    sizes = {
        axis["name"]: step * _MICROMETRES[axis["unit"]]
        for axis, step in zip(axes, scale, strict=False)
        if axis.get("unit") in _MICROMETRES
    }
    pixel_size = (sizes["x"], sizes["y"]) if sizes.keys() >= {"x", "y"} else None
    return node[finest["path"]], [axis["name"].lower() for axis in axes], pixel_size
