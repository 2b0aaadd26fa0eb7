"""Dask images written to Zarr or tiled TIFF a tile at a time, whole or not at all."""

import contextlib
import dataclasses
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np

from mfif.io import (
    READ_ERRORS,
    Metadata,
    StrPath,
    as_stored,
    atomic_folder,
    atomic_write,
    check_output,
    is_zarr,
    new_ome_zarr,
    read_header,
    write_tiff,
)
from mfif.kernels.runtime.arrays import Array
from mfif.tiling import as_dask, da

_SIDE = 256  # of a TIFF's tiles
_OME_SIDE = 1024  # of an OME-Zarr's chunks


def save_tiled(path: StrPath, image: Array, metadata: Metadata | None = None) -> None:
    """Compute a Dask image into a Zarr array or a tiled TIFF, without holding it whole.

    Parameters
    ----------
    path : str or path
        A name that ends in .zarr, .ome.zarr, .tif or .ome.tif. An existing result is replaced, once the
        new one is complete.
    image : (H, W) or (H, W, C) Dask array
    metadata : mfif.io.Metadata, optional
        For a TIFF or an OME-Zarr image.

    Examples
    --------
    >>> import dask.array as da, mfif, tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     mfif.scaling.save_tiled(f"{folder}/ones.tif", da.ones((600, 800), dtype="uint8", chunks=256))
    ...     mfif.io.imread(f"{folder}/ones.tif").shape
    (600, 800)
    """
    check_target(Path(path), (), overwrite=True)
    with saving([(Path(path), image, metadata or Metadata())]):
        pass


def check_target(path: Path, inputs: Iterable[Path], *, overwrite: bool) -> None:
    """Raise unless `path` may be written tile by tile, as `check_output` does for files."""
    if path.suffix.lower() not in (".zarr", ".tif", ".tiff"):
        raise ValueError(f"cannot write {path} tile by tile; end the name in .zarr or .tif")
    if not (is_zarr(path) and path.is_dir()):
        check_output(path, inputs, overwrite=overwrite)
    elif not overwrite:
        raise FileExistsError(f"{path} exists; choose another name, or pass --overwrite to replace it")
    elif not _is_one_result(path):
        raise FileExistsError(
            f"{path} is a folder and not a Zarr array or a result of mfif; choose another name"
        )


def _is_one_result(path: Path) -> bool:
    """Tell whether a folder may be replaced. A group of the user's own can hold any amount of other data."""
    import zarr

    try:
        node = zarr.open(path, mode="r")
        return isinstance(node, zarr.Array) or read_header(path, sys.maxsize)[0].software.startswith("mfif")
    except (*READ_ERRORS, KeyError):
        return False


@contextlib.contextmanager
def saving(images: Iterable[tuple[Path, Array, Metadata]]) -> Iterator[None]:
    """Compute several (path, image, metadata) in one pass. They appear if the block ends well."""
    with contextlib.ExitStack() as drafts:
        sources, targets = [], []
        for path, given, metadata in images:
            image: da.Array = as_stored(as_dask(given), metadata)
            if image.ndim not in (2, 3):
                raise ValueError(f"cannot write {path}: the image has shape {image.shape}; pass (H, W[, C])")
            # Each task must own whole tiles of the file.
            ome_zarr = path.name.lower().endswith(".ome.zarr")
            side = _OME_SIDE if ome_zarr else _SIDE
            image = image.rechunk((*(-(-n // side) * side for n in image.chunksize[:2]), *image.shape[2:]))
            if ome_zarr:
                target = new_ome_zarr(path, image.shape, image.dtype, metadata)
            elif path.suffix.lower() == ".zarr":
                target = _new_zarr(path, image)
            else:
                target = _new_tiff(path, image, metadata)
            sources.append(image)
            targets.append(drafts.enter_context(target))
        da.store(sources, targets, lock=False)
        yield


@contextlib.contextmanager
def _new_zarr(path: Path, image: da.Array) -> Iterator[object]:
    import zarr

    with atomic_folder(path) as draft:
        yield zarr.create_array(draft, shape=image.shape, chunks=image.chunksize, dtype=image.dtype)


@contextlib.contextmanager
def _new_tiff(path: Path, image: Array, metadata: Metadata) -> Iterator["_TiffTiles"]:
    """Write a TIFF of zeros. It is uncompressed, so tiles can then be filled in, in any order."""
    import tifffile

    blank = np.broadcast_to(np.zeros((), image.dtype), (*image.shape, 1)[:3])
    with atomic_write(path) as draft:
        ome = path.stem.lower().endswith(".ome")
        write_tiff(draft, blank, dataclasses.replace(metadata, stored_dtype=None), ome, (_SIDE, _SIDE))
        with tifffile.TiffFile(draft) as tiff:
            offsets = np.array([page.dataoffsets for page in tiff.pages])
        yield _TiffTiles(draft, offsets.reshape(-1, *(-(-size // _SIDE) for size in image.shape[:2])))


@dataclasses.dataclass(frozen=True)
class _TiffTiles:
    path: Path
    offsets: Array
    """(pages, rows, columns): where each tile lies. The pages share the channels between them."""

    def __setitem__(self, key: tuple[slice, ...], values: Array) -> None:
        padding = [(0, -size % _SIDE) for size in values.shape[:2]]
        values = np.pad(np.atleast_3d(values), [*padding, (0, 0)]).astype(values.dtype.newbyteorder("<"))
        rows, columns = (size // _SIDE for size in values.shape[:2])
        tiles = values.reshape(rows, _SIDE, columns, _SIDE, len(self.offsets), -1)
        offsets = self.offsets[:, key[0].start // _SIDE :, key[1].start // _SIDE :]
        with self.path.open("r+b") as file:
            for page, row, column in np.ndindex(len(offsets), rows, columns):
                file.seek(offsets.item(page, row, column))
                file.write(tiles[row, :, column, :, page].tobytes())
