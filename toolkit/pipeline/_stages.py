"""The stages on frames in memory: source, corrections, method, restoration, result."""

import contextlib
import dataclasses
import functools
import itertools
import os
from collections.abc import Generator, Iterator, Sequence
from pathlib import Path

import numpy as np

from mfif.core.frames import Frame, drained, read_frames
from mfif.core.report import FrameRecord
from mfif.core.source import Source
from mfif.fusion import Fused, Request, Workspace
from mfif.kernels.runtime.arrays import Array
from mfif.kernels.runtime.backend import CPU, Backend
from mfif.pipeline._channels import fuse_each_channel
from mfif.pipeline._depth import depth_map
from mfif.pipeline._result import Fusion, with_shares
from mfif.pipeline._settings import Settings


def fuse_whole(source: Source, settings: Settings) -> Fusion:
    """Run every stage on whole frames."""
    frames = read_frames(source, settings.reference, settings.device, fit=settings.align is not False)
    if settings.align is not False:
        from mfif.alignment import aligned

        frames = aligned(frames, source, settings.align, settings.reference is not None, settings.crop)
    return fuse_corrected(frames, source, settings)


def fuse_corrected(frames: Iterator[Frame], source: Source, settings: Settings) -> Fusion:
    """Run the stages that follow the corrections, on whole frames or on one tile of them.

    Without `settings.maps`, the result's maps are None.
    """
    seen: dict[int, tuple[FrameRecord, Array]] = {}

    def noted() -> Generator[Frame, None, None]:
        for frame in frames:
            seen[frame.number] = frame.record, frame.transform
            yield frame
            if settings.progress:
                settings.progress(len(seen), source.count)

    with contextlib.closing(noted()) as stream, Workspace() as workspace:
        first = [next(stream)]
        backend, ndim, channels = first[0].backend, first[0].ndim, first[0].pixels.shape[2]
        if backend is not CPU:
            settings.require_cuda()
        colours = source.holds_colours(channels)
        separate = settings.separates(channels, colours)
        restore = settings.restores(colours and not separate and not source.from_stage)
        request = Request(settings.maps, settings.focus_channel, restore, workspace)

        def fuse(frames: Iterator[Frame]) -> Fused:
            return settings.method.fuse(frames, request, **settings.options)

        again = itertools.chain(drained(first), stream)
        parts = fuse_each_channel(fuse, again, channels) if separate else [fuse(again)]

    parts = [_restored(part, backend, settings) for part in drained(parts)]
    records, matrices = zip(*(seen[number] for number in sorted(seen)), strict=True)
    transforms = np.array(matrices)
    if settings.crop:
        window, transforms = cropped(transforms, parts[0].image.shape)
        parts = [part.with_arrays(functools.partial(_within, backend, window)) for part in parts]
    return _result(parts, backend, source.channel_axis if ndim == 3 else None, transforms, records)


def _restored(fused: Fused, backend: Backend, settings: Settings) -> Fused:
    if fused.restorable:
        from mfif.models.restoration import RESTORER, restore

        model = settings.restore if isinstance(settings.restore, str | os.PathLike) else RESTORER
        composite = backend.copy(fused.image)
        restore(backend, fused.image, fused.restorable.candidates, Path(model))
        fused.restorable.keep_detail(fused.image, composite)
    return dataclasses.replace(fused, restorable=None)


def cropped(transforms: Array, shape: tuple[int, ...]) -> tuple[tuple[slice, slice], Array]:
    """Return the area that every frame covers, and the (..., 3, 3) transforms from there."""
    from mfif.alignment import common_area

    rows, columns = common_area(transforms.reshape(-1, 3, 3), shape)
    return (rows, columns), transforms @ [[1, 0, columns.start], [0, 1, rows.start], [0, 0, 1]]


def _within(backend: Backend, window: tuple[slice, slice], array: Array) -> Array:
    cut = backend.copy(array.reshape(*array.shape[:2], -1), window)
    return cut.reshape(*cut.shape[:2], *array.shape[2:])


def _result(
    parts: Sequence[Fused],
    backend: Backend,
    channel_axis: int | None,
    transforms: Array,
    records: Sequence[FrameRecord],
) -> Fusion:
    """Join the channels, and return the arrays in the caller's layout and on the caller's device."""
    map_axis = channel_axis if len(parts) > 1 else None

    def joined(arrays: Sequence[Array | None], axis: int | None) -> Array | None:
        present = [array for array in arrays if array is not None]
        if len(present) > 1:
            present = [backend.put(np.dstack([backend.to_host(array) for array in present]))]
        return backend.get_image(present[0], axis) if present else None

    image = joined([part.image for part in parts], channel_axis)
    index = joined([part.index for part in parts], map_axis)
    confidence = joined([part.confidence for part in parts], map_axis)
    if index is not None:
        parts = [part.with_arrays(backend.to_host) for part in parts]
        records = with_shares(records, backend.to_host(backend.put(index)))
    depth = functools.partial(_depth, parts, len(records), map_axis)
    return Fusion(image, index, confidence, transforms, records, depth)


def _depth(parts: Sequence[Fused], count: int, channel_axis: int | None) -> Array:
    if parts[0].index is None:
        raise ValueError("this result was made without maps; fuse with full_output=True for its depth")
    return CPU.get_image(depth_map(parts, count), channel_axis)
