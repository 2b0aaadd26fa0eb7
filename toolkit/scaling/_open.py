"""Stacks in Zarr and in tiled TIFF, as Dask arrays."""

import os
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np

from mfif.io import Metadata, Stack, open_stack
from mfif.io._paths import StrPath, as_names, is_zarr
from mfif.io._plane import Array, Unsupported, reading
from mfif.tiling import TILE, Frames, as_dask

_MICROMETRES = {"nanometer": 1e-3, "micrometer": 1.0, "millimeter": 1e3}


def open_tiled(sources: StrPath | Iterable[StrPath], *, focus_axis: str | None = None) -> Any:
    """Open a focus stack as a Dask array, which reads only the tiles that are asked for.

    Parameters
    ----------
    sources : path or iterable of paths
        A Zarr array, an OME-Zarr image, or tiled TIFFs as `mfif.io.open_stack` takes them. A Zarr array
        whose axes have no names is taken to be (N, H, W) or (N, H, W, C).
    focus_axis : str, optional
        The letter of the axis along which focus changes, if it is not Z.

    Returns
    -------
    (N, H, W) or (N, H, W, C) Dask array

    Examples
    --------
    >>> import mfif, numpy as np, tempfile, tifffile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     tifffile.imwrite(f"{folder}/stack.tif", np.zeros((5, 600, 800), np.uint16), tile=(256, 256))
    ...     mfif.scaling.open_tiled(f"{folder}/stack.tif").shape
    (5, 600, 800)
    """
    names = as_names(sources)
    if any(map(is_zarr, names)):
        return as_dask(zarr_frames(names, focus_axis)[0])
    return as_dask(tiff_frames(open_stack(names, focus_axis=focus_axis, max_pixels=sys.maxsize)))


def tiff_frames(stack: Stack) -> Frames:
    """Return a stack of tiled TIFFs for Dask to slice."""
    if not stack.tiled:
        raise ValueError(
            f"{stack.names[0]} cannot be read tile by tile; save the frames as Zarr, or as upright, tiled "
            "TIFF without alpha"
        )

    def read(numbers: slice, rows: slice, columns: slice) -> Array:
        return np.stack([stack.window(number, rows, columns) for number in range(len(stack))[numbers]])

    return Frames(read, stack.shape, stack.dtype, (1, TILE, TILE, *stack.shape[3:]))


def zarr_frames(paths: list[str], focus_axis: str | None) -> tuple[Frames, Metadata]:
    """Return the stack in a Zarr store for Dask to slice, and what the store says about it."""
    path, *others = paths
    if others:
        raise ValueError(f"got {len(paths)} sources, among them Zarr; pass one array that holds the stack")
    if not Path(path).is_dir():
        raise FileNotFoundError(f"cannot read {path}: there is no such Zarr folder")
    with reading(path):
        array, axes, pixel_size = _open_array(path)
        order = _order(axes, array.shape, (focus_axis or "z").lower())

    def read(numbers: slice, rows: slice, columns: slice) -> Array:
        wanted = dict(zip(order, (numbers, rows, columns, slice(None)), strict=False))
        with reading(path):
            values = array[tuple(wanted.get(axis, 0) for axis in range(array.ndim))]
        return values.transpose(np.argsort(np.argsort(order)))

    shape, chunks = ([sizes[axis] for axis in order] for sizes in (array.shape, array.chunks))
    chunks[1:] = [*(max(1, TILE // chunk) * chunk for chunk in chunks[1:3]), *shape[3:]]
    channels = ("",) * shape[3] if "c" in axes and len(shape) == 4 else ()
    return Frames(read, tuple(shape), array.dtype, tuple(chunks)), Metadata(
        pixel_size=pixel_size, channels=channels
    )


def _open_array(path: StrPath) -> tuple[Any, list[str], Any]:
    """Return the array, or an OME-Zarr image's finest level, with its axes' names and its pixel size."""
    import zarr

    node: Any = zarr.open(os.fspath(path), mode="r")
    if isinstance(node, zarr.Array):
        names: Any = getattr(node.metadata, "dimension_names", None) or node.attrs.get(
            "_ARRAY_DIMENSIONS", ()
        )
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


def _order(axes: list[str], shape: tuple[int, ...], focus: str) -> list[int]:
    """Return which axes are the frames, the rows, the columns and, if there are several, the channels."""
    if not {"y", "x"} <= set(axes):
        if len(shape) not in (3, 4):
            raise Unsupported(f"it has shape {shape}; save a stack as (N, H, W) or (N, H, W, C)")
        return list(range(len(shape)))
    if focus not in axes:
        raise Unsupported(
            f"its axes are {', '.join(axes)}; name the one for focus with focus_axis (--focus-axis)"
        )
    order = [axes.index(name) for name in (focus, "y", "x")]
    order += [at for at, name in enumerate(axes) if name == "c" != focus and shape[at] > 1]
    for at, name in enumerate(axes):
        if at not in order and shape[at] > 1:
            raise Unsupported(f"it holds {shape[at]} stacks along {name}; pick one with Dask, for mfif.fuse")
    return order
