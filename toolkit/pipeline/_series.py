"""Arrays that hold several stacks, such as a time-lapse, and arrays whose axes have names."""

import dataclasses
import functools
import itertools
import math
import sys
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from mfif.core.axes import COLOUR_NAMES, FOCUS_NAMES, Axes, are_colour_names, axes_by_name
from mfif.core.source import Source, array_source, is_lazy
from mfif.kernels.runtime.arrays import Array
from mfif.kernels.runtime.backend import on_gpu
from mfif.pipeline._result import Fusion
from mfif.pipeline._settings import Progress, Settings
from mfif.pipeline._stages import cropped

FuseStack = Callable[[Source, Settings], Fusion]


def is_xarray(frames: object) -> bool:
    """Tell whether `frames` is a DataArray, without importing xarray."""
    return "xarray" in sys.modules and isinstance(frames, sys.modules["xarray"].DataArray)


def fuse_series(array: Any, axes: Axes, settings: Settings, fuse: FuseStack, **known: Any) -> Fusion:
    """Fuse each stack of an array, and join the results along its other axes. `known` goes into `Source`."""
    if is_lazy(array):
        from mfif.tiling import as_dask

        array = as_dask(array)
    sources = [dataclasses.replace(array_source(array, axes, at), **known) for at in axes.stacks(array.shape)]
    if not axes.series:
        return fuse(sources[0], settings)
    if on_gpu(array) or not sources:
        raise ValueError(f"frames has shape {tuple(array.shape)}; pass one stack, or several on the host")
    steps = itertools.count()  # Lazy stacks are computed in any order, and perhaps more than once.
    progress = settings.progress and functools.partial(_overall, settings.progress, steps, len(sources))
    results = [
        fuse(source, dataclasses.replace(settings, crop=False, progress=progress)) for source in sources
    ]

    lengths = tuple(array.shape[axis] for axis in axes.series)
    transforms = np.stack([result.transforms for result in results]).reshape(*lengths, -1, 3, 3)
    window = slice(None), slice(None)
    if settings.crop:  # One area for all, since the results share an array.
        window, transforms = cropped(transforms, tuple(array.shape[axis] for axis in axes.plane))
    join = functools.partial(_joined, axes, lengths, window)
    image = join([result.image for result in results])
    index = join([result.index for result in results]) if settings.maps else None
    confidence = join([result.confidence for result in results]) if settings.maps else None
    report = _nested([result.report for result in results], lengths)
    depth = functools.partial(_depths, join, [result.make_depth for result in results])
    return Fusion(image, index, confidence, transforms, report, depth)


def fuse_xarray(
    frames: Any, axis: int | str, channel_axis: int | str | None, settings: Settings, fuse: FuseStack
) -> Fusion:
    """Fuse a DataArray. The results have its other dimensions, coordinates and attributes."""
    names = [str(name) for name in frames.dims]
    axes = axes_by_name(names, axis, channel_axis)
    from_stage = names[axes.focus].lower() in FOCUS_NAMES
    colour = None
    if axes.channel is not None and (from_stage or names[axes.channel].lower() in COLOUR_NAMES):
        labels = [str(label) for label in frames[frames.dims[axes.channel]].values]
        colour = names[axes.channel].lower() in COLOUR_NAMES or are_colour_names(labels)
    # The crop is made here, so that it cuts the coordinates too.
    whole = dataclasses.replace(settings, crop=False)
    # `variable` reads a file-backed array a frame at a time, where `data` would load it all.
    array = frames.data if frames.chunks else frames.variable
    result = fuse_series(array, axes, whole, fuse, from_stage=from_stage, colour=colour)
    window = {}
    if settings.crop:
        area, transforms = cropped(result.transforms, tuple(frames.shape[at] for at in axes.plane))
        result = dataclasses.replace(result, transforms=transforms)
        window = {frames.dims[at]: span for at, span in zip(axes.plane, area, strict=True)}
    focus, channel = frames.dims[axes.focus], None if axes.channel is None else frames.dims[axes.channel]
    dims = [name for name in frames.dims if name != focus]
    coords = {name: values.variable for name, values in frames.coords.items() if focus not in values.dims}
    result = result.with_arrays(functools.partial(_labelled, dims, channel, coords, window))
    return dataclasses.replace(result, image=result.image.assign_attrs(frames.attrs).rename(frames.name))


def _labelled(
    dims: list[str],
    channel: str | None,
    coords: dict[str, Any],
    window: dict[str, slice],
    values: Array | None,
) -> object:
    if values is None:
        return None
    if values.ndim < len(dims):  # One map serves all channels.
        dims = [name for name in dims if name != channel]
        coords = {name: labels for name, labels in coords.items() if channel not in labels.dims}
    return sys.modules["xarray"].DataArray(values, coords, dims).isel(window)


def _overall(progress: Progress, steps: Iterator[int], stacks: int, done: int, total: int) -> None:
    progress(next(steps) % (stacks * total) + 1, stacks * total)


def _joined(axes: Axes, lengths: tuple[int, ...], window: tuple[slice, ...], parts: Sequence[Array]) -> Array:
    inner = sorted(
        [*axes.plane, *([axes.channel] if axes.channel is not None and parts[0].ndim == 3 else [])]
    )
    spans = dict(zip(axes.plane, window, strict=True))
    stacked = np.stack([part[tuple(spans.get(axis, slice(None)) for axis in inner)] for part in parts])
    return stacked.reshape(*lengths, *stacked.shape[1:]).transpose(
        np.argsort([*axes.series, *inner]).tolist()
    )


def _depths(join: Callable[[Sequence[Array]], Array], makers: Sequence[Callable[[], Array]]) -> Array:
    return join([make() for make in makers])


def _nested(items: Sequence[Any], lengths: tuple[int, ...]) -> Any:
    if not lengths:
        return items[0]
    size = math.prod(lengths[1:])
    return tuple(_nested(items[start : start + size], lengths[1:]) for start in range(0, len(items), size))
