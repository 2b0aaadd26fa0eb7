"""Stacks in Zarr and in tiled TIFF, as Dask arrays."""

import dataclasses
import sys
from collections.abc import Iterable

import numpy as np

from mfif.core.source import Source, as_source
from mfif.io import Stack, StrPath, open_stack
from mfif.kernels.runtime.arrays import Array
from mfif.tiling import TILE, Frames, as_dask, da


def open_tiled(sources: StrPath | Iterable[StrPath], *, focus_axis: str | None = None) -> "da.Array":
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
    return _as_dask(open_stack(sources, focus_axis=focus_axis, max_pixels=sys.maxsize))


def tiled_source(stack: Stack) -> Source:
    """Return a stack as `mfif.fuse` takes it to work tile by tile."""
    return dataclasses.replace(as_source(stack), frames=_as_dask(stack), lazy=True, decodes=False)


def _as_dask(stack: Stack) -> "da.Array":
    if not stack.tiled:
        raise ValueError(
            f"{stack.names[0]} cannot be read tile by tile; save the frames as Zarr, or as upright, tiled "
            "TIFF without alpha"
        )

    def read(numbers: slice, rows: slice, columns: slice) -> Array:
        return np.stack([stack.window(number, rows, columns) for number in range(len(stack))[numbers]])

    depth, *sides = stack.chunk
    chunks = (depth, *(max(1, TILE // side) * side for side in sides), *stack.shape[3:])
    return as_dask(Frames(read, stack.shape, stack.dtype, chunks))
