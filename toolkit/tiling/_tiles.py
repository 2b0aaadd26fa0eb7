"""A function of whole images, run on overlapping tiles of a Dask array."""

import dataclasses
import itertools
import operator
import uuid
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from mfif.core.source import Indexable, is_lazy
from mfif.kernels.runtime.arrays import Array
from mfif.kernels.runtime.spans import with_margins

try:
    import dask
    import dask.array as da
    from dask.delayed import Delayed

    from mfif.tiling._ordering import after
except ImportError as error:
    raise ImportError("working tile by tile needs Dask; install mfif with its dask extra") from error

__all__ = ["Frames", "Tiles", "as_dask", "da", "dask", "stored"]

Blocks = tuple[da.Array, tuple[str, ...]]
"""An array with one block a tile, and the names of its axes for `dask.array.blockwise`."""

TILE = 2048
"""The side of a tile, unless the chunks are smaller or the margin is wide."""


@dataclasses.dataclass(frozen=True)
class Frames:
    """A stored stack for Dask to read. `read` takes slices of frames, rows and columns, with no steps."""

    read: Callable[[slice, slice, slice], Array]
    shape: tuple[int, ...]
    dtype: np.dtype[np.generic]
    chunks: tuple[int, ...]

    @property
    def ndim(self) -> int:
        return len(self.shape)

    def __getitem__(self, key: tuple[slice, ...]) -> Array:
        return self.read(*key[:3])


def as_dask(array: Any) -> da.Array:
    """Return a Zarr array, a list of lazy frames or any other array as a Dask array."""
    if isinstance(array, list | tuple):
        frames = [as_dask(frame) for frame in array]
        if len(dtypes := {frame.dtype.name for frame in frames}) > 1:
            raise ValueError(f"the frames have the dtypes {', '.join(sorted(dtypes))}; they must match")
        return da.stack(frames)
    if isinstance(array, Frames):
        # Dask would merge later indices, such as steps, into its own getter.
        array = da.from_array(
            array, array.chunks, name=False, getitem=Frames.__getitem__, meta=np.empty(0, array.dtype)
        )
    elif not isinstance(array, da.Array):
        # A random name saves hashing the data.
        array = da.from_array(array, getattr(array, "chunks", TILE), name=False)
    if np.isnan(array.shape).any():
        raise ValueError("the Dask array's size is unknown; call its compute_chunk_sizes() first")
    return array


def stored(frames: da.Array) -> Indexable | None:
    """Return the Zarr array or the files that a Dask array reads and does nothing else to, or None."""
    source = frames.dask.get(f"original-{frames.name}")
    return source if is_lazy(source) or isinstance(source, Frames) else None


class Tiles:
    """A grid over an image of `size`, whose tiles start at multiples of `step` and overlap by `margin`."""

    def __init__(self, size: tuple[int, ...], chunks: tuple[int, ...], margin: int, step: int = 1) -> None:
        self.margin = -(-margin // step) * step
        # Small tiles would be mostly margin.
        sides = [max(min(max(chunk, 4 * self.margin), TILE), 2 * self.margin) for chunk in chunks]
        self.sides = tuple(-(-side // step) * step for side in sides)
        # A last tile that is thinner than the margin joins the one before it.
        self.edges = [
            [*range(0, max(length - self.margin, 1), side), length]
            for length, side in zip(size, self.sides, strict=True)
        ]
        self.chunks = tuple(tuple(np.diff(edges).tolist()) for edges in self.edges)

    def with_margins(self, array: da.Array, axis: int, shared: Delayed | None) -> Blocks:
        """Return a Dask array with one block a tile, margins included. `axis` is that of its rows."""
        array = array if shared is None else after(array, shared)
        leading = (-1,) * axis
        array = array.rechunk((*leading, *self.chunks, *array.shape[axis + 2 :]))
        depth = {at: self.margin if array.numblocks[at] > 1 else 0 for at in (axis, axis + 1)}
        blocks = da.overlap.overlap(array, depth, "none", allow_rechunk=False)
        return blocks, (*["n"] * axis, "y", "x", *[blocks.name] * (array.ndim - axis - 2))

    def map(
        self,
        function: Callable[..., Sequence[Array]],
        inputs: Sequence[Blocks],
        shared: Delayed | None,
        outputs: Sequence[tuple[tuple[int, ...], DTypeLike]],
    ) -> list[da.Array]:
        """Return the lazy results of ``function(window, shared, *blocks)``, joined without their margins.

        `window` is a tile's rows and columns, margins included. `shared` is a Delayed that every tile needs,
        or None, and `inputs` come from `with_margins`. `outputs` has each result's channel axis and dtype.
        """

        def run(row: Array, column: Array, shared: object, *blocks: object) -> list[Array]:
            outer, inner = self._spans(row.item(), column.item())
            return [result[inner].copy() for result in function(outer, shared, *map(_only, blocks))]

        common = (None, None) if shared is None else (da.from_delayed(shared, (), object), "")
        rows, columns = (da.arange(len(chunks), chunks=1) for chunks in self.chunks)
        results = da.blockwise(
            run,
            "yx",
            *itertools.chain((rows, "y", columns, "x", *common), *inputs),
            align_arrays=False,
            adjust_chunks=dict(zip("yx", self.chunks, strict=True)),
            meta=np.empty((0, 0), object),
            name=f"mfif-tile-{uuid.uuid4().hex}",
        )
        return [
            results.map_blocks(
                operator.itemgetter(number),
                chunks=(*self.chunks, *channels),
                new_axis=[2] if channels else None,
                meta=np.empty((0,) * (2 + len(channels)), dtype),
            ).rechunk(dict(enumerate(self.sides)))  # Zarr takes even chunks only.
            for number, (channels, dtype) in enumerate(outputs)
        ]

    def _spans(self, row: int, column: int) -> tuple[tuple[slice, ...], tuple[slice, ...]]:
        """Return where a tile with its margins lies in the image, and where the tile lies within that."""
        rows, columns = (
            with_margins(edges[at], edges[at + 1], self.margin, self.margin, edges[-1])
            for edges, at in zip(self.edges, (row, column), strict=True)
        )
        return (rows.outer, columns.outer), (rows.inner, columns.inner)


def _only(blocks: object) -> object:
    """Unwrap the lists that `blockwise` makes along the axes that the result lacks."""
    return _only(blocks[0]) if isinstance(blocks, list) else blocks
