"""What must be known of a lazy stack's whole frames before any tile can be fused."""

import functools
import sys
from collections.abc import Iterator, Sequence
from typing import NamedTuple, overload

import numpy as np

from mfif.core.arrays import as_image
from mfif.core.frames import Frame
from mfif.core.levels import Levels
from mfif.core.report import FrameRecord, transforms_of
from mfif.core.source import Source, visiting_order
from mfif.kernels.devices import choose_backend
from mfif.kernels.runtime.arrays import Array
from mfif.pipeline._settings import Settings
from mfif.tiling import da, stored

Window = tuple[slice, slice]


class Measurements(NamedTuple):
    """The outcome of the first pass."""

    records: list[FrameRecord]
    """In the order in which frames are fused, the reference's first."""
    levels: dict[int, Levels]
    """Of each corrected frame by its number, if the method needs them."""


class WindowReader:
    """Reads windows of an (N, H, W[, C]) Dask array's frames, from within a task."""

    def __init__(self, frames: da.Array, source: Source, device: str | None) -> None:
        self._frames, self._store, self._source, self._device = frames, stored(frames), source, device
        self._last: tuple[object, Array] = None, np.empty(0)

    def __call__(self, number: int, window: Window) -> Frame:
        # Frames that share their chunks are decoded together.
        depth = self._frames.chunksize[0]
        key = slice(number - number % depth, number - number % depth + depth), *window
        if key != self._last[0]:
            self._last = key, self._computed(key) if self._store is None else self._store[key]
        return self.checked(number, self._last[1][number % depth])

    def checked(self, number: int, pixels: Array) -> Frame:
        """Return part of a frame as a `Frame`."""
        name, backend = self._source.name(number), choose_backend(self._device, pixels)
        image = as_image(pixels, name, -1, backend, any_scale=True)
        return Frame(image, FrameRecord(number, name), pixels.ndim, backend=backend)

    def _computed(self, key: tuple[slice, ...]) -> Array:
        part = self._frames[key]
        # What a cluster holds in its memory only the cluster can give. All else is quickest on this thread.
        held = "distributed" in sys.modules and sys.modules["distributed"].futures_of(part)
        return part.compute(scheduler=None if held else "sync")


class FirstPass:
    """Reads each frame once, a chunk at a time, for its levels and its corrections. It runs when called."""

    def __init__(self, frames: da.Array, source: Source, settings: Settings, levels: bool) -> None:
        self._frames, self._source, self._settings, self._levels = frames, source, settings, levels
        self._outcome: Measurements | None = None

    def __call__(self) -> Measurements:
        self._outcome = self._outcome or self._run()
        return self._outcome

    def transforms(self) -> Array:
        """Return the (N, 3, 3) matrices from the uncropped result to each frame."""
        return transforms_of(LazyReport(self, len(self._frames)))

    def _run(self) -> Measurements:
        source, settings, shape = self._source, self._settings, self._frames.shape
        order, levels = visiting_order(shape[0], settings.reference), dict[int, Levels]()
        records = [FrameRecord(number, source.name(number)) for number in order]
        if settings.align is False:
            list(self._measured(order, None, levels) if self._levels else ())
            return Measurements(records, levels)
        from mfif.alignment import Policy, records_from_reduced, reduction

        colours, factor = source.holds_colours((*shape, 1)[3]), reduction(shape[1:])
        policy = Policy(settings.align is True, source.from_stage, colours, settings.reference is not None)
        read, reduced = (
            WindowReader(self._frames, source, settings.device),
            self._measured(order, factor, levels),
        )
        records = records_from_reduced(reduced, factor, read, source, shape[1:3], policy, settings.crop)
        for record in records:
            if levels and record.correction and (tone := record.correction.tone) is not None:
                levels[record.number] = Levels(
                    *(field * tone[0] + tone[1] for field in levels[record.number])
                )
        return Measurements(records, levels)

    def _measured(
        self, order: list[int], factor: int | None, levels: dict[int, Levels]
    ) -> Iterator[tuple[int, Array]]:
        """Yield each frame's number and its blocks' means, and note its `levels`."""
        frames = self._frames if self._frames.ndim == 4 else self._frames[..., None]
        depth = frames.chunksize[0]

        @functools.lru_cache(1)
        def group(first: int) -> list[list[Array]]:
            """Measure the frames that share their chunks."""
            part = frames[first : first + depth]
            fields = (
                [da.stack(field) for field in zip(*map(Levels.of, part), strict=True)] if self._levels else []
            )
            fields += [self._reduced(part, first, factor)] if factor else []
            # As one array, the fields share one pass over the frames.
            table = da.concatenate(
                [field.reshape(len(part), -1).astype(float) for field in fields], axis=1
            ).compute()
            ends, shapes = (
                np.cumsum([field[0].size for field in fields])[:-1],
                [field.shape[1:] for field in fields],
            )
            return [list(map(np.reshape, np.split(row, ends), shapes)) for row in table]

        for number in order:
            fields = group(number - number % depth)[number % depth]
            if self._levels:
                levels[number] = Levels(
                    *(field.astype(frames.dtype) for field in fields[: len(Levels._fields)])
                )
            yield number, np.moveaxis(fields[-1], (0, 1), (2, 3)) if factor else fields[-1]

    def _reduced(self, frames: da.Array, first: int, factor: int) -> da.Array:
        """Return the (n, h, w, 2, C) means and mean squares of the blocks of frames from number `first`."""
        from mfif.alignment import reduced_block

        count, height, width, channels = frames.shape
        sides = [max(side // factor, 1) * factor for side in frames.chunksize[1:3]]
        whole = frames[:, : height - height % factor, : width - width % factor].rechunk((-1, *sides, -1))
        names = [self._source.name(first + k) for k in range(count)]

        def reduce(block: Array) -> Array:
            parts = (
                Frame(as_image(part, name, any_scale=True), FrameRecord(0, name))
                for part, name in zip(block, names, strict=True)
            )
            return np.array([np.moveaxis(reduced_block(part, factor), (2, 3), (0, 1)) for part in parts])

        rows, columns = (tuple(side // factor for side in chunks) for chunks in whole.chunks[1:3])
        chunks = (count,), rows, columns, (2,), (channels,)
        return whole.map_blocks(reduce, chunks=chunks, new_axis=3, meta=np.empty((0,) * 5))


class LazyReport(Sequence[FrameRecord]):
    """A lazy stack's records by their numbers. The first look at one runs the first pass."""

    def __init__(self, first_pass: FirstPass, count: int) -> None:
        self._first_pass, self._count = first_pass, count

    def __len__(self) -> int:
        return self._count

    @overload
    def __getitem__(self, index: int) -> FrameRecord: ...
    @overload
    def __getitem__(self, index: slice) -> Sequence[FrameRecord]: ...
    def __getitem__(self, index: int | slice) -> FrameRecord | Sequence[FrameRecord]:
        return self._records[index]

    def __repr__(self) -> str:
        return f"<{len(self)} records, measured when first used>"

    @functools.cached_property
    def _records(self) -> list[FrameRecord]:
        return sorted(self._first_pass().records, key=lambda record: record.number)
