"""`mfif.fuse` for frames that are too large for memory: lazily, and tile by tile."""

import functools
import importlib
from collections.abc import Sequence
from typing import Any

import numpy as np

from mfif._arrays import check_layout
from mfif.fusion import _focus
from mfif.fusion._fuse import Fusion, fuse
from mfif.fusion._registry import METHODS, Reach, Request, find_method
from mfif.kernels.backend import sample_grid
from mfif.kernels.jit import Array
from mfif.scaling._tiles import Tiles, as_dask, da, dask, stored


def fuse_tiles(frames: Any, *, method: str, align: Any, full_output: bool, **options: Any) -> Any:
    """Return what `fuse` does, as Dask arrays. The frames are taken to be registered."""
    if align not in ("auto", False):
        raise ValueError(
            f"align is {align!r}, but alignment cannot be done tile by tile; register the frames first, or "
            "pass NumPy arrays"
        )
    frames = as_dask(frames)
    count, shape = frames.shape[0], frames.shape[1:]
    check_layout(shape, frames.dtype, "a frame")
    # A stack of one pixel finds bad arguments now, and not hours into the computation.
    fuse(np.zeros((count, 1, 1, *shape[2:]), frames.dtype), method=method, align=False, **options)
    reach, options = find_reach(method, shape, options)
    levels = (
        _levels(frames, method, Request(focus_channel=options.get("focus_channel"))) if reach.levels else None
    )
    tiles = Tiles(shape[:2], frames.chunksize[1:3], reach.margin, reach.step)
    # Dask's own overlap holds rows of tiles of every frame. A stored stack is read a frame at a time instead.
    source = stored(frames)

    def fuse_tile(window: tuple[slice, ...], levels: Any, *block: Array) -> Sequence[Array]:
        tile = Window(block[0], (), levels) if block else Window(source, window, levels)
        result = fuse(tile, method=method, align=False, full_output=full_output, **options)
        return result[:3] if full_output else [result]

    inputs = [tiles.with_margins(frames, 1, levels)] if source is None else []
    outputs = [(shape[2:], frames.dtype.newbyteorder("=")), ((), np.int32), ((), np.float32)]
    image, index, confidence = tiles.map(fuse_tile, inputs, levels, outputs)
    return Fusion(image, index, confidence, np.tile(np.eye(3), (count, 1, 1))) if full_output else image


def find_reach(method: str, shape: tuple[int, ...], options: dict[str, Any]) -> tuple[Reach, dict[str, Any]]:
    """Return what a tile needs, and the options of `fuse` with those defaults set that depend on `shape`."""
    if not can_tile(method):
        raise ValueError(
            f"{method} cannot be run tile by tile, because its regions span the image; load the frames "
            f"whole, or choose from {', '.join(filter(can_tile, METHODS))}"
        )
    if method == "ynet" and options.get("reduction") is None:
        options = {**options, "reduction": _module(method).default_reduction(shape)}
    common = "reference", "crop", "device", "focus_channel"
    own = {name: value for name, value in options.items() if name not in common}
    return _module(method).reach(**own), options


def can_tile(method: str) -> bool:
    """Tell whether a method's result at a pixel depends only on a bounded area around it."""
    return hasattr(_module(method), "reach")


def _module(method: str) -> Any:
    return importlib.import_module(find_method(method).__module__)


def _levels(frames: Any, method: str, request: Request) -> Any:
    """Return, as one Delayed, what the method would measure on each whole frame."""
    frames = frames if frames.ndim == 4 else frames[..., None]
    if method == "ynet":
        measure = _module(method).measure
        samples = frames[(slice(None), *sample_grid(frames.shape[1:]))]
        return dask.delayed(lambda samples: [measure(sample, request) for sample in samples])(samples)
    samples, *extremes = _focus.survey(frames, request)
    # As one array, the three share one pass over the frames.
    table = da.concatenate([da.stack(extremes, axis=1), samples.reshape(len(frames), -1)], axis=1)
    return dask.delayed(lambda table: [_focus.level_from(row[2:], *row[:2]) for row in table])(table)


class Window(Sequence[Array]):
    """The same window of each frame, with the `levels` of the whole frames for `fuse` to pass on."""

    def __init__(self, frames: Any, window: tuple[slice, ...], levels: Any = None) -> None:
        self.length, self.levels = frames.shape[0], levels
        # Frames that share their chunks are decoded together.
        self.depth = depth = getattr(frames, "chunks", frames.shape)[0]
        self.read = functools.lru_cache(1)(lambda first: frames[(slice(first, first + depth), *window)])

    def __len__(self) -> int:
        return self.length

    def __getitem__(self, number: Any) -> Any:
        return self.read(number - number % self.depth)[number % self.depth]
