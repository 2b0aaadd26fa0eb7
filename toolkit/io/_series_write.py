"""Writing the images of many time points and positions into one file, with only one of them in memory."""

import contextlib
import math
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path

import numpy as np

from mfif.io._metadata import Metadata
from mfif.io._output import atomic_folder, atomic_write
from mfif.io._plane import Array, Coordinates, as_stored

Append = Callable[[Array, Metadata], None]
_BIG = 2**32 - 2**27  # bytes of pixels, with room for the pages' headers, from which a TIFF must be a BigTIFF


def check_series_format(path: Path) -> None:
    """Raise unless the name is that of a format with axes for time and position."""
    if path.suffix.lower() not in (".tif", ".tiff", ".zarr"):
        raise ValueError(
            f"cannot write several time points or positions to {path}; end the name in .tif, .ome.tif or "
            ".ome.zarr, or write a file for each with mfif batch"
        )


@contextlib.contextmanager
def writing_series(path: Path, times: Mapping[Coordinates, int], most_bytes: int) -> Iterator[Append]:
    """Yield ``append(image, metadata)``, for each time point of the first position, then of the next.

    `times` counts the time points at each position, and `most_bytes` bounds the size of all images. The file
    appears once the block has ended well.
    """
    check_series_format(path)
    with contextlib.ExitStack() as files:
        if path.suffix.lower() == ".zarr":
            begin = _zarr_positions(files, path, times)
        else:
            begin = _tiff_positions(files, path, times, most_bytes > _BIG)
        places = ((position, time) for position, count in times.items() for time in range(count))
        current: list[tuple[tuple[object, ...], Callable[[int, Array], None]]] = []

        def append(image: Array, metadata: Metadata) -> None:
            position, time = next(places)
            image = as_stored(np.atleast_3d(image), metadata)
            if time == 0:
                current[:] = [((image.shape, image.dtype), begin(position, image, metadata))]
            kind, write = current[0]
            if kind != (image.shape, image.dtype):
                raise ValueError(
                    f"cannot write {path}: the time points differ in size or type; use mfif batch"
                )
            write(time, image)

        yield append


Begin = Callable[[Coordinates, Array, Metadata], Callable[[int, Array], None]]
"""Makes room for a position's images, given the first, and returns what writes one at a time point."""


def _tiff_positions(
    files: contextlib.ExitStack, path: Path, times: Mapping[Coordinates, int], big: bool
) -> Begin:
    import tifffile

    from mfif.io._tiff_dialects import tiff_layout

    draft = files.enter_context(atomic_write(path))
    ome = len(times) > 1 or path.stem.lower().endswith(".ome")
    writers: list[tifffile.TiffWriter] = []

    def begin(position: Coordinates, image: Array, metadata: Metadata) -> Callable[[int, Array], None]:
        count = times[position]
        layout = tiff_layout(image.shape, image.dtype, metadata, ome, not big, count)
        options = dict(layout.options)
        kind = {name: options.pop(name, False) for name in ("imagej", "ome")}
        if not writers:
            writers.append(
                files.enter_context(tifffile.TiffWriter(draft, bigtiff=big, byteorder="<", **kind))
            )
        shape = (count,) * (count > 1) + layout.pages(image).shape
        icc = None if layout.separate else metadata.icc
        room = writers[0].write(
            shape=shape,
            dtype=image.dtype,
            iccprofile=icc,
            software=metadata.software,
            returnoffset=True,
            **options,
        )
        assert room is not None
        writers[0].filehandle.flush()

        def write(time: int, image: Array) -> None:
            with draft.open("r+b") as file:
                file.seek(room[0] + time * math.prod(image.shape) * image.itemsize)
                file.write(np.ascontiguousarray(layout.pages(image), image.dtype.newbyteorder("<")).data)

        return write

    return begin


def _zarr_positions(files: contextlib.ExitStack, path: Path, times: Mapping[Coordinates, int]) -> Begin:
    from mfif.io._ome_zarr import Finest, new_collection, new_image

    draft = files.enter_context(atomic_folder(path))
    folders = dict(zip(times, new_collection(draft, list(times)), strict=True))
    unfinished = files.enter_context(contextlib.ExitStack())

    def begin(position: Coordinates, image: Array, metadata: Metadata) -> Callable[[int, Array], None]:
        unfinished.close()
        count = times[position]
        array = unfinished.enter_context(
            new_image(folders[position], image.shape, image.dtype, metadata, count)
        )

        def write(time: int, image: Array) -> None:
            Finest(array, (time,) * (count > 1))[:, :] = image

        return write

    return begin


@contextlib.contextmanager
def new_ome_zarr(path: Path, shape: tuple[int, ...], dtype: np.dtype, metadata: Metadata) -> Iterator[object]:
    """Yield an (H, W[, C]) array to fill, which becomes an OME-Zarr image with its pyramid."""
    from mfif.io._ome_zarr import Finest, new_image

    with atomic_folder(path) as draft, new_image(draft, shape, dtype, metadata) as array:
        yield Finest(array)
