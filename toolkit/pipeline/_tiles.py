"""The same stages for frames that are too large for memory: lazily, and tile by tile."""

import dataclasses
import functools
import itertools
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from mfif.core.arrays import check_layout
from mfif.core.frames import Frame, read_frames
from mfif.core.levels import Levels
from mfif.core.report import FrameRecord
from mfif.core.source import Source
from mfif.fusion import Reach, find_method, methods
from mfif.kernels.runtime.jit import Array
from mfif.pipeline._result import Fusion
from mfif.pipeline._settings import Settings
from mfif.pipeline._stages import fuse_corrected, fuse_whole
from mfif.tiling import Tiles, as_dask, da, dask, stored


def fuse_tiles(source: Source, settings: Settings) -> Fusion:
    """Return what `fuse_whole` does, as Dask arrays. The frames are taken to be registered."""
    if settings.align is True:
        raise ValueError(
            "align is True, but alignment cannot be done tile by tile; register the frames first, or pass "
            "NumPy arrays"
        )
    frames = as_dask(source.frames)
    channel_axis, progress = source.channel_axis, settings.progress
    if isinstance(source.frames, Sequence) and frames.ndim == 4 and channel_axis is not None:
        frames = da.moveaxis(frames, 1 + channel_axis % 3, -1)
    count, shape = frames.shape[0], frames.shape[1:]
    check_layout(shape, frames.dtype, "a frame")
    reach, settings = _find_reach(dataclasses.replace(settings, align=False, progress=None), shape)
    source = dataclasses.replace(source, frames=(), channel_axis=-1, lazy=False, thread_safe=False)
    # A stack of one pixel finds bad arguments now, and not hours into the computation.
    trial = np.zeros((count, 1, 1, *shape[2:]), frames.dtype)
    pixel = fuse_whole(dataclasses.replace(source, frames=trial), dataclasses.replace(settings, maps=True))
    levels = _levels(frames) if reach.levels else None
    tiles = Tiles(shape[:2], frames.chunksize[1:3], reach.margin, reach.step)
    # Dask's own overlap holds rows of tiles of every frame. A stored stack is read a frame at a time instead.
    store = stored(frames)

    def fuse_tile(window: tuple[slice, ...], levels: Sequence[Levels] | None, *block: Array) -> list[Array]:
        tile = dataclasses.replace(source, frames=block[0] if block else Window(store, window))
        stream = _with_levels(read_frames(tile, settings.reference, settings.device), levels)
        result = fuse_corrected(stream, tile, settings)
        return (
            [result.image, result.index, result.confidence, result.depth()]
            if settings.maps
            else [result.image]
        )

    inputs = [tiles.with_margins(frames, 1, levels)] if store is None else []
    outputs = [(x.shape[2:], x.dtype) for x in (pixel.image, pixel.index, pixel.confidence, pixel.depth())]
    image, index, confidence, depth = tiles.map(fuse_tile, inputs, levels, outputs)
    if progress:
        done, total = itertools.count(1), image.npartitions

        def counted(tile: Array) -> Array:
            progress(next(done), total)
            return tile

        image = image.map_blocks(counted, meta=np.empty(0, image.dtype), name="counted")
    report = tuple(FrameRecord(number, source.name(number)) for number in range(count))
    result = Fusion(image, index, confidence, np.tile(np.eye(3), (count, 1, 1)), report, depth.copy)
    return result.with_arrays(lambda x: da.moveaxis(x, -1, channel_axis) if x.ndim == 3 else x)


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


def _levels(frames: Any) -> Any:
    """Return, as one Delayed, the levels of each whole frame."""
    frames = frames if frames.ndim == 4 else frames[..., None]
    fields = [da.stack(field) for field in zip(*map(Levels.of, frames), strict=True)]
    # As one array, the fields share one pass over the frames.
    table = da.concatenate([field.reshape(len(frames), -1) for field in fields], axis=1)
    return dask.delayed(_unpacked)(table, [field.shape[1:] for field in fields], frames.dtype)


def _unpacked(table: Array, shapes: Sequence[tuple[int, ...]], dtype: np.dtype[Any]) -> list[Levels]:
    ends = np.cumsum([np.prod(shape) for shape in shapes])[:-1]
    return [Levels(*map(np.reshape, np.split(row.astype(dtype), ends), shapes)) for row in table]


def _with_levels(frames: Iterator[Frame], levels: Sequence[Levels] | None) -> Iterator[Frame]:
    return (dataclasses.replace(frame, levels=levels[frame.number]) for frame in frames) if levels else frames


class Window:
    """The same window of each frame of a stored stack."""

    def __init__(self, frames: Any, window: tuple[slice, ...]) -> None:
        # Frames that share their chunks are decoded together.
        self.depth = depth = frames.chunks[0]
        self.read = functools.lru_cache(1)(lambda first: frames[(slice(first, first + depth), *window)])

    def __getitem__(self, number: int) -> Array:
        return self.read(number - number % self.depth)[number % self.depth]
