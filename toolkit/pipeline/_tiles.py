"""The same stages for frames that are too large for memory: lazily, and tile by tile."""

import dataclasses
import itertools
from collections.abc import Callable, Iterator, Sequence

import numpy as np

from mfif.core.arrays import check_layout
from mfif.core.frames import Frame
from mfif.core.source import Source
from mfif.fusion import Reach, find_method, methods
from mfif.kernels.runtime.arrays import Array
from mfif.pipeline._first_pass import FirstPass, LazyReport, Measurements, Window, WindowReader
from mfif.pipeline._result import Fusion
from mfif.pipeline._settings import Settings
from mfif.pipeline._stages import cropped, fuse_corrected, fuse_whole
from mfif.tiling import Tiles, as_dask, da, dask, stored


def fuse_tiles(source: Source, settings: Settings) -> Fusion:
    """Return what `fuse_whole` does, as Dask arrays. Nothing is read yet, unless it is to be cropped."""
    frames = as_dask(source.frames)
    channel_axis, progress = source.channel_axis, settings.progress
    if isinstance(source.frames, Sequence) and frames.ndim == 4 and channel_axis is not None:
        frames = da.moveaxis(frames, 1 + channel_axis % 3, -1)
    count, shape = frames.shape[0], frames.shape[1:]
    check_layout(shape, frames.dtype, "a frame")
    reach, settings = _find_reach(dataclasses.replace(settings, progress=None), shape)
    plain = dataclasses.replace(settings, align=False, crop=False)
    source = dataclasses.replace(source, frames=(), channel_axis=-1, lazy=False, thread_safe=False)
    # A stack of one pixel finds bad arguments now, and not hours into the computation.
    trial = np.zeros((count, 1, 1, *shape[2:]), frames.dtype)
    pixel = fuse_whole(dataclasses.replace(source, frames=trial), dataclasses.replace(plain, maps=True))
    first_pass = FirstPass(frames, source, settings, reach.levels)
    shared = dask.delayed(first_pass.__call__)()
    tiles = Tiles(shape[:2], frames.chunksize[1:3], reach.margin, reach.step)

    def fuse_tile(window: Window, measured: Measurements, *block: Array) -> list[Array]:
        reader = WindowReader(frames, source, settings.device)

        def read(number: int, part: Window) -> Frame:
            return (
                reader.checked(number, block[0][number]) if block and part == window else reader(number, part)
            )

        result = fuse_corrected(_frames_of_tile(measured, read, window), source, plain)
        return (
            [result.image, result.index, result.confidence, result.depth()]
            if settings.maps
            else [result.image]
        )

    # Dask's own overlap holds rows of tiles of every frame. A stored stack is read a frame at a time instead.
    inputs = [tiles.with_margins(frames, 1, shared)] if stored(frames) is None else []
    outputs = [(x.shape[2:], x.dtype) for x in (pixel.image, pixel.index, pixel.confidence, pixel.depth())]
    image, index, confidence, depth = tiles.map(fuse_tile, inputs, shared, outputs)
    if progress:
        done, total = itertools.cycle(range(1, image.npartitions + 1)), image.npartitions

        def counted(tile: Array) -> Array:
            progress(next(done), total)
            return tile

        image = image.map_blocks(counted, meta=np.empty(0, image.dtype), name=f"counted-{image.name}")
    transforms = np.tile(np.eye(3), (count, 1, 1))
    if settings.align is not False:
        transforms = da.from_delayed(dask.delayed(first_pass.transforms)(), (count, 3, 3), float)
    result = Fusion(image, index, confidence, transforms, LazyReport(first_pass, count), depth.copy)
    if settings.crop and settings.align is not False:  # The result's shape must be known now.
        area, transforms = cropped(first_pass.transforms(), shape)
        result = dataclasses.replace(
            result.with_arrays(lambda x: x[area].rechunk(x.chunksize)), transforms=transforms
        )
    return result.with_arrays(lambda x: da.moveaxis(x, -1, channel_axis) if x.ndim == 3 else x)


def _frames_of_tile(
    measured: Measurements, read: Callable[[int, Window], Frame], window: Window
) -> Iterator[Frame]:
    if any(record.correction for record in measured.records):
        from mfif.alignment import corrected_window

        frames = corrected_window(measured.records, read, window)
    else:
        frames = (read(record.number, window) for record in measured.records)
    return (dataclasses.replace(frame, levels=measured.levels.get(frame.number)) for frame in frames)


def _find_reach(settings: Settings, shape: tuple[int, ...]) -> tuple[Reach, Settings]:
    """Return what a tile needs, and the settings with those defaults filled in that depend on `shape`."""
    method = settings.method
    if method.reach is None:
        raise ValueError(
            f"{settings.method_name} cannot be run tile by tile, because its regions span the image; load "
            f"the frames whole, or choose from {', '.join(m for m in methods() if find_method(m).reach)}"
        )
    sized = {
        name: value
        for name, value in method.sized_options(shape).items()
        if settings.options.get(name) is None
    }
    options = {**settings.options, **sized}
    return method.reach(**options), dataclasses.replace(settings, options=options)
